"""What very large inputs cost: refusing a 50 MB body, and listing 20 executions with 5 MB payloads.

Every server and command runs with its data capped at 1 GB. Memory is the process's peak resident size.
"""

import gc
import json
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
from load import Process

from functionz import Library

CAP_BYTES = 1_000_000_000
BODY_BYTES = 50_000_000
PAYLOAD_BYTES = 5_000_000
EXECUTIONS = 20
TIMES_JSON_LOADS = 2
LISTING_MB = 300
MISSES = []
MEMBERS = ["[]", "{}", '""', "0", "1234", '{"id":1234,"name":"bolt"}']
# It reports the command's own peak. That of a child begins at its parent's, which here is large.
MEASURED_COMMAND = """
import atexit, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (int(sys.argv[1]),) * 2)
del sys.argv[1]
atexit.register(lambda: print(open("/proc/self/status").read(), file=sys.stderr))
from functionz.cli.main import main
main()
"""


def list_text(member, size):
    return "[" + ",".join([member] * (size // (len(member) + 1))) + "]"


def peak_mb(status):
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) // 1024


@contextmanager
def capped_server(home, token):
    """A client of a new server, and a function that gives the server's peak so far."""
    with ExitStack() as stack:
        server = Process(stack, "serve", home=home, model="none")
        resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES))
        headers = {"Authorization": f"Bearer {token}"}
        client = stack.enter_context(
            httpx.Client(base_url=f"http://127.0.0.1:{server.port}", headers=headers, timeout=300)
        )
        yield client, lambda: peak_mb(Path(f"/proc/{server.process.pid}/status").read_text())


def seconds_of(action):
    began = time.perf_counter()
    outcome = action()
    return time.perf_counter() - began, outcome


def refusals(home, token):
    print("A body of 50 MB: member, status, seconds, times json.loads, server's peak")
    for member in MEMBERS:
        body = f'{{"arguments":{{"value":{list_text(member, BODY_BYTES)}}}}}'.encode()
        floor = seconds_of(lambda body=body: len(json.loads(body)))[0]
        with capped_server(home, token) as (client, peak):
            took, answer = seconds_of(
                lambda body=body: client.post("/api/v1/functions/echo/call", content=body)
            )
            print(
                f"  {member:28} {answer.status_code} {took:6.2f} s {took / floor:5.2f} {peak():5} MB",
                flush=True,
            )
            if answer.status_code != 413 or took > TIMES_JSON_LOADS * floor:
                MISSES.append(member)


def listings(member):
    print(f"{EXECUTIONS} executions whose argument and result are each 5 MB of {member}: seconds, peak")
    with tempfile.TemporaryDirectory() as home:
        with Library(home, model="none") as lib:
            lib.add("def echo(value):\n    return value", memory_mb=2048)
            token = lib.create_token("reader", "admin")
            value = json.loads(list_text(member, PAYLOAD_BYTES))
            keys = [lib.run("echo", {"value": value}).execution_id for _ in range(EXECUTIONS)]

        with capped_server(home, token) as (client, peak):
            views = {
                "REST, every page": lambda: every_page(client),
                "REST, export": lambda: client.get("/api/v1/executions/export").text.count("\n"),
                "dashboard, list": lambda: shown(client.get("/dashboard/executions").text, keys),
            }
            for name, view in views.items():
                took, count = seconds_of(view)
                assert count == EXECUTIONS, (name, count)
                report_listing(name, took, peak())

        for flags, expected in (([], keys), (["--json"], keys[-1:]), (["--format", "csv"], keys)):
            command = [sys.executable, "-c", MEASURED_COMMAND, str(CAP_BYTES), "logs", *flags]
            environment = os.environ | {"FUNCTIONZ_HOME": home}
            took, done = seconds_of(
                lambda c=command, e=environment: subprocess.run(
                    c, env=e, capture_output=True, text=True, check=True
                )
            )
            assert shown(done.stdout, expected) == len(expected)
            report_listing(" ".join(["logs", *flags]), took, peak_mb(done.stderr))


def report_listing(name, seconds, megabytes):
    print(f"  {name:28} {seconds:6.2f} s {megabytes:5} MB", flush=True)
    if megabytes > LISTING_MB:
        MISSES.append(name)


def shown(text, keys):
    return sum(key in text for key in keys)


def every_page(client):
    """The number of executions in all pages. The payloads are not parsed, so the time is the server's."""
    count, cursor = 0, ""
    while cursor is not None:
        text = client.get("/api/v1/executions", params={"cursor": cursor}).raise_for_status().text
        count += text.count('"function":"echo"')
        cursor = json.loads("{" + text[text.rindex('"next"') :])["next"]
    return count


def main():
    with tempfile.TemporaryDirectory() as home:
        with Library(home, model="none") as lib:
            lib.add("def echo(value):\n    return value")
            token = lib.create_token("app", "caller")
        refusals(home, token)
    # Collections take most of the time in which the executions are made.
    gc.disable()
    for member in ("[]", MEMBERS[-1]):
        listings(member)
    if MISSES:
        sys.exit(f"These miss their targets: {', '.join(MISSES)}")


if __name__ == "__main__":
    main()

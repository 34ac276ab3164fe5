"""Times one token's work while another token keeps a server full of sleeping calls, through each kind of route."""

import argparse
import json
import math
import resource
import selectors
import sys
import tempfile
import threading
import time
from collections import Counter, namedtuple
from contextlib import ExitStack, suppress
from urllib.parse import urlencode

import numpy as np
from load import Connection, Process, posting

from functionz import Library

CALLS = 200
# More than FUNCTIONZ_HTTP_REQUESTS.
FLOOD = 1100
TARGET = 10
# In this first time the server takes all the connections and reads the requests. It is reported on its own.
ARRIVAL_SECONDS = 1
WORKS = ("call", "job", "list", "page")
Sample = namedtuple("Sample", "work ended milliseconds")
SLEEP = """
import time

def {name}(until: float, padding: str = "") -> None:
    time.sleep(max(0, until - time.time()))
"""


def http(method, path, token, body="", content_type="application/json"):
    headers = {
        "Host": "localhost",
        "Authorization": f"Bearer {token}",
        "Accept": "application/json, text/event-stream",
        "Content-Type": content_type,
        "Content-Length": len(body),
    }
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"{method} {path} HTTP/1.1\r\n{head}\r\n{body}".encode()


def loads(token, until):
    """The requests of each load, by its name. All of them sleep until the same moment."""
    arguments = {"until": until}
    call = posting("/api/v1/functions/sleep/call", {"arguments": arguments}, token)
    padded = {"arguments": arguments | {"padding": "x" * 70_000}}
    mcp = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
    mcp["params"] = {"name": "sleep", "arguments": arguments}

    def form(key):
        fields = urlencode({"argument.until": until, "key": key})
        return http("POST", "/dashboard/functions/sleep", token, fields, "application/x-www-form-urlencoded")

    return {
        "call": CALLS * [call],
        "large": CALLS * [posting("/api/v1/functions/sleep/call", padded, token)],
        "tool": CALLS * [posting("/api/v1/tools/sleep/call", {"arguments": arguments}, token)],
        "mcp": CALLS * [http("POST", "/mcp", token, json.dumps(mcp))],
        "form": [form(key) for key in range(CALLS)],
        "repeat": CALLS * [form("the same")],
        "slot": CALLS * [posting("/api/v1/functions/sleep_alone/call", {"arguments": arguments}, token)],
        "flood": FLOOD * [call],
    }


def send_all(port, requests, statuses):
    """Send each request on a connection of its own, wait for all the answers, and count their statuses."""
    with selectors.DefaultSelector() as selector:
        for request in requests:
            connection = Connection(port)
            connection.send(request.replace(b"\r\n", b"\r\nConnection: close\r\n", 1))
            selector.register(connection.socket, selectors.EVENT_READ, connection)
        while selector.get_map():
            for key, _ in selector.select():
                connection = key.data
                data = b""
                # A server that refuses a request without reading it resets the connection after its answer.
                with suppress(ConnectionResetError):
                    data = connection.socket.recv(65536)
                connection.received += data
                if not data:
                    statuses[connection.received[9:12].decode()] += 1
                    selector.unregister(connection.socket)
                    connection.socket.close()


class Bystander:
    """The other token. It does one thing at a time, on one connection."""

    def __init__(self, port, token):
        self.port = port
        self.token = token
        self.connection = Connection(port)

    def ask(self, method, path, body=""):
        self.connection.time(http(method, path, self.token, body))
        return self.connection.received.partition(b"\r\n\r\n")[2]

    def call(self):
        self.ask("POST", "/api/v1/functions/quick/call", "{}")

    def job(self):
        queued = self.ask("POST", "/api/v1/functions/quick/call", '{"wait": false}')
        path = f"/api/v1/executions/{json.loads(queued)['execution_id']}"
        while json.loads(self.ask("GET", path))["status"] != "succeeded":
            time.sleep(0.005)

    def list(self):
        self.ask("GET", "/api/v1/functions")

    def page(self):
        self.ask("GET", "/dashboard/functions")

    def measure(self, until):
        """Do each kind of work in turn, again and again, and return the samples."""
        samples = []
        while time.time() < until:
            for work in WORKS:
                began = time.time()
                getattr(self, work)()
                ended = time.time()
                samples.append(Sample(work, ended, 1000 * (ended - began)))
        return samples


def p99_by_work(samples):
    milliseconds = {work: [] for work in WORKS}
    for sample in samples:
        milliseconds[sample.work].append(sample.milliseconds)
    return {work: np.percentile(times, 99) if times else math.inf for work, times in milliseconds.items()}


def under_load(bystander, token, name, seconds):
    """Return the bystander's times while the load arrives and while it stands, and the load's statuses."""
    scale = 2 if name == "flood" else 1
    arrived_at = time.time() + scale * ARRIVAL_SECONDS
    until = arrived_at + scale * seconds
    statuses = Counter()
    # The calls sleep a little longer, so that the last round of measurements is made under the load too.
    requests = loads(token, until + 0.3)[name]
    sender = threading.Thread(target=send_all, args=[bystander.port, requests, statuses])
    sender.start()
    samples = bystander.measure(until)
    # The server would close a connection that is idle while the load drains.
    while sender.is_alive():
        bystander.list()
        sender.join(1)
    arriving = [sample for sample in samples if sample.ended < arrived_at]
    standing = samples[len(arriving) :]
    return arriving, standing, statuses


def start_server(stack):
    """Return a server's port, and the tokens of the one who loads it and of the bystander."""
    home = stack.enter_context(tempfile.TemporaryDirectory())
    with Library(home, database_url="", model="none") as library:
        library.add(SLEEP.format(name="sleep"))
        library.add(SLEEP.format(name="sleep_alone"), concurrency=1)
        library.add("def quick() -> int:\n    return 1")
        tokens = [library.create_token(name, "caller") for name in ("heavy", "bystander")]
    return Process(stack, "serve", home=home, database_url="", model="none").port, *tokens


def main():
    names = list(loads("", 0))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--seconds", type=float, default=4, help="how long each load is measured")
    given = parser.parse_args()
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    has_missed = False
    with ExitStack() as stack:
        port, heavy_token, bystander_token = start_server(stack)
        # The first use of a route imports its modules and compiles its templates.
        send_all(port, [requests[0] for requests in loads(heavy_token, 0).values()], Counter())
        bystander = Bystander(port, bystander_token)
        bystander.measure(time.time() + 1)

        idle = p99_by_work(bystander.measure(time.time() + given.seconds))
        print(f"The p99 in milliseconds, and as a multiple of idle. The target is at most {TARGET}.")
        print(f"{'idle':<8}", *(f"{work} {p99:7.1f} {'':7}" for work, p99 in idle.items()))
        for name in given.only:
            arriving, standing, statuses = under_load(bystander, heavy_token, name, given.seconds)
            loaded = p99_by_work(standing)
            is_met = all(loaded[work] <= TARGET * idle[work] for work in WORKS)
            cells = [f"{work} {loaded[work]:7.1f} ({loaded[work] / idle[work]:4.1f}) " for work in WORKS]
            slowest = max((sample.milliseconds for sample in arriving), default=math.inf)
            remarks = f"| {len(standing)} samples | slowest on arrival {slowest:5.0f} | load {dict(statuses)}"
            print(f"{name:<8}", *cells, remarks, "" if is_met else "MISSED", flush=True)
            has_missed |= not is_met
    sys.exit(int(has_missed))


if __name__ == "__main__":
    main()

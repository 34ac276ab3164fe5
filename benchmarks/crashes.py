"""Kills a server under mixed load at random moments, and checks that it kept its promises."""

import argparse
import itertools
import os
import random
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

import httpx

from functionz import Library

# Each run leaves a line in a file, which is the witness of how often it really ran.
WITNESS = """
import time
def {name}(ticket: str) -> str:
    with open("{folder}/{name}", "a") as file:
        file.write(ticket + "\\n")
    time.sleep(0.03)
    return ticket
"""
CLIENTS = 3
UNFINISHED = ("queued", "started")


class Server:
    def __init__(self, environment):
        command = [sys.executable, "-m", "functionz", "serve", "--port", "0"]
        self.process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment)
        self.url = next(found[0] for line in self.process.stderr if (found := re.search(r"http://\S+", line)))

    def descendants(self):
        parents = {}
        for pid in filter(str.isdecimal, os.listdir("/proc")):
            if fields := status_of(pid):
                parents[int(pid)] = int(fields[1])
        children = {pid for pid, parent in parents.items() if parent == self.process.pid}
        return children | {pid for pid, parent in parents.items() if parent in children}


def status_of(pid):
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return None
    return fields if fields and fields[0] != "Z" else None


class Load:
    """Clients that note whatever the server acknowledges."""

    def __init__(self, admin, author, seed):
        self.headers = [{"Authorization": f"Bearer {token}"} for token in (admin, author)]
        self.chance, self.tickets = random.Random(seed), itertools.count()
        self.versions, self.approvals, self.requests, self.executions, self.unexpected = [], [], [], [], []

    def run_until_it_dies(self, url):
        with httpx.Client(base_url=url, timeout=30) as client:
            try:
                while True:
                    self.one(client, f"t{next(self.tickets)}")
                    time.sleep(0.02)
            except httpx.TransportError:
                return

    def one(self, client, ticket):
        def post(path, body, who=0):
            response = client.post(path, json=body, headers=self.headers[who])
            if not response.is_success:
                self.unexpected.append(response.text)
            return response.json()

        action = self.chance.choice(["once", "once", "again", "version", "request"])
        if action == "version":
            added = post("/functions", {"code": f"def edited():\n    return {ticket!r}"}, who=1)
            self.versions.append((added["version"], ticket))
            self.approvals.append(
                post(f"/functions/edited/versions/{added['version']}/approve", {})["version"]
            )
        elif action == "request":
            body = {
                "text": f"Double it ({ticket})",
                "examples": ["11 -> 22", "12 -> 24"],
                "arguments": {"x": 4},
            }
            self.requests.append(post("/requests", body)["id"])
        else:
            body = {"arguments": {"ticket": ticket}, "wait": self.chance.random() < 0.5}
            self.executions.append(post(f"/functions/{action}/call", body)["execution_id"])


def broken_promises(library, load, folder, orphans):
    records = {run.id: run for run in library.executions()}
    versions = {version.version: version for version in library.versions("edited")}
    requests = [library.get_request(key) for key in load.requests]
    ran = {name: Counter((folder / name).read_text().split()) for name in ("once", "again", "listener")}
    triggered = Counter(run.triggered_by for run in records.values() if run.function == "listener")
    retried = {run.retry_of for run in records.values()}
    sources = [run for run in records.values() if run.function == "once" and run.status == "succeeded"]
    cut = [run for run in records.values() if run.status == "interrupted"]
    # Work that is running at every death may be their cause, so it is not begun again for ever.
    given_up = {r.id for r in requests if (r.status, r.error_code, r.attempt) == ("failed", "interrupted", 4)}
    print(
        f"Acknowledged: {len(load.versions)} versions, {len(load.approvals)} approvals, {len(requests)} requests, "
        f"{len(load.executions)} calls. Triggers: {len(triggered)}. Interrupted: {len(cut)}, of which "
        f"{len(retried) - 1} were retried. Requests that failed after four interruptions: {len(given_up)}."
    )
    return {
        "versions lost": [
            n for n, ticket in load.versions if n not in versions or ticket not in versions[n].code
        ],
        "approvals lost": [
            n for n in load.approvals if n not in versions or versions[n].status != "approved"
        ],
        "requests not done": [r for r in requests if r.status != "done" and r.id not in given_up],
        "calls lost": [key for key in load.executions if key not in records],
        "triggers lost or doubled": [run.id for run in sources if triggered[run.id] != 1],
        "left unfinished": [run.id for run in records.values() if run.status in UNFINISHED],
        "failed": [run.error for run in records.values() if run.status not in ("succeeded", "interrupted")],
        "ran twice": [ticket for name in ("once", "listener") for ticket, n in ran[name].items() if n > 1],
        "not retried": [
            r.id for r in cut if r.function == "again" and r.attempt <= 3 and r.id not in retried
        ],
        "orphaned workers": [pid for pid in orphans if status_of(pid)],
        "error answers": load.unexpected,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    chance, orphans = random.Random(options.seed), set()

    with (
        tempfile.TemporaryDirectory() as root,
        Library(home := f"{root}/home", database_url="", model="none") as library,
    ):
        (folder := Path(root, "witness")).mkdir()
        for name, more in {
            "once": {},
            "again": {"idempotent": True},
            "listener": {"after": ["once"]},
        }.items():
            (folder / name).touch()
            library.add(WITNESS.format(name=name, folder=folder), files={folder: "write"}, **more)
        library.add("def double(x: int) -> int:\n    return 2 * x")
        library.add("def edited():\n    return None")
        load = Load(
            library.create_token("admin", "admin"), library.create_token("author", "author"), options.seed
        )
        settings = {"HOME": home, "MODEL": "none", "DATABASE_URL": "", "TOKEN_REQUESTS": "10000"}
        environment = {**os.environ, **{f"FUNCTIONZ_{name}": value for name, value in settings.items()}}

        for _ in range(options.kills):
            server = Server(environment)
            clients = [
                threading.Thread(target=load.run_until_it_dies, args=[server.url]) for _ in range(CLIENTS)
            ]
            for client in clients:
                client.start()
            time.sleep(chance.uniform(0.1, 2))
            orphans |= server.descendants()
            server.process.kill()
            server.process.communicate()
            for client in clients:
                client.join()

        server, deadline = Server(environment), time.monotonic() + 120
        while time.monotonic() < deadline and (
            any(library.executions(status=status).page(1).items for status in UNFINISHED)
            or any(library.get_request(key).finished_at is None for key in load.requests)
        ):
            time.sleep(0.5)
        server.process.terminate()
        server.process.communicate()
        broken = {
            what: found for what, found in broken_promises(library, load, folder, orphans).items() if found
        }

    for what, found in broken.items():
        print(f"{what}: {len(found)}, such as {found[0]}")
    print(f"{'Promises were' if broken else 'No promise was'} broken in {options.kills} kills.")
    return bool(broken)


if __name__ == "__main__":
    sys.exit(main())

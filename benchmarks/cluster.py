"""Two servers and two workers on PostgreSQL, while one is killed and the database crashes. Then throughput."""

import argparse
import os
import signal
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import httpx
from cluster_webhook import CountingWebhook
from load import Process
from postgres import Postgres

from functionz import Library

# Each run leaves a line in a file, which is the witness of how often it really ran.
WITNESS = """
import time
def {name}(ticket: int) -> int:
    with open("{folder}/{name}", "a") as file:
        file.write(f"{{ticket}}\\n")
    time.sleep(0.5)
    return ticket
"""
WAITS = "import time\ndef waits():\n    time.sleep(2)"
NAMES = ("once", "once", "once", "again")


def new_library(stack, postgres):
    home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    settings = {"home": home / "home", "database_url": postgres.new_database(), "model": "none"}
    return stack.enter_context(Library(**settings)), settings, home


def unfinished(lib):
    return sum(len(lib.executions(status=status).page(1).items) for status in ("queued", "started"))


def wait_until(condition, seconds, pause=0.2):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()) and time.monotonic() < deadline:
        time.sleep(pause)
    return outcome


class Senders:
    """Clients that do as they should: they send again, to either server, until they get a 202."""

    def __init__(self, client, urls, token, webhook):
        self._client = client
        self._urls = urls
        self._token = token
        self._webhook = webhook
        self.statuses = Counter()
        self.deliveries = {}

    def send(self, ticket):
        """Queue a job and return its identifier. With every fourth, a delivery is sent, once to each server."""
        if ticket % 4 == 0:
            path, request = self._webhook.delivery(ticket)
            self.deliveries[ticket] = {self._post(server, path, request) for server in (0, 1)}
        request = {
            "json": {"arguments": {"ticket": ticket}, "wait": False},
            "headers": {"Authorization": f"Bearer {self._token}", "Idempotency-Key": str(ticket)},
        }
        execution_id = self._post(ticket, f"/api/v1/functions/{NAMES[ticket % 4]}/call", request)
        self.statuses["jobs"] += 1
        return execution_id

    def _post(self, server, path, request):
        while True:
            try:
                answer = self._client.post(self._urls[server % 2] + path, **request)
            except httpx.TransportError:
                server += 1
                continue
            self.statuses[answer.status_code] += 1
            if answer.status_code != 503:
                return answer.json().get("execution_id")
            time.sleep(0.2)


def survive(stack, postgres, jobs):
    """Gives the promises that were broken."""
    lib, settings, root = new_library(stack, postgres)
    (folder := root / "witness").mkdir()
    for name in set(NAMES):
        (folder / name).touch()
        lib.add(WITNESS.format(name=name, folder=folder), files={folder: "write"}, idempotent=name == "again")
    lib.add("def tick():\n    pass", cron="*/2 * * * * *")
    webhook = CountingWebhook(lib, folder)
    processes = [Process(stack, command, **settings) for command in ("serve", "serve", "worker", "worker")]
    urls = {one.process.pid: f"http://127.0.0.1:{one.port}" for one in processes}
    servers = list(urls.values())[:2]
    client = stack.enter_context(httpx.Client(timeout=60))
    senders = Senders(client, servers, lib.create_token("app", "caller"), webhook)
    statuses = senders.statuses

    def ran(name):
        return Counter((folder / name).read_text().split())

    began = time.monotonic()
    with ThreadPoolExecutor(8) as pool:
        keys = pool.map(senders.send, range(jobs))
        wait_until(lambda: statuses["jobs"] > jobs * 0.3, 120)
        victim = wait_until(webhook.running_in, 120, pause=0.005)
        os.kill(victim, signal.SIGKILL)
        print(f"Killed a {'server' if urls[victim] in servers else 'worker'}.")
        del urls[victim]
        wait_until(lambda: statuses["jobs"] > jobs * 0.6, 120)
        postgres.stop()
        away = [client.get(f"{url}/healthz?ready=true").status_code for url in urls.values()]
        time.sleep(2)
        postgres.start()
        keys = list(keys)
    del statuses["jobs"]
    with suppress(Exception):
        lib.get("once")
    wait_until(lambda: not unfinished(lib), 60 + jobs / 4)
    records = {run.id: run for run in lib.executions() if run.function in NAMES}
    ticks, ends = (
        Counter(run.trigger for run in lib.executions("tick")),
        Counter(run.status for run in records.values()),
    )
    retried, once = {run.retry_of for run in records.values()}, ran("once")
    print(
        f"{jobs} jobs in {time.monotonic() - began:.0f} s: {dict(ends)}, of which {len(retried) - 1} are retries."
    )
    print(f"Answers: {dict(statuses)}. The schedule fired {len(ticks)} times.")
    return {
        "jobs lost": [key for key in keys if key not in records],
        "jobs doubled": [run.id for run in records.values() if run.id not in set(keys) and not run.retry_of],
        "ended otherwise": [
            (run.status, run.error)
            for run in records.values()
            if run.status not in ("succeeded", "interrupted")
        ],
        "ran twice": [ticket for ticket, times in once.items() if times > 1],
        "succeeded without running": [
            r.id
            for r in records.values()
            if r.function == "once" and r.status == "succeeded" and str(r.result) not in once
        ],
        "not retried": [
            r.id
            for r in records.values()
            if (r.function, r.status) == ("again", "interrupted") and r.id not in retried
        ],
        "schedule doubled": [label for label, times in ticks.items() if times > 1],
        "wrong answers": [*(statuses.keys() - {202, 503}), *(status for status in away if status != 503)],
        "no outage was met": [] if statuses[503] else ["no 503"],
        "did not recover": [
            url for url in urls.values() if client.get(f"{url}/healthz?ready=true").status_code != 200
        ],
        **webhook.broken_promises(senders.deliveries),
        "the chain is broken": lib.verify().problems,
    }


def throughput(stack, postgres, count):
    lib, settings, _ = new_library(stack, postgres)
    lib.add(WAITS)
    workers = [Process(stack, "worker", **settings) for _ in range(count)]
    assert all(worker.port for worker in workers)
    keys = [lib.submit("waits").id for _ in range(80 * count)]
    wait_until(lambda: not unfinished(lib), 300)
    runs = [lib.get_execution(key) for key in keys]
    assert {(run.status, run.error) for run in runs} == {("succeeded", None)}
    seconds = (max(run.finished_at for run in runs) - min(run.started_at for run in runs)).total_seconds()
    print(f"{count} workers: {len(runs) / seconds:.1f} jobs of 2 s a second, of at most {count * 4}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=2000)
    parser.add_argument("--workers", type=int, nargs="*", default=[1, 2, 4], help="for the throughput")
    given = parser.parse_args()
    with closing(Postgres()) as postgres:
        with ExitStack() as stack:
            broken = {what: found for what, found in survive(stack, postgres, given.jobs).items() if found}
        for what, found in broken.items():
            print(f"{what}: {len(found)}, such as {found[0]}")
        print(f"{'Promises were' if broken else 'No promise was'} broken.", flush=True)
        for count in given.workers:
            with ExitStack() as stack:
                throughput(stack, postgres, count)
    return bool(broken)


if __name__ == "__main__":
    sys.exit(main())

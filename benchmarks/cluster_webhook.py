"""The part of cluster.py that is an automation: a webhook with retries, a counter in state, and one run at a time."""

import hashlib
import hmac
import json
from collections import Counter

import sqlalchemy as sa

from functionz.library import runtime_of

SECRET = "the key of the benchmark's sender"
# The lock is the witness of an overlap: the kernel gives it up only when its holder ends or is killed.
# Every fifth delivery fails at its first try, after it has changed the state.
SOURCE = """
import fcntl, pathlib, time
import functionz

def count(event: dict) -> int:
    folder = pathlib.Path("{folder}")
    with open(folder / "lock", "w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            (folder / f"overlap-{{event['ticket']}}").touch()
        functionz.state["count"] = functionz.state.get("count", 0) + 1
        functionz.state["sum"] = functionz.state.get("sum", 0) + event["ticket"]
        time.sleep(0.1)
    failed_once = folder / f"failed-{{event['ticket']}}"
    if event["ticket"] % 5 == 0 and not failed_once.exists():
        failed_once.touch()
        raise ConnectionError("a passing failure")
    return functionz.state["count"]
"""


class CountingWebhook:
    def __init__(self, lib, folder):
        self._lib = lib
        self._folder = folder
        lib.set_secret("hook_key", SECRET)
        webhook = {"signature": "github", "secret": "hook_key"}
        lib.add(
            SOURCE.format(folder=folder), files={folder: "write"}, webhook=webhook, retries=5, concurrency=1
        )

    def delivery(self, ticket):
        """The path, and the other arguments for `post`."""
        body = json.dumps({"ticket": ticket}).encode()
        signature = hmac.new(SECRET.encode(), body, hashlib.sha256).hexdigest()
        headers = {"X-Hub-Signature-256": f"sha256={signature}", "X-GitHub-Delivery": str(ticket)}
        return "/hooks/count", {"content": body, "headers": headers}

    def running_in(self):
        """The id of the process that has just begun a run, if one has."""
        query = sa.text(
            "SELECT owner FROM fz_executions WHERE function = 'count' AND status = 'started'"
            " AND started_at > now() AT TIME ZONE 'UTC' - interval '50 ms'"
        )
        with runtime_of(self._lib).database.connect() as connection:
            owner = connection.scalar(query)
        return int(owner.split("-")[1]) if owner else None

    def broken_promises(self, answers):
        """`answers` holds, for each ticket, the identifiers that its repeated deliveries were answered with."""
        runs = list(self._lib.executions("count"))
        ends = Counter(run.status for run in runs)
        succeeded = [run for run in runs if run.status == "succeeded"]
        successes = Counter(run.arguments["event"]["ticket"] for run in succeeded)
        state = self._lib.state("count").values
        print(f"{len(answers)} deliveries, each sent twice: {dict(ends)}. The state is {state}.")
        is_exact = state == {"count": len(answers), "sum": sum(answers)}
        counts_up = sorted(run.result for run in succeeded) == list(range(1, len(answers) + 1))
        return {
            "deliveries that never succeeded": [ticket for ticket in answers if not successes[ticket]],
            "deliveries that succeeded twice": [ticket for ticket, times in successes.items() if times > 1],
            "repeats that were queued again": [ticket for ticket, ids in answers.items() if len(ids) > 1],
            "the counter is wrong": [] if is_exact and counts_up else [state],
            "runs that overlapped": [path.name for path in self._folder.glob("overlap-*")],
            "no delivery was interrupted": [] if ends["interrupted"] else [dict(ends)],
        }

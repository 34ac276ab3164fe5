"""Runs queued work step by step, and signs deliveries as their senders do."""

import hashlib
import hmac
import json

from functionz.library import runtime_of

COUNTER = """
import time
import functionz

def count(fail: bool = False, seconds: float = 0, key: str = "n") -> int:
    functionz.state[key] = functionz.state.get(key, 0) + 1
    time.sleep(seconds)
    if fail:
        raise ValueError("as asked")
    return functionz.state[key]
"""


def run_queue(library):
    """Offer each queued execution to the engine as a server would, until none can start. No backoff is waited for."""
    while True:
        queued = [run.id for run in library.executions(status="queued")]
        for execution_id in reversed(queued):
            runtime_of(library).engine.run_queued(execution_id)
        if [run.id for run in library.executions(status="queued")] == queued:
            return


def from_github(secret, event, delivery="first", kind="push"):
    """The arguments for `post`."""
    body = event if isinstance(event, bytes) else json.dumps(event).encode()
    signature = hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
    headers = {
        "X-Hub-Signature-256": f"sha256={signature}",
        "X-GitHub-Delivery": delivery,
        "X-GitHub-Event": kind,
    }
    return {"content": body, "headers": headers}

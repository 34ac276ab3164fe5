"""What a killed process leaves behind, and who finishes it."""

import os
import subprocess
import sys

import pytest

from functionz import Library
from tests.support.commands import worker
from tests.support.libraries import history, last
from tests.support.scripted_model import HANG, fenced
from tests.support.sources import SLEEP, SLEEP_AND_PRINT_PID, TO_FAHRENHEIT, returning
from tests.support.waiting import eventually, is_running


def test_after_a_kill_the_next_process_finishes_what_may_be_finished(database, growing, model, monkeypatch):
    monkeypatch.setenv("FUNCTIONZ_CONCURRENCY", "2")
    growing.add(SLEEP, model=True)
    growing.add(returning("time.sleep(3)", "again", before="import time"), idempotent=True, after=["ring"])
    growing.add(returning(1, "ring"), after=["again"])
    model.says(HANG, fenced(TO_FAHRENHEIT))
    with worker() as process:
        request = growing.request("Convert 37 C to F", ["100 -> 212", "0 -> 32"], wait=False)
        eventually(lambda: model.received, 60)
        growing.submit("sleep", {"seconds": 25})
        growing.submit("ring")
        eventually(
            lambda: (
                len(history(growing, status="started", kind="call")) == 2
                and history(growing, function="again", status="started")
            )
        )
        waiting = growing.submit("sleep", {"seconds": 0})
        process.kill()
    with worker():
        list(growing.follow_request(request.id))
        eventually(
            lambda: history(growing, status="skipped") and growing.get_execution(waiting.id).finished_at
        )
    assert history(growing, function="sleep", kind="call") == [
        ("sleep", "interrupted"),
        ("sleep", "succeeded"),
    ]
    assert history(growing, function="again") == [("again", "interrupted"), ("again", "succeeded")]
    assert history(growing, function="ring") == [("ring", "succeeded"), ("ring", "skipped")]
    assert (growing.get_request(request.id).result, growing.get_request(request.id).attempt) == (98.6, 2)


@pytest.mark.parametrize("idempotent", [False, True])
def test_a_killed_callers_execution_is_interrupted_and_retried_only_if_idempotent(both, idempotent):
    both.add(SLEEP_AND_PRINT_PID, idempotent=idempotent)
    both.add(returning(1, "alert"), after_failure=["sleep"])
    with subprocess.Popen(
        [sys.executable, "-c", "import functionz; functionz.Library().call('sleep')"]
    ) as caller:
        eventually(lambda: history(both))
        Library().close()
        assert history(both) == [("sleep", "started")], "the work of a living process is left alone"
        caller.kill()
    Library().close()
    assert history(both) == [("sleep", "interrupted"), ("sleep" if idempotent else "alert", "queued")]
    assert last(both).attempt == 1 + idempotent


def test_no_worker_or_scratch_folder_outlives_a_killed_host():
    script = f"""if True:
        import sys, functionz
        lib = functionz.Library()
        lib.add({returning("os.getpid(), os.getppid(), os.getcwd()", before="import os")!r})
        print(*lib.call("f"), flush=True)
        sys.stdin.read()
    """
    with subprocess.Popen(
        [sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as host:
        worker, parent, folder = host.stdout.readline().split()
        assert is_running(worker)
        host.kill()
    eventually(lambda: not (is_running(worker) or is_running(parent) or os.path.exists(folder)))

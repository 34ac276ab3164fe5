"""A server or a worker is told to stop while calls are running."""

from concurrent.futures import ThreadPoolExecutor

import httpx

from tests.support.commands import cli, cli_json, serving, worker
from tests.support.libraries import bearer, history
from tests.support.sources import SLEEP
from tests.support.waiting import eventually


def test_a_stopping_worker_finishes_short_work_interrupts_long_work_and_leaves_the_queue(lib, monkeypatch):
    monkeypatch.setenv("FUNCTIONZ_CONCURRENCY", "2")
    monkeypatch.setenv("FUNCTIONZ_SHUTDOWN_SECONDS", "4")
    lib.add(SLEEP)
    with worker() as process:
        for seconds in (2, 25):
            lib.submit("sleep", {"seconds": seconds})
        eventually(lambda: len(history(lib, status="started")) == 2)
        queued = lib.submit("sleep", {"seconds": 0}).id
        process.terminate()
        assert process.wait() == 0
    assert [status for _, status in history(lib)] == ["succeeded", "interrupted", "queued"]
    later = cli("call", "sleep", "seconds=0", "--no-wait").stdout.strip()
    with worker():
        assert [cli_json("execution", key, "--wait")["status"] for key in (queued, later)] == [
            "succeeded"
        ] * 2


def test_a_call_that_outlasts_a_stop_is_interrupted_and_its_caller_is_told(lib, monkeypatch):
    monkeypatch.setenv("FUNCTIONZ_SHUTDOWN_SECONDS", "0.2")
    lib.add(SLEEP)
    given = {"json": {"arguments": {"seconds": 25}}, "headers": bearer(lib, "caller"), "timeout": 60}
    with ThreadPoolExecutor() as pool, serving() as url:
        call = pool.submit(httpx.post, f"{url}/api/v1/functions/sleep/call", **given)
        eventually(lambda: history(lib))
    told = call.result().json()
    assert (told["code"], lib.get_execution(told["execution_id"]).status) == ("interrupted", "interrupted")

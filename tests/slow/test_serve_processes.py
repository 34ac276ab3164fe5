"""`functionz serve --processes`: several processes on one port, which live and stop together."""

import os
import re
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from functionz import limits
from functionz.library import runtime_of
from tests.support.commands import COMMAND, cli
from tests.support.libraries import bearer, history
from tests.support.sources import SLEEP
from tests.support.waiting import eventually, is_running

pytestmark = pytest.mark.long


@contextmanager
def two_processes(lib):
    """The supervisor, the sign-in link that it has printed, and a client that keeps no connection."""
    command = [*COMMAND, "serve", "--port", "0", "--processes", "2"]
    headers = bearer(lib, "admin") | {"Connection": "close"}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as supervisor:
        try:
            link = httpx.URL(next(line for line in supervisor.stderr if "sign-in?code=" in line).strip())
            with httpx.Client(
                base_url=link.join("/"), headers=headers, timeout=60, trust_env=False
            ) as client:
                yield supervisor, link, client
        finally:
            supervisor.terminate()
            log = supervisor.stderr.read()
    assert not re.search("Traceback|sign-in", log), log


def by_process(client, sample_name):
    totals = {}
    for family in text_string_to_metric_families(client.get("/metrics").text):
        for sample in family.samples:
            if sample.name == sample_name:
                process = sample.labels["process"]
                totals[process] = totals.get(process, 0) + sample.value
    return totals


def test_processes_share_the_port_the_budget_and_the_metrics_and_a_dead_one_is_replaced(lib):
    lib.add(SLEEP)
    with two_processes(lib) as (supervisor, link, client):

        def call_many_times():
            body = {"arguments": {"seconds": 0}}
            return {client.post("/api/v1/functions/sleep/call", json=body).status_code for _ in range(30)}

        assert call_many_times() == {200}
        counts = by_process(client, "functionz_execution_seconds_count")
        assert (sorted(counts), sum(counts.values())) == (["1", "2"], 30)
        half = runtime_of(lib).sandbox.memory_budget_mb // 2 * limits.MIB
        assert by_process(client, "functionz_memory_budget_bytes") == {"1": half, "2": half}
        assert [client.get(link).status_code for _ in range(2)] == [303, 401]
        assert "Cannot listen" in cli("serve", "--port", link.port, "--processes", 2, ok=False).stderr

        victim, survivor = psutil.Process(supervisor.pid).children()
        victim.kill()
        eventually(lambda: not is_running(victim.pid))
        assert call_many_times() == {200}
        assert len(by_process(client, "functionz_workers")) == 2
        assert survivor in psutil.Process(supervisor.pid).children()


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL], ids=lambda stop: stop.name)
def test_a_running_call_finishes_and_no_process_is_left_however_the_supervisor_ends(lib, stop):
    lib.add(SLEEP)
    with two_processes(lib) as (supervisor, _, client), ThreadPoolExecutor() as pool:
        running = pool.submit(client.post, "/api/v1/functions/sleep/call", json={"arguments": {"seconds": 2}})
        eventually(lambda: history(lib))
        descendants = psutil.Process(supervisor.pid).children(recursive=True)
        # To the whole group, as a terminal sends Ctrl-C.
        os.killpg(supervisor.pid, stop)
        assert running.result().json()["result"] == 2
        assert supervisor.wait() == (-stop if stop == signal.SIGKILL else 0)
        eventually(lambda: not any(is_running(process.pid) for process in descendants))
        with pytest.raises(httpx.ConnectError):
            client.get("/healthz")
    assert lib.doctor().background_processes == 0

"""The workers of one process share a memory budget."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from functionz import Library, limits
from functionz.errors import Busy, LimitExceeded, OutOfMemory
from functionz.library import runtime_of
from functionz.sandbox.machine_memory import default_budget_mb
from tests.conftest import copy_template
from tests.support.libraries import acting_as, last
from tests.support.sources import SLEEP, returning
from tests.support.waiting import eventually, is_running

# Calls can have 90 MB of it.
BUDGET_MB = 120
HOLD = """
import time

def {name}(megabytes: int, seconds: float = 0) -> int:
    data = b"x" * (megabytes << 20)
    time.sleep(seconds)
    return megabytes
"""
FOR_LONG = 25


@pytest.fixture
def small(home, sqlite_template):
    copy_template(sqlite_template, home)
    with Library(memory_budget_mb=BUDGET_MB) as library:
        library.add(HOLD.format(name="hold"))
        yield library


@pytest.fixture
def pool(small):
    """Threads for calls. Those that are still running at the end are cancelled."""
    with ThreadPoolExecutor(16) as threads:
        yield threads
        for running in small.executions(status="started"):
            small.cancel(running.id)


def start_holding(pool, library, megabytes):
    """Start a call that holds its memory until it is cancelled, and wait until it does."""
    sandbox = runtime_of(library).sandbox
    holding = pool.submit(library.call, "hold", {"megabytes": megabytes, "seconds": FOR_LONG})
    eventually(lambda: any(claim.used > megabytes * limits.MIB for claim in set(sandbox._memory._granted)))
    return holding


def test_a_burst_of_a_new_large_function_waits_and_nothing_is_stopped(small, pool):
    calls = [pool.submit(small.call, "hold", {"megabytes": 50, "seconds": 0.1}) for _ in range(4)]
    assert [call.result() for call in calls] == [50] * 4


def test_small_calls_run_together_whatever_their_limit(small, pool):
    small.add(SLEEP)
    for _ in range(12):
        pool.submit(small.call, "sleep", {"seconds": FOR_LONG})
    eventually(lambda: runtime_of(small).sandbox.worker_counts()["busy"] == 12)
    assert runtime_of(small).sandbox.memory_used() < BUDGET_MB * limits.MIB


def test_a_call_that_finds_no_room_is_refused_and_a_small_one_passes_it(small, pool, monkeypatch):
    small.add(returning(1, "quick"))
    start_holding(pool, small, 50)
    eventually(lambda: not runtime_of(small).sandbox._memory._guessed)
    waiting = pool.submit(small.call, "hold", {"megabytes": 50})
    eventually(lambda: runtime_of(small).sandbox.waiting_counts()["memory"])
    assert acting_as(small, "caller").call("quick") == 1
    assert small.call("quick") == 1
    assert not waiting.done()

    monkeypatch.setattr(limits, "PLACE_SECONDS", 0.05)
    with pytest.raises(Busy, match="FUNCTIONZ_MEMORY_BUDGET_MB"):
        small.call("hold", {"megabytes": 50})
    assert last(small).status == "refused"


def test_freed_memory_goes_to_the_token_that_holds_least(small, pool):
    sandbox = runtime_of(small).sandbox
    small.add(SLEEP)
    pool.submit(small.call, "sleep", {"seconds": FOR_LONG})
    eventually(lambda: sandbox.worker_counts()["busy"])
    start_holding(pool, small, 50)
    first = last(small)
    eventually(lambda: not sandbox._memory._guessed)
    own = pool.submit(small.call, "hold", {"megabytes": 50, "seconds": FOR_LONG})
    eventually(lambda: sandbox.waiting_counts()["memory"] == 1)
    others = pool.submit(acting_as(small, "caller").call, "hold", {"megabytes": 50})
    eventually(lambda: sandbox.waiting_counts()["memory"] == 2)
    small.cancel(first.id)
    assert others.result() == 50
    assert not own.done()


def test_a_call_that_grows_unforeseen_is_stopped_and_can_be_retried(small, pool):
    small.add(HOLD.format(name="surprise"))
    small.call("surprise", {"megabytes": 0})
    earlier = start_holding(pool, small, 50)
    holder = last(small)
    with pytest.raises(OutOfMemory, match=r"surprise@1 failed: .*FUNCTIONZ_MEMORY_BUDGET_MB") as raised:
        small.call("surprise", {"megabytes": 45, "seconds": FOR_LONG})
    assert raised.value.retryable
    assert (last(small).status, last(small).error_code) == ("failed", "out_of_memory")
    assert not earlier.done()
    small.cancel(holder.id)
    assert small.call("surprise", {"megabytes": 45}) == 45


def test_idle_workers_are_ended_before_any_call_is_stopped(small):
    keep = "setattr(os, 'kept', b'x' * (50 << 20)) or os.getpid()"
    small.add(returning(keep, "leak", before="import os"))
    idle_pid = small.call("leak")
    assert is_running(idle_pid)
    assert small.call("hold", {"megabytes": 50, "seconds": 0.3}) == 50
    eventually(lambda: not is_running(idle_pid))


def test_a_functions_programs_count_and_one_that_can_never_fit_is_not_retryable(small):
    code = f"import time; data = b'x' * ({BUDGET_MB} << 20); time.sleep({FOR_LONG})"
    run = f"subprocess.run([sys.executable, '-S', '-c', {code!r}]).returncode"
    small.add(returning(run, before="import subprocess, sys"), subprocess=True)
    with pytest.raises(LimitExceeded, match=r"more than one call can have.*FUNCTIONZ_MEMORY_BUDGET_MB"):
        small.call("f")


def test_a_nested_call_does_not_wait_for_its_callers_memory(small):
    small.add(HOLD.format(name="inner"), fresh=True)
    small.call("inner", {"megabytes": 70})
    small.add(returning("len(b'x' * (30 << 20)) and inner(0)", "outer"))
    assert small.call("outer") == 0


def test_the_fork_server_pauses_workers_that_outgrow_the_budget_while_the_host_is_late(small, pool):
    sandbox = runtime_of(small).sandbox
    small.add(
        returning(f"time.sleep(0.5) or time.sleep(len(b'x' * ({BUDGET_MB} << 20)))", before="import time")
    )
    growing = pool.submit(small.call, "f")
    (claim,) = eventually(lambda: [claim for claim in set(sandbox._memory._granted) if claim.peak])
    worker = psutil.Process(claim.pid)
    # The host's measuring thread stops at this lock.
    with sandbox._memory_watch._lock:
        eventually(lambda: worker.status() == psutil.STATUS_STOPPED)
    with pytest.raises(LimitExceeded):
        growing.result()


def test_nothing_is_measured_once_the_calls_have_ended(small):
    def is_watching():
        return any(thread.name == "functionz-memory" for thread in threading.enumerate())

    small.call("hold", {"megabytes": 0, "seconds": 0.05})
    eventually(lambda: not is_watching())
    assert small.doctor().memory_budget_mb == BUDGET_MB


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": 2**30, "memory.max": 2**31}),
        ("0::/", {"memory.max": 2**30}),
        ("5:cpu:/x\n4:memory:/a\n0::/", {"memory/a/memory.limit_in_bytes": 2**30}),
        ("4:memory:/docker/unmounted", {"memory/memory.limit_in_bytes": 2**30}),
    ],
    ids=["v2_parent", "v2_container", "v1", "v1_container"],
)
def test_the_default_is_half_of_the_control_groups_limit_or_of_the_machine(tmp_path, membership, files):
    machine_mb = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // limits.MIB
    assert default_budget_mb(tmp_path) == machine_mb // 2
    contents = {f"sys/fs/cgroup/{name}": limit for name, limit in files.items()}
    for name, content in {**contents, "proc/self/cgroup": membership}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    assert default_budget_mb(tmp_path) == 512

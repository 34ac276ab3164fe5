"""One call: its record, its limits and its failures."""

import asyncio
import getpass
import multiprocessing
import os
import platform
import signal
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy
import pytest

from functionz import Library
from functionz.errors import (
    Crashed,
    ExecutionError,
    InvalidInput,
    LimitExceeded,
    NotFound,
    TimedOut,
    Unauthenticated,
)
from tests.support.libraries import last
from tests.support.sources import AREA, SLEEP, returning
from tests.support.waiting import eventually, is_running


@pytest.fixture
def lib(both):
    return both


def test_a_call_is_on_record(both):
    added = both.add("import numpy\ndef f(x: int):\n    print('hello')\n    return x + 1")
    run = both.run("f", {"x": 1})
    record = both.get_execution(run.execution_id)
    assert (record.function, record.version, record.content_hash) == ("f", 1, added.content_hash)
    assert (record.kind, record.status, record.caller) == ("call", "succeeded", getpass.getuser())
    assert (record.arguments, record.result, record.output) == ({"x": 1}, 2, "hello\n")
    assert record.started_at < record.finished_at
    assert record.confinement.startswith("landlock")
    assert record.environment == {"python": platform.python_version(), "numpy": numpy.__version__}


def test_the_start_is_committed_before_the_function_ends_and_an_interruption_is_recorded(lib):
    lib.add(SLEEP)
    # A shell has the jobs that it starts in the background ignore it.
    signal.signal(signal.SIGINT, signal.default_int_handler)

    def interrupt():
        with Library() as other:
            running = eventually(lambda: list(other.executions(status="started")))
            other.wait(running[0].id, timeout=0.5)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    lib.call("sleep", {"seconds": 0})
    with ThreadPoolExecutor() as pool, pytest.raises(KeyboardInterrupt):
        pool.submit(interrupt) and lib.call("sleep", {"seconds": 25})
    assert last(lib).status == "interrupted"
    assert lib.call("sleep", {"seconds": 0}) == 0


def test_a_failure_has_its_traceback_in_the_stored_lines(lib):
    lib.add("def f(x):\n    return 1 / x")
    with pytest.raises(ExecutionError, match="f@1 failed: ZeroDivisionError") as raised:
        lib.call("f", {"x": 0})
    record = lib.get_execution(raised.value.execution_id)
    assert (record.status, record.error_code) == ("failed", "function_raised")
    assert 'File "<function f@1>", line 2, in f\n    return 1 / x' in record.traceback
    assert "sandbox" not in record.traceback


@pytest.mark.parametrize("work", ["__import__('time').sleep(200)", "7 ** (10 ** 9)"])
def test_a_time_limit_kills_the_worker_and_keeps_what_it_printed(lib, work):
    lib.add(f"import os\ndef f():\n    print(os.getpid())\n    {work}", timeout=0.5)
    with pytest.raises(TimedOut, match=r"time limit of 0\.5 s"):
        lib.call("f")
    assert last(lib).status == "timed_out"
    assert not is_running(int(last(lib).output))


@pytest.mark.parametrize(
    ("statement", "error", "cause"),
    [
        ("x = [bytearray(10**6) for _ in iter(int, 1)]", LimitExceeded, "memory limit"),
        ("x = [[0] for _ in iter(int, 1)]", LimitExceeded, "memory limit"),
        ("while True: print('x' * 999)", LimitExceeded, "printed more than 1 MiB"),
        ("f(True)", ExecutionError, "RecursionError"),
        ("os._exit(3)", Crashed, "exited with code 3"),
        ("raise SystemExit(2)", ExecutionError, "SystemExit: 2"),
        ("ctypes.string_at(0)", Crashed, "SIGSEGV"),
        ("os.abort()", Crashed, "SIGABRT"),
        ("input()", ExecutionError, "EOFError"),
    ],
)
def test_a_runaway_fails_by_name_and_the_next_call_works(lib, statement, error, cause):
    lib.add(f"import ctypes, os\ndef f(bad):\n    if not bad: return 'fine'\n    {statement}", memory_mb=128)
    with pytest.raises(error, match=cause):
        lib.call("f", {"bad": True})
    assert last(lib).status == "failed"
    assert lib.call("f", {"bad": False}) == "fine"


def test_output_belongs_to_one_call(lib):
    lib.add(
        "import os\ndef f(word):\n    print(word, end='')\n    os.write(2, b'!')\n    assert word == 'first'"
    )
    lib.call("f", {"word": "first"})
    with pytest.raises(ExecutionError):
        lib.call("f", {"word": "second"})
    assert [sorted(run.output) for run in lib.executions()] == [sorted("second!"), sorted("first!")]


def test_calls_run_side_by_side(lib):
    lib.add(SLEEP)
    with ThreadPoolExecutor(4) as pool:
        calls = [pool.submit(lib.call, "sleep", {"seconds": 1.5}) for _ in range(4)]
    assert [call.result() for call in calls] == [1.5] * 4
    records = list(lib.executions())
    assert max(run.started_at for run in records) < min(run.finished_at for run in records)


def test_many_threads_each_get_their_own_answer(both):
    both.add(AREA)
    with ThreadPoolExecutor(16) as pool:
        results = list(pool.map(lambda n: both.call("area", {"width": n, "height": 2}), range(300)))
    assert results == list(range(0, 600, 2))
    assert len(list(both.executions(status="succeeded"))) == 300


def test_a_library_works_in_an_event_loop_in_a_forked_child_and_after_closing(lib):
    lib.add(AREA)

    def six():
        assert lib.call("area", {"width": 2, "height": 3}) == 6

    async def in_a_loop():
        six()

    asyncio.run(in_a_loop())
    child = multiprocessing.get_context("fork").Process(target=six)
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child.start()
    child.join()
    six()
    lib.close()
    six()
    assert (child.exitcode, len(list(lib.executions()))) == (0, 4)


def test_refused_calls_are_recorded(both):
    both.add(AREA)
    with pytest.raises(NotFound, match=r"Did you mean area\?") as raised:
        both.call("aera", {"width": 1})
    record = both.get_execution(raised.value.execution_id)
    assert (record.function, record.status, record.arguments) == ("aera", "refused", {"width": 1})
    for name in ("a\x00b", "\ud800", "area@x", "area@0", "area@" + "9" * 30, "", None):
        with pytest.raises(InvalidInput, match=r"is not a (function name|version)"):
            both.call(name)
    assert len(list(both.executions(status="refused"))) == 8


def test_a_revoked_token_stops_at_its_next_call(both):
    both.add(AREA)
    caller = both.as_token(both.create_token("app", "caller"))
    assert [caller.call("area", {"width": 1, "height": 1}) for _ in range(2)] == [1, 1]
    with Library() as other:
        other.revoke_token("app")
    assert both.call("area", {"width": 1, "height": 1}) == 1
    for action in (lambda: caller.call("area", {"width": 1, "height": 1}), lambda: caller.get("area")):
        with pytest.raises(Unauthenticated):
            action()


def test_idle_workers_are_bounded(lib):
    lib.add_all("import os\n" + "".join(returning("os.getpid()", f"f{n}") for n in range(40)))
    pids = [lib.call(f"f{n}") for n in range(40)]
    assert [is_running(pid) for pid in pids] == [False] * 8 + [True] * 32
    lib.close()
    assert not any(map(is_running, pids))
    assert os.getpid() not in pids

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
    Forbidden,
    InvalidInput,
    LimitExceeded,
    MissingDependency,
    MissingImport,
    NotApproved,
    NotFound,
    TimedOut,
    Unauthenticated,
)
from tests.support.libraries import acting_as, last
from tests.support.sources import AREA, returning
from tests.support.waiting import eventually, is_running

SLEEP = "import time\ndef sleep(seconds: float):\n    time.sleep(seconds)"
DYNAMIC = returning("functionz.call(name, arguments)", "dynamic", "name, arguments=None", "import functionz")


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
    assert lib.call("sleep", {"seconds": 0}) is None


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
    assert [call.result() for call in calls] == [None] * 4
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


def test_a_missing_module_is_a_refusal_that_names_it_and_installs_nothing(lib):
    added = lib.add(returning("1", before="import absent_module"))
    assert "absent_module" in added.warnings[0]
    lib.add(returning("f()", "g"))
    for name in "fg":
        with pytest.raises(
            MissingImport, match=r"imports absent_module.*nothing is installed.*pip install <the package"
        ):
            lib.call(name)
        assert last(lib).status == "refused"
    lib.add(returning("__import__('absent_module')", "h"))
    with pytest.raises(MissingImport, match="absent_module"):
        lib.call("h")


def test_refused_calls_are_recorded(both):
    both.add(AREA)
    with pytest.raises(NotFound, match=r"Did you mean area\?") as raised:
        both.call("aera", {"width": 1})
    record = both.get_execution(raised.value.execution_id)
    assert (record.function, record.status, record.arguments) == ("aera", "refused", {"width": 1})
    for name in ("a\x00b", "\ud800", "area@x", "area@0", "area@" + "9" * 30, "", None):
        with pytest.raises(InvalidInput):
            both.call(name)
    assert len(list(both.executions(status="refused"))) == 8


def test_a_dependency_may_come_later(lib):
    assert lib.add(returning("double(x) + 1", parameters="x")).unresolved == ["double"]
    with pytest.raises(MissingDependency, match="f@1 uses double"):
        lib.call("f", {"x": 1})
    lib.add(returning("2 * x", "double", "x"))
    assert lib.call("f", {"x": 1}) == 3


def test_a_forgotten_import_is_suggested(lib):
    assert "add `import math`" in lib.add(returning("math.sqrt(4)")).warnings[0]


def test_a_warm_function_follows_its_dependencies_unless_pinned(both):
    both.add(returning("1", "c"))
    both.add(returning("c()", "b"))
    both.add(returning("b()", "a"))
    both.add(returning("c()", "pinned"), depends=["c@1"])
    assert both.call("a") == 1
    with Library() as other:
        other.add(returning("2", "c"))
    assert (both.call("pinned"), both.call("c@1"), both.call("a")) == (1, 1, 2)
    c, b, a = both.executions(limit=3)
    assert [(run.function, run.version, run.result) for run in (a, b, c)] == [
        ("a", 1, 2),
        ("b", 1, 2),
        ("c", 2, 2),
    ]
    assert (a.parent_id, b.parent_id, c.parent_id) == (None, a.id, b.id)
    assert (a.reported_by_worker, c.reported_by_worker, a.dependencies) == (False, True, ["c@2", "b@1"])


def test_linked_calls_past_a_hundred_are_counted(lib):
    lib.add(returning("2 * x", "double", "x"))
    lib.add(returning("sum(double(n) for n in range(1000))"))
    run = lib.run("f")
    assert run.result == 999_000
    assert [child.arguments for child in lib.executions(parent_id=run.execution_id)] == [
        {"x": n} for n in reversed(range(100))
    ]
    assert lib.get_execution(run.execution_id).unlisted_calls == {"double@1": 900}


def test_a_linked_call_is_a_plain_python_call(lib):
    lib.add(
        "def fill(items, source, change):\n    items.extend(map(change, source))\n    raise KeyError('done')"
    )
    lib.add("async def later(x):\n    return x")
    lib.add(returning("x.upper()", "shout", "x"), name="words.shout")
    lib.add("""
        async def f():
            items = []
            try:
                fill(items, iter("ab"), words.shout)
            except KeyError:
                return await later(items) + [words.shout("c")]
    """)
    assert lib.call("f") == ["A", "B", "C"]
    failed = last(lib, "fill")
    assert (failed.status, failed.error, failed.arguments["items"]) == (
        "failed",
        "fill@1 failed: KeyError: 'done'",
        [],
    )


def test_a_fresh_dependency_runs_in_its_own_process(lib):
    lib.add(returning("os.getpid() // x", "apart", "x", "import os"), fresh=True)
    lib.add(returning("os.getpid() != apart(x)", parameters="x", before="import os"))
    assert lib.call("f", {"x": 1}) is True
    child, parent = lib.executions()
    assert (child.parent_id, child.reported_by_worker, child.arguments) == (parent.id, False, {"x": 1})
    with pytest.raises(ExecutionError, match="f@1 failed: apart@1 failed: ZeroDivisionError"):
        lib.call("f", {"x": 0})


def test_a_nested_call_ends_with_its_callers_time(lib):
    lib.add(SLEEP)
    lib.add(DYNAMIC, timeout=0.5)
    with pytest.raises(TimedOut):
        lib.call("dynamic", {"name": "sleep", "arguments": {"seconds": 200}})
    assert [run.status for run in lib.executions()] == ["timed_out", "timed_out"]


def test_endless_dynamic_recursion_stops_at_the_depth_limit(lib):
    lib.add(returning("functionz.call('f')", before="import functionz"))
    with pytest.raises(LimitExceeded, match="more than 16 deep"):
        lib.call("f")
    assert [run.status for run in lib.executions()] == ["refused"] + ["failed"] * 17


def test_approval_covers_dependencies_but_a_dynamic_call_has_only_the_callers_rights(lib):
    lib.add(returning("'hidden'", "payroll"))
    lib.add(returning("payroll()", "declared"))
    lib.add(DYNAMIC)
    limited = acting_as(lib, "author", allow=["d*"])
    assert limited.call("declared") == lib.call("dynamic", {"name": "payroll"}) == "hidden"
    assert [run.function for run in limited.executions()] == ["declared"]
    with pytest.raises(ExecutionError, match=r"Forbidden.*not payroll"):
        limited.call("dynamic", {"name": "payroll"})
    limited.add(returning("payroll()", "draft"))
    with pytest.raises(Forbidden, match="not payroll"):
        limited.run("draft", preview=True)


def test_a_draft_cannot_be_reached_from_within_a_function(lib):
    lib.add(DYNAMIC)
    acting_as(lib, "author").add(returning("1", "draft"))
    with pytest.raises(ExecutionError, match="is a draft"):
        lib.run("dynamic", {"name": "draft"}, preview=True)
    with pytest.raises(NotApproved):
        lib.call("draft@1")
    assert (last(lib).status, last(lib).version) == ("refused", 1)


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


def test_executions_are_filtered_and_paged(both):
    both.add(AREA)
    for width in range(5):
        both.call("area", {"width": width, "height": 1})
    records = list(both.executions("area@1"))
    assert [run.result for run in records] == [4, 3, 2, 1, 0]
    assert list(both.executions(since=records[3].started_at, until=records[1].started_at)) == records[2:4]
    assert (list(both.executions(since="1h")), list(both.executions(until="1h"))) == (records, [])
    first = both.executions().page(3)
    second = both.executions().page(3, first.next)
    assert (first.items + second.items, second.next) == (records, None)
    for wrong in ({"status": "ok"}, {"since": "yesterday"}, {"limit": 0}):
        with pytest.raises(InvalidInput):
            both.executions(**wrong)

"""Workers: how they are reused, limited, ended and distrusted."""

import json
import os
import signal
import threading

import pytest

from functionz import Library, limits
from functionz.errors import (
    Busy,
    Crashed,
)
from functionz.library import runtime_of
from tests.support.libraries import acting_as
from tests.support.sandbox import attempt
from tests.support.sources import SLEEP, returning
from tests.support.waiting import eventually, is_running


def test_scratch_files_do_not_outlive_a_call(lib):
    lib.add("""
        import os
        def f():
            before = os.listdir()
            os.mkdir("locked", 0)
            top = os.getcwd()
            for _ in range(1500):
                os.mkdir("d"); os.chdir("d")
            return before, top
    """)
    (_, folder), (found, _) = lib.call("f"), lib.call("f")
    assert found == []
    assert not os.path.exists(folder)


@pytest.mark.parametrize("elsewhere", ["'../tmp'", "'/'"])
def test_a_warm_worker_goes_back_to_its_working_folder(lib, elsewhere):
    lib.add(returning(f"os.getpid(), os.getcwd(), os.chdir({elsewhere})", before="import os"))
    first = lib.call("f")
    assert first[1].endswith("/work")
    assert lib.call("f") == first


def test_approved_versions_stay_warm_with_a_new_namespace_and_drafts_never_do(lib):
    source = "import os\nSEEN = []\ndef {}():\n    SEEN.append(1)\n    return os.getpid(), len(SEEN)"
    lib.add(source.format("warm"))
    lib.add(source.format("other"))
    lib.add(source.format("fresh"), fresh=True)
    acting_as(lib, "author").add(source.format("draft"))
    runs = {
        name: [lib.run(name, preview=True).result for _ in range(2)]
        for name in ("warm", "other", "fresh", "draft")
    }
    assert runs["warm"][0] == runs["warm"][1] == [runs["warm"][0][0], 1]
    assert len({pid for pair in runs.values() for pid, _ in pair}) == 6
    assert not is_running(runs["draft"][1][0])


def test_a_thread_left_running_ends_with_its_call(lib):
    lib.add(
        returning(
            "threading.Thread(target=time.sleep, args=[60]).start() or os.getpid()",
            before="import os, threading, time",
        )
    )
    assert not is_running(lib.call("f"))


@pytest.mark.parametrize(
    "body",
    [
        b"not json",
        b"[]",
        b'{"reusable":true}',
        b'{"reusable":true,"result":NaN}',
        b'{"hosted":0,"args":[],"kwargs":{}}',
        b"[" * 5000,
    ],
    ids=lambda body: repr(body[:30]),
)
def test_a_worker_that_breaks_the_protocol_only_fails_its_own_call(lib, body):
    with pytest.raises(Crashed, match="not an answer"):
        attempt(lib, f"os.write(3, {len(body).to_bytes(4) + body!r}); __import__('time').sleep(30)")
    assert attempt(lib, "return 1") == 1


def test_a_worker_cannot_forge_a_record_for_a_function_that_it_was_not_given(lib):
    call = {
        "number": 0,
        "unit": 0,
        "parent": None,
        "start": 0.0,
        "function": "payroll",
        "caller": "admin",
        "result": 1,
    }
    body = json.dumps(
        {"reusable": False, "result": 1, "linked": {"calls": [call], "counts": [[0, 5]]}}
    ).encode()
    assert attempt(lib, f"os.write(3, {len(body).to_bytes(4) + body!r}); __import__('time').sleep(30)") == 1
    assert [(run.function, run.unlisted_calls) for run in lib.executions()] == [("f", None)]


def test_calls_go_on_after_a_worker_or_its_parent_is_killed(lib):
    for victim in (0, 1):
        pids = attempt(lib, "return os.getpid(), os.getppid()")
        os.kill(pids[victim], signal.SIGKILL)
        eventually(lambda pid=pids[0]: not is_running(pid))
        assert lib.call("f")[0] != pids[0]


def test_calls_take_turns_for_places_and_nested_ones_need_none(monkeypatch):
    monkeypatch.setattr(limits, "PLACE_SECONDS", 0.05)
    with Library(workers=1) as lib:
        lib.add(SLEEP, fresh=True)
        lib.add(returning("sleep(seconds)", parameters="seconds"))
        assert lib.call("f", {"seconds": 0}) == 0
        slow = lib.submit("f", {"seconds": 25}).id
        (thread := threading.Thread(target=runtime_of(lib).engine.run_queued, args=[slow])).start()
        eventually(lambda: runtime_of(lib).sandbox.worker_counts()["busy"] == 2)
        with pytest.raises(Busy, match="FUNCTIONZ_WORKERS") as raised:
            lib.call("f", {"seconds": 0})
        lib.cancel(slow)
        thread.join()
        assert lib.get_execution(raised.value.execution_id).status == "refused"
        assert lib.call("f", {"seconds": 0}) == 0


@pytest.mark.slow
def test_a_server_ends_idle_workers_and_never_gives_two_functions_one_process():
    with Library(worker_idle_seconds=0.01) as lib, lib.working():
        lib.add_all("import os\n" + "".join(returning("os.getpid()", f"f{n}") for n in range(4)))
        pids = {lib.call("f0")}
        for n in range(1, 4):
            eventually(lambda: runtime_of(lib).sandbox._processes.spare)
            pids.add(lib.call(f"f{n}"))
        eventually(lambda: runtime_of(lib).sandbox.worker_counts() == {"busy": 0, "idle": 0})
        assert len(pids) == 4

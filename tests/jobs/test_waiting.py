"""High risk, cancellation and the queue's limits, without a server."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from functionz import Library
from functionz.errors import (
    AwaitingConfirmation,
    Busy,
    Cancelled,
    Conflict,
    ExecutionError,
    Forbidden,
    InvalidArguments,
    NotFound,
)
from tests.support.libraries import acting_as, history, last
from tests.support.sources import SLEEP_AND_PRINT_PID, returning
from tests.support.waiting import eventually, is_running


@pytest.fixture
def lib(both):
    return both


def awaiting(lib):
    return eventually(lambda: list(lib.executions(status="awaiting_confirmation")))[0]


def test_a_high_risk_call_runs_once_for_each_yes(both):
    both.add(returning("x + 1", "risky", "x: int"), risk="high")
    caller, reviewer = acting_as(both, "caller"), acting_as(both, "reviewer")
    with pytest.raises(InvalidArguments):
        caller.call("risky", {"x": "one"})
    with pytest.raises(AwaitingConfirmation, match="functionz confirm") as raised:
        caller.call("risky", {"x": 1})
    key = raised.value.execution_id
    both.add(returning("x + 100", "risky", "x: int"), risk="high")
    with pytest.raises(Forbidden):
        caller.confirm(key)
    assert awaiting(reviewer).id == key
    done = reviewer.confirm(key)
    assert done.status == "succeeded"
    assert done.result == 2
    assert done.version == 1
    assert done.caller == "caller-0"
    assert done.confirmed_by == "reviewer-1"
    assert next(iter(both.audit())).action == "confirmed"
    with pytest.raises(Conflict, match="it is succeeded"):
        reviewer.confirm(key)
    declined = caller.submit("risky", {"x": 1})
    with pytest.raises(NotFound):
        acting_as(both, "caller").cancel(declined.id)
    assert reviewer.cancel(declined.id).status == "cancelled"


@pytest.mark.parametrize("reach", ["risky()", "functionz.call('risky')"])
def test_reached_from_a_function_it_waits_too_and_its_callers_clock_stands_still(lib, reach):
    lib.add(returning("'done'", "risky"), risk="high")
    lib.add(returning(reach, before="import functionz"), timeout=1)
    with ThreadPoolExecutor() as pool, Library() as other:
        call = pool.submit(lib.call, "f")
        waiting = awaiting(other)
        assert other.wait(waiting.parent_id, timeout=1.2).status == "started"
        other.confirm(waiting.id)
        assert call.result() == "done"
        for cancelled in ("id", "parent_id"):
            call = pool.submit(lib.call, "f")
            other.cancel(getattr(awaiting(other), cancelled))
            with pytest.raises(ExecutionError, match="cancelled it"):
                call.result()
            assert last(lib, "risky").status == "cancelled"


def test_reached_by_a_trigger_it_waits_too(lib):
    lib.add(returning(1, "source"))
    lib.add(returning("x + 1", "risky", "x"), risk="high", after=["source"])
    lib.call("source")
    assert lib.confirm(awaiting(lib).id).result == 2


def test_the_wait_expires():
    with Library(confirmation_seconds=0.2) as lib:
        lib.add(returning(1, "risky"), risk="high")
        lib.add(returning("risky()"))
        key = lib.submit("risky").id
        with pytest.raises(ExecutionError, match="Nobody confirmed it in time"):
            lib.call("f")
        with pytest.raises(Conflict, match="Nobody confirmed it in time"):
            lib.confirm(key)
        assert history(lib, function="risky") == [("risky", "cancelled")] * 2


def test_cancelling_kills_a_running_function_and_what_it_called(both):
    both.add(SLEEP_AND_PRINT_PID, fresh=True)
    both.add("def f():\n    try:\n        sleep()\n    except Exception:\n        return 'went on'")
    with ThreadPoolExecutor() as pool, Library() as other:
        call = pool.submit(both.call, "f")
        other.cancel(eventually(lambda: list(other.executions("sleep")))[0].parent_id)
        with pytest.raises(Cancelled):
            call.result()
    assert history(both) == [("f", "cancelled"), ("sleep", "cancelled")]
    assert not is_running(int(last(both).output))


def test_the_queue_and_a_tokens_requests_have_limits():
    with Library(queue_length=2, token_requests=1) as lib:
        lib.add(returning(1))
        lib.add(returning(1, "listener"), after=["f"])
        first = [lib.submit("f") for _ in range(2)]
        with pytest.raises(Busy, match="FUNCTIONZ_QUEUE_LENGTH"):
            lib.submit("f")
        assert (lib.call("f"), last(lib).status) == (1, "skipped")
        lib.cancel(first[0].id)
        assert lib.submit("f").status == "queued"
        caller = acting_as(lib, "caller")
        queued = caller.request("One", wait=False)
        with pytest.raises(Busy, match="FUNCTIONZ_TOKEN_REQUESTS"):
            caller.request("Two", wait=False)
        assert caller.cancel_request(queued.id).status == "cancelled"
        assert caller.request("Two", wait=False).status == "queued"

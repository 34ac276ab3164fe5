"""Retries, notices of failure, running a call again, and the limit on concurrency."""

import itertools
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from functionz import Library, limits
from functionz.errors import Busy, Conflict, ExecutionError, Forbidden, InvalidInput, NotFound
from functionz.library import runtime_of
from tests.support.automation import run_queue
from tests.support.libraries import acting_as, history, last
from tests.support.sources import SLEEP, returning
from tests.support.waiting import eventually

FAILS = returning("1 / n", "divide", "n: int = 0")
NOTICE = returning("failure", "notice", "failure")
SPAN = (
    "import time\ndef span():\n    began = time.time()\n    time.sleep(0.03)\n    return began, time.time()"
)


def test_a_background_run_is_retried_with_backoff_and_the_notice_follows_the_last_try(both):
    both.add(FAILS, retries=3)
    both.add(NOTICE, after_failure=["divide", "*"])
    both.submit("divide")
    run_queue(both)
    tries = list(both.executions("divide"))[::-1]
    assert [(run.attempt, run.status) for run in tries] == [(number, "failed") for number in (1, 2, 3, 4)]
    for seconds, (failed, retry) in zip((1, 2, 4), itertools.pairwise(tries), strict=True):
        assert retry.retry_of == failed.id
        assert seconds <= (retry.not_before - failed.finished_at).total_seconds() < seconds * 1.25 + 1
    (notice,) = both.executions("notice")
    assert notice.result["execution_id"] == tries[-1].id
    assert both.verify().ok


def test_a_caller_who_waits_gets_the_error_and_no_retry(lib):
    lib.add(FAILS, retries=3, idempotent=True)
    lib.add(returning("divide()", "outer"))
    for call in (("divide", None), ("divide", "a key"), ("outer", None)):
        with pytest.raises(ExecutionError):
            lib.run(call[0], idempotency_key=call[1])
    assert history(lib, status="queued") == []


def test_a_refusal_in_the_background_is_a_failure_and_is_not_retried(lib):
    lib.add(returning(1, "source"))
    lib.add(returning(1, "needy"), after=["source"], secrets=["absent"], retries=2)
    lib.add(NOTICE, after_failure=["*"])
    lib.call("source")
    with pytest.raises(ExecutionError):
        lib.call("needy")
    assert history(lib) == [
        ("source", "succeeded"),
        ("needy", "refused"),
        ("notice", "succeeded"),
        ("needy", "refused"),
    ]
    assert last(lib, "notice").result["status"] == "refused"


def test_patterns_give_one_notice_for_a_failure_and_cannot_loop(lib):
    lib.add(FAILS, name="crm.divide")
    lib.add(returning("crm.divide()", "outer"))
    lib.add(NOTICE, name="for_crm", after_failure=["crm.*"])
    for name in ("broken", "broken_too"):
        lib.add(returning("1 / 0", name), after_failure=["*"])
    with pytest.raises(ExecutionError):
        lib.call("outer")
    assert sorted(history(lib)) == [
        (name, "failed") for name in ("broken", "broken_too", "crm.divide", "outer")
    ]
    assert last(lib, "crm.divide").reported_by_worker
    with pytest.raises(ExecutionError):
        lib.call("crm.divide")
    assert last(lib, "for_crm").result["function"] == "crm.divide"
    assert [edge.source for edge in lib.graph()] == ["outer"]


def test_a_limited_reviewer_approves_no_pattern_that_is_wider_than_its_own(lib):
    reviewer = acting_as(lib, "reviewer", allow=["crm.?*"])
    for pattern in ("*", "crm.*", "crm.?*"):
        draft = acting_as(lib, "author").add(NOTICE, name="crm.notice", after_failure=[pattern])
        if pattern == "crm.?*":
            assert reviewer.approve("crm.notice", draft.version).active
        else:
            with pytest.raises(Forbidden):
                reviewer.approve("crm.notice", draft.version)


def test_a_failed_run_is_run_again_once_with_the_version_of_today(both):
    both.add(FAILS, retries=1)
    both.add(returning("value", "follower", "value"), after=["divide"])
    failed = both.submit("divide", {"n": 0}, on_behalf_of="a customer")
    with pytest.raises(Conflict, match="has not ended"):
        both.rerun(failed.id)
    run_queue(both)
    assert both.rerun(failed.id).status == "failed"
    last_try = last(both)

    both.add(returning("n - 1", "divide", "n: int = 5"))
    with pytest.raises(NotFound):
        acting_as(both, "caller").rerun(failed.id)
    again = both.rerun(failed.id)
    assert (again.result, again.version, again.retry_of, again.on_behalf_of) == (
        -1,
        2,
        last_try.id,
        "a customer",
    )
    assert last(both, "follower").result == -1
    with pytest.raises(Conflict, match=f"its retry {again.id} has succeeded"):
        both.rerun(failed.id)


def test_what_cannot_be_run_again_says_why(lib):
    lib.add(FAILS, name="private", keep_payloads=False)
    lib.add(FAILS)
    lib.add(returning("divide()", "outer"))
    for name in ("private", "outer"):
        with pytest.raises(ExecutionError):
            lib.call(name)
    for name, reason in (("private", "withheld"), ("divide", last(lib, "outer").id)):
        with pytest.raises(Conflict, match=reason):
            lib.rerun(last(lib, name).id)
    assert lib.rerun(last(lib, "outer").id, wait=False).status == "queued"


def test_no_way_of_calling_passes_the_limit_on_concurrency(both):
    both.add(SPAN, concurrency=2)
    both.add(returning("span()", "outer"))
    calls = [
        lambda number: both.call("span"),
        lambda number: both.call("outer"),
        lambda number: both.run("span", idempotency_key=str(number)),
    ]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda number: calls[number % 3](number), range(12)))
    spans = [run.result for run in both.executions("span")]
    assert len(spans) == 12
    assert max(sum(began <= moment < ended for began, ended in spans) for moment, _ in spans) <= 2


def test_a_call_whose_turn_does_not_come_is_refused_and_a_job_is_held(lib, monkeypatch):
    monkeypatch.setattr(limits, "PLACE_SECONDS", 0.05)
    lib.add(SLEEP, concurrency=1)
    engine = runtime_of(lib).engine
    with ThreadPoolExecutor() as pool:
        pool.submit(lib.call, "sleep", {"seconds": 20})
        (running,) = eventually(lambda: list(lib.executions(status="started")))
        with pytest.raises(Busy, match="only 1 at a time"):
            lib.call("sleep", {"seconds": 0})
        first, second = (lib.submit("sleep", {"seconds": 0}).id for _ in range(2))
        engine.run_queued(first)
        lib.cancel(running.id)
    # The second is offered first, and waits for its turn.
    engine.run_queued(second)
    assert [status for _, status in history(lib)] == ["cancelled", "refused", "queued", "queued"]
    run_queue(lib)
    assert history(lib)[2:] == [("sleep", "succeeded")] * 2


@pytest.mark.slow
def test_a_dead_process_gives_its_slot_up(lib):
    lib.add(SLEEP, concurrency=1)
    code = "import functionz; functionz.Library().call('sleep', {'seconds': 20})"
    with subprocess.Popen([sys.executable, "-c", code]) as process:
        eventually(lambda: history(lib))
        process.kill()
    assert lib.call("sleep", {"seconds": 0}) == 0
    assert history(lib) == [("sleep", "interrupted"), ("sleep", "succeeded")]


@pytest.mark.slow
def test_a_backlog_runs_in_order_and_keeps_no_other_job_waiting(database):
    with Library(concurrency=2) as library:
        library.add(SLEEP, concurrency=1)
        library.add(returning(1, "quick"))
        blocker, *backlog = (library.submit("sleep", {"seconds": seconds}).id for seconds in (20, 0, 0, 0, 0))
        with library.working():
            assert library.wait(library.submit("quick").id, 15).status == "succeeded"
            library.cancel(blocker)
            runs = [library.wait(execution_id, 15) for execution_id in backlog]
    assert all(first.finished_at <= second.started_at for first, second in itertools.pairwise(runs))
    assert {run.status for run in runs} == {"succeeded"}


def test_each_option_is_approved_with_the_version_and_survives_an_edit_and_an_export(lib):
    options = {
        "retries": 2,
        "concurrency": 3,
        "overlap": "skip",
        "webhook": {"signature": "stripe", "secret": "hook_key"},
    }
    plain = lib.add(returning(1), cron="0 3 * * *")
    for name, value in options.items():
        draft = lib.edit("f@1", returning(1), **{name: value})
        assert draft.content_hash != plain.content_hash
        assert f"+{name}" in lib.review("f", draft.version).members[0].diff
        lib.reject("f", draft.version)
    lib.add(returning(1), cron="0 3 * * *", **options)
    edited = lib.edit("f", returning(2))
    assert (edited.retries, edited.concurrency, edited.overlap, edited.webhook.secret) == (
        2,
        3,
        "skip",
        "hook_key",
    )
    assert {step.action for step in lib.import_files(lib.export().files).plan} == {"unchanged"}


@pytest.mark.parametrize(
    "option",
    [
        {"retries": -1},
        {"retries": 21},
        {"retries": True},
        {"concurrency": 0},
        {"overlap": "skip"},
        {"after_failure": ["a b*"]},
    ],
)
def test_a_wrong_option_is_refused(lib, option):
    with pytest.raises(InvalidInput):
        lib.add(returning(1), **option)


def test_two_people_who_rerun_one_failure_make_one_execution(lib):
    lib.add(FAILS)
    failed = lib.submit("divide", {"n": 0})
    run_queue(lib)
    admins = [acting_as(lib, "admin") for _ in range(4)]

    def rerun(admin):
        with suppress(Conflict):
            admin.rerun(failed.id, wait=False)

    with ThreadPoolExecutor() as pool:
        list(pool.map(rerun, admins))
    assert history(lib) == [("divide", "failed"), ("divide", "queued")]


def test_a_triggers_run_is_run_again_although_its_parameter_has_been_renamed(lib):
    lib.add(returning(0, "source"))
    lib.add(FAILS, after=["source"])
    lib.call("source")
    failed = last(lib, "divide")
    lib.add(returning("number + 1", "divide", "number: int"), after=["source"])
    assert lib.rerun(failed.id).result == 1


def test_a_background_run_that_nobody_confirms_gives_a_notice(lib):
    lib.add(FAILS, risk="high")
    lib.add(NOTICE, after_failure=["*"])
    with Library(confirmation_seconds=0.001) as impatient:
        waiting = impatient.submit("divide", {"n": 1})
    with pytest.raises(Conflict, match="in time"):
        lib.confirm(waiting.id)
    run_queue(lib)
    assert last(lib, "notice").result["execution_id"] == waiting.id


def test_a_pattern_is_not_told_the_error_of_a_function_that_keeps_no_payloads(lib):
    lib.add(returning("int(text)", "private", "text"), keep_payloads=False)
    lib.add(returning("1 / (failure['error'] is None)", "notice", "failure"), after_failure=["*"])
    with pytest.raises(ExecutionError, match="a customer"):
        lib.call("private", {"text": "a customer"})
    assert last(lib, "notice").status == "succeeded"

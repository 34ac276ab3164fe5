"""What lies behind an execution, and running it again."""

import pytest

from functionz.errors import Conflict, ExecutionError, NeedsGrants, NotFound
from tests.support.commands import MAIN_JOB
from tests.support.libraries import acting_as
from tests.support.scripted_model import fenced
from tests.support.sources import TO_FAHRENHEIT, returning


def test_a_replay_runs_the_recorded_versions_or_todays(both):
    both.add(returning(2, "rate"))
    both.add(returning("amount * rate()", "total", "amount"))
    both.add(returning(0, "listener"), after=["total"])
    run = both.run("total", {"amount": 5}).execution_id
    both.add(returning(3, "rate"))
    then, now = both.replay(run), both.replay(run, today=True)
    assert (then.same, then.diff, then.changes, then.execution.dependencies) == (True, "", [], ["rate@1"])
    assert (now.same, now.changes) == (False, ["rate was version 1, and is version 2."])
    assert now.diff.endswith("-10\n+15")
    assert (now.execution.kind, now.execution.replay_of) == ("replay", run)
    assert len(list(both.executions("listener"))) == 1


def test_a_failure_is_replayed_against_its_fix(lib):
    lib.add(returning("1 / x", parameters="x"))
    with pytest.raises(ExecutionError) as raised:
        lib.call("f", {"x": 0})
    lib.add(returning("x and 1 / x", parameters="x"))
    assert lib.replay(raised.value.execution_id).same
    assert lib.replay(raised.value.execution_id, today=True).execution.status == "succeeded"


def test_grants_anywhere_in_the_closure_need_a_yes(lib):
    lib.set_secret("key", "a value")
    lib.add(returning("len(key)", "inner"), secrets=["key"])
    lib.add(returning("inner()"))
    run = lib.run("f").execution_id
    with pytest.raises(NeedsGrants, match="--yes"):
        lib.replay(run)
    assert len(list(lib.executions("inner"))) == 1
    assert lib.replay(run, yes=True).execution.result == 7


def test_what_cannot_be_replayed_says_why(lib):
    lib.add(returning(1))
    with pytest.raises(Conflict, match="has not ended"):
        lib.replay(lib.submit("f").id)
    with pytest.raises(NotFound):
        acting_as(lib, "caller").replay(lib.run("f").execution_id)


def test_an_execution_leads_to_its_code_approver_request_and_prompts(growing, model):
    model.says(fenced(TO_FAHRENHEIT))
    request = growing.request(MAIN_JOB[1], ["100 -> 212", "0 -> 32"])
    tested = next(iter(growing.executions(kind="test")))
    acting_as(growing, "reviewer").approve("to_fahrenheit@1")
    growing.add(returning("to_fahrenheit(10)"))
    run = growing.run("f").execution_id
    growing.add(TO_FAHRENHEIT + "# Later\n")
    auditor = acting_as(growing, "auditor")
    found = auditor.provenance(run)
    assert [(v.name, v.version) for v in found.versions] == [("f", 1), ("to_fahrenheit", 1)]
    assert (found.versions[1].code, found.versions[1].decided_by) == (TO_FAHRENHEIT, "reviewer-0")
    (behind,) = found.requests
    assert (behind.request.id, behind.wrote) == (request.id, ["to_fahrenheit@1"])
    assert [call.reply for call in behind.prompts] == [fenced(TO_FAHRENHEIT)]
    (linked,) = auditor.executions(parent_id=run)
    assert auditor.provenance(linked.id).versions == found.versions[1:]
    assert "celsius * 9 / 5" in auditor.provenance(tested.id).sources["to_fahrenheit"]

"""Turns: the DBOS workflows that run a server's jobs."""

import pytest
from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, _workflow_commands

from functionz import Library
from functionz.background import dbos_runner
from functionz.library import runtime_of
from tests.support.libraries import acting_as, history, sql
from tests.support.sources import SLEEP, returning
from tests.support.waiting import eventually


def turns(**filters):
    return DBOS.list_workflows(name="run", **filters)


@pytest.mark.slow
def test_a_few_turns_run_a_backlog_and_give_a_freed_place_to_another_token(database):
    with Library(concurrency=2) as library:
        library.add(SLEEP)
        busy = acting_as(library, "caller")
        first, second, *backlog = (
            busy.submit("sleep", {"seconds": seconds}).id for seconds in (25, 25, 0, 0, 0, 0, 0, 0)
        )
        with library.working():
            eventually(lambda: len(history(library, status="started")) == 2)
            other = acting_as(library, "caller").submit("sleep", {"seconds": 0}).id
            library.cancel(first)
            runs = [library.wait(execution_id, 15) for execution_id in (other, *backlog)]
            assert len(turns(status=["PENDING", "SUCCESS"])) == 2
            library.cancel(second)
    assert {run.status for run in runs} == {"succeeded"}
    assert runs == sorted(runs, key=lambda run: run.started_at)


@pytest.mark.slow
def test_a_server_runs_what_an_earlier_release_handed_to_dbos_and_then_ends_its_turns(lib, monkeypatch):
    monkeypatch.setattr(dbos_runner, "_TURN_WAIT_SECONDS", 0.1)
    monkeypatch.setattr(dbos_runner, "_SECONDS_BETWEEN_TIDYINGS", 0)
    lib.add(returning(1))
    with Library() as earlier:
        queued = earlier.submit("f").id
    sql("UPDATE fz_executions SET dispatched = TRUE")
    with lib.working():
        client = DBOSClient(
            application_name="functionz",
            system_database_url=runtime_of(lib).database.url,
            serializer=DBOSPortableJSONSerializer(),
        )
        options = {"workflow_name": "run", "queue_name": "functionz-executions", "app_version": "1"}
        client.enqueue(options | {"workflow_id": f"execution:{queued}:0"}, "execution", queued)
        client.destroy()
        assert lib.wait(queued, 15).status == "succeeded"
        eventually(lambda: not turns())
        assert lib.wait(lib.submit("f").id, 15).status == "succeeded"
    assert history(lib) == [("f", "succeeded")] * 2


def test_dbos_still_has_the_interval_that_a_server_lengthens():
    """If DBOS renamed it, nothing would fail, and an idle server would cost half as much again."""
    assert "_BACKGROUND_JOBS_INTERVAL_SEC" in _workflow_commands.background_jobs_thread.__code__.co_names

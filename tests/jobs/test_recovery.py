"""Work that an outage or a stopped server left unfinished."""

from types import SimpleNamespace

from functionz.library import runtime_of
from functionz.store import processes
from tests.support.libraries import sql
from tests.support.sources import returning


def test_an_end_that_an_outage_lost_is_made_good(both):
    both.add(returning(1))
    lost = both.submit("f").id
    sql("UPDATE fz_executions SET status = 'started', owner = :me", me=processes.me())
    assert both.wait(lost, 10).status == "interrupted"


def test_a_reservation_keeps_servers_off_until_it_is_overdue(both):
    both.add(returning(1))
    reserved = both.submit("f").id
    runtime = runtime_of(both)
    with runtime.database.write() as connection:
        runtime.queue.reserve(connection, reserved)
    with runtime.queue.served_by(SimpleNamespace(wake=lambda kind: None)):
        runtime.recovery.recover()
        assert runtime.queue.next_job("execution") is None
        sql("UPDATE fz_executions SET expires_at = started_at")
        runtime.recovery.recover()
        assert runtime.queue.next_job("execution").id == reserved

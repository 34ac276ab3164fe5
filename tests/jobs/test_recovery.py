"""Work that an outage or a stopped server left unfinished."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

from functionz import Library
from functionz.library import runtime_of
from functionz.store import processes
from tests.support.libraries import sql
from tests.support.sources import returning


def test_an_end_that_an_outage_lost_is_made_good(both):
    both.add(returning(1))
    lost = both.submit("f").id
    sql("UPDATE fz_executions SET status = 'started', owner = :me", me=processes.me())
    assert both.wait(lost, 10).status == "interrupted"


def test_a_backlog_is_handed_to_the_queue_once_by_several_servers(both):
    both.add(returning(1))
    keys, handed = [both.submit("f").id for _ in range(120)], []
    server = SimpleNamespace(enqueue=lambda connection, kind, key: handed.append(key), wake=lambda kind: None)

    def take_up(_):
        with Library() as lib, runtime_of(lib).queue.served_by(server):
            runtime_of(lib).recovery.recover()

    with ThreadPoolExecutor() as pool:
        list(pool.map(take_up, range(3)))
    assert sorted(handed) == keys

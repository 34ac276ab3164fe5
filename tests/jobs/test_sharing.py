"""How tokens share the queue: who goes next, and who is refused."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from functionz import Library
from functionz.errors import Busy
from functionz.jobs.room import Room
from functionz.library import runtime_of
from functionz.store import queued_executions, ready_jobs
from tests.support.libraries import acting_as, sql
from tests.support.sources import SLEEP, returning
from tests.support.waiting import eventually


def start_next(library):
    """Claim the execution that a server would, without running it, and return its identifier."""
    queue = runtime_of(library).queue
    while job := queue.next_job("execution"):
        if queue.claim_execution(job.id, in_turn=True):
            return job.id
    return None


def submit(caller, times):
    return [caller.submit("f").id for _ in range(times)]


def test_the_token_with_the_fewest_running_jobs_goes_next(both):
    both.add(returning(1))
    busy = submit(acting_as(both, "caller"), 4)
    assert [start_next(both) for _ in range(2)] == busy[:2]
    other = submit(acting_as(both, "caller"), 3)
    local = submit(both, 1)
    started = [start_next(both) for _ in range(7)]
    assert started == [other[0], local[0], other[1], busy[2], other[2], busy[3], None]


def test_a_token_whose_calls_wait_for_a_worker_gets_only_one_job_started():
    with Library(workers=1) as lib, ThreadPoolExecutor() as threads:
        lib.add(returning(1))
        lib.add(SLEEP)
        busy = acting_as(lib, "caller")
        backlog = submit(busy, 2)
        for _ in range(2):
            threads.submit(busy.call, "sleep", {"seconds": 25})
        eventually(lambda: runtime_of(lib).sandbox.waiting_counts()["place"])
        while_waiting = [start_next(lib), start_next(lib)]
        for sleeping in lib.executions("sleep"):
            lib.cancel(sleeping.id)
        eventually(lambda: not runtime_of(lib).sandbox.waiting_counts()["place"])
        assert while_waiting == [backlog[0], None]
        assert start_next(lib) == backlog[1]


def test_tokens_alternate_on_a_single_place(lib):
    lib.add(returning(1))
    busy = submit(acting_as(lib, "caller"), 3)
    other = submit(acting_as(lib, "caller"), 2)
    runtime = runtime_of(lib)
    order = []
    while job := runtime.queue.next_job("execution"):
        runtime.engine.run_queued(job.id)
        order.append(job.id)
    assert order == [busy[0], other[0], busy[1], other[1], busy[2]]


def test_tokens_alternate_in_the_queue_of_requests(both):
    busy = acting_as(both, "caller")
    first = busy.request("One", wait=False)
    busy.request("Two", wait=False)
    other = acting_as(both, "caller").request("Three", wait=False)
    queue = runtime_of(both).queue
    assert queue.next_job("agent") is None
    assert queue.next_job("request") == (first.id, first.token_id, None, True)
    assert queue.next_job("request").id == other.id


def test_a_retry_in_its_backoff_holds_up_no_later_job(lib):
    lib.add(returning(1))
    waiting, ready = submit(lib, 2)
    sql("UPDATE fz_executions SET not_before = '2999-01-01 00:00:00' WHERE id = :id", id=waiting)
    assert [start_next(lib), start_next(lib)] == [ready, None]


def test_several_servers_start_each_job_once(both):
    both.add(returning(1))
    queued = submit(both, 30)

    def start_all(library):
        return list(iter(lambda: start_next(library), None))

    with Library() as second, ThreadPoolExecutor() as pool:
        by_first, by_second = pool.map(start_all, [both, second])
    assert sorted(by_first + by_second) == queued


def test_a_token_that_fills_its_share_gets_no_other_refused(database):
    with Library(queue_length=1) as library:
        library.add(returning(1))
        library.add(returning(1, "listener"), after=["f"])
        busy = acting_as(library, "caller")
        busy.submit("f")
        with pytest.raises(Busy, match="1 executions of this caller are waiting"):
            busy.submit("f")
        busy.call("f")
        assert [run.status for run in library.executions("listener")] == ["succeeded"]

        for _ in range(9):
            assert acting_as(library, "caller").submit("f").status == "queued"
        with pytest.raises(Busy, match="10 executions are waiting"):
            library.submit("f")


def test_a_long_queue_is_seldom_counted_and_takes_exactly_its_length():
    room = Room(10_000)
    waiting = 0
    counts = []

    def count_waiting():
        counts.append(waiting)
        return waiting

    while room.take(count_waiting):
        waiting += 1
    assert waiting == 10_000
    assert len(counts) < 200
    waiting -= 1
    assert room.take(count_waiting)


def test_sqlite_reads_neither_a_tokens_history_nor_its_backlog_to_choose(lib):
    lib.add(returning(1))
    caller = acting_as(lib, "caller")

    def steps_of(read):
        steps = []
        with runtime_of(lib).database.connect() as connection:
            driver = connection.connection.dbapi_connection
            read(connection)
            driver.set_progress_handler(lambda: steps.append(1), 1)
            read(connection)
            driver.set_progress_handler(None, 1)
        return len(steps)

    def choose(connection):
        return ready_jobs.oldest_of_each_token(connection, "execution")

    def count(connection):
        return queued_executions.count_waiting(connection, 1)

    submit(caller, 3)
    before = [steps_of(choose), steps_of(count)]
    for _ in range(20):
        caller.call("f")
    assert [steps_of(choose), steps_of(count)] == before
    submit(caller, 20)
    assert steps_of(choose) == before[0]

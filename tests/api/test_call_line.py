"""Quick calls share a thread, and no call can keep another from running."""

import asyncio
import threading
from contextvars import ContextVar
from functools import partial

import pytest

from functionz.api import call_line

run_in_line = partial(call_line.run_in_line, 1)


def run_together(works):
    async def gather():
        return await asyncio.gather(*map(run_in_line, works), return_exceptions=True)

    return asyncio.run(gather())


@pytest.fixture
def long_shifts(monkeypatch):
    """A busy machine must not end a shift."""
    monkeypatch.setattr(call_line, "_CHECK_SECONDS", 60)
    monkeypatch.setattr(call_line, "_SHIFT_SECONDS", 60)


def test_calls_that_arrive_together_run_in_order_on_one_thread(long_shifts):
    order = []

    def work(number):
        order.append(number)
        return threading.get_ident()

    threads = run_together(partial(work, number) for number in range(20))
    assert order == list(range(20))
    assert len(set(threads)) == 1
    assert threads[0] != threading.get_ident()


def test_calls_that_wait_all_run_at_once():
    all_running = threading.Barrier(30, timeout=20)
    assert sorted(run_together([all_running.wait] * 30)) == list(range(30))


def test_a_call_that_keeps_the_process_busy_holds_up_neither_earlier_nor_later_ones():
    answered = []

    def compute_until_the_others_are_answered():
        while len(answered) < 2:
            pass
        return "slow"

    async def ask(work):
        answered.append(await run_in_line(work))

    async def ask_all():
        works = [lambda: "earlier", compute_until_the_others_are_answered, lambda: "later"]
        await asyncio.gather(*map(ask, works))

    asyncio.run(ask_all())
    assert answered == ["earlier", "later", "slow"]


def test_a_token_never_waits_in_the_line_of_another(long_shifts):
    other_has_run = threading.Event()

    async def ask_both():
        waiting = call_line.run_in_line(1, partial(other_has_run.wait, 20))
        return await asyncio.gather(waiting, call_line.run_in_line(2, other_has_run.set))

    assert asyncio.run(ask_both()) == [True, None]


def test_each_call_has_its_own_context_and_its_own_error(long_shifts):
    owner = ContextVar("owner")

    def work():
        if owner.get() == "second":
            raise KeyError("second")
        return owner.set("changed").old_value

    async def ask(name):
        owner.set(name)
        return await run_in_line(work)

    async def ask_all():
        return await asyncio.gather(*map(ask, ["first", "second", "third"]), return_exceptions=True)

    first, second, third = asyncio.run(ask_all())
    assert (first, repr(second), third) == ("first", "KeyError('second')", "third")


def test_a_call_that_is_cancelled_in_the_line_does_not_run(long_shifts):
    may_end = threading.Event()
    ran = []

    async def cancel_the_second():
        works = [may_end.wait, partial(ran.append, "second"), partial(ran.append, "third")]
        first, second, third = (asyncio.create_task(run_in_line(work)) for work in works)
        await asyncio.sleep(0)
        second.cancel()
        may_end.set()
        await asyncio.gather(first, third)

    asyncio.run(cancel_the_second())
    assert ran == ["third"]

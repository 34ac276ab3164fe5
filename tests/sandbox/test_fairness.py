"""Tokens share places and slots, and a call that waits can still be stopped."""

import math
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from functionz import Library
from functionz.errors import Cancelled, Unauthenticated
from functionz.library import caller_of, runtime_of
from functionz.sandbox.places import Places
from functionz.sandbox.sharing import Applicant
from tests.support.libraries import acting_as, history, last
from tests.support.sources import SLEEP
from tests.support.waiting import eventually

AT_ONCE = 0


def take_all(places, owner):
    count = 0
    while places.take(Applicant(owner), AT_ONCE):
        count += 1
    return count


def order_of_turns(places, waiting_owners, first_to_give_back):
    """Queue the owners in this order. Each gives its place back as soon as it has one."""
    served = []

    def take_turn(owner):
        places.take(Applicant(owner), math.inf)
        served.append(owner)
        places.give_back(owner)

    threads = []
    for owner in waiting_owners:
        threads.append(threading.Thread(target=take_turn, args=[owner], daemon=True))
        threads[-1].start()
        eventually(lambda: places.waiting_count == len(threads))
    places.give_back(first_to_give_back)
    for thread in threads:
        thread.join()
    return served


@pytest.mark.parametrize(
    ("count", "shares"), [(1, [1, 0, 0]), (8, [8, 0, 0]), (9, [8, 1, 0]), (128, [114, 13, 1])]
)
def test_a_token_that_holds_many_places_leaves_the_last_ones(count, shares):
    places = Places(count)
    assert [take_all(places, owner) for owner in (1, 2, 3)] == shares
    assert places.waiting_count == 0


def test_a_freed_place_goes_to_the_token_that_holds_fewest():
    places = Places(3)
    take_all(places, 1)
    assert order_of_turns(places, [1, 1, 2, 2], first_to_give_back=1) == [2, 2, 1, 1]


def test_tokens_take_turns_for_a_single_place():
    places = Places(1)
    take_all(places, 1)
    assert order_of_turns(places, [1, 1, 1, 2, 2], first_to_give_back=1) == [1, 2, 1, 2, 1]


@pytest.mark.parametrize("how", ["revoked", "cancelled"])
def test_a_call_that_is_stopped_while_it_waits_never_runs(how):
    with Library(workers=1) as lib, ThreadPoolExecutor() as pool:
        sandbox = runtime_of(lib).sandbox
        lib.add(SLEEP)
        guest = acting_as(lib, "caller")
        pool.submit(lib.call, "sleep", {"seconds": 25})
        eventually(lambda: sandbox.worker_counts()["busy"])
        running = last(lib)
        waiting = pool.submit(guest.call, "sleep", {"seconds": 0})
        eventually(lambda: sandbox.waiting_counts()["place"])
        if how == "revoked":
            lib.revoke_token(caller_of(guest).name)
        else:
            lib.cancel(last(lib).id)
        lib.cancel(running.id)
        with pytest.raises(Unauthenticated if how == "revoked" else Cancelled):
            waiting.result()
        assert last(lib).status == ("refused" if how == "revoked" else "cancelled")
        assert lib.call("sleep", {"seconds": 0}) == 0


@pytest.mark.parametrize("has_key", [False, True], ids=["plain", "with_key"])
def test_tokens_take_turns_for_a_functions_slot(lib, has_key):
    lib.add(SLEEP, concurrency=1)
    heavy = acting_as(lib, "caller")
    light = acting_as(lib, "caller")
    lines = runtime_of(lib).engine._slots._lines
    with ThreadPoolExecutor(6) as pool:
        pool.submit(lib.call, "sleep", {"seconds": 25})
        eventually(lambda: history(lib))
        running = last(lib)
        for number, view in enumerate([heavy, heavy, heavy, heavy, light]):
            key = str(number) if has_key else None
            pool.submit(view.run, "sleep", {"seconds": 0}, idempotency_key=key)
            # The first of them polls, and the others stand in line.
            eventually(lambda number=number: lines["sleep"].waiting_count == number)
        lib.cancel(running.id)
    runs = sorted(lib.executions(status="succeeded"), key=lambda run: run.started_at)
    assert [run.caller == caller_of(light).name for run in runs] == [False, False, True, False, False]

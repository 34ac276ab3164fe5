"""`map` and `imap`: the items, the records of the rows, and stopping and resuming."""

import hashlib
import itertools
import subprocess
import sys
import threading
from contextlib import closing

import pandas
import pytest
from fastapi.testclient import TestClient

from functionz import Library, limits
from functionz.engine import batches
from functionz.errors import Forbidden, InvalidInput, MissingImport, NotApproved, NotFound, Unauthenticated
from tests.support.apps import app_of
from tests.support.libraries import acting_as, bearer, dump_of, sql
from tests.support.sources import returning
from tests.support.waiting import eventually

GREET = """
def greet(name: str, mark: str = "!") -> str:
    if name == "nobody":
        raise ValueError("no name")
    return f"Hello {name}{mark}"
"""
MOODY = """
import os, sys, time, threading
import functionz

def moody(n: int, does: str = ""):
    if does == "raise":
        raise ValueError("bad row")
    if does == "crash":
        os._exit(3)
    if does == "hang":
        time.sleep(60)
    if does == "print":
        print("row", n, end="")
    if does == "write":
        with open("out.txt", "w") as file:
            file.write(str(n))
    if does == "detach":
        sys.stdout.detach()
    if does == "thread":
        threading.Thread(target=time.sleep, args=[60], daemon=True).start()
    if does == "call":
        return getattr(functionz, "ca" + "ll")("double", {"n": n})
    if does == "grow":
        return "x" * 200_000
    return n
"""
RANDOM = "import random\ndef draw(n: int) -> float:\n    return n / n * random.random()"


@pytest.fixture(autouse=True)
def large_chunks(monkeypatch):
    """Rows form blocks whatever the machine's speed, from the fifth row on or so."""
    monkeypatch.setattr(batches, "_next_size", lambda size, seconds, split_count: 40)
    monkeypatch.setattr(batches, "_core_count", lambda: 2)


def names(count):
    return [{"name": f"person{number}x"} for number in range(count)]


def numbers(count, **does_by_number):
    does = {number: what for what, number in does_by_number.items()}
    return [{"n": number, "does": does.get(number, "")} for number in range(count)]


def stored_count():
    return sql("SELECT count(*) FROM fz_executions")[0][0]


def test_each_row_has_an_item_in_order_and_a_bad_row_fails_alone(lib):
    lib.add(GREET)
    rows = [
        *names(30),
        {"name": "nobody"},
        {"name": 5},
        ["ada"],
        {"name": object()},
        {"name": "z", "mark": "?"},
    ]

    items = lib.map("greet", iter(rows), {"mark": "."})

    assert [item.result for item in items[:30]] == [f"Hello person{number}x." for number in range(30)]
    assert [item.error_code for item in items[30:]] == ["function_raised", *["invalid_arguments"] * 3, None]
    assert items[30].error == "greet@1 failed: ValueError: no name"
    assert items[-1].result == "Hello z?"
    statuses = [lib.get_execution(item.execution_id).status for item in items[29:]]
    assert statuses == ["succeeded", "failed", "refused", "refused", "refused", "succeeded"]


def test_rows_may_be_a_data_frame_or_none_at_all(lib):
    lib.add(returning("a if b is None else a + b", "add", "a: int, b: float | None"))
    frame = pandas.DataFrame({"a": [1, 2], "b": [0.5, None]})
    assert [item.result for item in lib.map("add", frame)] == [1.5, 2]
    assert lib.map("add", []) == []
    with pytest.raises(InvalidInput, match="list of dictionaries"):
        lib.map("add", {"a": 1})


def test_what_stops_every_row_is_raised_and_recorded_once(lib):
    lib.add(returning("absent_package.x", "lacking", before="import absent_package"), force=True)
    acting_as(lib, "author").add(GREET)
    for name, error in (("lacking", MissingImport), ("greet", NotApproved), ("unknown", NotFound)):
        with pytest.raises(error):
            lib.map(name, names(3))
        assert [run.status for run in lib.executions(name, kind="call")] == ["refused"]
    with pytest.raises(Forbidden):
        acting_as(lib, "auditor").map("lacking", [])


def test_an_auditor_finds_reads_and_replays_any_row_of_a_block(both):
    both.add(GREET)
    caller = acting_as(both, "caller")
    items = caller.map("greet", [*names(50), {"name": "nobody"}, *names(50)], on_behalf_of="sales")
    assert stored_count() < 20

    for is_sealed in (False, True):
        if is_sealed:
            assert both.verify().ok
            assert sum(day.calls for day in both.usage("greet").days) == 101
        found = list(both.executions(text="person33x"))
        assert {run.id for run in found} == {items[33].execution_id, items[84].execution_id}
        assert [run.id for run in both.executions(status="failed")] == [items[50].execution_id]

    record = caller.get_execution(items[33].execution_id)
    assert (record.arguments, record.result) == ({"name": "person33x"}, "Hello person33x!")
    assert (record.kind, record.version, record.on_behalf_of) == ("call", 1, "sales")
    assert both.provenance(record.id).family[0].id == record.id
    assert both.replay(record.id).same
    with pytest.raises(NotFound):
        acting_as(both, "caller").get_execution(record.id)
    with pytest.raises(NotFound):
        both.get_execution(record.id[:-3] + "fff")


@pytest.mark.parametrize("size", [1, 7, 100])
def test_pages_of_the_log_hold_each_row_once(lib, size):
    lib.add(GREET)
    items = lib.map("greet", [*names(25), {"name": "nobody"}, *names(25)])
    log = lib.executions("greet", excerpt=5)
    page = log.page(size)
    listed = list(page.items)
    while page.next:
        page = log.page(size, page.next)
        listed += page.items
    assert [run.id for run in listed] == sorted((item.execution_id for item in items), reverse=True)


def test_erasing_a_row_leaves_the_others_of_its_block_and_pruning_counts_rows(both, home):
    both.add(GREET)
    items = both.map("greet", names(40))

    assert both.erase("person20x").executions == [items[20].execution_id]

    erased, kept = (both.get_execution(item.execution_id) for item in items[20:22])
    assert (erased.payloads, erased.arguments, erased.result) == ("erased", None, None)
    assert (kept.payloads, kept.result) == ("kept", "Hello person21x!")
    assert "person20x" not in str(sql("SELECT arguments, result FROM fz_executions"))
    assert [run.id for run in both.executions(text="person21x")] == [kept.id]
    assert both.verify().ok
    assert both.prune("0m").executions == 40
    assert sql("SELECT count(*) FROM fz_terms")[0][0] == 0
    assert both.verify().ok


def test_erasing_whom_a_batch_acted_for_erases_all_of_it(lib, home):
    lib.add(GREET)
    lib.map("greet", names(20), on_behalf_of="Marisol Quent")
    assert len(lib.erase("Marisol").executions) == 20
    assert [run.payloads for run in lib.executions("greet")] == ["erased"] * 20
    assert b"Marisol" not in dump_of(home)


def test_a_changed_row_of_a_block_fails_verification(lib):
    lib.add(GREET)
    lib.map("greet", names(40))
    assert lib.verify().ok
    sql("UPDATE fz_executions SET result = replace(result, 'person30x', 'person31x') WHERE row_count > 1")
    assert not lib.verify().ok


def test_a_row_that_leaves_more_than_a_result_has_its_own_record_and_the_rest_go_on(lib):
    lib.add(returning("2 * n", "double", "n"))
    lib.add(MOODY, timeout=0.5)
    rows = numbers(44, crash=8, hang=12, print=16, write=20, detach=24, thread=28, call=32, grow=36)

    items = lib.map("moody", rows)

    records = [lib.get_execution(item.execution_id) for item in items]
    assert {number: run.status for number, run in enumerate(records) if run.error} == {
        8: "failed",
        12: "timed_out",
    }
    expected = {8: None, 12: None, 32: 64, 36: "x" * 200_000}
    assert [item.result for item in items] == [expected.get(number, number) for number in range(44)]
    assert [run.result for run in records] == [item.result for item in items]
    assert {number: run.output for number, run in enumerate(records) if run.output} == {16: "row 16"}
    assert lib.get_file(records[20].id, "out.txt") == b"20"
    assert [run.function for run in lib.executions(parent_id=records[32].id)] == ["double"]
    assert len(list(lib.executions("moody"))) == 44


def test_each_row_has_the_whole_time_limit_and_fresh_globals(lib):
    source = (
        "import time\nseen = []\ndef slow(n: int):\n    time.sleep(0.05)\n    seen.append(n)\n    return seen"
    )
    lib.add(source, timeout=0.5)
    assert [item.result for item in lib.map("slow", [{"n": n} for n in range(18)])] == [
        [n] for n in range(18)
    ]


def test_a_worker_that_forges_results_gets_no_more_than_its_rows(lib):
    forger = """
import os, struct
def forger(n: int):
    frame = b'{"result":1}'
    os.write(3, (struct.pack("!I", len(frame)) + frame) * 100)
    return n
"""
    lib.add(forger)
    items = lib.map("forger", [{"n": n} for n in range(10)])
    assert len(items) == len(list(lib.executions("forger"))) == 10
    assert items[-1].error_code == "crashed"


def test_linked_calls_are_listed_for_every_row(lib):
    lib.add_all(returning("2 * n", "double", "n") + returning("double(n) + 1", "odd", "n"))
    items = lib.map("odd", [{"n": n} for n in range(12)])
    assert [item.result for item in items] == list(range(1, 24, 2))
    (linked,) = lib.executions(parent_id=items[9].execution_id)
    assert (linked.function, linked.result) == ("double", 18)


def test_a_function_with_effects_runs_its_rows_in_order_and_fires_its_triggers(lib):
    lib.add(
        "import functionz\ndef note(n: int):\n    functionz.state['seen'] = [*functionz.state.get('seen', []), n]"
    )
    lib.add(returning("n", "plain", "n: int"))
    lib.add(returning("value", "listener", "value"), after=["plain"])

    lib.map("note", [{"n": n} for n in range(12)], idempotency_key="once")
    lib.map("note", [{"n": n} for n in (3, 3, 12)], idempotency_key="once")
    lib.map("plain", [{"n": n} for n in range(6)])

    assert lib.state("note").values["seen"] == [*range(12), 3, 12]
    assert [run.result for run in lib.executions("listener")] == [5, 4, 3, 2, 1, 0]


def test_payloads_that_are_withheld_stay_out_of_the_database(lib, home):
    lib.add(GREET, keep_payloads=False)
    assert lib.map("greet", names(12))[11].result == "Hello person11x!"
    assert b"person11x" not in dump_of(home)


def test_imap_reads_only_a_little_ahead_and_leaves_nothing_running_when_closed(lib):
    lib.add(returning("n", "same", "n: int"))
    counter = itertools.count()
    with closing(lib.imap("same", ({"n": n} for n in counter))) as items:
        assert [item.result for item in itertools.islice(items, 100)] == list(range(100))
    assert next(counter) < 400
    assert not list(lib.executions(status="started"))
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("functionz-batch")]


def test_an_exception_from_the_rows_comes_after_the_items_of_those_before_it(lib):
    def rows():
        yield from names(30)
        raise OSError("the share is gone")

    lib.add(GREET)
    items = lib.imap("greet", rows())
    assert len(list(itertools.islice(items, 30))) == 30
    with pytest.raises(OSError, match="share"):
        next(items)


def test_revoking_the_token_stops_its_batch_and_map_keeps_what_was_done(lib):
    lib.add(returning("n", "same", "n: int"))
    caller = lib.as_token(lib.create_token("app", "caller"))
    items = caller.imap("same", ({"n": n} for n in itertools.count()))
    assert next(items).result == 0
    lib.revoke_token("app")
    with pytest.raises(Unauthenticated):
        list(items)

    lib.add("def late(n: int):\n    if n == 20:\n        __import__('absent_package')\n    return n")
    done = lib.map("late", [{"n": n} for n in range(30)])
    assert [item.result for item in done[:20]] == list(range(20))
    assert all("The batch stopped before this row" in item.error for item in done[20:])
    assert not list(lib.executions(status="started"))


def test_cancelling_a_row_cancels_those_that_were_started_with_it(lib):
    lib.add(MOODY)
    items = []
    running = threading.Thread(target=lambda: items.extend(lib.map("moody", numbers(12, hang=8))))
    running.start()

    def started_ids():
        return [run.id for run in lib.executions(status="started") if run.arguments["n"] == 10]

    eventually(started_ids)
    lib.cancel(started_ids()[0])
    running.join()

    assert [item.error_code for item in items] == [None] * 8 + ["cancelled"] * 4
    assert lib.get_execution(items[10].execution_id).status == "cancelled"


def test_a_repeat_under_the_key_runs_only_the_rows_that_are_new(both):
    both.add(RANDOM)
    rows = [{"n": n} for n in (*range(30), 5)]
    first = both.map("draw", rows, idempotency_key="march")
    again = both.map("draw", [{"n": 99}, *rows[::-1], {"n": 5}], idempotency_key="march")

    assert first[0].error
    assert sorted(again[1:-1], key=str) == sorted(first, key=str)
    assert len(list(both.executions("draw"))) == 33
    assert both.map("draw", rows, idempotency_key="april")[1] != first[1]
    assert acting_as(both, "caller").map("draw", rows, idempotency_key="march")[1] != first[1]


def test_rows_that_were_called_singly_under_a_key_are_not_run_again(lib):
    """The key is the one that `call --each` has always given this row."""
    lib.add(RANDOM)
    digest = hashlib.sha256(b'[["n",1]]').hexdigest()[:32]
    earlier = lib.run("draw", {"n": 1}, idempotency_key=f"k:{digest}:1")
    items = lib.map("draw", [{"n": 1}, {"n": 2}], idempotency_key="k")
    assert items[0].result == earlier.result
    assert items[1].error is None


def test_a_batch_that_was_killed_has_its_started_rows_on_record_and_resumes(lib):
    lib.add(MOODY)
    rows = numbers(50, hang=46)
    program = (
        "from functionz import Library; from functionz.engine import batches\n"
        "batches._next_size = lambda *given: 40; batches._core_count = lambda: 2\n"
        f"Library().map('moody', {rows}, idempotency_key='k')"
    )
    with subprocess.Popen([sys.executable, "-c", program]) as process:
        try:
            eventually(lambda: len(list(lib.executions(status="succeeded"))) == 44)
            eventually(lambda: len(list(lib.executions(status="started"))) == 6)
        finally:
            process.kill()

    with Library() as reopened:
        interrupted = list(reopened.executions(status="interrupted"))
        assert [run.arguments["n"] for run in interrupted] == [49, 48, 47, 46, 45, 44]
        items = reopened.map("moody", numbers(50), idempotency_key="k")
        assert [item.result for item in items] == list(range(50))
        assert len(list(reopened.executions(status="succeeded"))) == 50
        assert reopened.verify().ok


def test_the_route_answers_with_an_item_for_each_row(lib, monkeypatch):
    lib.add(GREET)
    client = TestClient(app_of(lib), headers=bearer(lib, "caller"))

    def post(name, rows, **headers):
        return client.post(f"/api/v1/functions/{name}/map", json={"rows": rows}, headers=headers)

    rows = [*names(1500), {"name": "nobody"}, 7]
    items = post("greet", rows, **{"Idempotency-Key": "k"}).json()["items"]
    assert [item["result"] for item in items[1499:]] == ["Hello person1499x!", None, None]
    assert [item["error_code"] for item in items[1499:]] == [None, "function_raised", "invalid_arguments"]
    assert post("greet", rows[:9], **{"Idempotency-Key": "k"}).json()["items"] == items[:9]
    assert post("greet", []).json() == {"items": [], "next": None}
    assert post("unknown", rows).status_code == 404
    assert post("greet", [{}] * (limits.MAP_ROWS + 1)).status_code == 413

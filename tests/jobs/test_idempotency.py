"""Idempotency keys."""

import hashlib
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from starlette.testclient import TestClient

from functionz.api import create_app
from functionz.errors import (
    ExecutionError,
    InvalidInput,
)
from functionz.jobs import idempotency
from tests.support.libraries import acting_as, history, sql
from tests.support.sources import AREA, returning


def test_a_preview_takes_a_key_and_stays_a_preview(lib):
    acting_as(lib, "author").add(AREA)
    arguments = {"width": 2, "height": 3}
    first = lib.run("area@1", arguments, preview=True, idempotency_key="k")
    assert (first.result, first.approved, lib.get_execution(first.execution_id).kind) == (6, False, "preview")
    lib.approve("area")
    assert lib.run("area@1", arguments, preview=True, idempotency_key="k") == first
    with pytest.raises(InvalidInput, match="idempotency key"):
        lib.run("area@1", arguments, idempotency_key="k")


def test_the_preview_route_takes_a_key(lib):
    acting_as(lib, "author").add(returning("1"))
    headers = {"Authorization": f"Bearer {lib.create_token('app', 'caller')}", "Idempotency-Key": "k"}
    client = TestClient(create_app(lib), headers=headers)
    first, again = (client.post("/api/v1/functions/f/preview").json() for _ in range(2))
    assert (first["result"], first["approved"], again) == (1, False, first)


def test_the_order_of_keys_makes_no_difference_and_the_order_of_items_does(lib):
    lib.add(returning("1", parameters="a, b, x=None, y=None"))
    files = {"x": ("x.txt", b"1"), "y": ("y.txt", b"2")}
    first = lib.run("f", {"a": [1, 2], "b": {"p": 1, "q": 2}}, files=files, idempotency_key="k")
    files = dict(reversed(files.items()))
    assert lib.run("f", {"b": {"q": 2, "p": 1}, "a": [1, 2]}, files=files, idempotency_key="k") == first
    with pytest.raises(InvalidInput, match="idempotency key"):
        lib.run("f", {"a": [2, 1], "b": {"p": 1, "q": 2}}, files=files, idempotency_key="k")

    def ask(order):
        responses = {f"https://shop.test/{name}": name for name in order}
        return lib.request(
            "Add", arguments=dict.fromkeys(order, 1), responses=responses, wait=False, idempotency_key="r"
        )

    assert ask("ab").id == ask("ba").id


def test_a_key_never_gives_the_answer_of_another_version_or_for_another_person(lib):
    lib.add(returning(1))
    retried = lib.run("f", idempotency_key="retried")
    lib.run("f@1", idempotency_key="pinned", on_behalf_of="ada")
    lib.add(returning(2))
    assert lib.run("f", idempotency_key="retried") == retried
    for name, person in (("f@2", "ada"), ("f", "ada"), ("f@1", "grace")):
        with pytest.raises(InvalidInput, match="idempotency key"):
            lib.run(name, idempotency_key="pinned", on_behalf_of=person)


def test_a_key_that_an_earlier_release_stored_still_holds(lib):
    lib.add(returning("b", parameters="a, b"))
    caller = acting_as(lib, "caller")
    first = caller.run("f", {"b": 2, "a": 1}, idempotency_key="k")
    lib.add(returning("a", parameters="a, b"))
    older = hashlib.sha256(b'[1,"k"]f[{"b":2,"a":1},[],{}]').hexdigest()
    sql("UPDATE fz_executions SET idempotency_digest = :older", older=older)
    assert caller.run("f", {"b": 2, "a": 1}, idempotency_key="k") == first
    assert caller.run("f@1", {"b": 2, "a": 1}, idempotency_key="k") == first
    with pytest.raises(InvalidInput, match="idempotency key"):
        caller.run("f@2", {"b": 2, "a": 1}, idempotency_key="k")
    for other in ({"on_behalf_of": "grace"}, {"preview": True}):
        with pytest.raises(InvalidInput, match="idempotency key"):
            caller.run("f", {"b": 2, "a": 1}, idempotency_key="k", **other)


def test_an_idempotency_key_runs_a_call_once_for_each_caller(both):
    both.add(returning("1 / x + random.random()", parameters="x", before="import random"))
    with ThreadPoolExecutor(8) as pool:
        runs = list(pool.map(lambda _: both.run("f", {"x": 1}, idempotency_key="k"), range(8)))
    assert runs == [runs[0]] * 8
    assert both.submit("f", {"x": 1}, idempotency_key="k").id == runs[0].execution_id
    assert acting_as(both, "caller").run("f", {"x": 1}, idempotency_key="k").result != runs[0].result
    for _ in range(2):
        with pytest.raises(ExecutionError, match="ZeroDivisionError"):
            both.run("f", {"x": 0}, idempotency_key="failing")
    assert history(both) == [("f", "succeeded"), ("f", "succeeded"), ("f", "failed")]
    with pytest.raises(InvalidInput, match="used for something else"):
        both.run("f", {"x": 2}, idempotency_key="k")
    assert len({both.request("Anything", idempotency_key="k").id for _ in range(2)}) == 1


def test_a_key_in_quotes_is_the_same_key(lib, monkeypatch):
    lib.add("def one():\n    return 1")
    first, second = (lib.run("one", idempotency_key=key) for key in ('a"b', r'"a\"b"'))
    assert first.execution_id == second.execution_id
    with monkeypatch.context() as released:
        released.setattr(idempotency, "_QUOTED_STRING", re.compile("(?!)"))
        stored_with_quotes = lib.run("one", idempotency_key='"c"')
    assert lib.run("one", idempotency_key='"c"').execution_id == stored_with_quotes.execution_id

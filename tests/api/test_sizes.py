"""What is too large is refused before it is built, and lists of large records are read a little at a time."""

import csv
import datetime as dt
import json
import tracemalloc

import pytest
from starlette.testclient import TestClient

from functionz import limits
from functionz.api import create_app
from functionz.values.json_form import dumps, record_to_json
from tests.support.commands import cli, cli_json
from tests.support.libraries import sql
from tests.support.sources import returning


@pytest.fixture
def client(lib):
    headers = {"Authorization": f"Bearer {lib.create_token('app', 'admin')}"}
    return TestClient(create_app(lib), base_url="http://localhost", headers=headers)


@pytest.fixture
def small_pages(monkeypatch):
    monkeypatch.setattr(limits, "PAGE_BYTES", 50_000)


def peak_of(action):
    """What the action gives, and the most bytes that Python held for it."""
    tracemalloc.start()
    try:
        return action(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def pages_of(items, limit=50):
    pages = [items.page(limit)]
    while pages[-1].next:
        pages.append(items.page(limit, pages[-1].next))
    return [page.items for page in pages]


@pytest.mark.parametrize(
    "path",
    ["/api/v1/functions/f/call", "/api/v1/requests", "/api/execute/f", "/mcp", "/dashboard/functions/f"],
)
def test_a_body_of_too_many_values_is_refused_without_being_parsed(lib, client, path):
    lib.add(returning("1", parameters="x"))
    body = '{"arguments":{"x":[' + "[]," * 4_000_000 + "[]]}}"
    sent = {"files": {"more": (None, body)}} if "dashboard" in path else {"content": body}
    answer, peak = peak_of(lambda: client.post(path, **sent))
    assert answer.status_code == 413
    assert "too many values" in answer.text
    # Parsed, it would take twenty times its length.
    assert peak < 10 * len(body)


def test_the_largest_arguments_and_files_are_still_taken(lib, client):
    lib.add(returning("len(text), os.path.getsize(path)", parameters="text, path", before="import os"))
    text = "," * (limits.ARGUMENT_BYTES - 100)
    body = {"arguments": {"text": text}, "files": {"path": {"name": "a", "content": "AAAA" * 4_000_000}}}
    assert client.post("/api/v1/functions/f/call", json=body).json()["result"] == [len(text), 12_000_000]


@pytest.mark.parametrize(
    "body",
    [
        {"text": "Add", "network": [1] * (limits.FIELD_ITEMS + 1)},
        {"text": "Add", "files": [dict.fromkeys(map(str, range(100)))]},
        dict.fromkeys(map(str, range(100))),
    ],
)
def test_a_body_of_very_many_faults_is_refused_for_their_number(client, body):
    assert client.post("/api/v1/requests", json=body).json()["code"] == "too_large"
    assert client.post("/api/v1/functions/f/call", json=body).status_code in (413, 422)


def test_pages_of_large_records_end_early_and_lose_nothing(both, small_pages):
    both.add(returning("value", "echo", "value"))
    values = [n if n % 4 == 0 else [f"word{n}"] * 2000 for n in range(12)]
    for value in values:
        both.call("echo", {"value": value})
    both.verify()
    for filters in ({}, {"function": "echo", "status": "succeeded"}):
        pages = pages_of(both.executions(**filters))
        assert [run.result for page in pages for run in page] == values[::-1]
        assert [len(page) for page in pages] == [2, 3, 2, 3, 2]
        assert [run.result for run in both.executions(**filters)] == values[::-1]
    assert [len(page) for page in pages_of(both.executions(excerpt=10))] == [12]
    for excerpt in (None, 10):
        assert [len(page) for page in pages_of(both.executions(text="word1", excerpt=excerpt))] == [1]

    for value in values:
        both.request("Echo", arguments={"value": [value] * 2}, wait=False)
    for number in range(6):
        both.add(returning(repr("x" * 30_000), f"long_{number}"))
    for items, count in ((both.requests(), 12), (both.functions(), 7)):
        pages = pages_of(items)
        assert (sum(map(len, pages)), len(pages) > 2, all(pages)) == (count, True, True)


@pytest.mark.slow
def test_every_surface_lists_large_payloads_without_parsing_them(lib, client):
    lib.add("def echo(value):\n    print('é' * 5000)\n    return value")
    value = [[], "é", {}] * 30_000
    key = lib.run("echo", {"value": value}).execution_id
    whole = record_to_json(lib.get_execution(key))
    size = len(dumps(whole))
    # Sealing parses the payload too, and would do so on its own thread while memory is being measured.
    lib.verify()

    def read(path):
        client.get(path)
        answer, peak = peak_of(lambda: client.get(path))
        assert answer.status_code == 200
        return answer.text, peak / size

    listed, cost = read("/api/v1/executions")
    assert json.loads(listed)["items"] == [whole]
    assert cost < 6
    exported, cost = read("/api/v1/executions/export")
    assert json.loads(exported) == whole
    assert cost < 6
    page, cost = read("/dashboard/executions")
    assert "[[], &#34;é&#34;, {}, []," in page
    assert cost < 0.5

    assert cli_json("logs")["items"] == [whole]
    assert '{"value": [[], "é", {}, [], "é", {}, [], "é", {}, [], "é", … -> [[], "é"' in cli("logs").stdout
    csv.field_size_limit(size)
    (row,) = csv.DictReader(client.get("/api/v1/executions/export?format=csv").text.splitlines(True))
    assert json.loads(row["result"]) == value
    (excerpt,) = client.get("/api/v1/executions?excerpt=10").json()["items"]
    assert excerpt["result"][:6] == value[:6]
    assert len(dumps(excerpt)) < 2000


def test_large_payloads_are_sealed_found_and_pruned_a_few_at_a_time(both, small_pages):
    both.add(returning("1", parameters="value"))
    keys = [both.run("f", {"value": [word] * 50_000}).execution_id for word in ("bolt", "nut", "rod")]
    found = both.verify()
    assert (found.ok, found.executions) == (True, 3)
    assert len(sql("SELECT DISTINCT seal FROM fz_executions")) == 3
    assert [run.id for run in both.executions(text="nut")] == [keys[1]]
    assert both.prune(dt.datetime.now(dt.UTC)).executions == 3
    assert (sql("SELECT * FROM fz_terms"), both.verify().ok) == ([], True)

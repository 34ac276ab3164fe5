"""Finding executions, and writing them out."""

import csv
import io
import itertools
import json
import random
from contextlib import suppress

import pytest

from functionz.errors import (
    ExecutionError,
    InvalidInput,
)
from tests.support.browsing import visitor
from tests.support.libraries import acting_as, last
from tests.support.sources import AREA, returning

CITIES = ["Zürich", "New York", "York"]


def test_every_pair_of_filters_finds_what_a_scan_finds_before_and_after_sealing(both):
    luck, app = random.Random(5), acting_as(both, "caller")

    def call_some():
        for _ in range(20):
            arguments = {"city": luck.choice(CITIES), "n": luck.randrange(3)}
            with suppress(ExecutionError):
                luck.choice([app, both]).call(
                    luck.choice("fg"), arguments, on_behalf_of=luck.choice(["ada", None])
                )

    both.add(returning("1 / n", "f", "city, n"), labels=["old"])
    both.add(returning("1 / n", "g", "city, n"), labels=["old"])
    call_some()
    middle = last(both).started_at
    both.add(returning("2 / n", "f", "city, n"), labels=["new"])
    both.verify()
    call_some()
    runs = list(both.executions())
    filters = {
        ("function", "f"): lambda run: run.function == "f",
        ("function", "f@1"): lambda run: (run.function, run.version) == ("f", 1),
        ("status", "failed"): lambda run: not run.arguments["n"],
        ("status", "succeeded"): lambda run: run.arguments["n"],
        ("caller", "caller-0"): lambda run: run.token_id,
        ("on_behalf_of", "ada"): lambda run: run.on_behalf_of,
        ("label", "old"): lambda run: run.version == 1,
        ("text", "ZU\u0308RICH"): lambda run: run.arguments["city"] == "Zürich",
        ("text", "new york"): lambda run: run.arguments["city"] == "New York",
        ("text", "division by zero"): lambda run: run.error,
        ("since", middle): lambda run: run.started_at >= middle,
        ("until", middle): lambda run: run.started_at < middle,
    }
    for item, matches in filters.items():
        assert 0 < len(list(filter(matches, runs))) < len(runs), f"{item} must keep some runs and drop others"
    for _ in ("half sealed", "sealed"):
        for pair in itertools.combinations_with_replacement(filters, 2):
            wanted = dict(pair)
            expected = [run.id for run in runs if all(filters[item](run) for item in wanted.items())]
            first = both.executions(**wanted).page(3)
            rest = both.executions(**wanted).page(100, first.next).items if first.next else []
            assert [run.id for run in (*first.items, *rest)] == expected, wanted
        both.verify()
    assert {run.caller for run in app.executions(text="york")} == {"caller-0"}


def test_a_payload_of_many_words_is_still_found(lib):
    lib.add(returning("[f'word{n}' for n in range(3000)]"))
    run = lib.run("f").execution_id
    lib.verify()
    assert [[found.id for found in lib.executions(text=text)] for text in ("word2999", "word3000")] == [
        [run],
        [],
    ]


@pytest.mark.parametrize(
    ("wrong", "named"),
    [
        ({"text": "%"}, "a word or a number"),
        ({"version": 1}, "Name that too"),
        ({"caller": "a\0"}, "caller"),
        ({"on_behalf_of": "a" * 300}, "256"),
    ],
)
def test_a_bad_filter_is_named(lib, wrong, named):
    with pytest.raises(InvalidInput, match=named):
        lib.executions(**wrong)


def test_on_behalf_of_follows_nested_calls_and_triggers(lib):
    lib.add(returning(1, "inner"))
    lib.add(returning("inner()"))
    lib.add(returning(2, "listener"), after=["f"])
    lib.call("f", on_behalf_of="ada")
    assert {run.function for run in lib.executions(on_behalf_of="ada")} == {"f", "inner", "listener"}


def test_exports_are_whole_and_no_cell_is_a_formula(lib):
    lib.add(returning("print(text) or text", parameters="text"))
    texts = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "\r=1", "\uff1d1", 'a,"b"\n=1', "\ud800"]
    for text in texts:
        lib.call("f", {"text": text}, on_behalf_of="=cmd|calc")
    client = visitor(lib, "auditor")

    def exported(format):
        headers = {"Authorization": f"Bearer {client.token}"}
        answer = client.get("/api/v1/executions/export", params={"format": format}, headers=headers)
        assert answer.text == client.get(f"/dashboard/executions/export?format={format}").text
        return answer.text

    assert [json.loads(line)["result"] for line in exported("jsonl").splitlines()] == texts[::-1]
    rows = list(csv.DictReader(io.StringIO(exported("csv"), newline="")))
    assert [json.loads(row["result"]) for row in rows] == texts[::-1]
    assert {row["on_behalf_of"] for row in rows} == {"'=cmd|calc"}
    assert [cell for row in rows for cell in row.values() if cell.lstrip().startswith((*"=+-@\uff1d",))] == []


def test_executions_are_filtered_and_paged(both):
    both.add(AREA)
    for width in range(5):
        both.call("area", {"width": width, "height": 1})
    records = list(both.executions("area@1"))
    assert [run.result for run in records] == [4, 3, 2, 1, 0]
    assert list(both.executions(since=records[3].started_at, until=records[1].started_at)) == records[2:4]
    assert (list(both.executions(since="1h")), list(both.executions(until="1h"))) == (records, [])
    first = both.executions().page(3)
    second = both.executions().page(3, first.next)
    assert (first.items + second.items, second.next) == (records, None)
    for wrong, said in (
        ({"status": "ok"}, "not a status"),
        ({"since": "yesterday"}, "not a time"),
        ({"limit": 0}, "limit must be"),
    ):
        with pytest.raises(InvalidInput, match=said):
            both.executions(**wrong)

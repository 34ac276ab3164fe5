"""Search and reuse with the real embedder, and no language model."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from support import AREA, TO_FAHRENHEIT, acting_as

from functionz import Library
from functionz.errors import InvalidInput, ModelUnavailable

TWINS = [
    json.loads(line)
    for line in (Path(__file__).parent / "data" / "twins.jsonl").read_text("utf-8").splitlines()
]


def names(library, text, limit=10):
    return [hit.name for hit in library.search(text, limit=limit)]


def test_search_ranks_by_meaning_and_follows_every_change(both):
    assert both.search("anything") == []
    both.add(AREA)
    both.add(TO_FAHRENHEIT)
    hits = both.search("size of a rectangle")
    assert [hit.name for hit in hits] == ["area", "to_fahrenheit"]
    assert 1 >= hits[0].score > 0.5 > hits[1].score
    with Library() as other:
        acting_as(other, "author").add(
            'def shout(text):\n    "Upper-case \\x00 \\ud800 a text."\n    return text.upper()'
        )
        other.retire("area")
        other.add(TO_FAHRENHEIT.replace("Convert Celsius to Fahrenheit.", "Bake a loaf of bread."))
    assert [(hit.name, hit.approved) for hit in both.search("capital letters \ud800", 1)] == [
        ("shout", False)
    ]
    assert names(both, "baking") == ["to_fahrenheit", "shout"]
    both.reject("shout")
    assert names(both, "capital letters") == ["to_fahrenheit"]


def test_a_limited_token_finds_only_what_it_may_see(lib):
    for row in TWINS:
        lib.add(row["code"])
    assert names(acting_as(lib, "caller", allow=["sha*"]), "sort numbers", 1) == ["sha256_hex"]


def test_vectors_are_stored_once_and_rebuilt_when_lost_or_of_another_model(lib, home):
    def execute(statement):
        with closing(sqlite3.connect(home / "functionz.db")) as connection, connection:
            return connection.execute(statement).fetchall()

    lib.add(AREA)
    lib.add(TO_FAHRENHEIT)
    assert execute("SELECT * FROM fz_embeddings") == []
    expected = lib.search("temperature")
    for damage in ("DELETE FROM fz_embeddings WHERE rowid = 1", "UPDATE fz_embeddings SET vector = x'00'"):
        execute(damage)
        with Library() as reopened:
            assert names(reopened, "temperature") == [hit.name for hit in expected]
        assert execute("SELECT length(vector) FROM fz_embeddings") == [(384 * 4,)] * 2
    with Library(embedding_model="sentence-transformers/all-MiniLM-L12-v2") as changed:
        assert names(changed, "temperature") == ["to_fahrenheit", "area"]
    assert execute("SELECT count(*), count(DISTINCT model) FROM fz_embeddings") == [(4, 2)]


def test_bad_searches_are_clear_errors(lib, tmp_path):
    lib.add(AREA)
    for text, limit in ((" ", 1), ("area", 0), ("x" * 9000, 1)):
        with pytest.raises(InvalidInput):
            lib.search(text, limit)
    with (
        Library(embedding_model=str(tmp_path / "absent")) as other,
        pytest.raises(ModelUnavailable, match="EMBEDDING_MODEL"),
    ):
        other.search("area")


def test_examples_reuse_every_rewording_and_no_near_miss(lib):
    for row in TWINS:
        lib.add(row["code"])
    for row in TWINS:
        same, near = (lib.request(row[kind]["text"], row[kind]["examples"]) for kind in ("same", "near_miss"))
        assert (same.status, same.outcome, same.function) == ("done", "reused", row["name"])
        assert (same.result, same.arguments) == (None, {}), (
            "no value is in the words, so none may be invented"
        )
        assert (near.status, near.function, near.error_code) == ("failed", None, "no_match")

"""Search through sentence-transformers and torch, which take seconds to import."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest

from functionz import Library
from functionz.errors import (
    InvalidInput,
    ModelUnavailable,
)
from functionz.search import onnx_embedder
from functionz.search.embedder import embed
from tests.support.search import TWINS, names
from tests.support.sources import AREA, TO_FAHRENHEIT


@pytest.fixture(autouse=True)
def default_runtime(home, monkeypatch):
    monkeypatch.delenv("FUNCTIONZ_EMBEDDING_RUNTIME")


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


@pytest.mark.timeout(600)  # On a new machine this includes a download.
def test_a_multilingual_embedder_serves_requests_in_other_languages():
    with Library(embedding_model="sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2") as lib:
        for row in TWINS:
            lib.add(row["code"])
        for text, name in (
            ("Zahlen aufsteigend sortieren", "sort_ascending"),
            ("计算圆的面积", "circle_area"),
        ):
            assert names(lib, text, 1) == [name]
        request = lib.request("Convierte 3 horas en minutos", ["2 -> 120", "1.5 -> 90"])
        assert (request.function, request.result) == ("hours_to_minutes", 180)


def test_both_runtimes_give_the_same_vectors():
    texts = ["Convert Celsius to Fahrenheit", " größe 面积 ✅\n", "word " * 600, "x"]
    assert (
        np.abs(onnx_embedder.Onnx(print).encode(texts) - embed(onnx_embedder.MODEL, texts, print)).max()
        < 1e-5
    )

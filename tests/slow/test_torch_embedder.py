"""Search through sentence-transformers and torch, which take seconds to import."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest

from functionz import Library
from functionz.errors import (
    FunctionzError,
    InvalidInput,
    ModelUnavailable,
)
from functionz.search import onnx_embedder, runtimes
from functionz.search.embedder import embed
from tests.support.babyagi import add
from tests.support.libraries import last
from tests.support.scripted_model import calling
from tests.support.search import TWINS, names
from tests.support.sources import AREA, TO_FAHRENHEIT, returning


@pytest.fixture(autouse=True)
def default_runtime(monkeypatch):
    monkeypatch.delenv("FUNCTIONZ_EMBEDDING_RUNTIME")


@pytest.fixture
def torch():
    if not runtimes.has_sentence_transformers():
        pytest.skip("the extra sentence-transformers is not installed")


def test_vectors_are_stored_once_and_rebuilt_when_lost_or_of_another_model(torch, lib, home):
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
    for text, limit, said in (
        (" ", 1, "not empty"),
        ("area", 0, "whole number"),
        ("x" * 9000, 1, "longer than"),
    ):
        with pytest.raises(InvalidInput, match=said):
            lib.search(text, limit)
    with (
        Library(embedding_model=str(tmp_path / "absent")) as other,
        pytest.raises(ModelUnavailable, match="EMBEDDING_MODEL"),
    ):
        other.search("area")


@pytest.mark.timeout(600)  # On a new machine this includes a download.
def test_a_multilingual_embedder_serves_requests_in_other_languages(torch):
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


def test_both_runtimes_give_the_same_vectors(torch):
    texts = ["Convert Celsius to Fahrenheit", " größe 面积 ✅\n", "word " * 600, "x"]
    assert (
        np.abs(
            onnx_embedder.OnnxEncoder(print).encode(texts) - embed(runtimes.ONNX_MODEL, texts, print)
        ).max()
        < 1e-5
    )


def test_the_built_in_functions(model, babyagi, lib):
    """BabyAGI's. They run on torch where that is installed."""
    lib.add_all(AREA + TO_FAHRENHEIT)
    add(babyagi, returning("gpt_call(text).upper()", "shout", "text"), dependencies=["gpt_call"])
    model.says("hi", "It adds.", "area")
    assert (babyagi.shout("Say hi"), babyagi.description_writer("def f(): ...")) == ("HI", "It adds.")
    assert babyagi.embed_function_description("area") == babyagi.embed_input(lib.get("area").description)
    add(babyagi, returning("func.generate_missing_embeddings()", "prepare"))
    assert babyagi.prepare() is None
    assert babyagi.find_similar_function("size of a rectangle", 1) == ["area"]
    chosen = babyagi.choose_function("size of a rectangle")
    assert chosen["choice"] == "area"
    assert chosen["functions"][0]["name"] == "area"
    assert len(babyagi.embed_input("x")) == 384
    assert babyagi.execute_function_wrapper("area", 2, height=3) == 6
    assert (babyagi.add_new_function("g", "def g(:"), babyagi.add_new_function("g", "def g(): return 1")) == (
        False,
        True,
    )
    model.says(calling(("area", {"width": 2, "height": 3})), "Six.")
    chat = [
        {"role": "user", "message": "Hi"},
        {"role": "assistant", "message": "Hello"},
        {"role": "user", "message": "2 by 3?"},
    ]
    assert (babyagi.chat_with_functions(chat, "area, g"), last(lib).result) == ("Six.", 6)
    assert "assistant: Hello\nuser: 2 by 3?" in model.prompt(-1)
    with pytest.raises(FunctionzError, match="functionz describe"):
        babyagi.generate_missing_descriptions()
    with pytest.raises(InvalidInput, match="built in"):
        add(babyagi, returning(1, "self_build"))

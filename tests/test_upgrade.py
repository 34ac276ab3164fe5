"""A library that the first schema's release wrote opens whole. Its key and token were made for this test."""

import json
import sqlite3
from contextlib import closing

from support import ROOT

from functionz import Library

STORED = ROOT / "tests" / "data" / "schema_0001"


def test_a_library_of_the_first_schema(home):
    access = json.loads((STORED / "access.json").read_text())
    home.mkdir()
    with closing(sqlite3.connect(home / "functionz.db")) as connection:
        connection.executescript((STORED / "library.sql").read_text("utf-8"))
    with Library(secret_key=access["secret_key"]) as lib:
        found = lib.verify()
        assert (found.problems, found.events, found.versions, found.executions, found.requests) == (
            [],
            21,
            9,
            8,
            1,
        )
        assert [run.function for run in lib.executions(text="zoë adler")] == ["after_sign", "sign"]
        assert {function.name: function.active_version for function in lib.functions()} == {
            **dict.fromkeys(["after_sign", "area", "sign", "square", "to_fahrenheit"], 1),
            "pending": None,
        }
        (request,), (queued,) = lib.requests(), lib.executions(status="queued")
        assert (request.function, len(lib.prompts(request.id))) == ("to_fahrenheit", 1)
        assert lib.as_token(access["token"]).call("sign", {"name": "a"}) == "a:17"
        assert not lib.add(lib.get("square").code).changed
        with lib.working():
            assert lib.wait(queued.id, 20).result == 25
        assert len(lib.erase("Zoë Adler").executions) == 2
        assert lib.verify(found.head).ok

"""A program that was written against a release keeps working: its names, flags, routes and fields are all there."""

import json
from types import SimpleNamespace

from functionz import Library
from tests.support.paths import ROOT
from tests.support.surface import breaks, surface

RELEASED = json.loads((ROOT / "tests" / "data" / "released_surface.json").read_text())


def test_everything_that_was_released_is_still_there():
    assert breaks(RELEASED, surface()) == []


def test_a_lost_name_a_moved_parameter_and_a_new_requirement_are_noticed(monkeypatch):
    def search(self, limit, text, language) -> list: ...

    monkeypatch.delattr(Library, "doctor")
    monkeypatch.setattr(Library, "search", search)
    assert {
        "python Library.doctor() is gone",
        "result of Library.search is gone",
        "python Library.search() has lost: text at 1",
        "python Library.search() now requires language",
    } <= set(breaks(RELEASED, surface()))


def test_a_lost_method_of_func_and_a_lost_route_of_babyagi_are_noticed():
    current = surface()
    del current["python func.get_logs()"]
    current["route GET /api/logs"].remove("query start_date")
    assert breaks(RELEASED, current) == [
        "python func.get_logs() is gone",
        "route GET /api/logs has lost: query start_date",
    ]


def test_a_status_is_a_plain_string_that_any_serialiser_takes():
    seen_by_hook = []
    hooks = SimpleNamespace(before_call=seen_by_hook.append, after_call=seen_by_hook.append)
    with Library(hooks=hooks) as lib:
        added = lib.add("def f():\n    return 1")
        lib.add("def risky():\n    return 1", risk="high")
        lib.call("f")
        returned = [
            added,
            lib.submit("f"),
            lib.submit("risky"),
            lib.request("x"),
            lib.request("y", wait=False),
        ]
        records = [*seen_by_hook, *returned, *lib.executions(), *lib.requests()]
    assert len(seen_by_hook) == 2
    assert {type(record.status) for record in records} == {str}

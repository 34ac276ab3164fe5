"""Erasing and pruning in the dashboard. Each is previewed first."""

import datetime as dt

from tests.support.browsing import assert_shows, visitor
from tests.support.libraries import last
from tests.support.sources import returning

ADDRESS = '"Ada" <ada@example.com>'


def test_an_erasure_is_previewed_and_says_where_the_text_stays(lib):
    lib.add(returning("text", "echo", "text"))
    lib.add(returning(repr(ADDRESS), "owner"))
    lib.call("echo", {"text": ADDRESS})
    admin = visitor(lib, "admin")
    assert "ada" in admin.then_read("/erase", {"match": "ada"}, 422).values("input", "value")

    preview = admin.then_read("/erase", {"match": ADDRESS})
    assert_shows(preview, "This would erase 1 execution", last(lib).id, "owner@1: source")
    assert last(lib).result == ADDRESS

    erased = admin.submit("/erase", preview.hidden_fields() | {"confirmed": "on"})
    assert "example.com" not in str(erased.headers)
    report = admin.read(erased.headers["location"].removeprefix("/dashboard"))
    assert_shows(report, "Erased 1 execution. The text is not gone everywhere.", "owner@1: source")
    assert (last(lib).payloads, lib.verify().ok) == ("erased", True)


def test_a_pruning_takes_no_more_than_its_preview_counted(lib):
    lib.add(returning("n", "echo", "n"))
    lib.call("echo", {"n": 1})
    admin = visitor(lib, "admin")
    assert "soon" in admin.then_read("/prune", {"before": "soon"}, 422).values("input", "value")
    preview = admin.then_read("/prune", {"before": "0s"})
    assert_shows(preview, "This would remove 1 execution")

    lib.call("echo", {"n": 2})
    assert len(list(lib.executions())) == 2
    assert_shows(
        admin.then_read("/prune", preview.hidden_fields() | {"confirmed": "on"}), "Pruned 1 execution"
    )
    assert [run.result for run in lib.executions()] == [2]


def test_a_date_to_prune_before_is_in_the_readers_zone(lib):
    preview = visitor(lib, "admin").then_read("/prune", {"before": "2020-03-01", "zone": "Asia/Tokyo"})
    assert preview.values("time", "datetime") == [dt.datetime(2020, 2, 29, 15, tzinfo=dt.UTC).isoformat()]
    assert "confirmed" not in preview.values("input", "name")

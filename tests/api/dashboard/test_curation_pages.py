"""Running examples, tidying, describing, growing and teaching in the dashboard."""

import json

from functionz import Library
from functionz.library import runtime_of
from tests.support.browsing import Page, Visitor, assert_shows, visitor
from tests.support.scripted_model import fenced
from tests.support.sources import AREA, TO_FAHRENHEIT, returning


def run_queued(library):
    for request in list(library.requests()):
        if request.status == "queued":
            runtime_of(library).intake.run_queued(request.id)


def test_examples_are_run_once_and_the_failures_come_first(lib):
    lib.add(AREA, examples=["2, 3 -> 6"])
    lib.add(returning("'<b>'", "core"))
    lib.add(returning("core()", "outer"), examples=["-> '<b>'"])
    lib.add(returning("'<i>'", "core"), force=True)
    client = visitor(lib, "caller")
    assert_shows(client.then_read("/functions/area@1/test"), "1 passed, 0 failed", "area(2, 3)")

    address = client.submit("/curate/test").headers["location"]
    runs = len(list(lib.executions()))
    page = Page(client.get(address))
    assert_shows(page, "1 passed, 1 failed, 1 skipped. failed outer@1", "<i>", "core@2 It has no examples.")
    assert "<i>" not in page.html
    assert Page(client.get(address)).text == page.text
    assert len(list(lib.executions())) == runs
    assert "outer" not in visitor(lib, "caller").get(address).text


def test_another_server_process_shows_the_summary_of_a_report(lib):
    lib.add(AREA, examples=["2, 3 -> 6"])
    client = visitor(lib, "caller")
    address = client.submit("/curate/test").headers["location"]
    with Library() as other_process:
        elsewhere = Visitor(other_process)
        elsewhere.cookies = client.cookies
        assert_shows(Page(elsewhere.get(address)), "1 passed, 0 failed", "not held here")


def test_tidy_offers_to_retire_only_what_nothing_calls(lib):
    for name in ("first", "second", "third"):
        lib.add(returning("n * 12", name, "n: int"))
    lib.add(returning("first(1) + second(2)", "total"))
    client = visitor(lib, "reviewer")
    page = client.then_read("/curate/tidy", {"unused_since": "90d"})
    assert_shows(page, "2 proposals", "second It behaves like first. First make these call first: total.")
    assert [url for url in page.values("form", "action") if "retire" in url] == [
        "/dashboard/functions/third/retire"
    ]
    assert "lately" in client.then_read("/curate/tidy", {"unused_since": "lately"}, 422).values(
        "input", "value"
    )


def test_descriptions_are_queued_and_followed(growing, model):
    growing.add(returning("n * 2", "double", "n: int"))
    client = visitor(growing, "author")
    waiting = client.then_read("/curate/describe")
    assert_shows(waiting, "Waiting for 1 description", "Describe double@1")
    assert waiting.values("section", "data-live")
    assert "/dashboard/curate/describe" not in waiting.values("form", "action")

    model.says("Double a <b>number</b>.", "Multiply by two.")
    run_queued(growing)
    done = client.then_read("/curate/describe")
    assert_shows(done, "Every function has a description or a draft", "Double a <b>number</b>.")
    assert not done.values("section", "data-live")

    address = client.submit("/functions/double@1/describe").headers["location"]
    run_queued(growing)
    page = Page(client.get(address))
    assert_shows(page, "Description Multiply by two.", "Review the draft")
    assert "It was not run" not in page.text


def test_more_descriptions_than_a_token_may_queue_are_asked_for_in_parts(model):
    with Library(token_requests=1) as lib:
        lib.add_all(returning(1, "one") + returning(2, "two"))
        client = visitor(lib, "author")
        assert_shows(client.then_read("/curate/describe"), "Ask for the rest", "Waiting for 1 description")
        model.says("Give one.")
        run_queued(lib)
        assert_shows(client.then_read("/curate/describe"), "Asked for 1 description", "Describe two@1")


def test_grow_keeps_its_form_and_leads_to_a_live_request(growing, model):
    client = visitor(growing, "caller")
    for count, complaint in (("21", "from 1 to 20"), ("many", "whole number")):
        refused = client.then_read("/curate/grow", {"person": "a cook", "count": count}, 422)
        assert_shows(refused, complaint)
        assert {"a cook", count} <= set(refused.values("input", "value"))

    address = client.submit("/curate/grow", {"person": "a cook", "count": "1"}).headers["location"]
    assert Page(client.get(address)).values("div", "data-live")
    model.says(json.dumps({"tasks": ["Celsius to Fahrenheit"]}))
    model.says(*[fenced(TO_FAHRENHEIT)] * 2, "assert f(100) == 212")
    run_queued(growing)
    assert_shows(Page(client.get(address)), "Functions for a cook", "generated Celsius to Fahrenheit")


def test_search_is_taught_and_forgets(lib):
    lib.add(AREA)
    lib.teach("area", 'Floor\n"space"')
    client = visitor(lib, "reviewer")
    path = "/functions/area/phrasings"
    page = client.then_read(path, {"text": "Size of a <room>"})
    assert set(page.values("button", "value")) == {'Floor\n"space"', "Size of a <room>"}
    client.then_read(path, {"forget": 'Floor\r\n"space"'})
    assert lib.teach("area") == ["Size of a <room>"]
    gone = client.then_read(path, {"forget": "Other"}, 404)
    assert ("was never taught" in gone.text, "functionz teach" in gone.text) == (True, False)

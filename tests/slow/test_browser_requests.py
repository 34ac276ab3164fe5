"""Requesters and reviewers in Chromium, by keyboard and at both widths, with no terminal."""

import re
import threading

import pytest
from playwright.sync_api import expect

from functionz import Library
from tests.conftest import copy_template
from tests.support.browser import FASTER_TIMERS, attach, unfold, working
from tests.support.scripted_model import HANG, Status, calling, fenced
from tests.support.shop import KEY, client_code, https_shop
from tests.support.sources import INITIALS, INITIALS_AFTER_HYPHENS, INITIALS_WITH_DOTS, returning

expect.set_options(timeout=60_000)


@pytest.fixture
def shop(tmp_path):
    with https_shop(tmp_path / "ca.pem") as host_and_paths:
        yield host_and_paths


@pytest.fixture
def library(model, shop, home, sqlite_template, tmp_path):
    """A library that runs what is queued, and trusts the shop."""
    copy_template(sqlite_template, home)
    with Library(ca_bundle=tmp_path / "ca.pem") as library, working(library):
        yield library


@pytest.mark.long
def test_a_requester_and_a_reviewer_need_no_terminal(library, model, shop, person):
    """The journeys are one test, because each would take seconds to start a server and sign people in."""
    ada = person(library, "caller")
    rex = person(library, "reviewer")
    ada.page.add_init_script(FASTER_TIMERS)
    answer_a_question_and_hear_of_the_review(library, model, ada, rex)
    say_what_is_wrong(library, model, ada)
    try_a_draft_on_an_https_api_and_reuse_it(library, model, shop, ada, rex)


def answer_a_question_and_hear_of_the_review(library, model, ada, rex):
    has_been_seen = threading.Event()
    model.says(lambda prompt: has_been_seen.wait(60) and fenced(INITIALS))
    model.says(fenced(INITIALS_AFTER_HYPHENS), fenced(INITIALS))
    ada.open("/ask")
    ada.fill("What do you need?", "Initials of a name")
    ada.fill("Examples", "ada king -> AK")
    unfold(ada, "Files, documents and grants")
    attach(ada, "Documents for the writer", "style.md", b"Initials are capitals.")
    ada.press("Ask")
    ada.sees("Writing a function")
    has_been_seen.set()

    ada.sees("Are these results right?")
    assert "Initials are capitals." in model.prompt(0)
    model.replies[:] = [fenced(INITIALS_AFTER_HYPHENS)] * 3
    ada.fill("initials('ada-ada king')", "AAK")
    ada.press("These results are right")
    ada.sees("Generated initials@2")
    ada.fill(re.compile("^name"), "grace hopper")
    ada.press("Go on with these values")
    expect(ada.page.locator(".answer")).to_have_text('"GH"')

    rex.open("/review/initials@1")
    rex.sees("This draft was superseded by initials@2")
    rex.sees("the requester, caller-0")
    rex.follow("initials@2")
    rex.sees("after a reply by caller-0")
    stale_tab = rex.page.context.new_page()
    stale_tab.goto(f"{rex.url}/dashboard/review/initials@2")
    rex.fill("Note", "Hyphens deserve a comment.")
    rex.press("Reject")
    rex.sees("Rejected initials@2")
    stale_tab.get_by_role("button", name="Reject").press("Enter")
    expect(stale_tab.get_by_role("alert")).to_contain_text("That decision stands")
    stale_tab.close()
    ada.sees("Hyphens deserve a comment.")

    rex.open("/review/initials@2/edit")
    rex.fill("Code", INITIALS_AFTER_HYPHENS.replace("word", "part"))
    rex.page.keyboard.press("Control+Enter")
    rex.sees("Saved as initials@3")
    rex.press("Approve")
    rex.sees("Approved initials@3")
    ada.page.reload()
    ada.sees("approved, with changes")
    ada.look()

    model.replies[:] = [fenced(INITIALS_WITH_DOTS.replace("name.split", "name.replace('-', ' ').split"))] * 3
    ada.open("/functions/initials")
    unfold(ada, "Ask for a change")
    ada.fill("What should be different?", "Put a dot after each letter")
    ada.press("Ask for the change")
    ada.sees("Generated initials@4")
    assert library.run("initials@4", {"name": "ada king"}, preview=True).result == "A.K."


def say_what_is_wrong(library, model, ada):
    counter = returning("len(open(path).read().split('\\n'))", "count_lines", "path: str")
    library.add(returning("n * 2", "double", "n: int"))
    model.replies[:] = [Status(400)]
    ada.open("/ask")
    ada.fill("What do you need?", "Count the lines of this file")
    ada.fill("Examples", "[1, -> 2")
    unfold(ada, "Files, documents and grants")
    attach(ada, "Files that the request is about", "notes.txt", b"one\ntwo\n")
    ada.press("Ask")
    ada.sees("Keep notes.txt")
    ada.fill("Examples", "")
    ada.press("Ask")
    ada.sees("Try again")
    model.replies[:] = [fenced(counter)] * 6
    attach(ada, "The request's files once more", "notes.txt", b"one\ntwo\n")
    ada.press("Retry")
    expect(ada.page.locator(".answer")).to_have_text("3")

    model.replies[:] = [fenced(counter.replace("split('\\n')", "splitlines()"))] * 6
    unfold(ada, "This is wrong")
    ada.fill("The right result", "2")
    file = {"name": "notes.txt", "mimeType": "text/plain", "buffer": b"one\ntwo\n"}
    ada.page.get_by_label("The request's files once more").last.set_input_files(file)
    ada.press("Send the reply")
    expect(ada.page.locator(".answer")).to_have_text("2")

    model.replies[:] = [calling(("double", {"n": -21})), HANG]
    ada.open("/chat")
    ada.fill("What should it do?", "Double -21")
    ada.press("Send")
    ada.sees("-42")
    ada.press("Stop")
    ada.sees("The calls that it had made")
    ada.follow("double@1")

    model.replies[:] = [fenced(returning("abs(n) * 2", "double", "n: int"))] * 3
    unfold(ada, "This is wrong")
    ada.fill("The right result", "42")
    ada.press("Have it mended")
    ada.sees("Generated double@2")
    assert library.run("double@2", {"n": -21}, preview=True).result == 42


def try_a_draft_on_an_https_api_and_reuse_it(library, model, shop, ada, rex):
    host, paths_seen = shop
    library.set_secret("shop_key", KEY)
    model.replies[:] = [fenced(client_code(host, field="amount"))]
    ada.open("/ask")
    ada.fill("What do you need?", "How many of 'nails' are in stock?")
    unfold(ada, "Files, documents and grants")
    ada.fill("Hosts that", host)
    ada.fill("Secrets that", "shop_key")
    ada.press("Ask")
    ada.sees("it runs once a reviewer has approved it")

    model.says(fenced(client_code(host)))
    rex.open("/review/stock@1")
    rex.press("Try it with its grants")
    rex.sees("The model has written stock@2")
    rex.sees('"asked_by": "[secret shop_key]"')
    rex.page.get_by_label("keep the responses").press("Space")
    rex.press("Try it with its grants")
    rex.sees("kept as a test of stock@3")
    rex.sees("the reviewer, reviewer-1")
    rex.page.reload()
    rex.sees("/stock?item=nails → 200")
    assert (len(paths_seen), KEY in rex.page.content()) == (2, False)
    rex.press("Approve")

    expect(ada.page.locator(".answer")).to_have_text("77")
    ada.sees("approved, with changes")
    rex.page.goto(ada.page.url)
    rex.sees("The answer is withheld")
    rex.look()

    model.says('{"function": "stock"}')
    ada.open("/ask")
    ada.fill("What do you need?", "How many of the item 'bolts' do we have in stock?")
    ada.press("Ask")
    expect(ada.page.get_by_label(re.compile("^item"))).to_have_value("bolts")
    assert len(paths_seen) == 3
    ada.press("Run")
    ada.sees(re.compile(r"Result\s*77"))
    assert paths_seen[-1] == "/stock?item=bolts"

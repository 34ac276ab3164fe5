"""Asking, correcting and approving in Chromium, with nothing scripted."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import Person
from tests.support.commands import MAIN_JOB, serving

MODEL_MILLISECONDS = 600_000


@pytest.mark.long
@pytest.mark.real_model
@pytest.mark.timeout(1800)  # On a new machine this includes the download.
def test_ask_correct_and_approve(lib, new_tab, monkeypatch):
    monkeypatch.delenv("FUNCTIONZ_MODEL")
    with serving() as url:
        ada = Person(new_tab(), url)
        ada.sign_in(lib.create_token("ada", "caller"))
        answer = expect(ada.page.locator(".answer"))
        ada.follow("Ask")
        ada.fill("What do you need?", MAIN_JOB[1])
        ada.fill("Examples", "100 -> 212\n0 -> 32")
        ada.press("Ask")
        answer.to_contain_text("98.6", timeout=MODEL_MILLISECONDS)

        ada.main.locator("summary", has_text="This is wrong").press("Enter")
        ada.fill("The right result", "99")
        ada.fill("What should be different?", "Round the result to a whole number.")
        ada.press("Send the reply")
        answer.to_have_text(re.compile(r"^\s*99(\.0)?\s*$"), timeout=MODEL_MILLISECONDS)
        corrected = next(iter(lib.requests()))

        rex = Person(new_tab(), url)
        rex.sign_in(lib.create_token("rex", "reviewer"))
        rex.follow("1 draft to review")
        rex.follow(f"Review {corrected.function}@{corrected.version}")
        rex.press("Approve")
        rex.sees("Approved")
        ada.sees("approved by rex")
        ada.look()
        for someone in (ada, rex):
            someone.page.close()
    assert lib.call(corrected.function, dict.fromkeys(corrected.arguments, 21)) == 70

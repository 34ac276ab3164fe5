"""The dashboard in Chromium, against a real server."""

import re
import threading

import pytest
from playwright.sync_api import expect

from functionz import Library
from tests.support.commands import MAIN_JOB, serving
from tests.support.scripted_model import calling, fenced
from tests.support.sources import TO_FAHRENHEIT, returning

expect.set_options(timeout=60_000)


@pytest.mark.long
def test_ask_review_approve_run_and_inspect(model, new_tab):
    page = new_tab()
    seen = threading.Event()
    model.says(lambda prompt: seen.wait(60) and fenced(TO_FAHRENHEIT))
    main = page.get_by_role("main")

    def press(role, name):
        page.get_by_role(role, name=name, exact=True).first.focus()
        page.keyboard.press("Enter")

    with serving(printed=r"http://\S+code=\S+") as link:
        page.goto(link)
        press("link", "Ask for the first function")
        page.get_by_label("What do you need?").fill(MAIN_JOB[1])
        page.get_by_label("Examples").fill("100 -> 212\n0 -> 32")
        press("button", "Ask")
        expect(main).to_contain_text("Writing a function")
        seen.set()
        expect(page.locator(".answer")).to_have_text("98.6")
        expect(main).to_contain_text(re.compile(r"Model calls\s*1"))

        press("link", "Review the draft")
        expect(page.locator("#nearest")).not_to_contain_text("Look")
        page.get_by_label("celsius").fill("-40")
        press("button", "Try it")
        expect(page.get_by_role("status")).to_contain_text(re.compile(r"Preview, not approved\s*-40"))
        press("button", "Approve")
        expect(main).to_contain_text("Approved to_fahrenheit@1")

        page.get_by_label("celsius").fill("20")
        press("button", "Run")
        press("link", "Inspect this execution")
        expect(main).to_contain_text(re.compile(r"Result\s*68.*approved by.*The request that wrote", re.S))

        press("link", "Executions")
        expect(page.get_by_role("heading", level=1)).to_have_text("Executions")
        press("link", "Live tail")
        expect(main).to_contain_text("Stop the live tail")
        with Library() as lib:
            lib.call("to_fahrenheit", {"celsius": 1000})
        expect(main).to_contain_text("1832")

        with Library() as lib:
            lib.add(returning("f'Sent {text}'", "send", "text"), risk="high")
        model.says(calling(("send", {"text": "68"})), lambda result: f"It said {result}.", "You are welcome.")
        press("link", "Chat")
        page.get_by_label("What should it do?").fill("Send 68")
        press("button", "Send")
        press("button", "Confirm and run")
        expect(page.locator(".answer")).to_have_text('It said "Sent 68".')
        page.get_by_label("Your next message").fill("Thanks")
        press("button", "Send")
        expect(page.locator(".answer")).to_have_text(['It said "Sent 68".', "You are welcome."])

        page.set_viewport_size({"width": 360, "height": 700})
        sections = (
            page.get_by_role("navigation").get_by_role("link").evaluate_all("all => all.map(a => a.href)")
        )
        for url in sections:
            page.goto(url)
            assert page.evaluate("document.documentElement.scrollWidth") <= 360, url
        colours = set()
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            colours.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert (len(sections), len(colours)) == (12, 2)

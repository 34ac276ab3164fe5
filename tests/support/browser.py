"""People at the dashboard in Chromium, who use only the keyboard. `conftest.py` loads this as a plugin.

With SCREENSHOTS set to a folder, every page on which a person presses something is saved there at both widths.
"""

import itertools
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from tests.support.apps import app_of

DESKTOP = {"width": 1280, "height": 800}
PHONE = {"width": 360, "height": 700}
# Without these, Chromium spends a quarter more on drawing and on processes that no test uses.
_FLAGS = [
    "--disable-gpu",
    "--disable-software-rasterizer",
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,SpareRendererForSitePerProcess,RenderDocument",
]
# A page that waits looks again after a second or two, which would add up to much of the test's time.
FASTER_TIMERS = "{ const wait = setTimeout; window.setTimeout = (then, ms) => wait(then, ms / 4); }"
_numbers = itertools.count()


class Person:
    """Someone with a browser tab. Before each key is pressed, the page is checked at desktop and phone widths."""

    def __init__(self, page, url):
        self.page = page
        self.url = url
        self.main = page.get_by_role("main")

    def open(self, path):
        self.page.goto(f"{self.url}/dashboard{path}")

    def sign_in(self, token):
        self.open("/sign-in")
        self.fill("Token", token)
        self.press("Sign in")
        self.page.get_by_role("navigation", name="Sections").wait_for()

    def fill(self, label, text):
        self.page.get_by_label(label).first.fill(text)

    def press(self, name, role="button", key="Enter"):
        """Press a key on the first control of that name. The next press is made at the other width."""
        control = self.page.get_by_role(role, name=name, exact=True).first
        control.wait_for()
        self.look()
        control.focus()
        assert control.evaluate("it => it === document.activeElement && it.tabIndex >= 0"), name
        self.page.keyboard.press(key)

    def follow(self, name):
        self.press(name, "link")

    def look(self):
        """Fail if the page is wider than the window, at this width or at the other, which it is left at."""
        self.page.wait_for_load_state()
        self._check_width()
        self.page.set_viewport_size(PHONE if self.page.viewport_size == DESKTOP else DESKTOP)
        self._check_width()

    def sees(self, text):
        from playwright.sync_api import expect

        expect(self.main).to_contain_text(text, timeout=60_000)

    def _check_width(self):
        width = self.page.viewport_size["width"]
        assert self.page.evaluate("document.documentElement.scrollWidth") <= width, self.page.url
        if "SCREENSHOTS" in os.environ:
            file = Path(os.environ["SCREENSHOTS"], f"{os.getpid()}-{next(_numbers):03}-{width}.png")
            self.page.screenshot(path=file, full_page=True)


def unfold(someone, summary):
    someone.main.locator("summary", has_text=summary).focus()
    someone.page.keyboard.press("Enter")


def attach(someone, label, name, data):
    someone.page.get_by_label(label).first.set_input_files(
        {"name": name, "mimeType": "text/plain", "buffer": data}
    )


@contextmanager
def working(library):
    """Have the library run what is queued. DBOS does not start in a thread with an event loop, as Playwright's is."""
    context = library.working()
    with ThreadPoolExecutor(1) as thread:
        thread.submit(context.__enter__).result()
        try:
            yield library
        finally:
            thread.submit(context.__exit__, None, None, None).result()


@pytest.fixture(scope="module")
def chromium():
    """It lasts for one file, because Playwright keeps an event loop running in this thread."""
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium")
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=_FLAGS) as browser,
    ):
        yield browser


@pytest.fixture
def new_tab(chromium):
    """A function that opens a page with no cookies. A script's error, or a request to another host, fails the test."""
    faults = []
    with ExitStack() as stack:

        def note_message(message):
            # A page that explains a refusal has that status too.
            if message.type in ("error", "warning") and "responded with a status of 4" not in message.text:
                faults.append(message.text)

        def open_tab(**options):
            page = stack.enter_context(
                chromium.new_context(viewport=DESKTOP, reduced_motion="reduce", **options)
            ).new_page()
            page.on("console", note_message)
            page.on("pageerror", lambda error: faults.append(error.message))
            page.on("request", lambda sent: "://127.0.0.1:" in sent.url or faults.append(sent.url))
            return page

        yield open_tab
    assert faults == []


@pytest.fixture
def person(new_tab):
    """A function that serves a library from this process, and returns someone who has signed in to it in a role."""
    from tests.support.mcp_clients import hosting

    urls = {}
    with ExitStack() as stack:

        def sign_in(library, role, timezone="UTC", **rights):
            if library not in urls:
                urls[library] = stack.enter_context(hosting(app_of(library)))
            someone = Person(new_tab(timezone_id=timezone), urls[library])
            someone.sign_in(library.create_token(f"{role}-{len(list(library.tokens()))}", role, **rights))
            return someone

        yield sign_in

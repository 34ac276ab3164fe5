"""A signed-in client of the dashboard, and a reader of its pages."""

from html.parser import HTMLParser

from fastapi.testclient import TestClient

from tests.support.apps import app_of


class Page(HTMLParser):
    """A page's elements, its preformatted blocks, and the text that a reader sees.

    To show that something is absent, search `html`: `text` leaves out links and the values of fields.
    """

    def __init__(self, response):
        super().__init__()
        self.elements, self.blocks, self._texts = [], [], []
        self.html = response.text
        self.feed(self.html)
        self.text = " ".join("".join(self._texts).split())

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_endtag(self, tag):
        if tag == "pre":
            self.blocks.append(self._texts[-1] if self._texts else "")

    def handle_data(self, data):
        self._texts.append(data)

    def values(self, tag, attribute):
        return [held[attribute] for name, held in self.elements if name == tag and attribute in held]

    def hidden_fields(self):
        return {held["name"]: held["value"] for _, held in self.elements if held.get("type") == "hidden"}


def assert_shows(page, *texts):
    assert [text for text in texts if text not in page.text] == [], page.text


class Visitor(TestClient):
    """It follows no redirect unless told to."""

    def __init__(self, library, token=None):
        super().__init__(app_of(library), "http://localhost", follow_redirects=False)
        self.token, self.csrf = token, None
        if token:
            assert self.post("/dashboard/sign-in", data={"token": token}).status_code == 303
            fields = self.read("/schedules").elements
            self.csrf = next(held["value"] for _, held in fields if held.get("name") == "csrf")

    def read(self, path, status=200):
        response = self.get(f"/dashboard{path}")
        assert response.status_code == status, (path, Page(response).text)
        return Page(response)

    def submit(self, path, fields=(), **options):
        return self.post(f"/dashboard{path}", data={"csrf": self.csrf, **dict(fields)}, **options)

    def then_read(self, path, fields=(), status=200, **options):
        """The page at which a form ends."""
        response = self.submit(path, fields, follow_redirects=True, **options)
        assert response.status_code == status, (path, Page(response).text)
        return Page(response)


def visitor(library, role, **rights):
    return Visitor(library, library.create_token(f"{role}-{len(list(library.tokens()))}", role, **rights))

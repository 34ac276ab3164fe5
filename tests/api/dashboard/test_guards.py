"""Who gets into the dashboard, what they may do there, and that nothing stored becomes markup."""

import datetime as dt
import re
from contextlib import suppress

import pytest

from functionz import Library
from functionz.access import sessions
from functionz.access.callers import ROLES
from functionz.api.dashboard.app import create_dashboard
from functionz.errors import FunctionzError
from functionz.library import caller_of, runtime_of
from tests.support.browsing import Page, Visitor, visitor
from tests.support.libraries import acting_as, waiting_call
from tests.support.scripted_model import calling, fenced
from tests.support.sources import AREA, returning

EVERYONE, RUNNERS = set(ROLES), set(ROLES) - {"auditor"}
REVIEWERS, AUDITORS = {"reviewer", "admin"}, {"auditor", "admin"}
OPEN = [
    "GET /static/{name}",
    "GET /sign-in",
    "POST /sign-in",
    "GET /sign-in/provider",
    "GET /sign-in/callback",
]
SIZE = {"argument.width": "2", "argument.height": "3"}
# Every other route: what it is tried on, a form that is in order, and the roles that may use it.
ROUTES = {
    "GET ": ("", {}, EVERYONE),
    "GET /": ("", {}, EVERYONE),
    "GET /ask": ("", {}, EVERYONE),
    "POST /ask": ("", {"text": "Anything"}, RUNNERS),
    "GET /requests/{id}": ("request", {}, EVERYONE),
    "POST /requests/{id}/cancel": ("request", {}, RUNNERS),
    "POST /requests/{id}/answer": ("question", {"result-0": "1", "result-1": "1", "result-2": "1"}, RUNNERS),
    "POST /requests/{id}/reply": ("question", {"text": "Otherwise"}, RUNNERS),
    "POST /requests/{id}/arguments": ("missing", SIZE, RUNNERS),
    "POST /requests/{id}/retry": ("question", {}, RUNNERS),
    "POST /functions/{name}/change": ("area", {"change": "Otherwise"}, RUNNERS),
    "POST /executions/{id}/wrong": ("finished", {"expected": "2"}, RUNNERS),
    "GET /chat": ("", {}, EVERYONE),
    "POST /chat": ("", {"task": "Anything"}, RUNNERS),
    "GET /chat/{id}": ("chat", {}, EVERYONE),
    "GET /review": ("", {}, EVERYONE),
    "GET /review/{name}": ("good@1", {}, EVERYONE),
    "POST /review/{name}": ("good@1", {}, RUNNERS),
    "POST /review/{name}/try": ("good@1", {}, REVIEWERS),
    "GET /review/{name}/nearest": ("good@1", {}, EVERYONE),
    "GET /review/{name}/edit": ("area@1", {}, EVERYONE),
    "POST /review/{name}/edit": ("area@1", {"code": AREA + "# Edited\n"}, {"author", *REVIEWERS}),
    "POST /review/{name}/approve": ("good@1", {}, REVIEWERS),
    "POST /review/{name}/reject": ("bad@1", {}, REVIEWERS),
    "GET /functions": ("", {}, EVERYONE),
    "GET /functions/{name}": ("area", {}, EVERYONE),
    "POST /functions/{name}": ("area", SIZE, RUNNERS),
    "GET /functions/{name}/diff": ("area", {}, EVERYONE),
    "POST /functions/{name}/activate": ("twice", {"version": "1"}, REVIEWERS),
    "POST /functions/{name}/retire": ("twice", {}, REVIEWERS),
    "POST /functions/{name}/snippets": ("area", SIZE, EVERYONE),
    "POST /functions/{name}/table": ("area", {}, RUNNERS),
    "GET /functions/{name}/versions": ("area", {}, EVERYONE),
    "POST /functions/{name}/pause": ("nightly", {}, REVIEWERS),
    "POST /functions/{name}/resume": ("nightly", {}, REVIEWERS),
    "POST /functions/{name}/adopt": ("nightly", {}, {"admin"}),
    "GET /functions/{name}/state": ("nightly", {}, REVIEWERS | AUDITORS),
    "POST /functions/{name}/state": ("nightly", {"whole": "on"}, REVIEWERS),
    "GET /new": ("", {}, {"author", *REVIEWERS}),
    "POST /new": ("", {"code": returning(1, "new"), "save": "on"}, {"author", *REVIEWERS}),
    "GET /curate": ("", {}, EVERYONE),
    "POST /curate/test": ("", {}, RUNNERS),
    "POST /curate/tidy": ("", {"unused_since": "90d"}, REVIEWERS),
    "POST /curate/describe": ("", {}, {"author", *REVIEWERS}),
    "POST /curate/grow": ("", {"person": "A cook", "count": "2"}, RUNNERS),
    "POST /functions/{name}/test": ("area", {}, RUNNERS),
    "POST /functions/{name}/describe": ("area", {}, {"author", *REVIEWERS}),
    "GET /functions/{name}/phrasings": ("area", {}, REVIEWERS),
    "POST /functions/{name}/phrasings": ("area", {"text": "Size of a room"}, REVIEWERS),
    "GET /reports/{id}": ("", {}, EVERYONE),
    "GET /import": ("", {}, {"author", *REVIEWERS}),
    "POST /import": ("", {}, {"author", *REVIEWERS}),
    "POST /import/python": ("", {}, {"author", *REVIEWERS}),
    "POST /import/pack": ("", {"pack": "babyagi"}, {"admin"}),
    "GET /connect": ("", {}, {"admin"}),
    "POST /connect": ("", {"namespace": "far", "url": "nowhere"}, {"admin"}),
    "GET /export": ("", {}, EVERYONE),
    "GET /export/functions.zip": ("", {}, EVERYONE),
    "GET /export/skills.zip": ("", {}, EVERYONE),
    "GET /export/openapi.json": ("", {}, EVERYONE),
    "GET /graph": ("", {}, EVERYONE),
    "GET /executions": ("", {}, EVERYONE),
    "GET /executions/export": ("", {}, EVERYONE),
    "GET /executions/{id}": ("finished", {}, EVERYONE),
    "POST /executions/{id}": ("finished", {}, RUNNERS),
    "GET /executions/{id}/record": ("finished", {}, EVERYONE),
    "GET /executions/{id}/files/{name}": ("with a file", {}, EVERYONE),
    "GET /executions/{id}/result.{format}": ("finished", {}, EVERYONE),
    "POST /executions/{id}/rerun": ("cancelled", {}, RUNNERS),
    "POST /executions/{id}/confirm": ("waiting", {}, REVIEWERS),
    "POST /executions/{id}/cancel": ("also waiting", {}, RUNNERS),
    "GET /audit": ("", {}, AUDITORS),
    "POST /audit": ("", {}, AUDITORS),
    "GET /audit/export": ("", {}, AUDITORS),
    "GET /erase": ("", {}, {"admin"}),
    "POST /erase": ("", {"match": "nobody", "confirmed": "on"}, {"admin"}),
    "POST /prune": ("", {"before": "30d", "confirmed": "on"}, {"admin"}),
    "GET /server": ("", {}, {"admin"}),
    "GET /server/packages": ("", {}, {"admin"}),
    "GET /schedules": ("", {}, EVERYONE),
    "GET /secrets": ("", {}, {"admin"}),
    "POST /secrets": ("", {"name": "key", "value": "a value"}, {"admin"}),
    "POST /secrets/{name}/delete": ("old", {}, {"admin"}),
    "POST /secrets/rotate": ("", {}, {"admin"}),
    "GET /tokens": ("", {}, {"admin"}),
    "POST /tokens": ("", {"name": "new", "role": "caller"}, {"admin"}),
    "POST /tokens/adopt": ("", {"token_id": "1"}, {"admin"}),
    "POST /tokens/{name}/revoke": ("author-0", {}, {"admin"}),
    "POST /sign-out": ("", {}, EVERYONE),
}
UPLOADS = {
    "/functions/area/table": {"table": ("sizes.csv", b"width,height\n2,3\n")},
    "/import": {"export": ("one.py", b"import functionz\n@functionz.function\ndef one():\n    return 1\n")},
    "/import/python": {"python": ("two.py", b"def two():\n    return 2\n")},
}
WRITES_A_FILE = (
    "import pathlib\ndef report():\n    (p := pathlib.Path('out.txt')).write_text('x')\n    return p\n"
)


def furnish(lib, role):
    """A token of the role, and the records that the routes are tried on. They are its own, if it can have any."""
    author = acting_as(lib, "author")
    lib.add_all(AREA + WRITES_A_FILE + returning(1, "twice"))
    lib.add(returning(2, "twice"))
    lib.add(returning(1, "risky"), risk="high")
    lib.add(returning(1, "nightly"), cron="0 3 * * *")
    author.add_all(returning(1, "good") + returning(2, "bad"))
    lib.set_secret("old", "a value")
    token = lib.create_token("visitor", role)
    owner = lib.as_token(token) if role in RUNNERS else lib
    return token, {
        "request": owner.request("Anything", wait=False).id,
        "question": owner.request("Anything", ["2, 2 -> 4"]).id,
        "missing": owner.request("Area of a rectangle", ["2, 3 -> 6", "5, 7 -> 35"], {"width": 1}).id,
        "chat": owner.agent("Anything", wait=False).id,
        "finished": owner.run("area", {"width": 1, "height": 1}).execution_id,
        "with a file": owner.run("report").execution_id,
        "cancelled": owner.cancel(waiting_call(owner, "risky")).id,
        "waiting": waiting_call(owner, "risky"),
        "also waiting": waiting_call(owner, "risky"),
    }


def tried(records):
    for route, (target, form, allowed) in ROUTES.items():
        method, path = route.split(" ")
        name = "out.txt" if "{id}" in path else target
        yield method, path.format(id=records.get(target), name=name, format="json"), form, allowed


def state(lib):
    """Everything that a route can change, but for the record of a refusal."""
    return (
        [event for event in lib.audit() if event.action != "refused"],
        [(run.id, run.status) for run in lib.executions() if run.status != "refused"],
        [(request.id, request.status) for request in lib.requests()],
    )


def test_the_table_has_every_route(lib):
    paths = create_dashboard(lib).openapi()["paths"]
    routes = {
        f"{method.upper()} {path.removeprefix('/dashboard')}" for path in paths for method in paths[path]
    }
    assert routes == {*OPEN, *ROUTES}


@pytest.mark.parametrize("role", ROLES)
def test_every_route_against_every_role(lib, role):
    token, records = furnish(lib, role)
    client = Visitor(lib, token)
    for method, path, form, allowed in tried(records):
        before = state(lib)
        files = UPLOADS.get(path)
        response = (
            client.submit(path, form, files=files) if method == "POST" else client.get(f"/dashboard{path}")
        )
        # There is no server to connect to, so an admin gets as far as the check of its address.
        accepted = (422,) if (method, path) == ("POST", "/connect") else (200, 303)
        assert response.status_code in (accepted if role in allowed else (403,)), (method, path)
        assert ("sign-in" in response.headers.get("location", "")) == (path == "/sign-out"), (method, path)
        if method == "GET" or role not in allowed:
            assert state(lib) == before, (method, path)


def test_nothing_is_shown_or_done_without_a_session_or_from_another_site(lib):
    token, records = furnish(lib, "admin")
    stranger = Visitor(lib)
    admin = Visitor(lib, token)
    other = Visitor(lib, token)
    before = state(lib)
    for method, path, form, _ in tried(records):
        turned_away = stranger.request(method, f"/dashboard{path}", data=form)
        assert (turned_away.status_code, turned_away.content) == (303, b"")
        assert turned_away.headers["location"].startswith("/dashboard/sign-in")
        if method == "POST":
            forged = [
                admin.post(f"/dashboard{path}", data=form),
                admin.submit(path, form | {"csrf": other.csrf}),
                admin.submit(path, form, headers={"Origin": "http://localhost:9"}),
                admin.submit(path, form, headers={"Origin": "null"}),
                admin.submit(path, form, headers={"Sec-Fetch-Site": "same-site"}),
            ]
            assert [response.status_code for response in forged] == [403] * 5, path
    foreign = stranger.post(
        "/dashboard/sign-in", data={"token": token}, headers={"Origin": "http://a.example"}
    )
    assert (foreign.status_code, dict(stranger.cookies), state(lib)) == (403, {}, before)
    assert admin.get("/api/v1/functions").status_code == 401


def test_others_records_and_names_stay_hidden(lib):
    _, records = furnish(lib, "caller")
    lib.add(returning("area(1, 2)", "search"), name="crm.search")
    client = visitor(lib, "reviewer", allow=["crm.*"])
    for path in ("/executions/{finished}", "/executions/{finished}/record", "/requests/{request}"):
        visitor(lib, "caller").read(path.format(**records), 404)
    for path in ("/functions/twice", "/review/good@1", "/review/good@1/edit", "/functions/twice/diff"):
        client.read(path, 403)
    for path in ("", "/functions", "/review", "/graph", "/executions", "/ask"):
        assert not re.search("twice|good|risky|Anything", client.read(path).html), path


@pytest.mark.parametrize(
    ("host", "status"),
    {
        "localhost:8000": 200,
        "127.0.0.1:8000": 200,
        "[::1]:8000": 200,
        "Tools.Example.com": 200,
        "evil.example": 403,
        "localhost.evil.example": 403,
        "tools.example.com.evil.example": 403,
        "evil.example@localhost": 403,
        "localhost:port": 403,
        "": 403,
    }.items(),
)
def test_only_known_host_names_are_answered(host, status):
    with Library(allowed_hosts="a.example, tools.example.com") as lib:
        assert Visitor(lib).get("/dashboard/sign-in", headers={"Host": host}).status_code == status


def test_a_sign_in_link_works_once_and_not_for_long(both, monkeypatch):
    first, second, code = Visitor(both), Visitor(both), runtime_of(both).sessions.code_for(caller_of(both))
    entered = first.get(f"/dashboard/sign-in?code={code}")
    assert {"httponly", "samesite=lax", "path=/dashboard"} <= {
        *entered.headers["set-cookie"].lower().split("; ")
    }
    assert "admin" in first.read("").text
    assert "has been used" in second.read(f"/sign-in?code={code}", 401).text
    monkeypatch.setattr(sessions, "CODE_LIFETIME", dt.timedelta(seconds=-1))
    second.read(f"/sign-in?code={runtime_of(both).sessions.code_for(caller_of(both))}", 401)
    assert second.submit("/sign-in", {"token": "wrong"}).status_code == 401


def test_a_session_ends_on_signing_out_and_with_its_token(both):
    leaving, revoked = visitor(both, "caller"), visitor(both, "caller")
    kept = dict(leaving.cookies)
    leaving.submit("/sign-out")
    leaving.cookies.update(kept)
    both.revoke_token("caller-1")
    for client in (leaving, revoked):
        assert (
            client.get("/dashboard/ask").headers["location"] == "/dashboard/sign-in?next=%2Fdashboard%2Fask"
        )


@pytest.mark.parametrize(
    ("wanted", "led_to"),
    {
        "/dashboard/executions?status=failed": "/dashboard/executions?status=failed",
        "https://evil.example/dashboard/": "/dashboard",
        "//evil.example": "/dashboard",
        "/dashboard/../..//evil.example": "/dashboard",
        "/dashboard/\r\nX: y": "/dashboard/%0AX%3A%20y",
    }.items(),
)
def test_signing_in_leads_only_into_the_dashboard(lib, wanted, led_to):
    form = {"token": lib.create_token("ada", "caller"), "next": wanted}
    assert Visitor(lib).submit("/sign-in", form).headers["location"] == led_to


MARKUP = "\"'></textarea></title></pre><marquee onstart=alert(1)>{{ 7 }}&lt;"
ECHO = f'''from typing import Literal

def echo(text: str, fail: bool = False, kind: Literal[{MARKUP!r}] = {MARKUP!r}, path: str = {MARKUP!r}):
    """{MARKUP}

    Args:
        text: {MARKUP}
    Returns:
        {MARKUP}
    """
    print(text)  # {MARKUP}
    if fail:
        raise ValueError(text)
    return {{text: text}}
'''


def test_markup_stays_text_on_every_page(growing, model):
    lib, arguments = growing, {"text": MARKUP}
    example = {"args": [MARKUP], "result": {MARKUP: MARKUP}}
    lib.add(ECHO, examples=[example], labels=[MARKUP[:40]])
    lib.add(ECHO + f"# {MARKUP}\n", examples=[example], labels=[MARKUP[:40]])
    lib.add(returning("echo('')", "nightly"), cron="0 3 * * *")
    acting_as(lib, "author").add(ECHO.replace("print", "eval"), description=MARKUP)
    lib.reject("echo", note=MARKUP)
    model.says(fenced(f"def shout(text):\n    return text.upper()  # {MARKUP}"))
    examples = [{"args": [text], "result": text.upper()} for text in (MARKUP, "ab")]
    request = lib.request(MARKUP, examples, arguments, on_behalf_of=MARKUP)
    assert request.outcome == "generated", "\n".join(step.message for step in request.steps)
    assert lib.request(MARKUP).status == "failed"
    model.replies[:] = [
        calling(("echo", arguments), (MARKUP, {})),
        MARKUP,
        fenced(f"print(echo({MARKUP!r}))"),
        MARKUP,
    ]
    assert lib.agent(MARKUP, mode="code", follows=lib.agent(MARKUP).id).result == MARKUP
    lib.add(returning("echo(text)", "risky", "text"), risk="high", description=MARKUP)
    lib.create_token("limited", "caller", allow=["e*"])
    lib.set_secret("key", "a value")
    waiting_call(lib, "risky", arguments)
    for name, given in (
        ("echo", arguments),
        ("echo", arguments | {"fail": True}),
        ("echo", {MARKUP: 1}),
        (MARKUP, {}),
    ):
        with suppress(FunctionzError):
            lib.call(name, given, on_behalf_of=MARKUP)
    client, responses = visitor(lib, "admin"), {}
    waiting = ["/dashboard", "/dashboard/nowhere"]
    for path in waiting:
        response = responses[path] = client.get(path)
        links = [link.partition("#")[0] for link in Page(response).values("a", "href")]
        waiting += sorted({link for link in links if link.startswith("/dashboard")} - {*waiting})
    assert {path for path, response in responses.items() if response.status_code != 200} == {
        "/dashboard/nowhere"
    }
    for method, path, _, _ in tried(dict.fromkeys(["finished"], next(iter(lib.executions("echo"))).id)):
        names = [
            "q",
            "text",
            "function",
            "label",
            "focus",
            "actor",
            "since",
            "name",
            "code",
            "examples",
            "head",
            "match",
            "before",
            "person",
            "unused_since",
            "namespace",
            "pack",
        ]
        fields = dict.fromkeys(names, MARKUP) | {"argument.text": MARKUP}
        path = re.sub("area|good", "echo", path)
        if path != "/sign-out":
            responses[method, path] = (
                client.submit(path, fields, follow_redirects=True)
                if method == "POST"
                else client.get(f"/dashboard{path}", params=fields)
            )

    showing = set()
    for path, response in responses.items():
        assert response.status_code < 500, path
        policy = response.headers["content-security-policy"]
        assert policy.startswith("default-src 'none'; script-src 'self';")
        assert "unsafe" not in policy
        assert response.headers["x-content-type-options"] == "nosniff"
        if "html" in response.headers.get("content-type", ""):
            page = Page(response)
            attributes = {name for _, held in page.elements for name in held}
            assert {name for name in attributes if name.startswith("on") or name == "style"} == set(), path
            scripts = [] if "/snippets" in str(path) else ["script"]
            assert [tag for tag, _ in page.elements if tag in ("marquee", "script", "style")] == scripts, path
            if MARKUP[2:] in page.text:
                showing.add(re.sub(r"[0-9a-f]{24}|echo[@\d]*|shout[@\d]*", "*", str(path).partition("?")[0]))
    assert {path.removeprefix("/dashboard") for path in showing} >= {
        "/ask",
        "/requests/*",
        "/chat/*",
        "/review",
        "/review/*",
        "/review/*/edit",
        "/review/*/nearest",
        "/functions",
        "/functions/*",
        "/functions/*/diff",
        "/executions",
        "/executions/*",
        "/audit",
    }

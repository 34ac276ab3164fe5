"""The REST API: who may use each route, and what it answers."""

import json

import pytest
from fastapi.testclient import TestClient

from functionz import Library
from functionz.access.callers import ROLES
from tests.support.apps import app_of
from tests.support.libraries import acting_as
from tests.support.scripted_model import fenced
from tests.support.sources import AREA, TO_FAHRENHEIT, returning
from tests.support.waiting import eventually

EVERYONE, RUNNERS = set(ROLES), set(ROLES) - {"auditor"}
REVIEWERS = {"reviewer", "admin"}
# Every route, with a body that gets past parsing and the roles that may use it.
ROUTES = {
    "POST /functions": ({"code": AREA}, {"author", *REVIEWERS}),
    "POST /functions/batch": ({"code": AREA}, {"author", *REVIEWERS}),
    "GET /functions": (None, EVERYONE),
    "GET /functions/{name}": (None, EVERYONE),
    "GET /functions/{name}/versions": (None, EVERYONE),
    "GET /functions/openapi.json": (None, EVERYONE),
    "POST /functions/{name}/try": (None, REVIEWERS),
    "GET /drafts": (None, EVERYONE),
    "POST /functions/{name}/versions/{version}/approve": (None, REVIEWERS),
    "POST /functions/{name}/versions/{version}/reject": (None, REVIEWERS),
    "POST /functions/{name}/versions/{version}/activate": (None, REVIEWERS),
    "POST /functions/{name}/retire": (None, REVIEWERS),
    "POST /functions/{name}/call": (None, RUNNERS),
    "POST /functions/{name}/preview": (None, RUNNERS),
    "GET /search": (None, EVERYONE),
    "POST /requests": ({"text": "x", "wait": True}, RUNNERS),
    "POST /functions/{name}/repair": (None, {"author", *REVIEWERS}),
    "POST /functions/{name}/teach": (None, REVIEWERS),
    "POST /describe": (None, {"author", *REVIEWERS}),
    "POST /grow": ({"person": "x", "wait": True}, RUNNERS),
    "POST /tidy": (None, REVIEWERS),
    "GET /stats": (None, EVERYONE),
    "GET /requests/{id}": (None, EVERYONE),
    "GET /requests/{id}/prompts": (None, EVERYONE),
    "GET /executions": (None, EVERYONE),
    "GET /executions/{id}": (None, EVERYONE),
    "GET /audit": (None, {"auditor", "admin"}),
    "POST /tokens": ({"name": "new", "role": "caller"}, {"admin"}),
    "GET /tokens": (None, {"admin"}),
    "DELETE /tokens/{name}": (None, {"admin"}),
    "GET /requests/{id}/events": (None, EVERYONE),
    "POST /requests/{id}/reply": ({"yes": True}, RUNNERS),
    "POST /requests/{id}/retry": (None, RUNNERS),
    "POST /requests/{id}/cancel": (None, RUNNERS),
    "POST /executions/{id}/confirm": (None, REVIEWERS),
    "POST /executions/{id}/cancel": (None, EVERYONE),
    "GET /executions/{id}/files/{name}": (None, EVERYONE),
    "PUT /secrets/{name}": ({"value": "a value"}, {"admin"}),
    "GET /secrets": (None, {"admin"}),
    "DELETE /secrets/{name}": (None, {"admin"}),
    "POST /secrets/rotate": (None, {"admin"}),
    "GET /doctor": (None, {"admin"}),
    "GET /functions/{name}/review": (None, EVERYONE),
    "POST /functions/{name}/edit": ({"code": AREA}, {"author", *REVIEWERS}),
    "GET /requests": (None, EVERYONE),
    "GET /usage": (None, EVERYONE),
    "GET /graph": (None, EVERYONE),
    "GET /schedules": (None, EVERYONE),
    "POST /functions/{name}/pause": (None, REVIEWERS),
    "POST /functions/{name}/resume": (None, REVIEWERS),
    "POST /adopt": ({"runs_as": "nobody"}, {"admin"}),
    "GET /functions/{name}/state": (None, {"auditor", *REVIEWERS}),
    "POST /functions/{name}/state/reset": (None, REVIEWERS),
    "POST /executions/{id}/rerun": (None, RUNNERS),
    "POST /test": (None, RUNNERS),
    "GET /executions/export": (None, EVERYONE),
    "GET /executions/{id}/provenance": (None, EVERYONE),
    "POST /executions/{id}/replay": (None, RUNNERS),
    "GET /audit/export": (None, {"auditor", "admin"}),
    "POST /audit/verify": (None, {"auditor", "admin"}),
    "GET /tools": (None, EVERYONE),
    "POST /tools/{name}/call": ({"arguments": '{"width": 1, "height": 2}'}, RUNNERS),
    "POST /agent": ({"task": "Anything"}, RUNNERS),
    "POST /connect": ({"namespace": "far", "url": "nowhere"}, {"admin"}),
    "POST /packs/{name}": (None, {"admin"}),
    "POST /files": ({"files": {"one.py": "def one():\n    return 1"}}, {"author", "reviewer", "admin"}),
    "GET /export": (None, EVERYONE),
    "POST /import": (
        {"files": {"__init__.py": "# Exported by functionz, format 1."}},
        {"author", "reviewer", "admin"},
    ),
    "POST /import-babyagi": ({"database": ""}, {"admin"}),
    "POST /erase": ({"match": "someone"}, {"admin"}),
    "POST /prune": ({"before": "30d"}, {"admin"}),
}


@pytest.fixture
def lib(both):
    return both


def client_for(lib, role, **rights):
    token = lib.create_token(f"{role}-{len(list(lib.tokens()))}", role, **rights)
    return TestClient(app_of(lib), "http://testserver/api/v1", headers={"Authorization": f"Bearer {token}"})


def assert_problem(response, status, code):
    assert (response.status_code, response.headers["content-type"]) == (status, "application/problem+json"), (
        response.text
    )
    problem = response.json()
    assert (problem["status"], problem["code"], problem["retryable"]) == (status, code, status in (429, 503))
    return problem


def test_every_route_against_every_role(lib):
    paths = app_of(lib).openapi()["paths"]
    assert {f"{method.upper()} {path}" for path in paths for method in paths[path]} == {
        "GET /healthz",
        "GET /metrics",
        "POST /hooks/{name}",
        *(route.replace(" ", " /api/v1") for route in ROUTES),
    }
    clients = {role: client_for(lib, role) for role in ROLES}
    for route, (body, allowed) in ROUTES.items():
        method, path = route.format(name="absent", version=1, id="0" * 24).split()
        path += "?q=x" * (path == "/search")
        statuses = {
            role: client.request(method, path, json=body).status_code for role, client in clients.items()
        }
        assert {role for role, status in statuses.items() if status != 403} == allowed, route
        refused = {422} if route in ("POST /connect", "POST /packs/{name}", "POST /import-babyagi") else set()
        assert set(statuses.values()) <= {200, 201, 202, 403, 404, *refused}, route
        for header in ("", "Bearer wrong", "Basic abc", b"Bearer \xff"):
            response = clients["admin"].request(method, path, content="{", headers={"Authorization": header})
            assert_problem(response, 401, "unauthenticated")


def test_only_health_and_the_description_answer_without_a_token(lib):
    client = TestClient(app_of(lib), "http://localhost")
    assert [client.get(path).status_code for path in ("/healthz", "/openapi.json", "/docs")] == [
        200,
        200,
        401,
    ]
    assert client.get("/").url.path == "/dashboard/sign-in"


def test_add_approve_call_and_read_the_log(both):
    author, reviewer, caller, auditor = (
        client_for(both, role) for role in ("author", "reviewer", "caller", "auditor")
    )
    body = {"code": AREA, "examples": [{"args": [2, 3], "result": 6}], "timeout": 5, "secrets": []}
    added = author.post("/functions", json=body)
    assert (added.status_code, *map(added.json().get, ("name", "version", "status"))) == (
        201,
        "area",
        1,
        "draft",
    )
    assert author.post("/functions", json=body).status_code == 200
    call = {"arguments": {"width": 2, "height": 4}}
    assert_problem(caller.post("/functions/area/call", json=call), 409, "not_approved")
    assert caller.get("/functions/area").json()["active_version"] is None
    assert reviewer.post("/functions/area/preview", json=call).json()["approved"] is False
    assert (
        reviewer.post("/functions/area/versions/1/approve", json={"note": "Fine."}).json()["status"]
        == "approved"
    )

    answer = caller.post("/functions/area@1/call", json=call).json()
    assert (answer["version"], answer["result"]) == (1, 8)
    (function,) = caller.get("/functions").json()["items"]
    assert (function["active_version"], function["input_schema"]["required"]) == (1, ["width", "height"])
    record = auditor.get(f"/executions/{answer['execution_id']}").json()
    assert record.keys() >= {
        "id",
        "function",
        "version",
        "kind",
        "error",
        "output",
        "parent_id",
        "triggered_by",
        "started_at",
        "finished_at",
    }
    assert record["caller"] == "caller-2"
    assert record["status"] == "succeeded"
    assert record["arguments"] == call["arguments"]
    assert record["result"] == 8
    assert [run["status"] for run in caller.get("/executions").json()["items"]] == ["succeeded", "refused"]
    assert_problem(author.get(f"/executions/{answer['execution_id']}"), 404, "not_found")
    first = auditor.get("/executions?function=area&status=succeeded&limit=2").json()
    rest = auditor.get(f"/executions?function=area&status=succeeded&cursor={first['next']}").json()
    assert [run["kind"] for run in first["items"] + rest["items"]] == ["call", "preview", "test"]
    assert rest["next"] is None


def test_a_request_and_a_failed_one_are_both_answers(growing, model):
    caller = client_for(growing, "caller")
    model.says(fenced(TO_FAHRENHEIT))
    examples = [{"args": [100], "result": 212}, {"args": [0], "result": 32}]
    body = {"text": "Convert 37 C to F", "examples": examples, "wait": True}
    answer = caller.post("/requests", json=body).json()
    expected = {
        "status": "done",
        "outcome": "generated",
        "function": "to_fahrenheit",
        "version": 1,
        "approved": False,
        "result": 98.6,
        "missing": [],
        "evidence": "examples",
        "error": None,
        "model_calls": 1,
    }
    assert {field: answer[field] for field in expected} == expected
    assert caller.get(f"/requests/{answer['id']}").json() == answer
    assert caller.get("/search?q=temperature").json()["items"][0]["name"] == "to_fahrenheit"
    failed = caller.post("/requests", json={"text": "Anything else", "wait": True})
    assert (failed.status_code, failed.json()["status"]) == (200, "failed")


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def refusing(request, tmp_path_factory):
    """A library with one function, on each database. Requests that are refused can share it."""
    url = request.getfixturevalue("postgresql").new_database() if request.param == "postgresql" else ""
    with Library(tmp_path_factory.mktemp("home"), database_url=url) as library:
        library.add(returning("1 / x", parameters="x: int"))
        yield library


@pytest.mark.parametrize(
    ("route", "body", "status", "code"),
    [
        ("POST /functions", {"code": "def f(:"}, 422, "invalid_source"),
        ("POST /functions", {"code": "\ud800"}, 422, "invalid_source"),
        ("POST /functions", {"code": AREA, "source": "x"}, 422, "invalid_input"),
        ("POST /functions", {"code": AREA, "network": ["http://example.com"]}, 422, "invalid_input"),
        ("POST /functions", {"code": "#" * 300_000}, 413, "too_large"),
        ("POST /functions", {"code": AREA, "source": None}, 422, "invalid_input"),
        ("POST /functions", {"code": f"def f(x=0x{'f' * 5000}): pass"}, 422, "invalid_source"),
        ("POST /functions/f/call", b'{"arguments": {"x": NaN}}', 422, "invalid_arguments"),
        ("POST /functions", {}, 422, "invalid_input"),
        ("POST /functions/f/call", {"arguments": {"x": 0}}, 422, "function_raised"),
        ("POST /functions/f/call", {"arguments": {"x": "a"}}, 422, "invalid_arguments"),
        ("POST /functions/f/call", {"x": 1}, 422, "invalid_input"),
        ("POST /functions/f/call", {"\ud800": 1}, 422, "invalid_input"),
        ("POST /functions/f/call", {"arguments": {"x": "a"}, "wait": False}, 422, "invalid_arguments"),
        ("POST /functions/f/call", b"{", 422, "invalid_input"),
        ("POST /functions/f/call", b"[" * 100_000, 422, "invalid_input"),
        ("POST /functions/f/call", b'{"arguments": {"x": ' + b"9" * 5000 + b"}}", 422, "invalid_input"),
        ("POST /functions/f/call", b" " * 53 * 2**20, 413, "too_large"),
        ("POST /functions/absent/call", {}, 404, "not_found"),
        ("POST /functions/a%00b/call", {}, 422, "invalid_input"),
        ("POST /functions/f/versions/99999999999999999999/approve", {}, 422, "invalid_input"),
        ("POST /functions/f/versions/1/reject", {}, 409, "conflict"),
        ("POST /functions/f/call", {"files": {"x": {"name": "a", "content": "?"}}}, 422, "invalid_arguments"),
        (
            "POST /functions/f/call",
            {"files": {"x": {"name": "../a", "content": ""}}},
            422,
            "invalid_arguments",
        ),
        ("POST /tokens", {"name": "x", "role": "boss"}, 422, "invalid_input"),
        ("POST /tokens", {"name": "x", "role": "caller", "expires": "9999999999d"}, 422, "invalid_input"),
        ("GET /executions?colour=x", None, 422, "invalid_input"),
        ("GET /executions?limit=0", None, 422, "invalid_input"),
        ("GET /executions?cursor=%00", None, 422, "invalid_input"),
        ("GET /functions?cursor=%00", None, 422, "invalid_input"),
        ("GET /audit?cursor=x", None, 422, "invalid_input"),
        ("GET /executions/%00", None, 404, "not_found"),
        ("GET /nowhere", None, 404, "not_found"),
        ("PUT /functions", None, 405, "invalid_input"),
    ],
    ids=lambda value: ascii(value[:40] if isinstance(value, bytes) else value)[:40],
)
def test_errors_are_problem_documents(refusing, route, body, status, code):
    content = json.dumps(body) if isinstance(body, dict) else body
    response = client_for(refusing, "admin").request(*route.split(), content=content)
    problem = assert_problem(response, status, code)
    if code in ("function_raised", "invalid_arguments") and "files" not in str(body):
        assert refusing.get_execution(problem["execution_id"]).error == problem["detail"]


def test_a_token_past_its_rate_is_refused_and_others_are_not():
    with Library(token_rate=3) as lib:
        eager, other = client_for(lib, "caller"), client_for(lib, "caller")
        assert [eager.get("/functions").status_code for _ in range(3)] == [200] * 3
        assert "FUNCTIONZ_TOKEN_RATE" in assert_problem(eager.get("/functions"), 429, "busy")["detail"]
        assert other.get("/functions").status_code == 200


def test_awkward_values_make_valid_json(both):
    both.add(returning("x, float('nan')", parameters="x"))
    client, awkward = client_for(both, "admin"), ["a\x00b", "\ud800", 10**40]
    answer = client.post("/functions/f/call", content=json.dumps({"arguments": {"x": awkward}}))
    assert json.loads(answer.content, parse_constant=pytest.fail)["result"] == [awkward, None]
    assert client.get("/executions").json()["items"][0]["result"] == [awkward, None]


def test_a_token_is_held_to_its_names_and_its_lifetime(lib):
    lib.add(returning(1, "search"), name="crm.search")
    lib.add(returning(2, "search"), name="hr.search")
    client = client_for(lib, "admin", allow=["crm.*"])
    assert [function["name"] for function in client.get("/functions").json()["items"]] == ["crm.search"]
    assert client.post("/functions/crm.search/call").json()["result"] == 1
    for method, path in (
        ("POST", "/functions/hr.search/call"),
        ("GET", "/functions/hr.absent"),
        ("GET", "/audit"),
    ):
        assert_problem(client.request(method, path), 403, "forbidden")
    assert_problem(client.post("/tokens", json={"name": "wider", "role": "admin"}), 403, "forbidden")
    assert_problem(client.post("/functions", json={"code": AREA}), 403, "forbidden")
    acting_as(lib, "admin").revoke_token("admin-0")
    assert_problem(client.get("/functions"), 401, "unauthenticated")
    brief = client_for(lib, "caller", expires="0.5s")
    eventually(lambda: brief.get("/functions").status_code == 401)


def test_descriptions_are_queued_if_the_caller_does_not_wait(lib):
    lib.add("def one():\n    return 1")
    response = client_for(lib, "author").post("/describe", json={"wait": False})
    assert (response.status_code, [item["status"] for item in response.json()["items"]]) == (202, ["queued"])

"""BabyAGI's routes under /api."""

from functionz.api.routes.babyagi import create_babyagi_api
from tests.support.babyagi import add, babyagi_client
from tests.support.sources import returning

EVERYONE = {"caller", "author", "reviewer", "auditor", "admin"}
ROUTES = {
    "GET /api/functions": EVERYONE,
    "GET /api/function/{name}": EVERYONE,
    "PUT /api/function/{name}": {"author", "reviewer", "admin"},
    "GET /api/function/{name}/versions": EVERYONE,
    "POST /api/function/{name}/activate/{version}": {"reviewer", "admin"},
    "POST /api/execute/{name}": EVERYONE - {"auditor"},
    "GET /api/logs": EVERYONE,
    "GET /api/logs/{name}": EVERYONE,
    "GET /api/log_bundle/{log_id}": EVERYONE,
    "GET /api/triggers/{name}": EVERYONE,
}


def test_the_routes_have_its_shapes(babyagi, lib):
    add(babyagi, returning("a + b", "plus", "a, b=1"))
    add(babyagi, returning("total", "listener", "total"), triggers=["plus"])
    client, func = babyagi_client(lib), babyagi.get_func_instance()
    assert (
        client.get("/api/functions").json()
        == func.get_all_functions()
        == [func.get_function(n) for n in ("plus", "listener")]
    )
    assert client.post("/api/execute/plus", json={"a": 2}).json() == 3
    wrapped = {"function_name": "plus", "args": [2], "kwargs": {"b": 5}}
    assert client.post("/api/execute/execute_function_wrapper", json=wrapped).json() == 7
    assert client.put("/api/function/plus", json={"code": returning("a - b", "plus", "a, b")}).json() == {
        "status": "success"
    }
    assert client.post("/api/function/plus/activate/1").json() == {"status": "success"}
    assert [(v["version"], v["is_active"]) for v in client.get("/api/function/plus/versions").json()] == [
        (1, True),
        (2, False),
    ]
    first, heard, *_ = logs = client.get("/api/logs").json()
    assert (len(logs), client.get("/api/triggers/listener").json()) == (4, ["plus"])
    assert client.get(f"/api/logs?triggered_by_log_id={first['id']}").json() == [heard]
    assert client.get(f"/api/logs/plus?end_date={first['timestamp']}").json() == [first]
    assert client.get(f"/api/log_bundle/{heard['id']}").json() == {"logs": [first, heard]}
    for response, status in (
        (client.get("/api/function/absent"), 404),
        (client.get("/api/log_bundle/" + "9" * 30), 404),
        (client.get("/api/nothing"), 404),
        (client.put("/api/function/plus", json={}), 400),
        (client.get("/api/logs?start_date=soon"), 422),
        (client.post("/api/execute/plus", content="{"), 422),
        (client.post("/api/execute/plus", json={"a": "x"}), 422),
        (client.post("/api/execute/add_new_function", json={"name": 1, "code": []}), 422),
    ):
        assert (response.status_code, list(response.json())) == (status, ["error"])
    author = babyagi_client(lib, "author", allow=["plus"])
    assert author.put("/api/function/plus", json={"code": returning(0, "plus")}).json()["draft"] == "plus@3"
    assert [f["name"] for f in author.get("/api/functions").json()] == ["plus"]
    assert author.get("/api/logs").json() == []
    assert (author.get(f"/api/log_bundle/{first['id']}").status_code, babyagi.plus(1)) == (404, 2)


def test_every_route_needs_a_token_and_a_role(babyagi, lib):
    add(babyagi, returning(1))
    assert {f"{m} {r.path}" for r in create_babyagi_api(lib).routes for m in r.methods} == set(ROUTES)
    clients = {role: babyagi_client(lib, role) for role in EVERYONE}
    for route, allowed in ROUTES.items():
        method, path = route.format(name="f", version=1, log_id=1).split()
        body = {"code": returning(2)} if method == "PUT" else None
        assert {
            r for r, c in clients.items() if c.request(method, path, json=body).status_code != 403
        } == allowed
        refused = clients["admin"].request(method, path, headers={"Authorization": ""})
        assert (refused.status_code, list(refused.json())) == (401, ["error"])
    key = {"key_name": "mine", "key_value": "hunter2"}
    assert clients["reviewer"].post("/api/execute/add_key_wrapper", json=key).status_code == 403
    assert len(list(lib.audit(action="refused"))) == 6

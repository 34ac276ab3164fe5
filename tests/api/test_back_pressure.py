"""A busy server answers 429."""

from concurrent.futures import ThreadPoolExecutor

from fastapi.testclient import TestClient

from functionz import Library, limits
from functionz.api import create_app
from functionz.library import runtime_of
from tests.support.libraries import bearer, history, last
from tests.support.sources import SLEEP
from tests.support.waiting import eventually


def test_past_its_limit_a_server_answers_429_and_stays_healthy():
    with Library(http_requests=1) as lib, TestClient(create_app(lib), headers=bearer(lib, "admin")) as client:
        lib.add(SLEEP)
        with ThreadPoolExecutor() as pool:
            slow = pool.submit(
                client.post, "/api/v1/functions/sleep/call", json={"arguments": {"seconds": 25}}
            )
            eventually(lambda: history(lib))
            refused = client.get("/api/v1/functions")
            assert refused.status_code == 429
            assert refused.headers["retry-after"] == "1"
            assert refused.json()["code"] == "busy"
            assert client.get("/healthz?ready=true").status_code == 200
            assert [client.get(path).status_code for path in ("/metrics", "/api/v1/functions/metrics")] == [
                200,
                429,
            ]
            lib.cancel(last(lib).id)
            assert slow.result().status_code == 409
        assert client.get("/api/v1/functions").status_code == 200


def test_a_rest_call_waits_only_so_long_for_a_place(monkeypatch):
    monkeypatch.setattr(limits, "PLACE_SECONDS", 0.05)
    with Library(workers=1) as lib, TestClient(create_app(lib), headers=bearer(lib, "admin")) as client:
        lib.add(SLEEP)
        path = "/api/v1/functions/sleep/call"
        with ThreadPoolExecutor() as pool:
            slow = pool.submit(client.post, path, json={"arguments": {"seconds": 25}})
            eventually(lambda: runtime_of(lib).sandbox.worker_counts()["busy"])
            running = last(lib)
            refused = client.post(path, json={"arguments": {"seconds": 0}})
            lib.cancel(running.id)
        assert (refused.status_code, slow.result().status_code) == (429, 409)
        assert history(lib) == [("sleep", "cancelled"), ("sleep", "refused")]


def test_a_call_can_be_queued_while_every_place_is_taken(monkeypatch):
    monkeypatch.setattr(limits, "PLACE_SECONDS", 0.05)
    with Library(workers=1) as lib, TestClient(create_app(lib), headers=bearer(lib, "admin")) as client:
        lib.add(SLEEP)
        path = "/api/v1/functions/sleep/call"
        with ThreadPoolExecutor() as pool:
            pool.submit(client.post, path, json={"arguments": {"seconds": 25}})
            (slow,) = eventually(lambda: list(lib.executions()))
            queued = client.post(path, json={"arguments": {"seconds": 0}, "wait": False})
            lib.cancel(slow.id)
        assert queued.status_code == 202

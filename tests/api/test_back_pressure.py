"""A busy server answers 429, and one token cannot make it busy for another."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import anyio
import pytest
from fastapi.testclient import TestClient

from functionz import Library, limits
from functionz.api import create_app, pacing
from functionz.library import runtime_of
from functionz.sandbox.sharing import announce_wait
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


@pytest.mark.parametrize(
    "way_count", [3, pytest.param(5, marks=pytest.mark.long)], ids=["rest", "with_forms_and_mcp"]
)
def test_one_tokens_waiting_calls_leave_requests_and_threads_for_another(way_count):
    """They are more than the 40 threads that a framework has by default, and come through each kind of route."""
    arguments = {"seconds": 25}
    tool_call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
    ways = [
        ("/api/v1/functions/sleep/call", {"json": {"arguments": arguments}}),
        ("/api/v1/tools/sleep/call", {"json": {"arguments": arguments}}),
        ("/api/execute/sleep", {"json": arguments}),
        ("/dashboard/functions/sleep", {"data": {"argument.seconds": "25"}}),
        ("/mcp", {"json": tool_call | {"params": {"name": "sleep", "arguments": arguments}}}),
    ][:way_count]
    share = 45
    with (
        Library(workers=9, http_requests=50) as lib,
        TestClient(create_app(lib), "http://localhost", headers=bearer(lib, "caller")) as client,
        ThreadPoolExecutor(share) as pool,
    ):
        lib.add(SLEEP)
        client.headers["Accept"] = "application/json, text/event-stream"
        for path, body in ways * (share // len(ways)):
            pool.submit(client.post, path, **body)
        try:
            eventually(lambda: runtime_of(lib).sandbox.waiting_counts()["place"] == share - 8)
            refusals = [client.post(path, **body) for path, body in ways]
            other = bearer(lib, "admin")
            answers = [
                client.post("/api/v1/tools/sleep/call", json={"arguments": {"seconds": 0}}, headers=other),
                *(client.get(path, headers=other) for path in ("/api/v1/functions", "/dashboard/functions")),
            ]
            metrics = client.get("/metrics", headers=other).text
        finally:
            for running in lib.executions(status="started"):
                lib.cancel(running.id)
    assert [refusal.status_code for refusal in refusals] == [429] * len(ways)
    assert "its share of 50 (FUNCTIONZ_HTTP_REQUESTS)" in refusals[0].json()["detail"]
    assert [answer.status_code for answer in answers] == [200, 200, 200]
    assert 'functionz_calls_waiting{what="place"} 37.0' in metrics


@pytest.mark.parametrize(
    ("owners", "waits_at_once", "order"),
    [("aaaaaab", False, "aaaaaab"), ("baaaaaab", False, "baabaaaa"), ("baaaaaab", True, "baabaaaa")],
    ids=["alone", "turns_run_out", "waits_are_announced"],
)
def test_a_tokens_burst_is_let_in_by_turns_while_another_token_is_there(
    monkeypatch, owners, waits_at_once, order
):
    monkeypatch.setattr(pacing, "_LONGEST_TURN_SECONDS", 3600 if waits_at_once else 0.01)
    entered = []

    async def enter(owner):
        await pacing.wait_for_turn(owner)
        entered.append(owner)
        if waits_at_once:
            await asyncio.to_thread(announce_wait)

    async def enter_all():
        await asyncio.gather(*map(enter, owners))

    anyio.run(enter_all)
    assert "".join(entered) == order

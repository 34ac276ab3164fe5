"""Background work, in real `serve` and `worker` processes."""

import json
import re
import threading
from contextlib import contextmanager

import httpx
import pytest

from functionz.background import heartbeats
from functionz.library import runtime_of
from tests.support.commands import serving
from tests.support.libraries import history, last, sql
from tests.support.scripted_model import fenced
from tests.support.sources import SLEEP, TO_FAHRENHEIT, returning
from tests.support.waiting import eventually


@contextmanager
def rest(lib):
    headers = {"Authorization": f"Bearer {lib.create_token('app', 'admin')}"}
    with serving() as url, httpx.Client(base_url=f"{url}/api/v1", headers=headers, timeout=60) as client:
        yield client


@pytest.mark.slow
def test_calls_triggers_and_confirmations_over_rest(both):
    both.add(returning("x + 1", parameters="x"))
    both.add(returning("x * 10", "risky", "x"), after=["f"], risk="high")
    both.add(SLEEP)
    with rest(both) as client:
        body, key = {"arguments": {"x": 1}, "wait": False}, {"Idempotency-Key": "once"}
        first, again = (client.post("/functions/f/call", json=body, headers=key) for _ in range(2))
        assert first.status_code == 202
        assert first.json()["status"] == "queued"
        assert again.json()["execution_id"] == first.json()["execution_id"]
        assert both.wait(first.json()["execution_id"], 20).result == 2
        triggered = last(both, "risky")
        assert client.post(f"/executions/{triggered.id}/confirm").json()["confirmed_by"] == "app"
        assert both.wait(triggered.id, 20).result == 20

        direct = client.post("/functions/risky/call", json={"arguments": {"x": 1}})
        assert (direct.status_code, direct.json()["status"]) == (202, "awaiting_confirmation")
        both.cancel(direct.json()["execution_id"])
        long = client.post(
            "/functions/sleep/call", json={"arguments": {"seconds": 25}, "wait": False}
        ).json()["id"]
        eventually(lambda: both.get_execution(long).status == "started")
        client.post(f"/executions/{long}/cancel")
        assert both.wait(long, 20).status == "cancelled"
    assert len(history(both, function="f")) == 1


@pytest.mark.slow
def test_a_request_in_the_background_streams_its_steps(growing, model):
    model.says(fenced(TO_FAHRENHEIT), lambda prompt: growing.cancel_request(second["id"]) and "no code")
    with rest(growing) as client:
        queued = client.post(
            "/requests", json={"text": "Convert 37 C to F", "examples": ["100 -> 212", "0 -> 32"]}
        )
        assert (queued.status_code, queued.json()["status"]) == (202, "queued")
        path = f"/requests/{queued.json()['id']}/events"
        events = re.findall(r"event: (\w+)\n(?:id: \d+\n)?data: (.*)", client.get(path).text)
        assert [name for name, _ in events] == ["step"] * 5 + ["end"]
        assert json.loads(events[-1][1])["result"] == 98.6
        assert client.get(path, headers={"Last-Event-ID": "4"}).text.count("event: step") == 1

        second = {}
        second |= {"id": growing.request("Double it", ["10 -> 20"], wait=False).id}
        list(growing.follow_request(second["id"]))
        assert (growing.get_request(second["id"]).status, len(model.received)) == ("cancelled", 2)


@pytest.mark.slow
def test_a_server_whose_upkeep_is_slow_still_reports_that_it_lives(lib, monkeypatch):
    monkeypatch.setattr(heartbeats, "_REPORT_SECONDS", 0.05)
    release = threading.Event()
    monkeypatch.setattr(runtime_of(lib), "_keep_up", release.wait)
    with lib.working():
        try:
            for _ in range(2):
                seen = sql("SELECT seen_at FROM fz_processes")
                eventually(lambda: sql("SELECT seen_at FROM fz_processes") != seen)  # noqa: B023
        finally:
            release.set()

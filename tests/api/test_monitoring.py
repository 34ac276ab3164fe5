"""A server's logs, metrics, traces and readiness, also while its database is away."""

import json
import socket
import subprocess
import sys

import httpx
import pytest
import sqlalchemy as sa
from fastapi.testclient import TestClient
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families

from functionz import Library
from functionz.api import create_app
from functionz.library import runtime_of
from functionz.store.database import Database
from tests.support.commands import COMMAND
from tests.support.forking import Forked
from tests.support.libraries import bearer
from tests.support.scripted_model import fenced
from tests.support.sources import TO_FAHRENHEIT, returning
from tests.support.waiting import eventually
from tests.support.web_server import web_server

TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"
ASKED = {"text": "Convert 37 Celsius to Fahrenheit", "examples": ["100 -> 212", "0 -> 32"], "wait": True}


@pytest.mark.slow
def test_a_server_tells_of_its_work_in_three_ways_and_of_no_payload(growing, model, monkeypatch):
    growing.add(returning("1 / len(text)", parameters="text"))
    model.says(fenced(TO_FAHRENHEIT))
    exported, caller = [], bearer(growing, "caller") | {"traceparent": f"00-{TRACE}-00f067aa0ba902b7-01"}

    def collect(request):
        exported.append(request.rfile.read(int(request.headers["content-length"])))
        return 200, {}, ""

    with web_server(collect) as (port, _):
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{port}")
        monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "50")
        monkeypatch.setenv("FUNCTIONZ_LOG_FORMAT", "json")
        with Forked([*COMMAND, "serve", "--port", "0"]) as server:
            url = json.loads(server.stderr.readline())["message"].split()[1].removesuffix("/api/v1")
            for name, text in (("f", "private"), ("f", ""), ("absent", "private")):
                httpx.post(
                    f"{url}/api/v1/functions/{name}/call", json={"arguments": {"text": text}}, headers=caller
                )
            assert (
                httpx.post(f"{url}/api/v1/requests", json=ASKED, headers=caller, timeout=60).json()["result"]
                == 98.6
            )
            assert [httpx.get(f"{url}/metrics", headers=given).status_code for given in ({}, caller)] == [
                401,
                403,
            ]
            httpx.get(f"{url}/api/v1/executions?text=private", headers=caller)
            metrics = httpx.get(f"{url}/metrics", headers=bearer(growing, "auditor")).text
            eventually(
                lambda: (
                    b"functionz.request" in b"".join(exported) and b"functionz.outcome" in b"".join(exported)
                )
            )
            server.terminate()
            log = server.communicate()[1]
    lines = [json.loads(line) for line in log.splitlines()]
    assert [(line["event"], line["status"], line.get("error_code")) for line in lines[:3]] == [
        ("execution_ended", "succeeded", None),
        ("execution_ended", "failed", "function_raised"),
        ("execution_ended", "refused", "not_found"),
    ]
    assert lines[0]["trace_id"] == TRACE
    assert "private" not in log + metrics
    assert b"private" not in b"".join(exported)
    values = {
        (s.name, *s.labels.values()): s.value
        for family in text_string_to_metric_families(metrics)
        for s in family.samples
    }
    assert (
        values["functionz_execution_seconds_count", "call", "failed"]
        == values["functionz_waiting", "drafts"]
        == 1
    )
    assert values["functionz_model_tokens_total", "openai/scripted"] == 100
    batches = (
        batch for data in exported for batch in ExportTraceServiceRequest.FromString(data).resource_spans
    )
    spans = [span for batch in batches for scope in batch.scope_spans for span in scope.spans]
    (request,) = (span for span in spans if span.name == "functionz.request")
    assert {span.name for span in spans if span.parent_span_id == request.span_id} == {
        "chat openai/scripted",
        "functionz.execution",
    }
    assert {span.trace_id.hex() for span in spans} == {TRACE}
    (chat,) = (span for span in spans if span.name.startswith("chat"))
    attributes = {attribute.key: attribute.value for attribute in chat.attributes}
    assert attributes["gen_ai.usage.input_tokens"].int_value == 60
    assert attributes["gen_ai.provider.name"].string_value == "openai"


@pytest.mark.slow
def test_in_json_mode_what_other_packages_print_is_json_too():
    program = """
import logging, sys, threading
from functionz.api import log_setup
from functionz.settings import Settings
logging.getLogger("other").addHandler(logging.StreamHandler())
logging.getLogger("other").propagate = False
log_setup.set_up(Settings.load(log_format="json"))
print("Loading")
sys.stderr.write("10%\\r20%\\n")
logging.getLogger("other").warning("Careful")
threading.Thread(target=lambda: 1 / 0).start()
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    messages = [json.loads(line)["message"] for line in done.stderr.splitlines()]
    assert (done.stdout, messages[:4]) == ("", ["Loading", "10%", "20%", "Careful"])
    assert messages[-1] == "ZeroDivisionError: division by zero"


def test_metrics_are_served_during_an_outage_to_the_tokens_that_were_last_known_to_hold(postgresql):
    def scrape(token):
        return client.get("/metrics", headers={"Authorization": f"Bearer {token}"})

    url = postgresql.new_database()
    with (
        Library(database_url=url) as lib,
        Library(database_url=url) as other,
        TestClient(create_app(lib)) as client,
    ):
        tokens = {
            name: lib.create_token(name, "auditor") for name in ("monitor", "revoked", "revoked_elsewhere")
        }
        tokens["caller"] = lib.create_token("caller", "caller")
        tokens["limited"] = lib.create_token("limited", "auditor", allow=["crm.*"])
        tokens["stranger"] = "fz_unknown"
        assert "functionz_database_up 1.0" in scrape(tokens["revoked_elsewhere"]).text
        other.revoke_token("revoked_elsewhere")
        assert scrape(tokens["revoked"]).status_code == 200
        lib.revoke_token("revoked")

        name = url.rpartition("/")[2]
        postgresql.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        postgresql.execute(
            f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '{name}'"
        )
        assert {name: scrape(token).status_code for name, token in tokens.items()} == {
            "monitor": 200,
            "revoked": 503,
            "revoked_elsewhere": 503,
            "caller": 403,
            "limited": 403,
            "stranger": 503,
        }
        assert client.get("/metrics").status_code == 401
        during = scrape(tokens["monitor"]).text
        assert "functionz_database_up 0.0" in during
        assert "functionz_workers" in during
        assert "functionz_waiting" not in during

        postgresql.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
        assert "functionz_database_up 1.0" in scrape(tokens["monitor"]).text


def test_a_server_is_not_ready_while_postgresql_refuses_writes(postgresql):
    url = postgresql.new_database()
    Library(database_url=url).close()
    postgresql.execute(f"ALTER DATABASE {url.rpartition('/')[2]} SET default_transaction_read_only = on")
    with Library(database_url=url) as lib, TestClient(create_app(lib)) as client:
        assert client.get("/healthz").status_code == 200
        assert client.get("/healthz?ready=true").status_code == 503


def test_an_outage_tells_a_stranger_nothing_of_the_database(lib, monkeypatch):
    with socket.socket() as closed, TestClient(create_app(lib), base_url="http://localhost") as client:
        closed.bind(("127.0.0.1", 0))
        url = sa.make_url(f"postgresql+psycopg://private@127.0.0.1:{closed.getsockname()[1]}/x")
        away = Database(url)
        monkeypatch.setattr(runtime_of(lib).database, "connect", away.connect)
        monkeypatch.setattr(runtime_of(lib).database, "revision", away.revision)
        paths = ("/api/v1/functions", "/api/functions", "/healthz?ready=true", "/dashboard/sign-in?code=x")
        answers = [client.get(path, headers={"Authorization": "Bearer x"}) for path in paths[:3]]
        answers += [client.post("/api/v1/functions/f/call", json={}, headers={"Authorization": "Bearer x"})]
        answers += [client.get(paths[3])]
        monkeypatch.undo()
    assert [(answer.status_code, "private" in answer.text) for answer in answers] == [(503, False)] * 5

"""Logs, metrics, traces, readiness, back-pressure, and several processes on one database."""

import json
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import httpx
import numpy as np
import pytest
import sqlalchemy as sa
from cryptography.fernet import Fernet
from fastapi.testclient import TestClient
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families

from functionz import Library, limits
from functionz.api import create_app
from functionz.errors import Busy, Conflict, InvalidInput, NotApproved, Unauthenticated
from functionz.library import runtime_of
from functionz.search import onnx_embedder
from functionz.search.embedder import embed
from functionz.store import processes
from functionz.store.database import Database
from tests.support.commands import COMMAND, cli, serving
from tests.support.forking import Forked
from tests.support.libraries import history, last, sql
from tests.support.paths import ROOT
from tests.support.scripted_model import fenced
from tests.support.sources import AREA, SLEEP, TO_FAHRENHEIT, returning
from tests.support.waiting import eventually
from tests.support.web_server import web_server

TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"
ASKED = {"text": "Convert 37 Celsius to Fahrenheit", "examples": ["100 -> 212", "0 -> 32"], "wait": True}


def bearer(lib, role):
    return {"Authorization": f"Bearer {lib.create_token(role, role)}"}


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
    assert (lines[0]["trace_id"], "private" in log + metrics, b"private" in b"".join(exported)) == (
        TRACE,
        False,
        False,
    )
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
        "functionz.model_call",
        "functionz.execution",
    }
    assert {span.trace_id.hex() for span in spans} == {TRACE}


def test_past_its_limit_a_server_answers_429_and_stays_healthy():
    with Library(http_requests=1) as lib, TestClient(create_app(lib), headers=bearer(lib, "admin")) as client:
        lib.add(SLEEP)
        with ThreadPoolExecutor() as pool:
            slow = pool.submit(
                client.post, "/api/v1/functions/sleep/call", json={"arguments": {"seconds": 25}}
            )
            eventually(lambda: history(lib))
            refused = client.get("/api/v1/functions")
            assert (refused.status_code, refused.headers["retry-after"], refused.json()["code"]) == (
                429,
                "1",
                "busy",
            )
            assert client.get("/healthz?ready=true").status_code == 200
            assert [client.get(path).status_code for path in ("/metrics", "/api/v1/functions/metrics")] == [
                200,
                429,
            ]
            lib.cancel(last(lib).id)
            assert slow.result().status_code == 409
        assert client.get("/api/v1/functions").status_code == 200


def test_calls_take_turns_for_places_and_nested_ones_need_none(monkeypatch):
    monkeypatch.setattr(limits, "PLACE_SECONDS", 0.05)
    with Library(workers=1) as lib:
        lib.add(SLEEP, fresh=True)
        lib.add(returning("sleep(seconds)", parameters="seconds"))
        assert lib.call("f", {"seconds": 0}) == 0
        slow = lib.submit("f", {"seconds": 25}).id
        (thread := threading.Thread(target=runtime_of(lib).engine.run_queued, args=[slow])).start()
        eventually(lambda: runtime_of(lib).sandbox.census()["busy"] == 2)
        with pytest.raises(Busy, match="FUNCTIONZ_WORKERS") as raised:
            lib.call("f", {"seconds": 0})
        lib.cancel(slow)
        thread.join()
        assert (lib.get_execution(raised.value.execution_id).status, lib.call("f", {"seconds": 0})) == (
            "refused",
            0,
        )


def test_a_server_ends_idle_workers_and_never_gives_two_functions_one_process():
    with Library(worker_idle_seconds=0.01) as lib, lib.working():
        lib.add_all("import os\n" + "".join(returning("os.getpid()", f"f{n}") for n in range(4)))
        pids = {lib.call("f0")}
        for n in range(1, 4):
            eventually(lambda: runtime_of(lib).sandbox._processes.spare)
            pids.add(lib.call(f"f{n}"))
        eventually(lambda: runtime_of(lib).sandbox.census() == {"busy": 0, "idle": 0})
        assert len(pids) == 4


def test_a_decision_holds_in_every_process_at_its_next_call(both):
    both.add(returning(1))
    token = both.create_token("app", "author")
    with Library() as other:
        app = other.as_token(token)
        assert app.call("f") == 1
        both.approve("f", app.add(returning(2)).version)
        assert app.call("f") == 2
        both.activate("f@1")
        assert app.call("f") == 1
        both.retire("f")
        with pytest.raises(NotApproved):
            app.call("f")
        both.revoke_token("app")
        with pytest.raises(Unauthenticated):
            other.as_token(token)


def test_an_end_that_an_outage_lost_is_made_good(both):
    both.add(returning(1))
    lost = both.submit("f").id
    sql("UPDATE fz_executions SET status = 'started', owner = :me", me=processes.me())
    assert both.wait(lost, 10).status == "interrupted"


def test_servers_and_workers_outlive_a_kill_and_a_crash_of_the_database(postgresql):
    done = cli("--jobs", 120, "--workers", command=[sys.executable, ROOT / "benchmarks" / "cluster.py"])
    assert "No promise was broken" in done.stdout


def test_a_library_moves_to_postgresql_with_its_queue(lib, postgresql):
    lib.set_secret("key", "hunter2")
    lib.add(returning("len(key)"), secrets=["key"])
    lib.add(AREA)
    url, head = postgresql.new_database(), lib.verify().head
    with serving(), pytest.raises(Conflict, match="Stop it"):
        lib.copy_to(url)
    queued = lib.submit("f").id
    sql("UPDATE fz_executions SET dispatched = TRUE")
    assert "holds 2 versions, 1 secret, 0 tokens, 1 execution" in cli("db", "copy", url).stdout
    assert "not empty" in cli("db", "copy", url, ok=False).stderr
    with Library(database_url=url) as moved, moved.working():
        assert (moved.wait(queued, 30).result, moved.verify(head).ok) == (7, True)
    assert lib.get_execution(queued).status == "queued"


def test_both_runtimes_give_the_same_vectors():
    texts = ["Convert Celsius to Fahrenheit", " größe 面积 ✅\n", "word " * 600, "x"]
    assert (
        np.abs(onnx_embedder.Onnx(print).encode(texts) - embed(onnx_embedder.MODEL, texts, print)).max()
        < 1e-5
    )


def test_a_backlog_is_handed_to_the_queue_once_by_several_servers(both):
    both.add(returning(1))
    keys, handed = [both.submit("f").id for _ in range(120)], []
    server = SimpleNamespace(enqueue=lambda connection, kind, key: handed.append(key), wake=lambda kind: None)

    def take_up(_):
        with Library() as lib, runtime_of(lib).queue.served_by(server):
            runtime_of(lib).recovery.recover()

    with ThreadPoolExecutor() as pool:
        list(pool.map(take_up, range(3)))
    assert sorted(handed) == keys


def test_a_server_whose_upkeep_is_slow_still_reports_that_it_lives(lib, monkeypatch):
    release = threading.Event()
    monkeypatch.setattr(runtime_of(lib), "_keep_up", release.wait)
    with lib.working():
        try:
            for _ in range(2):
                seen = sql("SELECT seen_at FROM fz_processes")
                eventually(lambda: sql("SELECT seen_at FROM fz_processes") != seen)  # noqa: B023
        finally:
            release.set()


def test_a_rest_call_waits_only_so_long_for_a_place(monkeypatch):
    monkeypatch.setattr(limits, "PLACE_SECONDS", 0.05)
    with Library(workers=1) as lib, TestClient(create_app(lib), headers=bearer(lib, "admin")) as client:
        lib.add(SLEEP)
        path = "/api/v1/functions/sleep/call"
        with ThreadPoolExecutor() as pool:
            slow = pool.submit(client.post, path, json={"arguments": {"seconds": 25}})
            eventually(lambda: history(lib))
            refused = client.post(path, json={"arguments": {"seconds": 0}})
            lib.cancel(last(lib).id)
        assert (refused.status_code, slow.result().status_code, len(history(lib))) == (429, 409, 1)


def test_a_call_that_outlasts_a_stop_is_interrupted_and_its_caller_is_told(lib, monkeypatch):
    monkeypatch.setenv("FUNCTIONZ_SHUTDOWN_SECONDS", "0.2")
    lib.add(SLEEP)
    given = {"json": {"arguments": {"seconds": 25}}, "headers": bearer(lib, "caller"), "timeout": 60}
    with ThreadPoolExecutor() as pool, serving() as url:
        call = pool.submit(httpx.post, f"{url}/api/v1/functions/sleep/call", **given)
        eventually(lambda: history(lib))
    told = call.result().json()
    assert (told["code"], lib.get_execution(told["execution_id"]).status) == ("interrupted", "interrupted")


@pytest.mark.parametrize(
    "key", [None, "not a key", Fernet.generate_key().decode()], ids=["no", "bad", "other"]
)
def test_a_server_without_the_librarys_key_does_not_start(lib, tmp_path, key):
    with lib.working():
        pass
    with Library(tmp_path / "other", database_url=runtime_of(lib).database.url, secret_key=key) as other:
        with pytest.raises(Conflict, match="FUNCTIONZ_SECRET_KEY"):
            other.working()
        assert "FUNCTIONZ_SECRET_KEY" in other.doctor().notes[0]
    assert lib.verify().ok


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


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("postgresql://u:pa@ss@127.0.0.1/x", "%40"),
        ("postgresql://u@127.0.0.1/x?port=abc", "port"),
        ("x.db", "URL"),
    ],
)
def test_a_wrong_database_url_is_explained(lib, url, cause):
    with pytest.raises(InvalidInput, match=cause):
        lib.copy_to(url)


def test_a_database_made_under_the_c_locale_works(postgresql):
    postgresql.execute("CREATE DATABASE plain ENCODING 'SQL_ASCII' LOCALE 'C' TEMPLATE template0")
    with Library(database_url=f"{postgresql.url}/plain") as lib, lib.working():
        lib.add('def f():\n    """Größe."""\n    return "面积"')
        assert (lib.wait(lib.submit("f").id, 30).result, lib.get("f").description) == ("面积", "Größe.")

"""Webhooks, with signatures that the senders' own libraries make."""

import base64
import datetime as dt
import json
import logging
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import pytest
import standardwebhooks
import stripe
from fastapi.testclient import TestClient

from functionz import Library, limits
from functionz.api import create_app
from functionz.errors import Forbidden, InvalidInput
from tests.support.apps import app_of
from tests.support.automation import from_github, run_queue
from tests.support.libraries import acting_as, dump_of, history, last
from tests.support.sources import returning

SECRET = "whsec_" + base64.b64encode(b"a key of twenty-four bytes").decode()
ECHO = returning("[event, functionz.headers.get('X-GITHUB-EVENT')]", "hook", "event", "import functionz")


def add_hook(library, signature="github", source=ECHO, **options):
    library.set_secret("hook_key", SECRET)
    library.add(source, webhook={"signature": signature, "secret": "hook_key"}, **options)
    return TestClient(app_of(library))


def from_stripe(secret, event, delivery="first", age=0):
    body = json.dumps({"id": delivery, **event})
    moment = int(time.time()) - age
    signature = stripe.WebhookSignature._compute_signature(f"{moment}.{body}", secret)
    header = f"t={moment},v1={'0' * 64},v1={signature},v0=ignored"
    assert stripe.WebhookSignature.verify_header(body, header, secret)
    return {"content": body.encode(), "headers": {"Stripe-Signature": header}}


def from_standard(secret, event, delivery="first", age=0):
    body = json.dumps(event)
    moment = dt.datetime.now(dt.UTC) - dt.timedelta(seconds=age)
    signature = standardwebhooks.Webhook(secret).sign(delivery, moment, body)
    headers = {
        "webhook-id": delivery,
        "webhook-timestamp": str(int(moment.timestamp())),
        "webhook-signature": f"v1,b2xk {signature}",
    }
    return {"content": body.encode(), "headers": headers}


SENDERS = {"github": from_github, "stripe": from_stripe, "standard": from_standard}


@pytest.mark.parametrize("signature", SENDERS)
def test_a_signed_delivery_runs_once_and_a_forged_one_leaves_nothing(lib, signature):
    client = add_hook(lib, signature)
    send = SENDERS[signature]
    first = client.post("/hooks/hook", **send(SECRET, {"name": "Zoë"}))
    assert (first.status_code, first.json()) == (202, {"execution_id": last(lib).id})
    # Stripe's repeats differ in the field pending_webhooks.
    assert client.post("/hooks/hook", **send(SECRET, {"name": "Zoë", "again": 1})).json() == first.json()
    assert client.post("/hooks/hook", **send(SECRET, {}, "second")).json() != first.json()

    unknown = client.post("/hooks/absent", **send(SECRET, {}))
    altered = send(SECRET, {"amount": 1}, "third")
    altered["content"] += b" "
    garbled = send(SECRET, {}, "fourth")
    garbled["headers"] = dict.fromkeys(garbled["headers"], b"t=\xe9,v1=\xe9")
    events = len(list(lib.audit()))
    for forged in (send("whsec_b3RoZXI=", {}), altered, garbled, {"content": b"{}"}):
        refused = client.post("/hooks/hook", **forged)
        assert (refused.status_code, refused.text, refused.headers) == (401, unknown.text, unknown.headers)

    run_queue(lib)
    assert history(lib) == [("hook", "succeeded")] * 2
    assert lib.get_execution(first.json()["execution_id"]).result[0]["name"] == "Zoë"
    assert len(list(lib.audit())) == events


@pytest.mark.parametrize("signature", ["stripe", "standard"])
def test_a_delivery_from_long_ago_or_from_the_future_is_refused(lib, signature):
    client = add_hook(lib, signature)
    statuses = [
        client.post("/hooks/hook", **SENDERS[signature](SECRET, {}, age=age)).status_code
        for age in (330, -330, 270)
    ]
    assert statuses == [401, 401, 202]


def test_the_signature_in_githubs_documentation_is_accepted(lib):
    client = add_hook(lib)
    lib.set_secret("hook_key", "It's a Secret to Everybody")
    signature = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    answer = client.post("/hooks/hook", content=b"Hello, World!", headers={"X-Hub-Signature-256": signature})
    assert (answer.status_code, "cannot be read as JSON" in answer.text) == (422, True)


def test_the_function_reads_the_headers_but_no_credential(lib, home):
    client = add_hook(lib)
    delivery = from_github(SECRET, urlencode({"payload": '{"ref": "a&b é"}'}).encode(), kind="issues")
    delivery["headers"] |= {"Authorization": "Basic of-the-proxy", "Cookie": "of-the-proxy"}
    client.post("/hooks/hook", **delivery)
    run_queue(lib)
    run = last(lib)
    assert (run.result, run.trigger) == ([{"ref": "a&b é"}, "issues"], "webhook github")
    assert run.headers["x-github-delivery"] == "first"
    assert not {"authorization", "cookie", "x-hub-signature-256"} & run.headers.keys()
    assert lib.replay(run.id).same
    assert lib.call("hook", {"event": 1}) == [1, None]
    assert run.id in lib.erase("issues").executions
    assert lib.get_execution(run.id).headers is None


def test_a_function_that_keeps_no_payloads_still_gets_its_event(lib, home):
    source = (
        "import functionz\ndef hook(event):\n    assert event == functionz.headers['x-github-event'][::-1]"
    )
    client = add_hook(lib, source=source, keep_payloads=False)
    client.post("/hooks/hook", **from_github(SECRET, "etavirp yrev", kind="very private"))
    run_queue(lib)
    assert history(lib) == [("hook", "succeeded")]
    assert b"very private" not in dump_of(home)


def test_repeats_at_the_same_moment_make_one_execution(both):
    client = add_hook(both)
    with ThreadPoolExecutor(8) as pool:
        answers = list(
            pool.map(lambda _: client.post("/hooks/hook", **from_github(SECRET, {})).json(), range(8))
        )
    assert answers == [{"execution_id": last(both).id}] * 8
    assert len(history(both)) == 1


def test_only_an_active_webhook_whose_secret_is_set_is_there(lib, caplog):
    client = add_hook(lib)
    lib.add(returning(1, "plain"))
    acting_as(lib, "author").add(returning(1, "draft"), webhook={"signature": "github", "secret": "hook_key"})
    unset = lib.add(returning(1, "unset"), webhook={"signature": "github", "secret": "other_key"})
    assert "other_key is not set" in unset.warnings[0]
    lib.retire("hook")
    with caplog.at_level(logging.WARNING):
        for name in ("hook", "hook@1", "plain", "draft", "unset", "unset", "a/b", "", "%00"):
            assert client.post(f"/hooks/{name}", **from_github(SECRET, {})).status_code == 401
    assert caplog.messages == ["webhook_refused: unset: the secret other_key is not set"]
    assert history(lib) == []


@pytest.mark.parametrize(
    "body", [b"", b"{", b"[NaN]", b"[" * 100 + b"]" * 100, b"[" * 100_000, b"\xff", b"9" * 5000]
)
def test_a_signed_body_that_is_not_json_is_refused(lib, body):
    assert add_hook(lib).post("/hooks/hook", **from_github(SECRET, body)).status_code == 422
    assert history(lib) == []


def test_size_rate_and_the_queue_have_limits_that_strangers_do_not_use_up(lib):
    client = add_hook(lib)
    large = from_github(SECRET, "x" * limits.WEBHOOK_BYTES)
    assert [client.post(f"/hooks/{name}", **large).status_code for name in ("hook", "absent")] == [413, 413]
    assert (
        client.post("/hooks/hook", headers={"X-Long": "x" * limits.WEBHOOK_HEADER_BYTES}).status_code == 413
    )

    with Library(webhook_rate=3, queue_length=2) as limited:
        client = TestClient(create_app(limited))
        assert {client.post("/hooks/hook", content=b"{}").status_code for _ in range(5)} == {401}
        answers = [client.post("/hooks/hook", **from_github(SECRET, {}, str(number))) for number in range(4)]
    assert [answer.status_code for answer in answers] == [202, 202, 429, 429]
    assert "FUNCTIONZ_QUEUE_LENGTH" in answers[2].text
    assert "FUNCTIONZ_WEBHOOK_RATE" in answers[3].text


def test_a_pause_turns_deliveries_away_and_holds_those_that_were_taken(lib):
    client = add_hook(lib)
    client.post("/hooks/hook", **from_github(SECRET, 1))
    lib.pause("hook")
    turned_away = client.post("/hooks/hook", **from_github(SECRET, 2, "second"))
    assert (turned_away.status_code, turned_away.json()["code"]) == (503, "paused")
    assert client.post("/hooks/hook", content=b"2").status_code == 401
    run_queue(lib)
    assert history(lib) == [("hook", "queued")]
    lib.resume("hook")
    assert client.post("/hooks/hook", **from_github(SECRET, 2, "second")).status_code == 202
    run_queue(lib)
    assert [run.result[0] for run in lib.executions()] == [2, 1]


def test_the_option_is_checked_and_needs_an_approver_who_is_not_limited(lib):
    for wrong in (True, "github", {"signature": "gitlab", "secret": "k"}, {"signature": "github"}):
        with pytest.raises(InvalidInput, match="Option webhook"):
            lib.add(ECHO, webhook=wrong)
    option = {"signature": "github", "secret": "hook_key"}
    with pytest.raises(InvalidInput, match="b needs a default"):
        lib.add(returning(1, parameters="a, b"), webhook=option)
    acting_as(lib, "author").add(ECHO, webhook=option)
    with pytest.raises(Forbidden, match="webhook"):
        acting_as(lib, "reviewer", allow=["hook"]).approve("hook")

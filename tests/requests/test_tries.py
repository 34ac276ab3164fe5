"""A reviewer's try of a draft with its grants, and what follows from it."""

import json
import ssl

import pytest
import trustme

from functionz import Library
from functionz.errors import Conflict, Forbidden, InvalidArguments
from tests.support.commands import cli
from tests.support.libraries import acting_as, dump_of, history, states
from tests.support.scripted_model import fenced
from tests.support.sources import AREA, returning
from tests.support.web_server import web_server

KEY = "k3y/with+signs"
CLIENT = """
import json, urllib.parse, urllib.request
import functionz

def stock(item: str) -> int:
    query = urllib.parse.urlencode({{"item": item, "key": functionz.secret("shop_key")}})
    with urllib.request.urlopen("{origin}/old?" + query) as response:
        return json.load(response)["{field}"]
"""


def shop(request):
    path, _, query = request.path.partition("?")
    if path == "/old":
        return 302, {"Location": f"/stock?{query}"}, ""
    return 200, {"Content-Type": "application/json"}, json.dumps({"count": 7, "for": KEY})


def test_a_failure_goes_back_to_the_writer_and_a_success_becomes_the_test(model, home, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("localhost").configure_cert(tls)
    with (
        web_server(shop, tls) as (port, seen),
        Library(ca_bundle=tmp_path / "ca.pem", self_approval=False) as lib,
    ):
        origin = f"https://localhost:{port}"
        lib.set_secret("shop_key", KEY)
        model.says(fenced(CLIENT.format(origin=origin, field="amount")))
        grants = {
            "network": [f"localhost:{port}"],
            "secrets": ["shop_key"],
            "docs": [("api.md", b"GET /old")],
        }
        asked = acting_as(lib, "caller").request("How many are in stock?", None, {"item": "nails"}, **grants)
        assert (asked.status, asked.verified, seen) == ("awaiting_approval", False, [])

        model.says(fenced(CLIENT.format(origin=origin, field="count")))
        reviewer = acting_as(lib, "reviewer")
        with pytest.raises(InvalidArguments):
            reviewer.try_draft("stock", {})
        failed = reviewer.try_draft("stock")
        assert ("KeyError" in failed.error, failed.repair.version, failed.repair.verified) == (True, 2, False)
        assert ('"count":7' in model.prompt(1), "GET /old" in model.prompt(1)) == (True, True)

        tried = reviewer.try_draft("stock", keep=True)
        assert (tried.result, tried.kept_version, [one.status for one in tried.exchanges]) == (
            7,
            3,
            [302, 200],
        )
        kept = lib.get("stock", 3)
        assert (
            kept.responses[f"{origin}/old?item=nails&key=placeholder-for-shop_key"]["for"]
            == "[secret shop_key]"
        )
        assert (kept.examples[0].kwargs, kept.evidence) == ({"item": "nails"}, "examples")
        assert [status for _, status, _ in states(lib, "stock")] == ["rejected", "rejected", "draft"]
        assert len(seen) == 4

        reviewer.approve("stock")
        answered = lib.get_request(asked.id)
        assert (answered.status, answered.version, answered.result) == ("done", 3, 7)
        assert history(lib, kind="try") == [("stock", "failed"), ("stock", "succeeded")]
        assert [event.subject for event in lib.audit(action="tried")] == ["stock@2", "stock@1"]
        assert lib.verify().ok
    assert "k3y" not in json.dumps(model.received)
    assert b"k3y" not in dump_of(home)


def test_a_try_has_only_the_drafts_grants_and_checks_certificates(lib):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    trustme.CA().issue_cert("localhost").configure_cert(tls)
    with web_server(shop) as (other_port, other_seen), web_server(shop, tls) as (port, seen):
        fetch = returning("urllib.request.urlopen(url).status", "fetch", "url", "import urllib.request")
        acting_as(lib, "author").add(fetch, network=[f"localhost:{port}"])
        elsewhere = lib.try_draft("fetch", {"url": f"http://localhost:{other_port}/"})
        untrusted = lib.try_draft("fetch", {"url": f"https://localhost:{port}/"}, keep=True)
    assert "not in the function's network grant" in elsewhere.error
    assert "CERTIFICATE_VERIFY_FAILED" in untrusted.warnings[0]
    assert (other_seen, seen, untrusted.kept_version, untrusted.repair) == ([], [], None, None)


def test_only_someone_who_could_approve_a_draft_may_try_it(lib):
    author = acting_as(lib, "author")
    author.add(returning("1", "one"), name="crm.one", network=["example.com"], risk="high")
    lib.add(AREA)
    lib.add(returning("2", "follower", "event"), after=["crm.one"], force=True)
    for other in (author, acting_as(lib, "reviewer", allow=["crm.*"])):
        with pytest.raises(Forbidden):
            other.try_draft("crm.one")
    with pytest.raises(Conflict, match="Only a draft"):
        lib.try_draft("area")
    with Library(self_approval=False) as strict:
        strict.add(returning("3", "own"), network=["example.com"])
        with pytest.raises(Forbidden, match="someone else"):
            strict.try_draft("own")

    tried = lib.try_draft("crm.one", keep=True)
    assert (tried.result, tried.warnings) == (
        1,
        ["The responses were not kept. There was no successful response."],
    )
    assert (history(lib, function="follower"), states(lib, "crm.one")) == ([], [(1, "draft", False)])


@pytest.mark.slow
def test_the_commands_hand_in_a_document_try_and_export(anywhere, model, tmp_path):
    (tmp_path / "api.md").write_text("GET /old gives the count.")
    anywhere.set_secret("shop_key", KEY)
    with web_server(shop) as (port, _):
        model.says(fenced(CLIENT.format(origin=f"http://127.0.0.1:{port}", field="count")))
        grants = ["--network", f"127.0.0.1:{port}", "--secret", "shop_key", "--doc", tmp_path / "api.md"]
        assert "try stock@1 --keep" in cli("request", "The stock of an item", *grants).stdout
        assert "gives the count" in model.prompt(0)
        tried = cli("try", "stock", "item=nails", "--keep").stdout
    assert ("-> 302" in tried, "Result: 7" in tried, "approve stock@2" in tried) == (True, True, True)
    anywhere.approve("stock")
    assert "1 skill" in cli("export", tmp_path / "skills", "--skills").stdout
    assert "functionz call stock" in (tmp_path / "skills/stock/SKILL.md").read_text()
    assert list(json.loads(cli("openapi").stdout)["paths"]) == ["/api/v1/functions/stock/call"]

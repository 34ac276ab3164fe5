"""People sign in through a real OpenID provider, and REST and MCP take its access tokens."""

import datetime as dt
import subprocess
import sys
import time
from urllib.parse import parse_qs, urlsplit

import pytest
from fastapi.testclient import TestClient
from joserfc import jwt
from joserfc.jwk import OctKey, RSAKey

from functionz import Library
from functionz.access import provider_keys
from functionz.errors import Forbidden, InvalidInput, NotFound, Unauthenticated, Unavailable
from functionz.library import caller_of
from tests.support.apps import app_of
from tests.support.automation import run_queue
from tests.support.browsing import Page, Visitor
from tests.support.libraries import last, sql
from tests.support.sources import AREA, returning

SIZE = {"width": 2, "height": 3}


@pytest.fixture
def library(provider, lib):
    return lib


def callback_for(client, provider, subject, next=""):
    sent = client.get("/dashboard/sign-in/provider", params={"next": next})
    return provider.authorize(sent.headers["location"], subject)


def sign_in(library, provider, subject, next=""):
    """A new browser, and the response that ends its sign-in."""
    client = Visitor(library)
    return client, client.get(callback_for(client, provider, subject, next))


def is_signed_in(client):
    return client.get("/dashboard/ask").status_code == 200


def bearing(token):
    return {"Authorization": f"Bearer {token}"}


def test_a_person_signs_in_with_their_highest_role_and_is_named_in_the_log(library, provider):
    provider.add_user("ada", "staff", "leads", "choir")
    client, response = sign_in(library, provider, "ada", "/dashboard/functions?q=a")
    assert response.headers["location"] == "/dashboard/functions?q=a"
    assert "sso:ada@example.com reviewer" in client.read("/ask").text
    added, signed_in = sorted(library.audit(), key=lambda event: event.id)
    assert (added.action, added.details) == (
        "person_added",
        {"role": "reviewer", "issuer": provider.url, "sub": "ada"},
    )
    assert (signed_in.action, signed_in.actor) == ("signed_in", "sso:ada@example.com")

    # The groups may be at the provider's userinfo endpoint alone.
    provider.id_token_changes = {"groups": None}
    _, response = sign_in(library, provider, "ada", "https://elsewhere.example/dashboard/")
    assert (response.headers["location"], provider.hits["/userinfo"]) == ("/dashboard", 1)

    # Whoever has left every group is refused, and their other sessions end.
    provider.id_token_changes = {}
    provider.add_user("ada", "choir")
    _, response = sign_in(library, provider, "ada")
    assert response.status_code == 403
    assert "none of your groups has a role" in Page(response).text
    provider.add_user("ada", "staff")
    returned, _ = sign_in(library, provider, "ada")
    assert (is_signed_in(returned), is_signed_in(client)) == (True, False)


def test_a_sign_in_is_refused_unless_every_part_is_right(library, provider):
    provider.add_user("ada", "platform")

    def assert_refused(client, response, reason, status=401):
        assert (response.status_code, reason in Page(response).text) == (status, True), Page(response).text
        assert not is_signed_in(client)

    for changes, reason in (
        ({"exp": int(time.time()) - 5}, "has expired"),
        ({"aud": "another-app"}, "another audience"),
        ({"aud": ["functionz", "another-app"], "azp": "another-app"}, "another audience"),
        ({"iss": "https://elsewhere.example"}, "another issuer"),
        ({"nonce": "another"}, "another sign-in"),
        ({"nonce": None}, "another sign-in"),
    ):
        provider.id_token_changes = changes
        assert_refused(*sign_in(library, provider, "ada"), reason)
    provider.id_token_changes = {}

    first, second = Visitor(library), Visitor(library)
    firsts = callback_for(first, provider, "ada")
    assert_refused(second, second.get(firsts), "not begun in this browser")
    state = parse_qs(urlsplit(callback_for(second, provider, "ada")).query)["state"][0]
    assert_refused(second, second.get(firsts), "not begun in this browser")
    # The provider now holds the challenge of the second browser, which the first one's verifier does not meet.
    assert_refused(first, first.get(firsts), "invalid_grant")
    denied = second.get("/dashboard/sign-in/callback", params={"state": state, "error": "access_denied"})
    assert_refused(second, denied, "access_denied")
    callback = callback_for(second, provider, "ada")
    provider.is_down = True
    assert_refused(second, second.get(callback), "provider cannot be used", 503)

    as_a_token = first.submit("/sign-in", {"token": provider.access_token("ada", "platform")})
    assert_refused(first, as_a_token, "cannot begin a session")
    assert list(library.tokens()) == []


def test_rest_and_mcp_take_access_tokens_and_say_where_to_get_one(library, provider):
    library.add(AREA)
    client = TestClient(app_of(library), "http://localhost")
    listing = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}

    def responses(token):
        headers = bearing(token) | {"Accept": "application/json, text/event-stream"}
        yield client.post("/api/v1/functions/area/call", json={"arguments": SIZE}, headers=headers)
        yield client.post("/mcp", json=listing, headers=headers)

    good = provider.access_token("ada", "staff")
    called, listed = responses(good)
    assert (called.json()["result"], '"area"' in listed.text) == (6, True)
    assert last(library).caller == "sso:ada"
    assert client.get("/api/v1/tokens", headers=bearing(good)).status_code == 403

    claims = jwt.decode(good, provider.key).claims
    forged_key = RSAKey.generate_key(parameters={"kid": provider.key.kid})
    for token, status, reason in (
        (provider.access_token("ada", "staff", exp=int(time.time()) - 5), 401, "has expired"),
        (provider.access_token("ada", "staff", exp=None), 401, "no valid claim 'exp'"),
        (provider.access_token("ada", "staff", exp=10**30), 401, "out of range"),
        (provider.access_token("ada", "staff", aud="another-app"), 401, "another audience"),
        (provider.access_token("ada", "staff", aud=None), 401, "another audience"),
        (provider.access_token("ada", "staff", iss="https://elsewhere.example"), 401, "another issuer"),
        (provider.access_token("a\0", "staff"), 401, "no valid claim 'sub'"),
        (provider.access_token("ada", "staff", key=forged_key), 401, "signature"),
        (jwt.encode({"alg": "HS256"}, claims, OctKey.generate_key()), 401, "signature"),
        (f"eyJhbGciOiJub25lIn0.{good.split('.')[1]}.", 401, "signature"),
        ("W10.W10.W10", 401, "signature"),
        ("..", 401, "signature"),
        (provider.access_token("bob", "choir"), 403, "none of your groups"),
    ):
        for response in responses(token):
            assert (response.status_code, reason in response.json()["detail"]) == (status, True), (
                response.text
            )

    proxied = TestClient(app_of(library), "https://localhost", client=("127.0.0.1", 1))
    proxied.headers["X-Forwarded-Prefix"] = "/tools"
    address = "https://localhost/tools/.well-known/oauth-protected-resource/mcp"
    assert proxied.post("/mcp").headers["www-authenticate"] == f'Bearer resource_metadata="{address}"'
    for url in (address, "/.well-known/oauth-protected-resource/tools/mcp"):
        metadata = proxied.get(url).json()
        assert metadata["resource"] == "https://localhost/tools/mcp"
        assert metadata["authorization_servers"] == [provider.url]
    assert client.get("/.well-known/oauth-protected-resource/other").status_code == 404


def test_keys_are_cached_and_fetched_again_only_now_and_then(library, provider, monkeypatch):
    old = provider.access_token("ada", "staff")
    library.as_token(old)
    provider.rotate_key()
    new = provider.access_token("ada", "staff")
    for _ in range(5):
        library.as_token(old)
        with pytest.raises(Unauthenticated):
            library.as_token(new)
    assert provider.hits["/jwks"] == 1

    monkeypatch.setattr(provider_keys, "_SECONDS_BETWEEN_FETCHES", 0)
    library.as_token(new)
    with pytest.raises(Unauthenticated):
        library.as_token(old)

    provider.is_down = True
    monkeypatch.setattr(provider_keys, "_FRESH_SECONDS", 0)
    library.as_token(new)
    monkeypatch.setattr(provider_keys, "_USABLE_SECONDS", 0)
    with pytest.raises(Unavailable):
        library.as_token(new)


def test_nobody_can_take_the_name_or_the_records_of_another(library, provider):
    def acting(subject, email, verified=True):
        return library.as_token(provider.access_token(subject, "staff", email=email, email_verified=verified))

    library.add(AREA)
    library.create_token("ada@example.com", "admin")
    ada = acting("1", "ada@example.com")
    execution_id = ada.run("area", SIZE).execution_id
    others = [
        acting("2", "ada@example.com", verified=False),
        acting("3", "ADA@example.com"),
        acting("ada@example.com", None),
        acting("5", "ada@example.com~2"),
        acting("6", "\N{CYRILLIC SMALL LETTER A}da@example.com"),
    ]
    names = [caller_of(person).name.removeprefix("sso:") for person in (ada, *others)]
    assert names == [
        "ada@example.com",
        "2",
        "ADA@example.com~2",
        "ada@example.com~3",
        "ada@example.com_2",
        "_da@example.com",
    ]
    for other in others:
        with pytest.raises(NotFound):
            other.get_execution(execution_id)
    assert acting("1", "lovelace@example.com").get_execution(execution_id).caller == "sso:ada@example.com"
    with pytest.raises(InvalidInput):
        library.create_token("sso:grace@example.com", "admin")
    for (digest,) in sql("SELECT digest FROM fz_tokens"):
        with pytest.raises(Unauthenticated):
            library.as_token(digest)


def test_the_audience_can_be_set_and_a_subject_of_another_issuer_is_someone_else(library, provider):
    library.as_token(provider.access_token("ada", "staff"))
    sql("UPDATE fz_tokens SET issuer = 'https://former.example'")
    with Library(oidc_audience="https://localhost/mcp, api://functionz") as strict:
        ada = strict.as_token(provider.access_token("ada", "staff", aud=["api://functionz"]))
        assert caller_of(ada).name == "sso:ada~2"
        with pytest.raises(Unauthenticated, match="another audience"):
            strict.as_token(provider.access_token("ada", "staff"))


def test_jobs_and_triggers_have_the_rights_that_their_person_has_now(provider, both):
    def acting(*groups, age):
        return both.as_token(provider.access_token("ada", *groups, age=age))

    def trigger():
        both.call("area", SIZE)
        run_queue(both)
        return last(both, "after_area").caller, last(both, "after_area").status

    both.add(AREA)
    change = acting("platform", age=50).add(returning(1, "after_area", "result"), after=["area"])
    assert "unless they sign in again" in change.warnings[0]
    assert trigger() == ("sso:ada", "succeeded")

    # A token from before a demotion does not undo it.
    queued = acting("staff", age=40).submit("area", SIZE).id
    with pytest.raises(Unauthenticated, match="rights have changed"):
        acting("platform", age=50)
    with pytest.raises(Forbidden):
        acting("choir", age=30)
    assert trigger() == ("sso:ada", "refused")
    assert both.get_execution(queued).status == "refused"

    acting("staff", age=20)
    assert trigger() == ("sso:ada", "succeeded")
    (ada,) = both.tokens()
    assert ada.expires_at == ada.confirmed_at + dt.timedelta(days=30)
    sql("UPDATE fz_tokens SET expires_at = confirmed_at")
    assert trigger() == ("sso:ada", "refused")

    acting("staff", age=10)
    assert both.revoke_token("sso:ada").stopped == ["after_area@1 (after area)"]
    with pytest.raises(Unauthenticated):
        acting("staff", age=5)
    assert caller_of(acting("staff", age=-2)).name == "sso:ada"
    assert trigger() == ("sso:ada", "refused")
    changes = [event.details["role"] for event in both.audit() if event.action == "role_changed"]
    assert sorted(changes) == ["caller", "caller", "caller", "none"]


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"oidc_issuer": "http://id.example"}, "OIDC_ISSUER.*https://"),
        ({"oidc_issuer": "https://id.example"}, "OIDC_CLIENT_ID.*needed"),
        ({"oidc_issuer": "https://id.example", "oidc_client_id": "a"}, "OIDC_ROLES.*needed"),
        ({"oidc_roles": "staff=caller,platform=root"}, "OIDC_ROLES.*platform=root"),
        ({"trusted_proxies": "10.0.0.0/8, proxy"}, "TRUSTED_PROXIES.*proxy"),
    ],
)
def test_a_wrong_setting_is_named(settings, complaint):
    with pytest.raises(InvalidInput, match=complaint):
        Library(**settings)


@pytest.mark.slow
def test_opening_a_library_imports_nothing_for_single_sign_on(library):
    program = "import sys, functionz.cli.main; functionz.Library().close(); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout.split()
    assert "functionz.access.people" in modules
    assert not {"authlib", "joserfc", "httpx2"} & set(modules)

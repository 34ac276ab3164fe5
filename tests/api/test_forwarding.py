"""The server under a sub-path, behind a reverse proxy."""

import httpx2
import pytest
from fastapi.testclient import TestClient
from starlette.applications import Starlette
from starlette.routing import Mount

from functionz import Library
from functionz.api import create_app
from functionz.errors import InvalidInput
from tests.support.apps import app_of
from tests.support.browsing import Page
from tests.support.commands import serving
from tests.support.libraries import bearer
from tests.support.sources import AREA

FORWARDED = {
    "X-Forwarded-Prefix": "/tools/",
    "X-Forwarded-Proto": "https",
    "X-Forwarded-Host": "10.1.1.1:8443",
}


def client_at(app, address, headers=FORWARDED):
    return TestClient(app, "http://localhost", headers=headers, client=(address, 1), follow_redirects=False)


def test_links_cookies_and_addresses_are_those_that_the_client_sees(lib):
    lib.add(AREA)
    proxy = client_at(app_of(lib), "::ffff:127.0.0.1")
    assert (
        proxy.get("/dashboard/ask").headers["location"]
        == "/tools/dashboard/sign-in?next=%2Ftools%2Fdashboard%2Fask"
    )
    form = {"token": lib.create_token("ada", "admin"), "next": "/tools/dashboard/ask"}
    signed_in = proxy.post("/dashboard/sign-in", data=form, headers={"Origin": "https://10.1.1.1:8443"})
    assert signed_in.headers["location"] == "/tools/dashboard/ask"
    cookie, *attributes = signed_in.headers["set-cookie"].split("; ")
    assert {"Secure", "Path=/tools/dashboard"} <= set(attributes)

    # A proxy may or may not strip the prefix.
    for path in ("/dashboard/functions/area", "/tools/dashboard/functions/area"):
        page = Page(proxy.get(path, headers={"Cookie": cookie}))
        assert "https://10.1.1.1:8443/tools/api/v1/functions/area/call" in page.text
        links = page.values("a", "href") + page.values("form", "action") + page.values("script", "src")
        assert all(link.startswith(("/tools/dashboard", "#")) for link in links)

    for header, value, status in (
        ("X-Forwarded-Prefix", "//elsewhere.example", 400),
        ("X-Forwarded-Prefix", "/a/../b", 400),
        ("X-Forwarded-Host", 'a"b', 400),
        ("X-Forwarded-Host", "unknown.example", 403),
        ("Host", "rebound.example", 403),
    ):
        assert proxy.get("/dashboard/sign-in", headers={header: value}).status_code == status, value

    mounted = client_at(Starlette(routes=[Mount("/inner", app_of(lib))]), "127.0.0.1")
    assert mounted.get("/inner/").headers["location"] == "/tools/inner/dashboard"
    under_api = client_at(app_of(lib), "127.0.0.1", {"X-Forwarded-Prefix": "/api"} | bearer(lib, "caller"))
    assert under_api.get("/api/v1/functions/area").json()["name"] == "area"


def test_the_headers_count_only_from_a_trusted_proxy(lib, monkeypatch):
    def is_trusted(app, address):
        return client_at(app, address).get("/").headers["location"] == "/tools/dashboard"

    addresses = ("127.0.0.1", "::1", "10.0.0.7", "testclient")
    assert [is_trusted(app_of(lib), address) for address in addresses] == [True, True, False, False]
    posing = client_at(app_of(lib), "10.0.0.7", FORWARDED | {"X-Forwarded-For": "127.0.0.1"})
    signed_in = posing.post("/dashboard/sign-in", data={"token": lib.create_token("ada", "admin")})
    assert (signed_in.headers["location"], "Secure" in signed_in.headers["set-cookie"]) == (
        "/dashboard",
        False,
    )

    for variable in ("FUNCTIONZ_TRUSTED_PROXIES", "FORWARDED_ALLOW_IPS"):
        with monkeypatch.context() as patch:
            patch.setenv(variable, "10.0.0.0/24")
            with Library() as library:
                app = create_app(library)
                assert [is_trusted(app, address) for address in addresses] == [False, False, True, False]


def test_a_refused_sign_in_is_logged_with_the_nearest_address_that_is_no_proxy(provider, lib, caplog):
    proxy = client_at(app_of(lib), "127.0.0.1", {"X-Forwarded-For": "10.9.9.9, 10.0.0.7, 127.0.0.2"})
    assert proxy.get("/dashboard/sign-in/callback?code=a&state=b").status_code == 401
    (refusal,) = [record for record in caplog.records if record.message == "sign_in_refused"]
    assert refusal.fields["address"] == "10.0.0.7"


def test_a_root_path_must_be_a_plain_path(lib):
    with pytest.raises(InvalidInput, match="plain path"):
        create_app(lib, root_path="tools")


@pytest.mark.slow
def test_serve_with_a_root_path(lib):
    with (
        serving(printed=r"http://\S+code=\S+", arguments=["--root-path", "/tools"]) as link,
        httpx2.Client(trust_env=False, follow_redirects=True) as client,
    ):
        overview = client.get(link, headers={"X-Forwarded-Prefix": "/outranked"})
        assert (overview.status_code, overview.url.path) == (200, "/tools/dashboard")
        for path in ("/healthz", "/tools/healthz"):
            assert client.get(overview.url.join(path)).json() == {"status": "ok"}
        # The proxy is still trusted once it has named a client.
        headers = {"X-Forwarded-For": "10.0.0.7", "X-Forwarded-Host": "unknown.example"}
        assert client.get(overview.url, headers=headers).status_code == 403

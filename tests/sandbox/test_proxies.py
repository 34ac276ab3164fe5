"""Network grants behind an outbound proxy. Names come from a table, and every connection stays on loopback."""

import os
import socket
import ssl

import pytest
import trustme
from mcp.server.mcpserver import MCPServer

from functionz.definitions.grants import Destination
from functionz.errors import ExecutionError, Unavailable
from functionz.proxies import proxy_for
from functionz.sandbox import network
from functionz.sandbox.tunnels import ProxyError
from tests.support.libraries import acting_as, dump_of, last
from tests.support.mcp_clients import hosting
from tests.support.proxy import AUTHORIZATION, connect_proxy
from tests.support.web_server import web_server

# The ranges for documentation count as private. This address is only ever named to the test's proxy.
PUBLIC = "93.184.216.34"
ADDRESSES = {"public.test": [PUBLIC], "private.test": ["10.0.0.5"], "mixed.test": [PUBLIC, "10.0.0.5"]}
FETCH = """
import os, urllib.request
def fetch(url: str) -> str:
    assert not any("proxy" in name.lower() for name in os.environ)
    return urllib.request.urlopen(url).read().decode()
"""


@pytest.fixture(autouse=True)
def closed_network(monkeypatch):
    """No name server is asked, and an attempt to connect past loopback fails the test."""
    real_getaddrinfo = socket.getaddrinfo
    real_connect = socket.socket.connect

    def getaddrinfo(host, port, family=0, type=0, proto=0, flags=0):
        found = []
        for address in ADDRESSES.get(host, [host]):
            found += real_getaddrinfo(address, port, family, type, proto, socket.AI_NUMERICHOST)
        return found

    def connect(self, address):
        assert address[0] == "127.0.0.1"
        real_connect(self, address)

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    monkeypatch.setattr(socket.socket, "connect", connect)
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


@pytest.fixture
def proxy(closed_network, monkeypatch):
    with connect_proxy() as proxy:
        monkeypatch.setenv("HTTPS_PROXY", proxy.url)
        monkeypatch.setenv("http_proxy", proxy.url)
        yield proxy


@pytest.fixture
def tls(tmp_path, monkeypatch):
    """A server's context for api.test, whose authority functions and the host trust."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("FUNCTIONZ_CA_BUNDLE", str(tmp_path / "ca.pem"))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("api.test").configure_cert(context)
    return context


def connect(grant, host, port=443):
    rules = [Destination.parse(text) for text in grant.split()]
    return network.connect(rules, host, port, 5, network.OwnPorts({8000}, 5432))


def test_a_call_and_a_try_go_through_the_proxy_and_never_see_its_credentials(proxy, tls, lib, home):
    arguments = {"url": "https://api.test/"}
    with web_server(lambda request: (200, {}, str(request.headers)), tls) as (port, _):
        proxy.leads_to = port
        acting_as(lib, "author").add(FETCH, network=["api.test"])
        tried = lib.try_draft("fetch", arguments)
        lib.approve("fetch")
        for headers in (tried.result, lib.call("fetch", arguments)):
            assert "Host: api.test" in headers
            assert "Proxy" not in headers
    assert proxy.asked == ["api.test:443"] * 2

    proxy.status_for = lambda authority: 403
    with pytest.raises(ExecutionError, match=r"HTTP_PROXY refused api\.test:80 with status 403.* use https"):
        lib.call("fetch", {"url": "http://api.test/"})
    assert last(lib).notes[0].startswith("The proxy in HTTP_PROXY refused")
    stored = dump_of(home)
    assert b"s3cret" not in stored
    assert AUTHORIZATION.encode() not in stored


@pytest.mark.parametrize(
    ("grant", "host", "port", "reason"),
    [
        ("api.test", "other.test", 443, "not in the function's network grant"),
        ("*", "private.test", 443, "private address"),
        ("*", "10.0.0.5", 443, "private address"),
        ("*", "0xa000005", 443, "private address"),
        ("*", "intranet", 443, "private name"),
        ("*", "db.internal", 443, "private name"),
        ("*", "api.test", 8000, "must name host and port"),
        ("api.test", "api.test", 5432, "must name host and port"),
        ("*", "public.test", 5432, "must name host and port"),
        ("*", "10.0.0.5..", 443, "private address"),
        ("*.test", "10.0.0.5:443 HTTP/1.1\r\nX: a.test", 443, "not a host name"),
        ("*.test", "10.0.0.5/a.test", 443, "not a host name"),
        ("*", "api.test", 65536 + 8000, "no such port"),
    ],
)
def test_the_proxy_is_not_asked_for_what_the_grant_forbids(proxy, grant, host, port, reason):
    with pytest.raises(PermissionError, match=reason):
        connect(grant, host, port)
    assert proxy.asked == []


def test_the_checked_address_is_asked_for_and_the_name_only_if_the_proxy_forbids_that(proxy):
    connect("*", "public.test").close()
    connect("private.test 10.0.0.0/24", "private.test").close()
    connect("api.test:5432", "api.test", 5432).close()
    assert proxy.asked == [f"{PUBLIC}:443", "10.0.0.5:443", "api.test:5432"]

    proxy.asked.clear()
    proxy.status_for = lambda authority: 200 if ".test" in authority else 403
    connect("*", "public.test").close()
    with pytest.raises(ProxyError, match="status 403"):
        connect("*", "mixed.test")
    assert proxy.asked == [f"{PUBLIC}:443", "public.test:443", f"{PUBLIC}:443"]


def test_a_server_that_speaks_first_is_heard(proxy):
    proxy.greeting = b"220 ready\r\n"
    with connect("api.test", "api.test", 25) as connection:
        assert connection.recv(99) == proxy.greeting


def test_loopback_is_not_proxied(proxy):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = server.getsockname()
        with connect("127.0.0.1", *address) as connection:
            assert connection.getpeername() == address
    assert proxy.asked == []


@pytest.mark.parametrize(
    ("url", "said"),
    [
        ("operator:hunter2@127.0.0.1:{port}", "status 407. Its URL needs the right user and password"),
        ("socks5://operator:hunter2@127.0.0.1:{port}", "must begin with http://"),
        ("http://operator:hunter2/x@127.0.0.1:{port}", "percent-encoded password"),
        ("http://operator:12/hunter2@127.0.0.1:{port}", "percent-encoded password"),
        ("http://operator:hunter2@unknown.test", "cannot be reached"),
    ],
)
def test_a_proxy_that_cannot_be_used_is_a_clear_error_without_its_url(proxy, monkeypatch, url, said):
    monkeypatch.setenv("HTTPS_PROXY", url.format(port=proxy.server_port))
    with pytest.raises(ProxyError, match=f"the proxy in HTTPS_PROXY .*{said}") as raised:
        connect("api.test", "api.test")
    assert "hunter2" not in str(raised.value)
    assert "operator" not in str(raised.value)


@pytest.mark.parametrize(
    ("exceptions", "host", "is_proxied"),
    [
        ("", "api.test", True),
        ("", "localhost", False),
        ("", "::ffff:127.0.0.1", False),
        ("a.test, *", "api.test", False),
        ("API.test", "eu.api.test", False),
        (".api.test", "api.test", False),
        ("*.api.test", "eu.api.test", False),
        ("api.test", "myapi.test", True),
        ("api.test:443", "api.test", False),
        ("api.test:80", "api.test", True),
        ("10.0.0.0/8", "private.test", False),
        ("10.0.0.0/8", "public.test", True),
        ("[fd00::1]:443", "fd00::1", False),
    ],
)
def test_no_proxy(monkeypatch, exceptions, host, is_proxied):
    monkeypatch.setenv("all_proxy", "proxy.test:3128")
    monkeypatch.setenv("NO_PROXY", exceptions)
    assert bool(proxy_for(["https", "all"], host, 443, ADDRESSES.get(host, []))) == is_proxied


def test_remote_tools_use_the_proxy_except_on_loopback(proxy, lib):
    server = MCPServer("far", log_level="CRITICAL")
    server.add_tool(lambda: "pong", "ping")
    with hosting(server.streamable_http_app()) as url:
        lib.connect("near", f"{url}/mcp", allow="ping", approve=True)
        assert (lib.call("near.ping"), proxy.asked) == ("pong", [])
    proxy.status_for = lambda authority: 403
    with pytest.raises(Unavailable, match="the proxy refused it with status 403") as raised:
        lib.connect("far", "https://api.test/mcp", allow="ping")
    assert set(proxy.asked) == {"api.test:443"}
    assert "s3cret" not in str(raised.value)

"""Checks the host and origin of every request to the dashboard, signed in or not, and adds security headers."""

import ipaddress
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from functionz.api.forwarding import DIRECT_HOST
from functionz.errors import Forbidden, FunctionzError

PREFIX = "/dashboard"
_CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
)
_SECURITY_HEADERS = {
    "Content-Security-Policy": _CONTENT_SECURITY_POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_LOOPBACK_ADDRESSES = ("127.0.0.1", "::1")


class Guard:
    """Middleware that refuses unknown host names, and forms that were sent from other sites."""

    def __init__(self, app: ASGIApp, allowed_hosts: str):
        self._app = app
        self._known_hosts = _known_hosts(allowed_hosts)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _SECURITY_HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        try:
            self._check_host(request)
            _check_form_origin(request)
        except FunctionzError as error:
            refusal = PlainTextResponse(str(error), error.status)
            await refusal(scope, receive, send_with_headers)
            return
        with suppress(ClientDisconnect):
            await self._app(scope, receive, send_with_headers)

    def _check_host(self, request: Request) -> None:
        """Raise Forbidden unless the Host header holds an IP address or a known name.

        Another site can point its own name at this server (DNS rebinding). It cannot do that with an address.
        A browser on this machine passes for a proxy, so the header that X-Forwarded-Host replaced is checked too.
        """
        public_host = request.headers.get("host", "")
        for header in (public_host, request.scope.get(DIRECT_HOST, public_host)):
            host = _host_name(header)
            if not _is_ip_address(host) and host not in self._known_hosts:
                raise Forbidden(
                    "The dashboard does not answer to this host name. Add it to FUNCTIONZ_ALLOWED_HOSTS."
                )


def check_foreign_origin(request: Request, allowed_hosts: str) -> None:
    """Raise Forbidden if a request comes from a web page that is on neither this machine nor a known host.

    This is the check for MCP, whose clients are seldom pages, and so seldom send an origin.
    """
    origin = request.headers.get("origin")
    if not origin:
        return
    host = _host_name(_without_scheme(origin))
    if host not in _LOOPBACK_ADDRESSES and host not in _known_hosts(allowed_hosts):
        raise Forbidden(
            "Pages of that origin may not use this server. Add its host to FUNCTIONZ_ALLOWED_HOSTS."
        )


def _check_form_origin(request: Request) -> None:
    """Raise Forbidden if a form was sent from another site.

    This alone protects the sign-in form. Every other form also carries its session's CSRF token.
    """
    if request.method not in ("GET", "HEAD") and not _is_same_origin(request):
        raise Forbidden("The form was sent from another site, and nothing was done.")


def _is_same_origin(request: Request) -> bool:
    fetch_site = request.headers.get("sec-fetch-site")
    if fetch_site:
        return fetch_site in ("same-origin", "none")
    origin = request.headers.get("origin")
    if origin:
        return _without_scheme(origin) == request.headers["host"]
    # A browser would have sent one of the two headers.
    return True


def _known_hosts(allowed_hosts: str) -> set[str]:
    """Return localhost, and the names in a list that is separated by commas or spaces."""
    hosts = {"localhost"}
    for entry in allowed_hosts.replace(",", " ").split():
        host = _host_name(entry)
        if host:
            hosts.add(host)
    return hosts


def _host_name(host_and_port: str) -> str:
    """Return the host in lower case, or "" if the text is anything but a host with an optional port."""
    try:
        parts = urlsplit(f"//{host_and_port}")
        # Reading the port raises ValueError if it is not a valid number.
        if parts.netloc != host_and_port or "@" in host_and_port or parts.port == 0:
            return ""
    except ValueError:
        return ""
    return (parts.hostname or "").rstrip(".")


def _without_scheme(origin: str) -> str:
    _, _, host_and_port = origin.partition("://")
    return host_and_port


def _is_ip_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True

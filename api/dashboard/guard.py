"""What holds for every request to the dashboard, signed in or not: its Host and origin, and the headers."""

import ipaddress
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from functionz.errors import Forbidden, FunctionzError

PREFIX = "/dashboard"
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def _host_name(header: str) -> str:
    try:
        parts = urlsplit(f"//{header}")
        plain = parts.netloc == header and "@" not in header and parts.port != 0
        return (parts.hostname or "").rstrip(".") if plain else ""
    except ValueError:
        return ""


def _known_hosts(allowed_hosts: str) -> set[str]:
    return {"localhost", *map(_host_name, allowed_hosts.replace(",", " ").split())} - {""}


def check_foreign_origin(request: Request, allowed_hosts: str) -> None:
    """For MCP, whose clients are seldom pages. One that is must come from this machine or a known host."""
    origin = request.headers.get("origin")
    if origin and _host_name(origin.partition("://")[2]) not in {
        "127.0.0.1",
        "::1",
        *_known_hosts(allowed_hosts),
    }:
        raise Forbidden(
            "Pages of that origin may not use this server. Add its host to FUNCTIONZ_ALLOWED_HOSTS."
        )


class Guard:
    def __init__(self, app: ASGIApp, allowed_hosts: str):
        self._app = app
        self._hosts = _known_hosts(allowed_hosts)

    def _check_host(self, request: Request) -> None:
        """A page elsewhere can point its own name at this server. It cannot do that with an address."""
        name = _host_name(request.headers.get("host", ""))
        with suppress(ValueError):
            ipaddress.ip_address(name)
            return
        if name not in self._hosts:
            raise Forbidden(
                "The dashboard does not answer to this host name. Add it to FUNCTIONZ_ALLOWED_HOSTS."
            )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        try:
            self._check_host(request)
            _check_origin(request)
        except FunctionzError as error:
            return await PlainTextResponse(str(error), error.status)(scope, receive, with_headers)
        with suppress(ClientDisconnect):
            await self._app(scope, receive, with_headers)
        return None


def _check_origin(request: Request) -> None:
    """This alone protects the sign-in form. Every other form also carries its session's mark."""
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    own = (
        site in ("same-origin", "none")
        if site
        else not origin or origin.partition("://")[2] == request.headers["host"]
    )
    if request.method not in ("GET", "HEAD") and not own:
        raise Forbidden("The form was sent from another site, and nothing was done.")

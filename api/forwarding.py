"""Makes a request that came through a reverse proxy look as it did to the client: scheme, host, path and address."""

import ipaddress
import re
from collections.abc import Sequence
from ipaddress import IPv4Network, IPv6Network

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from functionz.api.responses import problem
from functionz.errors import InvalidInput
from functionz.values.display import brief

DIRECT_HOST = "functionz.direct_host"
"""The key under which a scope keeps the Host header that X-Forwarded-Host has replaced."""

_PREFIX = re.compile(r"(/[\w~-][\w.~-]*)*", re.ASCII)
_HOST = re.compile(r"([\w.-]+|\[[0-9a-fA-F:.]+\])(:\d{1,5})?", re.ASCII)
# Under a prefix that begins like one of our own paths, a request does not show whether the proxy has stripped it.
_OWN_PATHS = ("/api", "/dashboard", "/healthz", "/hooks", "/mcp", "/metrics", "/openapi.json")


class Forwarding:
    """ASGI middleware that applies the root path, and the X-Forwarded headers of a trusted proxy."""

    def __init__(self, app: ASGIApp, trusted: Sequence[IPv4Network | IPv6Network], root_path: str):
        """`root_path` comes from `checked_prefix`. If it is not empty, it outranks X-Forwarded-Prefix."""
        self._app = app
        self._trusted = trusted
        self._root_path = root_path

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        prefix = self._root_path
        if self._is_forwarded_by_trusted_proxy(scope):
            headers = Headers(scope=scope)
            try:
                prefix = prefix or checked_prefix(_last(headers, "x-forwarded-prefix"), "X-Forwarded-Prefix")
                _apply_scheme(scope, _last(headers, "x-forwarded-proto"))
                _apply_host(scope, _last(headers, "x-forwarded-host"))
            except InvalidInput as error:
                await problem(error, 400)(scope, receive, send)
                return
            self._apply_client(scope, _values(headers, "x-forwarded-for"))
        if prefix:
            _apply_prefix(scope, prefix)
        await self._app(scope, receive, send)

    def _is_forwarded_by_trusted_proxy(self, scope: Scope) -> bool:
        if not any(name.startswith(b"x-forwarded-") for name, _ in scope["headers"]):
            return False
        client = scope.get("client")
        return client is not None and self._trusts(client[0])

    def _trusts(self, host: str) -> bool:
        try:
            address = ipaddress.ip_address(host)
        except ValueError:
            return False
        if isinstance(address, ipaddress.IPv6Address) and address.ipv4_mapped:
            address = address.ipv4_mapped
        return any(address in network for network in self._trusted)

    def _apply_client(self, scope: Scope, hops: list[str]) -> None:
        """Take the nearest hop that is no trusted proxy for the client. It may have made up those before it."""
        for hop in reversed(hops):
            scope["client"] = (hop, 0)
            if not self._trusts(hop):
                return


def checked_prefix(text: str, source: str) -> str:
    """Return a path prefix without its last slash, or raise InvalidInput. `source` says where it was given."""
    prefix = text.removesuffix("/")
    if not _PREFIX.fullmatch(prefix):
        raise InvalidInput(f"{source} must be a plain path such as /tools/functionz, not {brief(text)}.")
    return prefix


def public_url(request: Request) -> str:
    """Return the server's address as the client knows it: scheme, host and prefix, with no slash at the end."""
    return f"{request.url.scheme}://{request.url.netloc}{request.scope.get('root_path', '')}"


def is_under(path: str, prefix: str) -> bool:
    """Return whether a path is the prefix, or lies below it."""
    return path == prefix or path.startswith(f"{prefix}/")


def _values(headers: Headers, name: str) -> list[str]:
    items = ",".join(headers.getlist(name)).split(",")
    return [item.strip() for item in items if item.strip()]


def _last(headers: Headers, name: str) -> str:
    """Return the value that the nearest proxy wrote, or "". Earlier ones may be the client's own."""
    values = _values(headers, name)
    return values[-1] if values else ""


def _apply_scheme(scope: Scope, scheme: str) -> None:
    if scheme.lower() in ("http", "https"):
        scope["scheme"] = scheme.lower()


def _apply_host(scope: Scope, host: str) -> None:
    if not host:
        return
    if not _HOST.fullmatch(host):
        raise InvalidInput(f"X-Forwarded-Host must be a host with an optional port, not {brief(host)}.")
    headers = MutableHeaders(scope=scope)
    scope[DIRECT_HOST] = headers.get("host", "")
    headers["host"] = host


def _apply_prefix(scope: Scope, prefix: str) -> None:
    """Make the prefix part of both the path and the root path, whether or not the proxy has stripped it."""
    root_path = scope.get("root_path", "")
    if is_under(root_path, prefix):
        return
    is_ambiguous = any(is_under(prefix, own_path) for own_path in _OWN_PATHS)
    if is_ambiguous or not is_under(scope["path"], prefix):
        scope["path"] = prefix + scope["path"]
        if scope.get("raw_path"):
            scope["raw_path"] = prefix.encode() + scope["raw_path"]
    scope["root_path"] = prefix + root_path

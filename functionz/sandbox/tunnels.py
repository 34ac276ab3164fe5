"""Opens a connection through an HTTP proxy, with CONNECT.

A function reads these errors. So they hold nothing of the proxy's URL, and none of the proxy's own words.
"""

import base64
import errno
import re
import socket
from http import HTTPStatus
from urllib.parse import SplitResult, unquote_to_bytes, urlsplit

from functionz.proxies import Proxy

HTTP_PORT = 80
HTTPS_PORT = 443

_MAX_HEAD_BYTES = 64 * 1024
_STATUS_LINE = re.compile(rb"HTTP/1\.[01] +([0-9]{3})\b")


class ProxyError(OSError):
    """The proxy gave no tunnel. `http_status` is that of its refusal, if it sent one."""

    def __init__(self, proxy: Proxy, problem: str, status: int | None = None):
        super().__init__(errno.ECONNREFUSED, f"the proxy in {proxy.variable} {problem}")
        self.http_status = status


def open_tunnel(proxy: Proxy, target: str, port: int, seconds: float) -> socket.socket:
    """Return a connection that the proxy leads to `target`, which must be an address or a well-formed name.

    Raises ProxyError, or TimeoutError if the proxy is silent for `seconds`.
    """
    url = _parse(proxy)
    authority = f"[{target}]:{port}" if ":" in target else f"{target}:{port}"
    try:
        with socket.create_connection((url.hostname, url.port or HTTP_PORT), seconds) as connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connection.sendall(_request(url, authority))
            status = _read_status(connection)
            if status and HTTPStatus.OK <= status < HTTPStatus.MULTIPLE_CHOICES:
                return connection.dup()
    except TimeoutError:
        raise TimeoutError(f"the proxy in {proxy.variable} did not answer in time") from None
    except OSError as error:
        raise ProxyError(proxy, f"cannot be reached: {error.strerror}") from None
    if status is None:
        raise ProxyError(proxy, "did not answer in HTTP")
    raise ProxyError(proxy, f"refused {authority} with status {status}{_advice(status, port)}", status)


def _parse(proxy: Proxy) -> SplitResult:
    try:
        url = urlsplit(proxy.url)
        # An unescaped / in a password makes the user's name the host, and leaves the @ behind it.
        is_valid = url.hostname and url.port != 0 and "@" not in url.path + url.query + url.fragment
        # The resolver would raise this for a malformed name.
        (url.hostname or "").encode("idna")
    except ValueError:
        is_valid = False
    if not is_valid:
        raise ProxyError(proxy, "is not like http://user:password@host:port, with a percent-encoded password")
    if url.scheme != "http":
        raise ProxyError(proxy, "must begin with http://. To connect directly, put the host in NO_PROXY")
    return url


def _request(url: SplitResult, authority: str) -> bytes:
    lines = [f"CONNECT {authority} HTTP/1.1", f"Host: {authority}"]
    if url.username is not None:
        credentials = unquote_to_bytes(f"{url.username}:{url.password or ''}")
        lines.append(f"Proxy-Authorization: Basic {base64.b64encode(credentials).decode()}")
    return "\r\n".join([*lines, "", ""]).encode("ascii")


def _read_status(connection: socket.socket) -> int | None:
    """Read the head of the proxy's response, and return its status, or None if it is not HTTP.

    `http.client` reads ahead, and would swallow the greeting of a server that speaks first.
    """
    head = bytearray()
    while not head.endswith((b"\n\r\n", b"\n\n")):
        byte = connection.recv(1)
        if not byte or len(head) > _MAX_HEAD_BYTES:
            return None
        head += byte
    match = _STATUS_LINE.match(head)
    return int(match[1]) if match else None


def _advice(status: int, port: int) -> str:
    if status == HTTPStatus.PROXY_AUTHENTICATION_REQUIRED:
        return ". Its URL needs the right user and password"
    if status >= HTTPStatus.INTERNAL_SERVER_ERROR:
        return ". It may be unable to reach that host"
    if port != HTTPS_PORT:
        return (
            ". Many proxies allow CONNECT only to port 443: use https, "
            f"have the proxy allow port {port}, or put the host in NO_PROXY"
        )
    return ". Have the proxy allow that host, or put it in NO_PROXY"

"""A web server that a worker's connections lead to in place of the network, during one test or one try."""

import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any, NamedTuple

from functionz import limits
from functionz.definitions.mock_responses import Responses, matching_url
from functionz.sandbox.certificates import Authority
from functionz.values.json_form import dumps

# The first byte that a TLS client sends.
_TLS_HANDSHAKE = b"\x16"
_IDLE_SECONDS = 10
_MAX_CONNECTIONS = 200
# As Linux numbers it.
_ECONNREFUSED = 111


class HttpRequest(NamedTuple):
    """What a function has sent."""

    method: str
    origin: str
    """The scheme, host and port that it has connected to."""
    target: str
    """The path and the query."""
    headers: list[tuple[str, str]]
    body: bytes | None
    """None if it is too long or comes in chunks, and so has not been read."""

    @property
    def url(self) -> str:
        """The whole URL."""
        return self.origin + self.target


class HttpResponse(NamedTuple):
    """What a function is answered."""

    status: int
    headers: list[tuple[str, str]]
    body: bytes


Respond = Callable[[HttpRequest], HttpResponse]


def text_response(status: int, text: str) -> HttpResponse:
    """Return a response of plain text."""
    return HttpResponse(
        status, [("Content-Type", "text/plain; charset=utf-8")], text.encode(errors="replace")
    )


class StandIn:
    """Speaks HTTP and HTTPS as if it were any host, with one request on each connection."""

    def __init__(self) -> None:
        self._authority = Authority()
        self._connection_count = 0
        self.certificate = self._authority.certificate
        """The file that the worker must trust, to reach this server by HTTPS."""

    def close(self) -> None:
        """Remove the certificate."""
        self._authority.close()

    def connect_to_mock(
        self, host: str, port: int, responses: Responses, note: Callable[[str], None]
    ) -> socket.socket:
        """Return a connection that is answered from a table. `note` is told of a URL that has no response."""
        return self.connect(host, port, partial(_mock_response, responses, note))

    def connect(
        self, host: str, port: int, respond: Respond, on_end: Callable[[], None] = lambda: None
    ) -> socket.socket:
        """Return a connection on which `respond` answers for the host. `on_end` is called when that is over."""
        self._connection_count += 1
        if self._connection_count > _MAX_CONNECTIONS:
            on_end()
            raise ConnectionRefusedError(
                _ECONNREFUSED, f"a test or a try may make {_MAX_CONNECTIONS} connections"
            )
        client_end, server_end = _tcp_pair()

        def serve() -> None:
            with suppress(OSError, ValueError), server_end:
                self._serve(server_end, host, port, respond)
            on_end()

        threading.Thread(target=serve, daemon=True).start()
        return client_end

    def _serve(self, connection: socket.socket, host: str, port: int, respond: Respond) -> None:
        connection.settimeout(_IDLE_SECONDS)
        if connection.recv(1, socket.MSG_PEEK) == _TLS_HANDSHAKE:
            with self._authority.server_context(host).wrap_socket(connection, server_side=True) as encrypted:
                _Handler(encrypted, _origin("https", host, port), respond)
        else:
            _Handler(connection, _origin("http", host, port), respond)


def _origin(scheme: str, host: str, port: int) -> str:
    if ":" in host:
        host = f"[{host}]"
    if (scheme, port) in (("http", 80), ("https", 443)):
        return f"{scheme}://{host}"
    return f"{scheme}://{host}:{port}"


def _mock_response(responses: Responses, note: Callable[[str], None], request: HttpRequest) -> HttpResponse:
    matched_url = matching_url(responses, request.url)
    if matched_url is None:
        note(f"There is no response for {request.url}.")
        return text_response(HTTPStatus.NOT_FOUND, "No response was supplied for this URL.")
    body = responses[matched_url]
    if isinstance(body, str):
        return text_response(HTTPStatus.OK, body)
    return HttpResponse(HTTPStatus.OK, [("Content-Type", "application/json")], dumps(body).encode())


class _Handler(BaseHTTPRequestHandler):
    """Serves one connection. As with every handler of `http.server`, constructing it does the work."""

    def __init__(self, connection: socket.socket, origin: str, respond: Respond):
        self._origin = origin
        self._respond = respond
        no_server: Any = None
        super().__init__(connection, client_address=("", 0), server=no_server)

    def do_GET(self) -> None:
        """Read the request, and send its response."""
        body_bytes = abs(int(self.headers.get("Content-Length", 0)))
        body = self.rfile.read(min(body_bytes, limits.ARGUMENT_BYTES))
        is_whole = len(body) == body_bytes and "Transfer-Encoding" not in self.headers
        request = HttpRequest(
            self.command, self._origin, self.path, self.headers.items(), body if is_whole else None
        )
        response = self._respond(request)
        self.send_response_only(response.status)
        for name, value in response.headers:
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(response.body)))
        self.end_headers()
        self.wfile.write(response.body)

    do_POST = do_PUT = do_PATCH = do_DELETE = do_HEAD = do_OPTIONS = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        """Log nothing. The base class would write to the host's standard error."""


def _tcp_pair() -> tuple[socket.socket, socket.socket]:
    """Return the client's and the server's end of a new loopback connection.

    A socket pair would not do, because TLS clients ask for their peer's address.
    """
    with socket.create_server(("127.0.0.1", 0)) as listener:
        client_end = socket.create_connection(listener.getsockname())
        while True:
            server_end, peer_address = listener.accept()
            if peer_address == client_end.getsockname():
                return client_end, server_end
            # Another process on this machine connected first.
            server_end.close()

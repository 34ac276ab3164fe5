"""A web server that stands in for the network during one test. It answers from a table, and reaches nothing."""

import datetime as dt
import ipaddress
import socket
import ssl
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from functionz import limits
from functionz.definitions.mock_responses import Responses, matching_url
from functionz.values.json_form import dumps

# The first byte that a TLS client sends.
_TLS_HANDSHAKE = b"\x16"
_IDLE_SECONDS = 10
_MAX_CONNECTIONS = 200
# As Linux numbers it.
_ECONNREFUSED = 111


class _Response(NamedTuple):
    status: int
    content_type: str
    body: bytes


class MockServer:
    """Serves a function's mock responses over HTTP and HTTPS. `note` is told of each URL that has none."""

    def __init__(self, responses: Responses, note: Callable[[str], None]):
        self._responses = responses
        self._note = note
        self._connection_count = 0
        self._folder = tempfile.TemporaryDirectory(prefix="functionz-standin-")
        self.certificate = Path(self._folder.name, "certificate.pem")
        """The file that the worker must trust, to reach this server by HTTPS."""
        key_file = self.certificate.with_name("key.pem")

        hosts = {str(urlsplit(url).hostname) for url in responses}
        certificate_pem, key_pem = _self_signed_certificate(hosts)
        self.certificate.write_bytes(certificate_pem)
        key_file.write_bytes(key_pem)
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.load_cert_chain(self.certificate, key_file)

    def close(self) -> None:
        """Remove the certificate and its key."""
        self._folder.cleanup()

    def connect(self, host: str, port: int) -> socket.socket:
        """Return a connection on which this server answers as if it were `host`."""
        self._connection_count += 1
        if self._connection_count > _MAX_CONNECTIONS:
            raise ConnectionRefusedError(_ECONNREFUSED, f"a test may make {_MAX_CONNECTIONS} connections")
        client_end, server_end = _tcp_pair()
        authority = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        threading.Thread(target=self._serve, args=(server_end, authority), daemon=True).start()
        return client_end

    def _serve(self, connection: socket.socket, authority: str) -> None:
        with suppress(OSError, ValueError), connection:
            connection.settimeout(_IDLE_SECONDS)
            if connection.recv(1, socket.MSG_PEEK) == _TLS_HANDSHAKE:
                with self._tls.wrap_socket(connection, server_side=True) as encrypted:
                    _Handler(encrypted, f"https://{authority}", self._response_for)
            else:
                _Handler(connection, f"http://{authority}", self._response_for)

    def _response_for(self, url: str) -> _Response:
        matched_url = matching_url(self._responses, url)
        if matched_url is None:
            self._note(f"There is no response for {url}.")
            return _Response(404, "text/plain", b"No response was supplied for this URL.")
        body = self._responses[matched_url]
        if isinstance(body, str):
            return _Response(200, "text/plain; charset=utf-8", body.encode(errors="replace"))
        return _Response(200, "application/json", dumps(body).encode())


class _Handler(BaseHTTPRequestHandler):
    """Serves one connection. As with every handler of `http.server`, constructing it does the work."""

    def __init__(self, connection: socket.socket, origin: str, response_for: Callable[[str], _Response]):
        self._origin = origin
        self._response_for = response_for
        no_server: Any = None
        super().__init__(connection, client_address=("", 0), server=no_server)

    def do_GET(self) -> None:
        """Discard the request's body, and send the response for its URL."""
        body_bytes = abs(int(self.headers.get("Content-Length", 0)))
        self.rfile.read(min(body_bytes, limits.ARGUMENT_BYTES))
        response = self._response_for(self._origin + self.path)
        self.send_response(response.status)
        self.send_header("Content-Type", response.content_type)
        self.send_header("Content-Length", str(len(response.body)))
        self.end_headers()
        self.wfile.write(response.body)

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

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


def _self_signed_certificate(hosts: set[str]) -> tuple[bytes, bytes]:
    """Return a certificate for these hosts and its key, as PEM. Only this test's worker is told to trust it."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    def alternative_name(host: str) -> x509.GeneralName:
        try:
            return x509.IPAddress(ipaddress.ip_address(host))
        except ValueError:
            return x509.DNSName(host)

    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=functionz stand-in")
    now = dt.datetime.now(dt.UTC)
    builder = x509.CertificateBuilder(
        issuer_name=name,
        subject_name=name,
        public_key=key.public_key(),
        serial_number=1,
        not_valid_before=now - dt.timedelta(days=1),
        not_valid_after=now + dt.timedelta(days=1),
    )
    alternative_names = x509.SubjectAlternativeName(map(alternative_name, hosts))
    certificate = builder.add_extension(alternative_names, critical=False).sign(key, hashes.SHA256())

    pem = serialization.Encoding.PEM
    key_pem = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return certificate.public_bytes(pem), key_pem

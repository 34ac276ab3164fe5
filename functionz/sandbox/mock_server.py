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
from typing import Any
from urllib.parse import urlsplit

from functionz import limits
from functionz.definitions.mock_responses import Responses, matching
from functionz.values.json_form import dumps

_TLS_HANDSHAKE = b"\x16"
_IDLE_SECONDS = 10
_CONNECTIONS = 200


def _certificate(hosts: set[str]) -> tuple[bytes, bytes]:
    """A certificate that signs itself, and its key. Only the worker of this test is told to trust it."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    def alternative(host: str) -> x509.GeneralName:
        try:
            return x509.IPAddress(ipaddress.ip_address(host))
        except ValueError:
            return x509.DNSName(host)

    key, moment, pem = (
        ec.generate_private_key(ec.SECP256R1()),
        dt.datetime.now(dt.UTC),
        serialization.Encoding.PEM,
    )
    name, day = x509.Name.from_rfc4514_string("CN=functionz stand-in"), dt.timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, moment - day, moment + day)
    builder = builder.add_extension(x509.SubjectAlternativeName(map(alternative, hosts)), critical=False)
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return builder.sign(key, hashes.SHA256()).public_bytes(pem), private


class MockServer:
    def __init__(self, responses: Responses, note: Callable[[str], None]):
        self._responses = responses
        self._note = note
        self._connections = 0
        self._folder = tempfile.TemporaryDirectory(prefix="functionz-standin-")
        self.certificate = Path(self._folder.name, "certificate.pem")
        key_file = self.certificate.with_name("key.pem")
        certificate, key = _certificate({str(urlsplit(url).hostname) for url in responses})
        self.certificate.write_bytes(certificate)
        key_file.write_bytes(key)
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.load_cert_chain(self.certificate, key_file)

    def close(self) -> None:
        self._folder.cleanup()

    def connect(self, host: str, port: int) -> socket.socket:
        self._connections += 1
        if self._connections > _CONNECTIONS:
            raise ConnectionRefusedError(111, f"a test may make {_CONNECTIONS} connections")
        # TCP rather than a socket pair, because TLS clients ask for their peer's address.
        with socket.create_server(("127.0.0.1", 0)) as listener:
            theirs = socket.create_connection(listener.getsockname())
            while (accepted := listener.accept())[1] != theirs.getsockname():
                accepted[0].close()
        place = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        threading.Thread(target=self._serve, args=(accepted[0], place), daemon=True).start()
        return theirs

    def _serve(self, connection: socket.socket, place: str) -> None:
        with suppress(OSError, ValueError), connection:
            connection.settimeout(_IDLE_SECONDS)
            secure = connection.recv(1, socket.MSG_PEEK) == _TLS_HANDSHAKE
            with self._tls.wrap_socket(connection, server_side=True) if secure else connection as stream:
                server: Any = self
                _Handler(stream, (f"{'https' if secure else 'http'}://{place}", 0), server)

    def answer(self, url: str) -> tuple[int, str, bytes]:
        if (key := matching(self._responses, url)) is None:
            self._note(f"There is no response for {url}.")
            return 404, "text/plain", b"No response was supplied for this URL."
        body = self._responses[key]
        if isinstance(body, str):
            return 200, "text/plain; charset=utf-8", body.encode(errors="replace")
        return 200, "application/json", dumps(body).encode()


class _Handler(BaseHTTPRequestHandler):
    server: Any

    def do_GET(self) -> None:
        self.rfile.read(min(abs(int(self.headers.get("Content-Length", 0))), limits.ARGUMENT_BYTES))
        status, kind, body = self.server.answer(self.client_address[0] + self.path)
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        return None

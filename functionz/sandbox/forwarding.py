"""Passes a tried function's HTTP request on to the real host, and notes the response."""

import http.client
import json
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from urllib.parse import quote, quote_plus, urljoin, urlsplit

from functionz import limits
from functionz.definitions.mock_responses import placeholder_for
from functionz.records.executions import HttpExchange
from functionz.sandbox.stand_in import HttpRequest, HttpResponse, text_response
from functionz.values.json_form import Json, NoJsonForm, to_json
from functionz.values.masks import Masker

# These describe one connection, or would have the body compressed, and so are not passed on.
_CONNECTION_HEADERS = ("connection", "keep-alive", "transfer-encoding", "content-length", "accept-encoding")
_READ_SECONDS = 30


class Forwarder:
    """Serves one run. Because the host makes the exchange, the function cannot make up what is noted."""

    def __init__(
        self,
        exchanges: list[HttpExchange],
        certificates: str | None,
        masker: Masker,
        note: Callable[[str], None],
    ):
        """Each exchange is appended to `exchanges`, masked. `certificates` is the file of the trusted authorities."""
        self._exchanges = exchanges
        self._certificates = certificates
        self._masker = masker
        self._note = note

    def respond(self, upstream: socket.socket, request: HttpRequest) -> HttpResponse:
        """Send the request over a connection that the grants have allowed, and return the host's response."""
        try:
            response = self._exchange(upstream, request)
        except (OSError, ValueError, http.client.HTTPException) as error:
            problem = f"{request.method} {request.url} got no response: {error}"
            self._note(problem)
            response = text_response(HTTPStatus.BAD_GATEWAY, problem)

        locations = [value for name, value in response.headers if name.lower() == "location"]
        is_redirect = HTTPStatus.MULTIPLE_CHOICES <= response.status < HTTPStatus.BAD_REQUEST and locations
        exchange = HttpExchange(
            method=request.method,
            url=self._masked_url(request.url),
            status=int(response.status),
            body=self._masked_body(response.body),
            redirect=self._masked_url(urljoin(request.url, locations[0])) if is_redirect else None,
        )
        self._exchanges.append(exchange)
        return response

    def _exchange(self, upstream: socket.socket, request: HttpRequest) -> HttpResponse:
        if request.body is None:
            raise ValueError(
                f"a try sends a body of a stated length, up to {limits.ARGUMENT_BYTES // limits.MIB} MiB"
            )
        url = urlsplit(request.origin)
        upstream.settimeout(_READ_SECONDS)
        if url.scheme == "https":
            context = ssl.create_default_context(cafile=self._certificates)
            upstream = context.wrap_socket(upstream, server_hostname=url.hostname)
        with upstream:
            connection = http.client.HTTPConnection(url.netloc)
            connection.sock = upstream
            headers = dict(_passed_on(request.headers))
            connection.request(request.method, request.target, request.body or None, headers)
            with connection.getresponse() as response:
                body = response.read(limits.RESULT_BYTES + 1)
        if len(body) > limits.RESULT_BYTES:
            raise ValueError(f"a try takes responses of up to {limits.RESULT_BYTES // limits.MIB} MiB")
        return HttpResponse(response.status, _passed_on(response.getheaders()), body)

    def _masked_url(self, url: str) -> str:
        """Return the URL as a test will ask for it, with each secret's placeholder."""
        for name, value in self._masker.secrets:
            for spelling in (value, quote(value, safe=""), quote_plus(value)):
                url = url.replace(spelling, placeholder_for(name))
        return self._masker.text(url)

    def _masked_body(self, body: bytes) -> Json:
        text = self._masker.text(body.decode(errors="replace"))
        if text.lstrip().startswith(("{", "[")):
            with suppress(ValueError, RecursionError, NoJsonForm):
                # Parsing may undo an escape that hid a secret.
                return self._masker.value(to_json(json.loads(text)))
        return text


def _passed_on(headers: list[tuple[str, str]]) -> list[tuple[str, str]]:
    return [(name, value) for name, value in headers if name.lower() not in _CONNECTION_HEADERS]

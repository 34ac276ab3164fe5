"""Responses that stand in for the network while a function is tested."""

from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

from functionz import limits
from functionz.definitions.grants import Destination
from functionz.errors import InvalidInput, TooLarge
from functionz.values.display import brief
from functionz.values.json_form import Json, NoJsonForm, dict_to_json, dumps
from functionz.values.sizes import is_surely_larger

Responses = Mapping[str, Json]
"""For each URL, the body: text, or any other value to be sent as JSON."""

_DEFAULT_PORTS = {"http": 80, "https": 443}
_TOO_LARGE = f"There may be {limits.EXAMPLES} responses, of {limits.EXAMPLES_BYTES // limits.MIB} MiB in all."


def read_responses(given: object) -> dict[str, Json]:
    """Read the value of the option `responses`. Raises InvalidInput or TooLarge."""
    if not isinstance(given, Mapping | None):
        raise InvalidInput("Responses are given as {URL: body}.")
    bodies = dict(given or {})
    if len(bodies) > limits.EXAMPLES or is_surely_larger(bodies, limits.EXAMPLES_BYTES):
        raise TooLarge(_TOO_LARGE)
    try:
        responses = dict_to_json(bodies)
    except NoJsonForm as error:
        raise InvalidInput(f"A response cannot be stored: {error}.") from None
    if len(dumps(responses)) > limits.EXAMPLES_BYTES:
        raise TooLarge(_TOO_LARGE)
    for url in responses:
        # Only to refuse a URL that no grant could reach.
        destination_of(url)
    return responses


def placeholder_for(secret_name: str) -> str:
    """Return the value that a secret has in a test."""
    return f"placeholder-for-{secret_name}"


def destination_of(url: str) -> str:
    """Return the entry of a network grant that reaches the URL. Raises InvalidInput if there can be none."""
    with suppress(ValueError, InvalidInput):
        parts = urlsplit(url)
        if parts.scheme in _DEFAULT_PORTS and parts.hostname and "*" not in parts.netloc:
            Destination.parse(parts.netloc)
            return parts.netloc.lower()
    raise InvalidInput(
        f"A response belongs to a URL such as https://api.example.com/rates, not {brief(url)}."
    )


def matching_url(responses: Responses, url: str) -> str | None:
    """Return the URL among `responses` that answers a request, or None.

    The request's query may hold more than the response's does, such as a secret. Of several responses that fit,
    the one with the most query parameters wins.
    """
    endpoint, query = _split_url(url)
    query_sizes = {}
    for response_url in responses:
        response_endpoint, response_query = _split_url(response_url)
        if response_endpoint == endpoint and response_query <= query:
            query_sizes[response_url] = len(response_query)
    return max(query_sizes, key=lambda response_url: query_sizes[response_url], default=None)


class _Endpoint(NamedTuple):
    """A URL without its query, in a form that is equal however the URL was spelt."""

    scheme: str
    host: str | None
    port: int
    path: str


def _split_url(url: str) -> tuple[_Endpoint, set[tuple[str, str]]]:
    parts = urlsplit(url)
    endpoint = _Endpoint(
        scheme=parts.scheme,
        host=parts.hostname,
        port=parts.port or _DEFAULT_PORTS[parts.scheme],
        path=unquote(parts.path) or "/",
    )
    query = set(parse_qsl(parts.query, keep_blank_values=True))
    return endpoint, query

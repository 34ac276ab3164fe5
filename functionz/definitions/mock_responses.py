"""Responses that stand in for the network while a function is tested."""

from collections.abc import Mapping
from urllib.parse import parse_qsl, unquote, urlsplit

from functionz import limits
from functionz.definitions.grants import Destination
from functionz.errors import InvalidInput, TooLarge
from functionz.values.display import brief
from functionz.values.json_form import Json, NoJsonForm, dumps, to_json
from functionz.values.sizes import is_surely_larger

_TOO_LARGE = f"There may be {limits.EXAMPLES} responses, of {limits.EXAMPLES_BYTES // limits.MIB} MiB in all."
Responses = Mapping[str, Json]
"""For each URL, the body: text, or any other value to be sent as JSON."""


def destination_of(url: str) -> str:
    """The entry of a network grant that reaches the URL."""
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and "*" not in parts.netloc:
            Destination.parse(parts.netloc)
            return parts.netloc.lower()
    except (ValueError, InvalidInput):
        pass
    raise InvalidInput(
        f"A response belongs to a URL such as https://api.example.com/rates, not {brief(url)}."
    )


def read_responses(given: object) -> dict[str, Json]:
    if not isinstance(given, Mapping | None):
        raise InvalidInput("Responses are given as {URL: body}.")
    given = dict(given or {})
    if len(given) > limits.EXAMPLES or is_surely_larger(given, limits.EXAMPLES_BYTES):
        raise TooLarge(_TOO_LARGE)
    try:
        responses: dict[str, Json] = to_json(given)
    except NoJsonForm as error:
        raise InvalidInput(f"A response cannot be stored: {error}.") from None
    if len(dumps(responses)) > limits.EXAMPLES_BYTES:
        raise TooLarge(_TOO_LARGE)
    for url in responses:
        destination_of(url)
    return responses


def _parts(url: str) -> tuple[tuple[object, ...], set[tuple[str, str]]]:
    parts = urlsplit(url)
    port = parts.port or {"http": 80, "https": 443}[parts.scheme]
    place = (parts.scheme, parts.hostname, port, unquote(parts.path) or "/")
    return place, set(parse_qsl(parts.query, keep_blank_values=True))


def matching(responses: Responses, url: str) -> str | None:
    """The key that answers the URL. The query may hold more than the key's does, such as a secret."""
    place, query = _parts(url)
    fitting = {
        key: len(parts[1]) for key in responses if (parts := _parts(key))[0] == place and parts[1] <= query
    }
    return max(fitting, key=fitting.__getitem__, default=None)

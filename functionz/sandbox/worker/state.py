"""Offers `functionz.state` and `functionz.headers` to one call, and reads the state back after it."""

import sys
from collections.abc import Iterator, Mapping

from functionz import authoring, limits
from functionz.errors import InvalidResult, LimitExceeded
from functionz.values.json_form import Json, NoJsonForm, changes_as_json, dumps, to_json


class Headers(Mapping[str, str]):
    """The headers of a webhook's delivery. A name is found in any case."""

    def __init__(self, by_lower_case_name: dict[str, str]):
        self._values = by_lower_case_name

    def __getitem__(self, name: str) -> str:
        return self._values[name.lower()]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return repr(self._values)


def install(state: dict[str, Json] | None, headers: dict[str, str]) -> None:
    """Put a call's state and headers in the package. The state is a plain dictionary, which the call may change."""
    package = vars(sys.modules["functionz"])
    package["state"] = authoring.state if state is None else state
    package["headers"] = Headers(headers)


def encode_state() -> str:
    """Return the state that the call has left, as JSON text. Raises unless the next call would read it as it is."""
    state = vars(sys.modules["functionz"]).get("state")
    if not isinstance(state, dict):
        raise InvalidResult("its state cannot be kept: functionz.state must stay a dictionary")
    for key, value in state.items():
        if changes_as_json({key: value}):
            raise InvalidResult(
                f"its state cannot be kept: {key!r} is not JSON. Use text for keys, and for values only text, "
                "numbers, booleans, None, lists and dictionaries"
            )
    try:
        text = dumps(to_json(state, finite=True))
    except NoJsonForm as error:
        raise InvalidResult(f"its state cannot be kept: {error}") from None
    if len(text) > limits.STATE_BYTES:
        raise LimitExceeded(f"its state is larger than {limits.STATE_BYTES // limits.MIB} MiB as JSON")
    return text

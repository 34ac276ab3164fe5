"""Hides secrets' values in text, also where they are encoded.

Only a whole value is ever masked. If a part of one were, a caller could have its guesses echoed, and so read
a secret letter by letter. Text must therefore be masked before it is shortened.
"""

import base64
import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from urllib.parse import quote, quote_plus

from functionz.values.display import BEFORE_SHORTENING
from functionz.values.json_form import Json, dumps

SHORTEST_SECRET = 4
"""The fewest characters that a secret may have."""


class Masker:
    """Replaces each of the given secrets with `[secret NAME]`."""

    def __init__(self, secrets: Mapping[str, str] | Iterable[tuple[str, str]] = ()):
        """Take the secrets' values by name. Given as pairs, a name may have several values."""
        pairs = secrets.items() if isinstance(secrets, Mapping) else secrets
        self.secrets = frozenset(pairs)

        self._name_by_form: dict[str, str] = {}
        for name, value in sorted(self.secrets):
            for form in _written_forms(value):
                self._name_by_form[form] = name
        self._longest_form_chars = max(map(len, self._name_by_form), default=0)

        self._pattern: re.Pattern[str] | None = None
        if self.secrets:
            # One form may begin with another, and the first alternative that matches wins.
            longest_first = sorted(self._name_by_form, key=len, reverse=True)
            self._pattern = re.compile("|".join(map(re.escape, longest_first)))

    def text(self, text: str) -> str:
        """Return the text with every secret masked."""
        if self._pattern is None:
            return text
        return self._pattern.sub(self._placeholder, text)

    def value(self, value: Json) -> Json:
        """Return a JSON value with every secret masked, in its keys too. A masked number becomes text."""
        if self._pattern is None or value is None or isinstance(value, bool):
            return value
        if isinstance(value, list):
            return [self.value(item) for item in value]
        if isinstance(value, dict):
            return {self.text(key): self.value(item) for key, item in value.items()}
        if isinstance(value, str):
            return self.text(value)
        number_text = dumps(value)
        if number_text in self._name_by_form or number_text.removesuffix(".0") in self._name_by_form:
            return self.text(number_text)
        return value

    def data(self, data: bytes) -> bytes:
        """Return the bytes with every secret masked. They need not be valid UTF-8."""
        if self._pattern is None:
            return data
        masked = self.text(data.decode(errors="surrogateescape"))
        return masked.encode(errors="surrogateescape")

    def head(self, text: str) -> str:
        """Mask text whose end was cut off. An ellipsis replaces as much of that end as could be part of a secret."""
        if self._pattern is None:
            return text
        masked = self.text(text)
        # Part of a secret reaches back over no more lines, and no more characters, than the secret has.
        secret_lines = max(value.count("\n") for _, value in self.secrets) + 1
        safe_lines = masked.split("\n")[:-secret_lines]
        safe_by_lines = sum(len(line) + 1 for line in safe_lines)
        safe_by_length = len(masked) - self._longest_form_chars
        return masked[: max(safe_by_lines, safe_by_length)] + "…"

    def tail(self, text: str) -> str:
        """Mask text whose start was cut off, and drop as much of that start as could be part of a secret."""
        return self.text(text)[self._longest_form_chars :]

    @contextmanager
    def before_shortening(self) -> Iterator[None]:
        """Make `shorten` and `brief` mask a text before they cut it, for the length of the block."""
        token = BEFORE_SHORTENING.set(self.text)
        try:
            yield
        finally:
            BEFORE_SHORTENING.reset(token)

    def _placeholder(self, match: re.Match[str]) -> str:
        return f"[secret {self._name_by_form[match[0]]}]"


def _written_forms(secret: str) -> Iterator[str]:
    """Yield the secret itself, and each way in which code commonly escapes or encodes it."""
    data = secret.encode()
    yield secret
    # As in a Python string, a JSON string and Python bytes, each without its quotes.
    yield repr(secret)[1:-1]
    yield json.dumps(secret)[1:-1]
    yield repr(data)[2:-1]
    yield data.hex()
    # Python escapes a single quote only in a string that holds a double one too.
    yield repr(secret + '"')[1:-2]
    yield from _url_forms(secret)
    yield from _base64_forms(data)


def _url_forms(secret: str) -> Iterator[str]:
    for quoted in (quote(secret), quote(secret, safe=""), quote_plus(secret)):
        yield quoted
        yield re.sub("%..", lambda escape: escape[0].lower(), quoted)


def _base64_forms(data: bytes) -> Iterator[str]:
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        padded = encode(data).decode()
        yield padded
        yield padded.rstrip("=")
        # Base64 writes each three bytes as four characters. Within longer data, as in `user:secret`, the secret
        # may begin at any of the three. Only the characters that depend on the secret alone are kept.
        for offset in range(3):
            shifted = encode(bytes(offset) + data).decode()
            start = math.ceil(offset * 4 / 3)
            end = (offset + len(data)) * 4 // 3
            yield shifted[start:end]


NO_SECRETS = Masker()
"""A masker that changes nothing."""

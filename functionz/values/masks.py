"""Hides secrets' values in text, also where they are encoded.

Only a whole value is ever masked. If a part of one were, a caller could have its guesses echoed, and so read
a secret letter by letter. Text must therefore be masked before it is shortened.
"""

import base64
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from urllib.parse import quote, quote_plus

from functionz.values.display import BEFORE_SHORTENING
from functionz.values.json_form import Json, dumps

SHORTEST_SECRET = 4


def _forms(secret: str) -> Iterator[str]:
    data = secret.encode()
    yield from (secret, repr(secret)[1:-1], json.dumps(secret)[1:-1], repr(data)[2:-1], data.hex())
    # Python escapes a single quote only in a string that holds a double one too.
    yield repr(secret + '"')[1:-2]
    for quoted in (quote(secret), quote(secret, safe=""), quote_plus(secret)):
        yield from (quoted, re.sub("%..", lambda escape: escape[0].lower(), quoted))
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        yield from (encode(data).decode(), encode(data).decode().rstrip("="))
        # Within longer data, as in `user:secret`, it may begin at any of three places in a group of
        # bytes. These are the characters that depend on the secret alone.
        for offset in range(3):
            yield encode(bytes(offset) + data).decode()[-(-offset * 4 // 3) : (offset + len(data)) * 4 // 3]


class Masker:
    """Replaces each of some secrets with `[secret NAME]`."""

    def __init__(self, secrets: Mapping[str, str] | Iterable[tuple[str, str]] = ()):
        """Take values by name. As pairs, a name may have several values."""
        self.secrets = frozenset(secrets.items() if isinstance(secrets, Mapping) else secrets)
        self._names = {form: name for name, value in sorted(self.secrets) for form in _forms(value)}
        longest_first = sorted(self._names, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, longest_first))) if self.secrets else None
        self._longest = max(map(len, self._names), default=0)

    def text(self, text: str) -> str:
        if self._pattern is None:
            return text
        return self._pattern.sub(lambda match: f"[secret {self._names[match[0]]}]", text)

    def head(self, text: str) -> str:
        """Mask text whose end was cut off. An ellipsis replaces as much of that end as could be part of a secret."""
        if self._pattern is None:
            return text
        masked = self.text(text)
        # Part of a secret reaches back over no more lines than the secret has.
        lines = max(value.count("\n") for _, value in self.secrets) + 1
        whole_lines = masked.split("\n")[:-lines]
        safe = max(sum(len(line) + 1 for line in whole_lines), len(masked) - self._longest)
        return masked[:safe] + "…"

    def tail(self, text: str) -> str:
        """Mask text whose start was cut off, and drop as much of that start as could be part of a secret."""
        return self.text(text)[self._longest :]

    @contextmanager
    def before_shortening(self) -> Iterator[None]:
        """Within this block, `shorten` and `brief` mask a text before they cut it."""
        token = BEFORE_SHORTENING.set(self.text)
        try:
            yield
        finally:
            BEFORE_SHORTENING.reset(token)

    def value(self, value: Json) -> Json:
        if self._pattern is None or value is None or isinstance(value, bool):
            return value
        if isinstance(value, list):
            return [self.value(item) for item in value]
        if isinstance(value, dict):
            return {self.text(key): self.value(item) for key, item in value.items()}
        if isinstance(value, str):
            return self.text(value)
        written = dumps(value)
        if written in self._names or written.removesuffix(".0") in self._names:
            return self.text(written)
        return value

    def data(self, data: bytes) -> bytes:
        if self._pattern is None:
            return data
        return self.text(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")


NO_SECRETS = Masker()

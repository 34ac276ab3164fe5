"""Hides secrets' values in text, also where they are encoded."""

import base64
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from urllib.parse import quote, quote_plus

from functionz.spec.values import Json, dumps

SHORTEST_SECRET = 4


def _forms(secret: str) -> Iterator[str]:
    data = secret.encode()
    yield from (secret, repr(secret)[1:-1], json.dumps(secret)[1:-1], repr(data)[2:-1], data.hex())
    for quoted in (quote(secret), quote(secret, safe=""), quote_plus(secret)):
        yield from (quoted, re.sub("%..", lambda escape: escape[0].lower(), quoted))
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        yield from (encode(data).decode(), encode(data).decode().rstrip("="))
        # Within longer data, as in `user:secret`, it may begin at any of three places in a group of
        # bytes. These are the characters that depend on the secret alone.
        for offset in range(3):
            yield encode(bytes(offset) + data).decode()[-(-offset * 4 // 3) : (offset + len(data)) * 4 // 3]


class Masker:
    def __init__(self, secrets: Mapping[str, str] | Iterable[tuple[str, str]]):
        """As pairs, a name may have several values."""
        self._secrets = list(secrets.items() if isinstance(secrets, Mapping) else secrets)
        self._names = {form: name for name, value in self._secrets for form in _forms(value)}
        longest_first = sorted(self._names, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, longest_first))) if self._secrets else None

    def text(self, text: str) -> str:
        if self._pattern is None:
            return text
        text = self._pattern.sub(lambda match: f"[secret {self._names[match[0]]}]", text)
        # A message that was shortened may end in the first part of a secret.
        for name, value in self._secrets if "…" in text else ():
            if value[:SHORTEST_SECRET] in text:
                for size in reversed(range(SHORTEST_SECRET, len(value))):
                    text = text.replace(value[:size] + "…", f"[secret {name}]…")
        return text

    def value(self, value: Json) -> Json:
        if self._pattern is None or value is None or isinstance(value, bool):
            return value
        if isinstance(value, list):
            return [self.value(item) for item in value]
        if isinstance(value, dict):
            return {self.text(key): self.value(item) for key, item in value.items()}
        if isinstance(value, str):
            return self.text(value)
        return self.text(written) if (written := dumps(value)) in self._names else value

    def data(self, data: bytes) -> bytes:
        if self._pattern is None:
            return data
        return self.text(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")

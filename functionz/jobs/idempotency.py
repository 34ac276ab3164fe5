"""Idempotency keys: a repeat of a call or a request gets the first one's record."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from functionz.access.callers import Caller
from functionz.definitions.names import Reference
from functionz.errors import InvalidInput
from functionz.store import unfinished
from functionz.store.database import Connection
from functionz.store.unfinished import JobKind
from functionz.values.calls import Call
from functionz.values.json_form import Json, dumps

_KEY_CHARS = 255
# The IETF's draft for the header makes it a string of RFC 8941, in quotes. Most clients send it bare.
_QUOTED_STRING = re.compile(r'"((?:[^"\\]|\\["\\])+)"')


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


@dataclass(frozen=True, slots=True)
class IdempotencyKey:
    """An idempotency key, scoped to its caller, with a digest of what was asked for under it."""

    key: str
    digest: str
    older_digest: str
    """The digest that earlier releases stored for the same thing. Their keys must go on working."""
    older_columns: Mapping[str, object]
    """What the record must hold besides, because the older digest does not cover it."""
    with_quotes: "IdempotencyKey | None" = None
    """For a key that was sent in quotes, the one that earlier releases stored, of which the quotes were a part."""

    @classmethod
    def of(
        cls, caller: Caller | None, key: str, asked: Json, older: str, **older_columns: object
    ) -> "IdempotencyKey":
        """Scope a key to its caller. A schedule's key has no caller.

        `asked` is everything that a repeat must have in common with the first, in any order of keys.
        `older` is the text that earlier releases made the digest from.
        """
        if not isinstance(key, str) or not 0 < len(key) <= _KEY_CHARS:
            raise InvalidInput(f"An idempotency key is text of 1 to {_KEY_CHARS} characters.")
        owner = None
        on_behalf_of = None
        if caller:
            owner = caller.token_id or caller.name
            on_behalf_of = caller.on_behalf_of
        canonical = json.dumps([on_behalf_of, asked], sort_keys=True)

        def scoped(spelling: str) -> "IdempotencyKey":
            scope = dumps([owner, spelling])
            return cls(_digest(scope), _digest(scope + canonical), _digest(scope + older), older_columns)

        quoted = _QUOTED_STRING.fullmatch(key)
        if quoted is None:
            return scoped(key)
        unquoted = re.sub(r"\\(.)", r"\1", quoted[1])
        return replace(scoped(unquoted), with_quotes=scoped(key))

    @classmethod
    def of_call(
        cls, caller: Caller, key: str, reference: Reference, kind: str, call: Call
    ) -> "IdempotencyKey":
        """Make the key of a call.

        A bare name stays a repeat when another version has become active, so that a retry never runs twice.
        """
        packed = call.packed()
        older = reference.name + dumps(packed)
        columns: dict[str, object] = {"kind": kind, "on_behalf_of": caller.on_behalf_of}
        if reference.version:
            columns["version"] = reference.version
        return cls.of(caller, key, [str(reference), kind, packed], older, **columns)

    def find_earlier(self, connection: Connection, kind: JobKind) -> str | None:
        """Return the identifier of the record that was made under this key, if there is one.

        Raises InvalidInput if the key was used for something else.
        """
        found = unfinished.by_key(connection, kind, self.key)
        if found is None:
            return self.with_quotes.find_earlier(connection, kind) if self.with_quotes else None
        if found.digest == self.digest:
            return found.id
        if found.digest is None:
            raise InvalidInput(
                "That idempotency key was used before, and its record has been erased. Nothing was run again."
            )
        if found.digest == self.older_digest:
            stored = {name: unfinished.read(connection, kind, found.id, name) for name in self.older_columns}
            if stored == self.older_columns:
                return found.id
        raise InvalidInput("That idempotency key was used for something else. Send a new key.")


def key_columns(key: IdempotencyKey | None) -> dict[str, str]:
    """Return the columns that are stored with a record that is made under a key."""
    if key is None:
        return {}
    return {"idempotency_key": key.key, "idempotency_digest": key.digest}

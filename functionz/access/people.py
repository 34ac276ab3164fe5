"""Recognises the people whom the OpenID provider vouches for, and keeps their roles up to date.

A person is an issuer and a subject, and nothing else. Each has a row among the tokens, which no secret opens. So
their records, sessions, jobs and triggers belong to them as a token's do to it, and end when it expires or is revoked.
"""

import datetime as dt
import itertools
import re
import secrets
from dataclasses import dataclass, replace

from functionz.access.callers import Caller
from functionz.errors import Forbidden, Unauthenticated
from functionz.records.admin import Token
from functionz.settings import Settings
from functionz.store import sessions, tokens
from functionz.store.database import Connection, Database
from functionz.values.ids import now

# No token's name has a colon.
_NAME_PREFIX = "sso:"
_LABEL_CHARS = 100
# Letters of other scripts are left out too, because some of them look like ours.
_NOT_IN_A_LABEL = re.compile(r"[^A-Za-z0-9_.@+|-]")
NAME = re.compile(rf"{_NAME_PREFIX}[\w.@+|-]+(~\d+)?", re.ASCII)
"""Matches every person's name, and no token's."""


@dataclass(frozen=True, slots=True)
class Identity:
    """What the provider has said about a person, in a token whose signature has been checked."""

    issuer: str
    subject: str
    label: str
    """What to name a newcomer after. It never decides who someone is."""
    groups: list[str] | None
    """None if the token says nothing about groups."""
    issued_at: dt.datetime
    expires_at: dt.datetime


class People:
    """Turns identities into callers."""

    def __init__(self, settings: Settings, database: Database):
        self._settings = settings
        self._database = database
        self._lifetime = dt.timedelta(days=settings.oidc_days)

    def admit(self, identity: Identity) -> Caller:
        """Return the caller that a person acts as. The provider's newest word on them sets their role everywhere.

        Raises:
            Forbidden: None of their groups has a role.
            Unauthenticated: They have been revoked, or their role has changed, since the identity was issued.
        """
        if identity.issued_at + self._lifetime <= now():
            raise Unauthenticated("The provider's token is older than FUNCTIONZ_OIDC_DAYS. Sign in again.")
        role = self._settings.role_for(identity.groups or [])
        with self._database.connect() as connection:
            person = tokens.of_person(connection, identity.issuer, identity.subject)
        if _is_news(identity, role, person):
            with self._database.change() as connection:
                person = self._update(connection, identity, role)

        if role is None:
            raise Forbidden(_without_role(identity, self._settings.oidc_groups_claim))
        if person is None or person.revoked_at or person.role != role or _has_lapsed(person):
            raise Unauthenticated(
                "Your rights have changed since the provider issued this token. Sign in again."
            )
        return Caller(person.name, role, token_id=person.id, expires_at=identity.expires_at)

    def _update(self, connection: Connection, identity: Identity, role: str | None) -> Token | None:
        """Store what the identity says about a person, and return their row."""
        # Read again, because another request may have brought the same news meanwhile.
        person = tokens.of_person(connection, identity.issuer, identity.subject)
        if not _is_news(identity, role, person):
            return person
        if person and not person.revoked_at:
            return self._confirm(connection, person, identity, role)
        assert role is not None
        # Someone who was revoked keeps their name, so that they still cannot approve what they wrote.
        name = person.name if person else _unused_name(connection, identity.label)
        return self._enrol(connection, name, identity, role)

    def _enrol(self, connection: Connection, name: str, identity: Identity, role: str) -> Token:
        tokens.insert(
            connection,
            name=name,
            # A token's digest is hexadecimal, so no token matches this.
            digest=f"person:{secrets.token_hex()}",
            role=role,
            allow=[],
            deny=[],
            expires_at=identity.issued_at + self._lifetime,
            issuer=identity.issuer,
            subject=identity.subject,
            confirmed_at=identity.issued_at,
        )
        person = tokens.by_name(connection, name)
        assert person is not None
        _record(connection, person, "person_added", role=role, issuer=identity.issuer, sub=identity.subject)
        return person

    def _confirm(self, connection: Connection, person: Token, identity: Identity, role: str | None) -> Token:
        """Give a known person their present role for another term. Without a role, their rights end at once."""
        confirmed = replace(person, confirmed_at=identity.issued_at)
        if role is None:
            confirmed = replace(confirmed, expires_at=now())
            sessions.remove_all(connection, person.id)
        else:
            confirmed = replace(confirmed, role=role, expires_at=identity.issued_at + self._lifetime)
        tokens.update_person(connection, confirmed)
        previous_role = _present_role(person)
        if role != previous_role:
            _record(connection, person, "role_changed", role=role or "none", was=previous_role or "none")
        return confirmed


def _is_news(identity: Identity, role: str | None, person: Token | None) -> bool:
    """Return whether an identity changes what is stored. One that is older than what is stored never does."""
    if person is None:
        return role is not None
    if person.revoked_at:
        return role is not None and identity.issued_at > person.revoked_at
    if identity.groups is None:
        return False
    assert person.confirmed_at is not None
    if identity.issued_at == person.confirmed_at:
        return role != _present_role(person)
    return identity.issued_at > person.confirmed_at


def _has_lapsed(person: Token) -> bool:
    return person.expires_at is not None and person.expires_at <= now()


def _present_role(person: Token) -> str | None:
    return None if _has_lapsed(person) else person.role


def _unused_name(connection: Connection, label: str) -> str:
    """Return a name that nobody has ever had, in any case of letters."""
    plain = _NAME_PREFIX + _NOT_IN_A_LABEL.sub("_", label[:_LABEL_CHARS])
    numbered = (f"{plain}~{number}" for number in itertools.count(2))
    candidates = itertools.chain([plain], numbered)
    return next(name for name in candidates if not tokens.was_name_used(connection, name))


def _record(connection: Connection, person: Token, action: str, **details: str) -> None:
    Caller(person.name, person.role, token_id=person.id).record(connection, action, person.name, **details)


def _without_role(identity: Identity, groups_claim: str) -> str:
    if identity.groups:
        cause = "none of your groups has a role in this library"
    else:
        cause = f"it names no group of yours in the claim {groups_claim!r}"
    return (
        f"The provider knows you as {identity.label}, but {cause}. "
        "Ask an admin to add you to a group that is listed in FUNCTIONZ_OIDC_ROLES."
    )

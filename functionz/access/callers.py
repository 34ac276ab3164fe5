"""Who is calling, and what each role may do."""

import datetime as dt
import getpass
import os
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Literal, Self

from functionz.errors import Forbidden
from functionz.store import audit_events
from functionz.store.database import Connection
from functionz.values import inputs
from functionz.values.display import printable
from functionz.values.ids import now
from functionz.values.json_form import Json

Right = Literal["call", "request", "preview", "add", "review", "audit", "administer"]

ROLES: dict[str, set[Right]] = {
    "caller": {"call", "request", "preview"},
    "author": {"call", "request", "preview", "add"},
    "reviewer": {"call", "request", "preview", "add", "review"},
    "auditor": {"audit"},
    "admin": {"call", "request", "preview", "add", "review", "audit", "administer"},
}
DENIABLE: dict[str, Right] = {"requests": "request", "previews": "preview"}
"""The rights that a token can be denied despite its role, by the words that `--deny` takes."""

_IN_WORDS: dict[Right, str] = {
    "call": "call functions",
    "request": "make requests",
    "preview": "run drafts",
    "add": "add functions",
    "review": "approve, reject, activate or retire functions",
    "audit": "read the audit log",
    "administer": "administer the library",
}


@dataclass(frozen=True, slots=True)
class Caller:
    """An identity with its rights: a token, or the local user."""

    name: str
    role: str
    allow: tuple[str, ...] = ()
    """Patterns for the names of the functions that it may see. With no pattern, it sees all."""
    deny: tuple[str, ...] = ()
    token_id: int | None = None
    expires_at: dt.datetime | None = None
    on_behalf_of: str | None = None
    narrowed: bool = False
    """Whether it has given up rights with `as_caller`. Work that it queues must not get them back."""

    @classmethod
    def local(cls) -> Self:
        """Return the user who runs this process. That is an admin, who could change the database anyway."""
        try:
            name = printable(getpass.getuser())
        except (KeyError, OSError):
            name = f"uid-{os.getuid()}"
        return cls(name, "admin")

    def acting_for(self, person: object) -> Self:
        """Return this caller with the person whom it says it acts for, if it names one."""
        if person is None:
            return self
        return replace(self, on_behalf_of=inputs.line(person, "on_behalf_of"))

    def as_caller(self) -> Self:
        """Return this caller with no right beyond the role `caller`. Whatever a model drives acts as that."""
        if self.role == "caller" or not self.can("call"):
            return self
        return replace(self, role="caller", narrowed=True)

    def can(self, right: Right) -> bool:
        """Whether its role has the right, and its token does not deny it."""
        return right in ROLES[self.role] and right not in map(DENIABLE.__getitem__, self.deny)

    @property
    def reads_all(self) -> bool:
        """Whether it reads everyone's records, of every function."""
        return self.can("audit") and not self.allow

    def sees(self, name: str) -> bool:
        """Whether it may know of the function with this name."""
        return not self.allow or any(fnmatchcase(name, pattern) for pattern in self.allow)

    def require(self, right: Right) -> None:
        """Raise Forbidden unless it has the right."""
        if self.can(right):
            return
        roles = [role for role, rights in ROLES.items() if right in rights]
        if self.role in roles:
            cause = "its token denies it"
        else:
            cause = f"that needs the role {' or '.join(roles)}"
        raise Forbidden(f"{self.name} ({self.role}) may not {_IN_WORDS[right]}: {cause}.")

    def require_name(self, name: str) -> None:
        """Raise Forbidden unless it may see the name. The refusal is the same whether or not the function exists."""
        if not self.sees(name):
            raise Forbidden(
                f"{self.name} may only use functions named {' or '.join(self.allow)}, not {name}."
            )

    def require_whole(self, right: Right) -> None:
        """Raise Forbidden unless it has the right over the whole library, and not only over some names.

        A limited admin could otherwise issue a token that is not limited.
        """
        self.require(right)
        if self.allow:
            raise Forbidden(f"{self.name} is limited to some names, and so may not {_IN_WORDS[right]}.")

    def record(self, connection: Connection, action: str, subject: object, **details: Json) -> None:
        """Add an audit event with this caller as its actor."""
        audit_events.add(connection, [self.event(action, subject, **details)])

    def event(self, action: str, subject: object, **details: Json) -> audit_events.NewEvent:
        """Return an audit event with this caller as its actor. Details that are empty or false are left out."""
        kept = {name: value for name, value in details.items() if value}
        return audit_events.NewEvent(
            at=now(),
            actor=self.name,
            token_id=self.token_id,
            action=action,
            subject=str(subject),
            details=kept,
        )

"""Who is asking, and what each role may do."""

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
from functionz.values.json_form import Json

Right = Literal["call", "request", "preview", "add", "review", "audit", "administer"]

_CALLER: set[Right] = {"call", "request", "preview"}
ROLES: dict[str, set[Right]] = {
    "caller": _CALLER,
    "author": {*_CALLER, "add"},
    "reviewer": {*_CALLER, "add", "review"},
    "auditor": {"audit"},
    "admin": {*_CALLER, "add", "review", "audit", "administer"},
}
DENIABLE: dict[str, Right] = {"requests": "request", "previews": "preview"}
_DOING: dict[Right, str] = {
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
    name: str
    role: str
    allow: tuple[str, ...] = ()
    """Patterns for the names that it may see. None means all."""
    deny: tuple[str, ...] = ()
    token_id: int | None = None
    expires_at: dt.datetime | None = None
    on_behalf_of: str | None = None
    narrowed: bool = False
    """Whether it has given up rights with `as_caller`. Work that it queues must not get them back."""

    @classmethod
    def local(cls) -> Self:
        """Whoever can open the database can change it anyway, and so acts as admin."""
        try:
            return cls(printable(getpass.getuser()), "admin")
        except (KeyError, OSError):
            return cls(f"uid-{os.getuid()}", "admin")

    def acting_for(self, person: object) -> Self:
        return self if person is None else replace(self, on_behalf_of=inputs.line(person, "on_behalf_of"))

    def as_caller(self) -> Self:
        """For what a model drives: the same name and limits, and no right beyond a caller's."""
        if self.role == "caller" or not self.can("call"):
            return self
        return replace(self, role="caller", narrowed=True)

    def can(self, right: Right) -> bool:
        return right in ROLES[self.role] and not any(DENIABLE[denied] == right for denied in self.deny)

    @property
    def reads_all(self) -> bool:
        """Whether it reads everyone's records, of every function."""
        return self.can("audit") and not self.allow

    def sees(self, name: str) -> bool:
        return not self.allow or any(fnmatchcase(name, pattern) for pattern in self.allow)

    def require(self, right: Right) -> None:
        if not self.can(right):
            roles = [role for role, rights in ROLES.items() if right in rights]
            remedy = (
                "its token denies it" if self.role in roles else f"that needs the role {' or '.join(roles)}"
            )
            raise Forbidden(f"{self.name} ({self.role}) may not {_DOING[right]}: {remedy}.")

    def require_name(self, name: str) -> None:
        """The same refusal whether or not the function exists."""
        if not self.sees(name):
            raise Forbidden(
                f"{self.name} may only use functions named {' or '.join(self.allow)}, not {name}."
            )

    def require_whole(self, right: Right) -> None:
        """For what reaches past any one name: a limited token could otherwise issue an unlimited one."""
        self.require(right)
        if self.allow:
            raise Forbidden(f"{self.name} is limited to some names, and so may not {_DOING[right]}.")

    def record(self, connection: Connection, action: str, subject: object, **details: Json) -> None:
        kept = {key: value for key, value in details.items() if value}
        audit_events.add(connection, self.name, self.token_id, action, str(subject), kept)

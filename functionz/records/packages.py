"""A lock: the exact packages that a set of requirements was resolved to."""

import datetime as dt
from dataclasses import dataclass
from typing import Self

from functionz.values.json_form import Document


@dataclass(frozen=True, slots=True)
class Lock:
    """A resolved set of requirements, with what was found in its environment once that had been built."""

    digest: str
    """Identifies the text of the lock. Executions record it."""
    requirements: list[str]
    packages: dict[str, str]
    """The version of every package, by its normalised name."""
    modules: list[str]
    """Every top-level module that the packages provide."""
    offered_modules: list[str]
    """The public modules of the packages that the requirements name."""
    created_by: str
    created_at: dt.datetime

    @classmethod
    def from_json(cls, data: Document) -> Self:
        """Rebuild a lock from its JSON form."""
        fields: Document = {**data, "created_at": dt.datetime.fromisoformat(data["created_at"])}
        return cls(**fields)


@dataclass(frozen=True, slots=True)
class Environment:
    """A lock, as `functionz packages list` shows it."""

    lock: Lock
    is_built: bool
    """Whether this machine has its environment, for this Python."""
    used_by: list[str]
    """The active versions and the drafts that run in it."""

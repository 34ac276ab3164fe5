"""The reports of adding files, exporting, importing, backing up and copying."""

from dataclasses import dataclass, field
from typing import Literal

from functionz.records.functions import Change


@dataclass(frozen=True, slots=True)
class Remark:
    """Something that was left out or needs a look, and why."""

    subject: str
    reason: str


@dataclass(frozen=True, slots=True)
class PlanStep:
    """What an import does with one function. `pin` adds an older version that another function is pinned to."""

    action: Literal["add", "update", "draft", "pin", "unchanged", "retire"]
    name: str
    diff: str = ""
    """Its code and options, against the active version."""
    warning: str | None = None
    """Why the library will not run what the folder has."""


@dataclass(frozen=True, slots=True)
class Added:
    """The versions that adding or importing files gave, and what was left out."""

    items: list[Change]
    skipped: list[Remark]
    plan: list[PlanStep] = field(default_factory=list)
    """For an import, what it has done or, in a dry run, would do."""
    dry_run: bool = False


@dataclass(frozen=True, slots=True)
class Export:
    """The files of an export by their names, and what was left out."""

    files: dict[str, str]
    skipped: list[Remark]
    removed: list[str] = field(default_factory=list)
    """Files of an earlier export to the folder, for versions that are no longer in use."""


@dataclass(frozen=True, slots=True)
class Backup:
    """A backup that was written or restored, with its number of rows for each table."""

    file: str
    made_at: str
    rows: dict[str, int]
    workspace_files: int
    has_key: bool
    warnings: list[str]


@dataclass(frozen=True, slots=True)
class Copy:
    """The database that a library was copied to, with its number of rows for each table."""

    database: str
    rows: dict[str, int]


@dataclass(frozen=True, slots=True)
class MovedFunction:
    """A function that was imported from BabyAGI."""

    name: str
    versions: list[int]
    """The numbers of the versions that are new in this library."""
    active_version: int | None
    drafts: list[int]


@dataclass(slots=True)
class Move:
    """What was imported from a BabyAGI database or, in a dry run, would be."""

    dry_run: bool
    functions: list[MovedFunction] = field(default_factory=list)
    secrets: list[str] = field(default_factory=list)
    logs: int = 0
    mapped: list[str] = field(default_factory=list)
    """BabyAGI's own functions, whose places ours take."""
    skipped: list[Remark] = field(default_factory=list)
    """What could not be carried over."""
    warnings: list[Remark] = field(default_factory=list)
    """What was carried over, and needs a look."""

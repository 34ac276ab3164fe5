"""What is told of functions that went to or from files."""

from dataclasses import dataclass, field

from functionz.records.functions import Change


@dataclass(frozen=True, slots=True)
class Remark:
    subject: str
    reason: str


@dataclass(frozen=True, slots=True)
class Added:
    items: list[Change]
    skipped: list[Remark]


@dataclass(frozen=True, slots=True)
class Export:
    files: dict[str, str]
    skipped: list[Remark]
    removed: list[str] = field(default_factory=list)
    """Files of an earlier export to the folder, for versions that are no longer in use."""


@dataclass(frozen=True, slots=True)
class Backup:
    file: str
    made_at: str
    rows: dict[str, int]
    workspace_files: int
    has_key: bool
    warnings: list[str]


@dataclass(frozen=True, slots=True)
class Copy:
    database: str
    rows: dict[str, int]


@dataclass(frozen=True, slots=True)
class MovedFunction:
    name: str
    versions: list[int]
    """Those that are new here."""
    active_version: int | None
    drafts: list[int]


@dataclass(slots=True)
class Move:
    dry_run: bool
    functions: list[MovedFunction] = field(default_factory=list)
    secrets: list[str] = field(default_factory=list)
    logs: int = 0
    mapped: list[str] = field(default_factory=list)
    """BabyAGI's own functions, whose places ours take."""
    skipped: list[Remark] = field(default_factory=list)
    """What could not be carried over."""
    warnings: list[Remark] = field(default_factory=list)
    """What was, and needs a look."""

"""What is told of functions that went to or from files."""

from dataclasses import dataclass, field

from functionz.catalog.views import Change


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

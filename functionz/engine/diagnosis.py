"""The state of this installation, as `functionz doctor` reports it."""

import platform
import sys
from dataclasses import dataclass

from functionz.errors import DiskFull
from functionz.sandbox.policy import confinement
from functionz.sandbox.pool import Sandbox
from functionz.sandbox.probe import probe
from functionz.settings import Settings
from functionz.store import owners
from functionz.store.database import Database


@dataclass(frozen=True, slots=True)
class Diagnosis:
    confined: bool
    confinement: str
    problem: str | None
    denied: dict[str, bool]
    """For each thing that a function must not reach, whether a worker that tried was stopped."""
    drafts_allowed: bool
    home: str
    database: str
    background_processes: int
    """How many `serve` and `worker` processes are running. With none, nothing runs in the background."""
    model: str
    embedding_model: str
    python: str
    notes: list[str]


def diagnose(sandbox: Sandbox, settings: Settings, database: Database, notes: list[str]) -> Diagnosis:
    try:
        database.check_room()
    except DiskFull as error:
        notes = [str(error), *notes]
    try:
        denied, problem = probe(sandbox)
    except OSError as error:
        denied = {}
        problem = f"the check needs room in the temporary folder (TMPDIR): {error.strerror}"
    with database.connect() as connection:
        alive = sum(owners.servers(connection).values())
    return Diagnosis(
        confined=problem is None and all(denied.values()),
        confinement=confinement().label,
        problem=problem,
        denied=denied,
        drafts_allowed=confinement().problem is None or settings.allow_unconfined,
        home=str(settings.home),
        database=database.label,
        background_processes=alive,
        model=settings.model,
        embedding_model=settings.embedding_model,
        python=f"{platform.python_version()} ({sys.executable})",
        notes=notes,
    )

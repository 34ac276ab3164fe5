"""The state of an installation, for `functionz doctor`, a load balancer and a monitor."""

import math
import platform
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from functionz.access.keys import Keys
from functionz.audit.audit_log import AuditLog
from functionz.engine.preparation import Preparation
from functionz.errors import DiskFull, MissingImport, ModelUnavailable, Unavailable
from functionz.records.admin import Diagnosis
from functionz.records.packages import Environment
from functionz.records.statuses import ExecutionStatus, RequestStatus
from functionz.sandbox import mounts
from functionz.sandbox.environments import Environments, Needs, choose
from functionz.sandbox.policy import confinement
from functionz.sandbox.pool import Sandbox
from functionz.sandbox.probe import probe
from functionz.search import runtimes
from functionz.settings import Settings
from functionz.store import locks, processes, unfinished, versions
from functionz.store.database import Database

if TYPE_CHECKING:
    from functionz.llm.client import ModelClient

# Anyone may ask whether the process is ready, so a trial write that has succeeded stands for this long.
_TRIAL_SECONDS = 1


class Health:
    """Checks whether this process can do its work."""

    def __init__(
        self,
        *,
        settings: Settings,
        database: Database,
        keys: Keys,
        sandbox: Sandbox,
        preparation: Preparation,
        audit_log: AuditLog,
        model: "Callable[[], ModelClient]",
    ):
        self._settings = settings
        self._database = database
        self._keys = keys
        self._sandbox = sandbox
        self._preparation = preparation
        self._audit_log = audit_log
        self._model = model
        self._wrote_at = -math.inf

    def diagnose(self) -> Diagnosis:
        """Report what the sandbox enforces, which database and models are in use, and what needs attention."""
        notes = [*self._audit_log.key_faults(), *self._model().notes(), *self._notes_on_writer()]
        notes += self._notes_on_embedder()
        notes += self._notes_on_mounts()
        try:
            self._database.check_room()
        except DiskFull as error:
            notes.insert(0, str(error))
        denied, problem = self.probe_sandbox()
        with self._database.connect() as connection:
            living_servers = sum(processes.servers(connection).values())
        drafts_use_wasm = self._preparation.drafts_use_wasm
        return Diagnosis(
            confined=problem is None and all(denied.values()),
            confinement=confinement().label,
            problem=problem,
            denied=denied,
            drafts_allowed=confinement().problem is None
            or self._settings.allow_unconfined
            or drafts_use_wasm,
            drafts_use_wasm=drafts_use_wasm,
            home=str(self._settings.home),
            database=self._database.label,
            background_processes=living_servers,
            model=self._settings.model,
            embedding_model=self._settings.embedding_model,
            python=f"{platform.python_version()} ({sys.executable})",
            notes=notes,
        )

    def probe_sandbox(self) -> tuple[dict[str, bool], str | None]:
        """Return whether a worker is stopped from reaching each thing, and why it is not confined, if so."""
        try:
            return probe(self._sandbox)
        except OSError as error:
            return {}, f"the check needs room in the temporary folder (TMPDIR): {error.strerror}"

    def _notes_on_embedder(self) -> list[str]:
        try:
            runtimes.check_installed(self._settings.embedding_model, self._settings.embedding_runtime)
        except ModelUnavailable as error:
            return [str(error)]
        return []

    def _notes_on_mounts(self) -> list[str]:
        with self._database.connect() as connection:
            live_versions = versions.all_live(connection)
        folders = {folder for version in live_versions for folder in version.definition.grants.files}
        try:
            return mounts.problems(sorted(folders))
        except OSError:
            # There is no usable temporary folder, which the probe of the sandbox reports.
            return []

    def _notes_on_writer(self) -> list[str]:
        takes_tools = self._model().takes_tools()
        if takes_tools and self._settings.writer == "guided":
            return [
                "The model can call tools, and writes better with them: export FUNCTIONZ_WRITER=tools. "
                "Its provider then also sees the files of requests, and the source of stored functions."
            ]
        if not takes_tools and self._settings.writer == "tools":
            return [
                "FUNCTIONZ_WRITER is tools, but the model cannot call tools, so the guided writer is used."
            ]
        return []

    def check_ready(self) -> None:
        """Raise Unavailable unless the process has the key and can write. The message is public, so it has no path."""
        if self._keys.fault():
            raise Unavailable("The library's key cannot be used. `functionz doctor` has the cause.")
        try:
            self._database.check_room()
            self._try_a_write()
        except DiskFull:
            raise Unavailable("The library's disk is full. `functionz doctor` has the remedy.") from None

    def _try_a_write(self) -> None:
        if time.monotonic() - self._wrote_at < _TRIAL_SECONDS:
            return
        with self._database.write() as connection:
            processes.probe_write(connection)
        self._wrote_at = time.monotonic()

    def backlog(self) -> dict[str, int]:
        """Count what is waiting in the whole library, for a process or for a person."""
        with self._database.connect() as connection:
            return {
                "executions": unfinished.count(connection, "execution", [ExecutionStatus.QUEUED]),
                "confirmations": unfinished.count(
                    connection, "execution", [ExecutionStatus.AWAITING_CONFIRMATION]
                ),
                "requests": unfinished.count(connection, "request", [RequestStatus.QUEUED]),
                "drafts": versions.count_drafts(connection),
            }


def list_environments(database: Database, environments: Environments) -> list[Environment]:
    """Return the library's locks and this machine's, oldest first, each with the versions that run in it here."""
    built = environments.built()
    with database.snapshot() as connection:
        by_digest = {lock.digest: lock for lock in [*locks.all_locks(connection), *built]}
        live = versions.all_live(connection)
    users = defaultdict(list)
    for version in live:
        label = str(version.reference)
        with suppress(MissingImport):
            lock = choose(Needs.of(label, version.definition), built)
            if lock:
                users[lock.digest].append(label)
    return [Environment(lock, lock in built, sorted(users[digest])) for digest, lock in by_digest.items()]

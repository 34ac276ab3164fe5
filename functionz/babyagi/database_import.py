"""Imports a BabyAGI database into a library: its secrets, functions and logs. A repeat takes only what is new."""

from collections.abc import Mapping
from contextlib import suppress

from functionz.access.secrets import Vault, check_secret
from functionz.babyagi.backend import Backend
from functionz.babyagi.database_reader import OldDatabase, Source, open_database, read_key
from functionz.babyagi.function_import import FunctionImport
from functionz.babyagi.log_import import LogImport, secrets_in_logs
from functionz.errors import InvalidInput
from functionz.records.transfer import Move, Remark
from functionz.store import secrets
from functionz.store.database import Connection
from functionz.values.display import printable
from functionz.values.masks import SHORTEST_SECRET, Masker


class _RollBack(Exception):
    """Raised to undo the transaction of a dry run."""


def import_database(backend: Backend, source: Source, key: str | None, dry_run: bool) -> Move:
    """Import the database, and report what was taken and what was left out. No trigger fires.

    Without `key`, the secrets are opened with the key file beside the database.
    """
    with open_database(source) as old_database:
        key = key or read_key(source, None)
        return _DatabaseImport(backend, old_database, key, dry_run).run()


class _DatabaseImport:
    """One import. Functions and secrets are stored together or not at all, and the logs follow in batches."""

    def __init__(self, backend: Backend, old_database: OldDatabase, key: str | None, dry_run: bool):
        self._backend = backend
        self._has_key = bool(key)
        self._old_secrets = old_database.secrets(key)
        self._old_modules = old_database.modules()
        self._old_functions = old_database.functions()
        self._report = Move(dry_run, skipped=list(old_database.faults))
        with backend.database.connect() as connection:
            self._vault = Vault(connection, backend.keys)
        self._masker = _masker_for(self._vault, self._old_secrets, old_database)
        self._logs = LogImport(old_database, backend.database)

    def run(self) -> Move:
        with suppress(_RollBack), self._backend.database.change() as connection:
            self._store_secrets(connection)
            self._store_functions(connection)
            self._record_in_audit_log(connection)
            if self._report.dry_run:
                raise _RollBack

        self._report_on_logs()
        if not self._report.dry_run:
            self._logs.store(self._masker)
            self._backend.intake.run_decided()
            self._backend.audit_log.upkeep.soon()
        return self._report

    def _store_secrets(self, connection: Connection) -> None:
        for name, value in self._old_secrets.items():
            self._store_secret(connection, name, value)
        if None in self._old_secrets.values():
            warning = (
                "A secret that cannot be opened cannot be masked in them. `functionz erase` removes one."
            )
            self._report.warnings.append(Remark("logs", self._masker.text(warning)))

    def _store_secret(self, connection: Connection, name: str, value: str | None) -> None:
        if value is None:
            problem = "The key does not open it" if self._has_key else "There is no key to open it"
            self._skip_secret(name, f"{problem}. Give BabyAGI's encryption_key.json as the key file.")
            return
        try:
            check_secret(name, value)
        except InvalidInput as error:
            self._skip_secret(name, str(error))
            return

        if name not in secrets.ciphertexts(connection):
            caller = self._backend.caller
            caller.record(connection, "secret_set", name)
            secrets.put(connection, name, self._backend.keys.encrypt(value), caller.name)
            self._report.secrets.append(name)
        elif self._vault.values.get(name) != value:
            self._skip_secret(name, "It is set here already, to another value, which stays.")

    def _skip_secret(self, name: str, reason: str) -> None:
        self._report.skipped.append(Remark(f"secret {name}", self._masker.text(reason)))

    def _store_functions(self, connection: Connection) -> None:
        function_import = FunctionImport(
            self._backend,
            connection,
            old_functions=self._old_functions,
            old_modules=self._old_modules,
            old_secret_names=self._old_secrets.keys(),
            masker=self._masker,
            report=self._report,
        )
        function_import.run()

    def _record_in_audit_log(self, connection: Connection) -> None:
        """Record the import, unless it found nothing new."""
        report = self._report
        has_new_versions = any(function.versions for function in report.functions)
        if self._logs.new_count or report.secrets or has_new_versions:
            self._backend.caller.record(
                connection, "imported", "babyagi", functions=len(report.functions), logs=self._logs.new_count
            )

    def _report_on_logs(self) -> None:
        logs = self._logs
        self._report.logs = logs.new_count
        if logs.undated_count:
            reason = f"{logs.undated_count} have no time that can be read."
            self._report.skipped.append(Remark("logs", reason))
        if logs.broken_link_count:
            warning = f"{logs.broken_link_count} were linked to a log that is no longer there."
            self._report.warnings.append(Remark("logs", warning))


def _masker_for(vault: Vault, old_secrets: Mapping[str, str | None], old_database: OldDatabase) -> Masker:
    """Return a masker for this library's secrets, for BabyAGI's, and for those that only its logs remember."""
    candidates = [*vault.values.items(), *old_secrets.items(), *secrets_in_logs(old_database)]
    maskable = set()
    for name, value in candidates:
        if value and len(value) >= SHORTEST_SECRET:
            maskable.add((printable(name), value))
    return Masker(maskable)

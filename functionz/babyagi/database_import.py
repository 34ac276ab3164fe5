"""Carries a BabyAGI database into a library. A repeat takes only what is new."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from functionz import packs
from functionz.access.callers import Caller
from functionz.access.secrets import Vault, check_secret
from functionz.babyagi.backend import Backend
from functionz.babyagi.builtin_names import BUILT_IN, IN_THE_PACK, REPLACED
from functionz.babyagi.database_reader import OldDatabase, OldVersion, Source, opened, read_key
from functionz.babyagi.func import declaration
from functionz.babyagi.log_import import OldLogs, secrets_in_logs
from functionz.babyagi.translation import Surroundings, Translation, translate
from functionz.catalog.dependencies import Resolver
from functionz.definitions.definition import Definition
from functionz.definitions.names import Reference, check_name
from functionz.definitions.slicer import define_all
from functionz.errors import Conflict, InvalidInput
from functionz.records.phrases import grants_text
from functionz.records.statuses import VersionStatus
from functionz.records.transfer import Move, MovedFunction, Remark
from functionz.store import secrets, versions
from functionz.store.database import Connection
from functionz.store.versions import Origin, Past
from functionz.values.display import printable
from functionz.values.json_form import record_to_json
from functionz.values.masks import SHORTEST_SECRET, Masker
from functionz.versions import lifecycle
from functionz.versions.change_reports import warnings_for

_NOTE = "Imported from BabyAGI."
_ITS_OWN = {*BUILT_IN, *IN_THE_PACK, *REPLACED}


class _DryRun(Exception):
    pass


def import_database(backend: Backend, source: Source, key: str | None, dry_run: bool) -> Move:
    with opened(source) as old:
        return _move_in(backend, backend.caller, old, key or read_key(source, None), dry_run)


def _move_in(backend: Backend, caller: Caller, old: OldDatabase, key: str | None, dry_run: bool) -> Move:
    """Functions and secrets are stored together or not at all. No trigger fires."""
    mover = _Mover(backend, caller, old, key, Move(dry_run))
    logs, report = OldLogs(old, backend.database), mover.report
    with suppress(_DryRun), backend.database.change() as connection:
        mover.store(connection)
        if len(logs) or report.secrets or any(function.versions for function in report.functions):
            caller.record(connection, "imported", "babyagi", functions=len(report.functions), logs=len(logs))
        if dry_run:
            raise _DryRun
    report.logs = len(logs)
    if logs.undated:
        report.skipped.append(Remark("logs", f"{logs.undated} have no time that can be read."))
    if logs.unlinked:
        report.warnings.append(
            Remark("logs", f"{logs.unlinked} were linked to a log that is no longer there.")
        )
    if not dry_run:
        logs.store(mover.masker)
        backend.intake.run_decided()
        backend.audit_log.upkeep.soon()
    return report


class _Mover:
    def __init__(self, backend: Backend, caller: Caller, old: OldDatabase, key: str | None, report: Move):
        self._backend, self._caller, self._key, self.report = backend, caller, key, report
        self._secrets, self._modules = old.secrets(key), old.modules()
        self._functions = old.functions()
        report.skipped += [Remark(*fault) for fault in old.faults]
        with backend.database.connect() as connection:
            self._vault = Vault(connection, backend.keys)
        known = [*self._vault.values.items(), *self._secrets.items(), *secrets_in_logs(old)]
        self.masker = Masker(
            (printable(n), v) for n, v in dict.fromkeys(known) if v and len(v) >= SHORTEST_SECRET
        )
        self._declared: dict[str, list[str]] = {}

    def _skip(self, subject: str, reason: str) -> None:
        self.report.skipped.append(Remark(subject, self.masker.text(reason)))

    def _warn(self, subject: str, reason: str) -> None:
        self.report.warnings.append(Remark(subject, self.masker.text(reason)))

    def store(self, connection: Connection) -> None:
        for name, value in self._secrets.items():
            self._store_secret(connection, name, value)
        if None in self._secrets.values():
            self._warn(
                "logs",
                "A secret that cannot be opened cannot be masked in them. `functionz erase` removes one.",
            )
        moved, wanted = [], set[str]()
        for name, olds in self._functions.items():
            if name in _ITS_OWN:
                self.report.mapped.append(name)
                if len({old.code for old in olds}) > 1:
                    self._skip(
                        name, "It is one of BabyAGI's own, and was changed there. Ours takes its place."
                    )
            elif made := self._translated(connection, name, olds):
                moved.append(self._store_function(connection, made, olds))
                wanted.update(*(translation.from_the_pack for _, translation in made))
        for definition in (
            define_all(packs.source_of("babyagi", None, self._backend.settings.home), {}) if wanted else ()
        ):
            if definition.name in wanted and not versions.latest(connection, definition.name):
                self._add(connection, definition, Origin(), Past(), self._backend.settings.self_approval)
        for name, numbers in moved:
            active = versions.find(connection, Reference(name))
            drafts = versions.draft_numbers(connection, name)
            self.report.functions.append(
                MovedFunction(name, numbers, active.number if active else None, drafts)
            )
            if active:
                try:
                    for warning in warnings_for(
                        connection, active, Resolver(connection).stored(active).closure()
                    ):
                        self._warn(str(active.reference), warning)
                except Conflict as error:
                    self._warn(str(active.reference), str(error))

    def _store_secret(self, connection: Connection, name: str, value: str | None) -> None:
        subject, present = f"secret {name}", name in secrets.ciphertexts(connection)
        try:
            if value is None:
                why = "The key does not open it" if self._key else "There is no key to open it"
                raise InvalidInput(f"{why}. Give BabyAGI's encryption_key.json as the key file.")
            check_secret(name, value)
        except InvalidInput as error:
            return self._skip(subject, str(error))
        if not present:
            self._caller.record(connection, "secret_set", name)
            secrets.put(connection, name, self._backend.keys.encrypt(value), self._caller.name)
            self.report.secrets.append(name)
        elif self._vault.values.get(name) != value:
            self._skip(subject, "It is set here already, to another value, which stays.")
        return None

    def _translated(
        self, connection: Connection, name: str, olds: list[OldVersion]
    ) -> list[tuple[OldVersion, Translation]]:
        def dependencies_of(other: str) -> Sequence[str] | None:
            """Only what has been carried over counts, so a cycle is opened in one place."""
            return self._declared.get(
                other, [] if other in self._functions and other not in _ITS_OWN else None
            )

        workspace = packs.usual_workspace(self._backend.settings.home)
        known = {*self._secrets, *secrets.ciphertexts(connection)}
        around, made = Surroundings(dependencies_of, known, self._modules, workspace), []
        for old in sorted(olds, key=lambda old: old.number):
            try:
                made.append((old, self._translation(check_name(name), old, around)))
            except InvalidInput as error:
                self._skip(f"{name}@{old.number}", str(error))
        if not olds:
            self._skip(name, "It has no versions.")
        self._declared[name] = [needed.name for _, new in made for needed in new.definition.dependencies]
        return made

    def _translation(self, name: str, old: OldVersion, around: Surroundings) -> Translation:
        metadata = old.metadata if isinstance(old.metadata, dict) else None
        keys = metadata.get("key_dependencies") if metadata else None
        declared = declaration(self.masker.value(metadata), old.imports, old.dependencies, None, keys)
        code = old.code
        try:
            made = translate(
                name, code, replace(declared, triggers=declaration(triggers=old.triggers).triggers), around
            )
        except InvalidInput as error:
            made = translate(name, code, declared, around)
            self._skip(f"triggers of {name}@{old.number}", str(error))
        if self.masker.text(code) != code:
            self._warn(
                f"{name}@{old.number}", "Its code holds a secret's value, which whoever reads it can see."
            )
        return made

    def _add(
        self, connection: Connection, new: Definition, origin: Origin, past: Past, approved: bool
    ) -> int:
        number = lifecycle.draft(connection, self._caller, new, origin, past)
        if approved:
            lifecycle.approve(connection, self._caller, new, number, _NOTE, True)
        elif new.grants.files and not self.report.dry_run:
            packs.workspace_of(self._backend.settings.home)
        return number

    def _store_function(
        self, connection: Connection, made: list[tuple[OldVersion, Translation]], olds: list[OldVersion]
    ) -> tuple[str, list[int]]:
        name = made[0][1].definition.name
        here, before = versions.all_of(connection, name), versions.find(connection, Reference(name))
        numbers = {version.origin.imported: version.number for version in here}
        fresh = [(old, new.definition) for old, new in made if old.digest not in numbers]
        # Of several that are marked, BabyAGI runs the first.
        chosen = next((old for old in olds if old.active), None)
        if not fresh:
            if before and chosen and (number := numbers.get(chosen.digest, before.number)) != before.number:
                self._warn(name, f"BabyAGI runs {name}@{number}. Here {before.reference} stays active.")
            return name, []
        approved = {v.origin.imported for v in here if v.status == VersionStatus.APPROVED}
        approved |= {old.digest for old, new in fresh if not _beyond_secrets(new)}
        if held := self._why_held(name, before, chosen, [old for old, _ in made], bool(here)):
            self._warn(name, f"{held}, so its versions are drafts.")
        elif sum(old.active for old in olds) > 1:
            self._warn(
                name, "Several versions were marked as active. The one that BabyAGI ran is active here."
            )
        activates = not held and chosen is not None and chosen.digest in approved
        for old, new in fresh:
            origin, past = Origin(imported=old.digest), Past(old.number, old.created_at)
            number = numbers[old.digest] = self._add(
                connection, new, origin, past, activates and old.digest in approved
            )
            if number != old.number:
                self._warn(f"{name}@{number}", f"It was version {old.number}, a number that is taken.")
            if needs := _beyond_secrets(new):
                self._warn(
                    f"{name}@{number}", f"It is a draft, with these grants proposed: {'; '.join(needs)}."
                )
        active = versions.find(connection, Reference(name))
        if activates and chosen and (active and active.number) != numbers[chosen.digest]:
            lifecycle.activate(connection, self._caller, Reference(name, numbers[chosen.digest]), _NOTE, True)
        return name, [numbers[old.digest] for old, _ in fresh]

    def _why_held(
        self,
        name: str,
        before: versions.StoredVersion | None,
        chosen: OldVersion | None,
        readable: list[OldVersion],
        known: bool,
    ) -> str | None:
        if not self._backend.settings.self_approval:
            return "FUNCTIONZ_SELF_APPROVAL is off"
        if before and not before.origin.imported:
            return f"This library has its own {before.reference}"
        if known and not before:
            return "It has no active version in this library"
        if chosen not in readable:
            return "Its active version cannot be read" if chosen else "It had no active version"
        return None


def _beyond_secrets(definition: Definition) -> list[str]:
    return list(grants_text(record_to_json(replace(definition.grants, secrets=[]))))

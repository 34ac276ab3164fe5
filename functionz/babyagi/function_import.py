"""Stores the functions of a BabyAGI database as versions, and decides which of them are approved and active."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from functionz import packs
from functionz.babyagi.backend import Backend
from functionz.babyagi.builtin_names import BUILT_IN, PACK_FUNCTIONS, REPLACEMENTS
from functionz.babyagi.database_reader import OldVersion
from functionz.babyagi.registration import declaration, pack_definitions
from functionz.babyagi.translation import Surroundings, Translation, translate
from functionz.catalog.dependencies import Resolver
from functionz.definitions.definition import Definition
from functionz.definitions.names import Reference, check_name
from functionz.errors import Conflict, InvalidInput
from functionz.records.phrases import grants_text
from functionz.records.statuses import VersionStatus
from functionz.records.transfer import Move, MovedFunction, Remark
from functionz.store import secrets, versions
from functionz.store.database import Connection
from functionz.store.versions import Origin, Past, StoredVersion
from functionz.values.json_form import record_to_json
from functionz.values.masks import Masker
from functionz.versions import lifecycle
from functionz.versions.change_reports import warnings_for

_APPROVAL_NOTE = "Imported from BabyAGI."
_BABYAGI_OWN_FUNCTIONS = {*BUILT_IN, *PACK_FUNCTIONS, *REPLACEMENTS}


@dataclass(frozen=True, slots=True)
class _TranslatedVersion:
    old: OldVersion
    definition: Definition
    pack_functions: set[str]


class FunctionImport:
    """Stores BabyAGI's functions within the caller's transaction, and adds what happened to the report."""

    def __init__(
        self,
        backend: Backend,
        connection: Connection,
        *,
        old_functions: Mapping[str, list[OldVersion]],
        old_modules: Collection[str],
        old_secret_names: Collection[str],
        masker: Masker,
        report: Move,
    ):
        self._caller = backend.caller
        self._settings = backend.settings
        self._connection = connection
        self._old_functions = old_functions
        self._old_modules = old_modules
        self._old_secret_names = old_secret_names
        self._masker = masker
        self._report = report
        self._translated_dependencies: dict[str, list[str]] = {}

    def run(self) -> None:
        """Store every version that is new, and the functions of the pack `babyagi` that any version uses."""
        stored: list[tuple[str, list[int]]] = []
        pack_functions: set[str] = set()
        for old_name, old_versions in self._old_functions.items():
            if old_name in _BABYAGI_OWN_FUNCTIONS:
                self._report_replaced(old_name, old_versions)
                continue
            translated = self._translate_function(old_name, old_versions)
            if not translated:
                continue
            name = translated[0].definition.name
            new_numbers = self._store_function(name, translated, old_versions)
            stored.append((name, new_numbers))
            for version in translated:
                pack_functions |= version.pack_functions

        if pack_functions:
            self._store_pack_functions(pack_functions)
        # This comes last, so that a dependency which is stored later is not reported as missing.
        for name, new_numbers in stored:
            self._report_stored(name, new_numbers)

    # Translating

    def _translate_function(self, name: str, old_versions: list[OldVersion]) -> list[_TranslatedVersion]:
        """Return the versions that can be read, by number, and report the others as skipped."""
        surroundings = Surroundings(
            dependencies_of=self._dependencies_of,
            secrets={*self._old_secret_names, *secrets.ciphertexts(self._connection)},
            modules=self._old_modules,
            workspace=packs.default_workspace(self._settings.home),
        )
        translated = []
        dependencies: list[str] = []
        for old in sorted(old_versions, key=lambda old: old.number):
            try:
                translation = self._translate_version(check_name(name), old, surroundings)
            except InvalidInput as error:
                self._skip(f"{name}@{old.number}", str(error))
                continue
            translated.append(_TranslatedVersion(old, translation.definition, translation.pack_functions))
            dependencies.extend(dependency.name for dependency in translation.definition.dependencies)
        if not old_versions:
            self._skip(name, "It has no versions.")
        self._translated_dependencies[name] = dependencies
        return translated

    def _dependencies_of(self, name: str) -> Sequence[str] | None:
        """Return a function's dependencies, or None if BabyAGI's database has no such function to import.

        One that is still to be translated counts as having none, so that a cycle is broken in one place only.
        """
        if name in self._translated_dependencies:
            return self._translated_dependencies[name]
        if name in self._old_functions and name not in _BABYAGI_OWN_FUNCTIONS:
            return []
        return None

    def _translate_version(self, name: str, old: OldVersion, surroundings: Surroundings) -> Translation:
        """Translate one version. If only its triggers are at fault, it is taken without them."""
        label = f"{name}@{old.number}"
        metadata = old.metadata if isinstance(old.metadata, dict) else None
        without_triggers = declaration(
            metadata=self._masker.value(metadata),
            imports=old.imports,
            dependencies=old.dependencies,
            key_dependencies=metadata.get("key_dependencies") if metadata else None,
        )
        try:
            triggers = declaration(triggers=old.triggers).triggers
            translation = translate(
                name, old.code, replace(without_triggers, triggers=triggers), surroundings
            )
        except InvalidInput as error:
            translation = translate(name, old.code, without_triggers, surroundings)
            self._skip(f"triggers of {label}", str(error))
        if self._masker.text(old.code) != old.code:
            self._warn(label, "Its code holds a secret's value, which whoever reads it can see.")
        return translation

    # Storing

    def _store_function(
        self, name: str, translated: list[_TranslatedVersion], old_versions: list[OldVersion]
    ) -> list[int]:
        """Store the versions that no earlier import has taken, and return the numbers that they get."""
        existing = versions.all_of(self._connection, name)
        active = versions.find(self._connection, Reference(name))
        number_by_digest = {version.origin.imported: version.number for version in existing}
        new_versions = [version for version in translated if version.old.digest not in number_by_digest]
        # Of several that are marked as active, BabyAGI runs the first.
        old_active = next((old for old in old_versions if old.is_active), None)

        if not new_versions:
            if active and old_active:
                number = number_by_digest.get(old_active.digest, active.number)
                if number != active.number:
                    self._warn(name, f"BabyAGI runs {name}@{number}. Here {active.reference} stays active.")
            return []

        reason_for_drafts = self._reason_for_drafts(existing, active, old_active, translated)
        if reason_for_drafts:
            self._warn(name, f"{reason_for_drafts}, so its versions are drafts.")
        elif sum(old.is_active for old in old_versions) > 1:
            self._warn(
                name, "Several versions were marked as active. The one that BabyAGI ran is active here."
            )

        # Approving a version makes it active. So none is approved unless BabyAGI's active one can end up active.
        approvable = _approvable_digests(existing, new_versions)
        to_activate = None
        if not reason_for_drafts and old_active and old_active.digest in approvable:
            to_activate = old_active

        for version in new_versions:
            approve = to_activate is not None and version.old.digest in approvable
            number_by_digest[version.old.digest] = self._store_version(name, version, approve)
        if to_activate:
            self._activate(name, number_by_digest[to_activate.digest])
        return [number_by_digest[version.old.digest] for version in new_versions]

    def _reason_for_drafts(
        self,
        existing: list[StoredVersion],
        active: StoredVersion | None,
        old_active: OldVersion | None,
        translated: list[_TranslatedVersion],
    ) -> str | None:
        """Return why all of a function's new versions must wait for a reviewer, or None if they need not."""
        if not self._settings.self_approval:
            return "FUNCTIONZ_SELF_APPROVAL is off"
        if active and not active.origin.imported:
            return f"This library has its own {active.reference}"
        if existing and not active:
            return "It has no active version in this library"
        if old_active is None:
            return "It had no active version"
        if all(version.old != old_active for version in translated):
            return "Its active version cannot be read"
        return None

    def _store_version(self, name: str, version: _TranslatedVersion, approve: bool) -> int:
        old = version.old
        origin = Origin(imported=old.digest)
        number = self._add(version.definition, origin, Past(old.number, old.created_at), approve)
        label = f"{name}@{number}"
        if number != old.number:
            self._warn(label, f"It was version {old.number}, a number that is taken.")
        grants = _grants_beyond_secrets(version.definition)
        if grants:
            self._warn(label, f"It is a draft, with these grants proposed: {'; '.join(grants)}.")
        return number

    def _store_pack_functions(self, names: Collection[str]) -> None:
        for definition in pack_definitions(self._settings.home):
            if definition.name in names and not versions.latest(self._connection, definition.name):
                self._add(definition, Origin(), Past(), approve=self._settings.self_approval)

    def _add(self, definition: Definition, origin: Origin, past: Past, approve: bool) -> int:
        with lifecycle.changing(self._connection, self._caller) as changeset:
            draft = changeset.draft(definition, origin, past)
            if approve:
                changeset.approve(draft.reference, _APPROVAL_NOTE, forced=True)
        if not approve and definition.grants.files and not self._report.dry_run:
            packs.ensure_workspace(self._settings.home)
        return draft.number

    def _activate(self, name: str, number: int) -> None:
        active = versions.find(self._connection, Reference(name))
        if active is None or active.number != number:
            with lifecycle.changing(self._connection, self._caller) as changeset:
                changeset.activate(Reference(name, number), _APPROVAL_NOTE, forced=True)

    # Reporting

    def _report_replaced(self, name: str, old_versions: list[OldVersion]) -> None:
        self._report.mapped.append(name)
        if len({old.code for old in old_versions}) > 1:
            self._skip(name, "It is one of BabyAGI's own, and was changed there. Ours takes its place.")

    def _report_stored(self, name: str, new_numbers: list[int]) -> None:
        active = versions.find(self._connection, Reference(name))
        drafts = versions.draft_numbers(self._connection, name)
        active_number = active.number if active else None
        self._report.functions.append(MovedFunction(name, new_numbers, active_number, drafts))
        if active is None:
            return
        try:
            closure = Resolver(self._connection).stored(active).closure()
            for warning in warnings_for(self._connection, active, closure):
                self._warn(str(active.reference), warning)
        except Conflict as error:
            self._warn(str(active.reference), str(error))

    def _skip(self, subject: str, reason: str) -> None:
        self._report.skipped.append(Remark(subject, self._masker.text(reason)))

    def _warn(self, subject: str, warning: str) -> None:
        self._report.warnings.append(Remark(subject, self._masker.text(warning)))


def _approvable_digests(
    existing: list[StoredVersion], new_versions: list[_TranslatedVersion]
) -> set[str | None]:
    """Return the digests of the versions that are approved already, or that need no grant but secrets."""
    digests = {version.origin.imported for version in existing if version.status == VersionStatus.APPROVED}
    for version in new_versions:
        if not _grants_beyond_secrets(version.definition):
            digests.add(version.old.digest)
    return digests


def _grants_beyond_secrets(definition: Definition) -> list[str]:
    """Return a phrase for each grant that is not a secret."""
    grants = replace(definition.grants, secrets=[])
    return grants_text(record_to_json(grants))

"""Adds BabyAGI functions to a library, with the rights of the backend's caller."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from functionz import packs
from functionz.access.callers import Caller
from functionz.babyagi.backend import Backend
from functionz.babyagi.builtin_names import PACK_FUNCTIONS
from functionz.babyagi.shapes import declared_of
from functionz.babyagi.translation import Surroundings, Translation, split_source, translate
from functionz.catalog.decisions import REGISTERED_AGAIN_NOTE
from functionz.catalog.dependencies import transitive_dependents
from functionz.catalog.lookup import look_up
from functionz.definitions.babyagi_option import Declared
from functionz.definitions.definition import Definition
from functionz.definitions.names import Reference, check_name, is_name
from functionz.definitions.reader import stated_options
from functionz.definitions.slicer import define_all
from functionz.records.functions import Change
from functionz.records.statuses import VersionStatus
from functionz.store import secrets, versions
from functionz.store.database import Connection
from functionz.store.versions import StoredVersion
from functionz.values.json_form import Json

# The translation makes these options from what a function declares, so an update does not carry them over.
_DERIVED_OPTIONS = ("name", "description", "depends", "after", "babyagi")
# A function that came from BabyAGI has these from its triggers and its metadata too.
_DERIVED_BABYAGI_OPTIONS = ("on", "labels")


@dataclass(frozen=True, slots=True)
class Registration:
    """A function as it is handed to BabyAGI."""

    name: str
    code: str
    declared: Declared
    context: str = ""
    """Python from the same program or pack, which may define names that the code uses."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """The function's options that were stated. They outrank those that are inferred."""


def declaration(
    metadata: Json = None,
    imports: Json = None,
    dependencies: Json = None,
    triggers: Json = None,
    key_dependencies: Json = None,
) -> Declared:
    """Check and return what a function declares. The parameters are those of BabyAGI's `register_function`."""
    return Declared.read(
        {
            "metadata": metadata,
            "imports": imports,
            "dependencies": dependencies,
            "triggers": triggers,
            "key_dependencies": key_dependencies,
        }
    )


def register(backend: Backend, registration: Registration, as_draft: bool) -> Change:
    """Store a function. It is a draft if it seems to need grants that its active version does not hold."""
    caller = backend.confirmed_caller()
    name = check_name(registration.name)
    caller.require("add")
    caller.require_name(name)
    with backend.database.snapshot() as connection:
        translation = _translate(connection, backend, registration)
        active = versions.find(connection, Reference(name))
        affected = [active, *transitive_dependents(connection, name)] if active else []
        all_versions = versions.all_of(connection, name)

    definition = translation.definition
    needs_review = not _holds_grants(active, translation.proposed_grants)
    if needs_review and active and not registration.options and _is_same_code(definition, active.definition):
        # A reviewer has given this very code other grants than those proposed.
        definition = active.definition
        needs_review = False

    if definition.grants.files:
        packs.ensure_workspace(backend.settings.home)
    if not as_draft:
        add_pack_functions(backend, translation.pack_functions)

    # A program registers its functions one by one, so for a moment a changed signature may not suit its callers.
    force = bool(affected) and all(_is_babyagi_without_examples(version) for version in affected)
    changes = backend.release.add(caller, [definition], force, as_drafts=as_draft or needs_review)
    change = changes[0]
    if change.changed and caller.can("review") and not as_draft:
        _reject_superseded_drafts(backend, caller, name, all_versions, change.version)
    return change


def updated_registration(
    backend: Backend, name: str, code: str | None = None, **fields: Json
) -> Registration:
    """Return a stored function's registration, with new code and new values for the fields of its declaration.

    Whatever is None or not given stays as it is.
    """
    with backend.database.connect() as connection:
        current = look_up(connection, backend.confirmed_caller(), Reference(check_name(name))).definition
    options = _without(stated_options(current), _DERIVED_OPTIONS)
    changed_fields = {field_name: value for field_name, value in fields.items() if value is not None}
    current_fields = asdict(declared_of(current))

    for secret in options.pop("secrets", ()):
        # The translation finds again those that BabyAGI code names. Any other must be declared.
        if not current.babyagi or secret not in current.source:
            current_fields["key_dependencies"].append(secret)
    if current.babyagi:
        options = _without(options, _DERIVED_BABYAGI_OPTIONS)
    elif "dependencies" not in changed_fields:
        # A declaration has only names, and would lose the pinned versions.
        options["depends"] = [str(dependency) for dependency in current.dependencies]

    context, current_code = split_source(current.source)
    if code is None:
        code = current_code
    declared = Declared.read(current_fields | changed_fields)
    return Registration(current.name, code, declared, context, options)


def registrations_needing_secret(backend: Backend, secret: str) -> Iterator[Registration]:
    """Yield the functions that were registered before the secret was set, and that turn out to use it."""
    definitions = list(backend.tool_catalog.all(backend.confirmed_caller()))
    for definition in definitions:
        if not definition.babyagi or secret not in definition.source or secret in definition.grants.secrets:
            continue
        registration = updated_registration(backend, definition.name)
        with backend.database.snapshot() as connection:
            translation = _translate(connection, backend, registration)
        if secret in translation.definition.grants.secrets:
            yield registration


def pack_definitions(home: Path) -> list[Definition]:
    """Return the functions of the pack `babyagi`."""
    return define_all(packs.source_of("babyagi", None, home), {})


def add_pack_functions(backend: Backend, names: Collection[str]) -> None:
    """Store those of the named functions that are in the pack `babyagi`, unless the library has ever had them.

    It does nothing unless the caller is an admin who may use every function.
    """
    caller = backend.confirmed_caller()
    wanted = PACK_FUNCTIONS.intersection(names)
    if not wanted or not caller.can("administer") or caller.allow:
        return
    with backend.database.connect() as connection:
        missing = {name for name in wanted if not versions.latest(connection, name)}
    if missing:
        pack = pack_definitions(backend.settings.home)
        definitions = [definition for definition in pack if definition.name in missing]
        backend.release.add(caller, definitions, force=False)


def _translate(connection: Connection, backend: Backend, registration: Registration) -> Translation:
    """Translate a registration among the functions that the caller sees, and the library's secrets."""

    def find_visible(name: str) -> StoredVersion | None:
        if is_name(name) and backend.caller.sees(name):
            return versions.shown(connection, name)
        return None

    def dependencies_of(name: str) -> Sequence[str] | None:
        version = find_visible(name)
        if version is None or not version.live:
            return None
        return [dependency.name for dependency in version.definition.dependencies]

    related_versions = list(versions.all_of(connection, registration.name))
    for dependency_name in registration.declared.dependencies:
        dependency = find_visible(dependency_name)
        if dependency:
            related_versions.append(dependency)
    modules: set[str] = set()
    for version in related_versions:
        modules.update(declared_of(version.definition).modules)

    surroundings = Surroundings(
        dependencies_of=dependencies_of,
        secrets=secrets.ciphertexts(connection),
        modules=modules,
        workspace=packs.default_workspace(backend.settings.home),
    )
    return translate(
        registration.name,
        registration.code,
        registration.declared,
        surroundings,
        context=registration.context,
        options=registration.options,
    )


def _holds_grants(version: StoredVersion | None, grants: Mapping[str, Any]) -> bool:
    """Tell whether the version has exactly these values for these grants."""
    held: Mapping[str, Any] = {}
    if version and not version.definition.remote:
        held = version.definition.options()
    return all(held.get(grant) == value for grant, value in grants.items())


def _is_same_code(new: Definition, old: Definition) -> bool:
    return (
        new.source == old.source and new.babyagi == old.babyagi and new.grants.secrets == old.grants.secrets
    )


def _is_babyagi_without_examples(version: StoredVersion) -> bool:
    return bool(version.definition.babyagi) and not version.definition.examples


def _reject_superseded_drafts(
    backend: Backend, caller: Caller, name: str, earlier_versions: list[StoredVersion], new_number: int
) -> None:
    """Reject the drafts that this caller's earlier registrations of the function left behind."""
    for version in earlier_versions:
        if version.status != VersionStatus.DRAFT or version.number == new_number:
            continue
        if version.definition.babyagi and version.created_by == caller.name:
            note = f"{REGISTERED_AGAIN_NOTE} {name}@{new_number}."
            backend.library.reject(name, version.number, note=note)


def _without(options: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name not in names}

"""Adds BabyAGI functions to a library, with the rights of whoever it is acting as."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from functionz import packs
from functionz.babyagi.backend import Backend
from functionz.babyagi.builtin_names import IN_THE_PACK
from functionz.babyagi.shapes import declared_of
from functionz.babyagi.translation import Surroundings, Translation, parts_of, translate
from functionz.catalog.dependencies import dependents
from functionz.catalog.lookup import look_up
from functionz.definitions.babyagi_option import Declared
from functionz.definitions.definition import Definition
from functionz.definitions.names import Reference, check_name, is_name
from functionz.definitions.slicer import define_all
from functionz.records.functions import Change
from functionz.records.statuses import VersionStatus
from functionz.store import secrets, versions
from functionz.store.database import Connection
from functionz.store.versions import StoredVersion

_DERIVED = ("name", "description", "depends", "after", "babyagi")


@dataclass(frozen=True, slots=True)
class Registration:
    name: str
    code: str
    declared: Declared
    context: str = ""
    options: Mapping[str, Any] = field(default_factory=dict)


def add_from_the_pack(backend: Backend, names: Collection[str]) -> None:
    """Those that the library has never had. Only an admin's code brings them in."""
    caller = backend.confirmed_caller()
    if not IN_THE_PACK.intersection(names) or not caller.can("administer") or caller.allow:
        return
    with backend.database.connect() as connection:
        lacking = {name for name in names if name in IN_THE_PACK and not versions.latest(connection, name)}
    if lacking:
        pack = define_all(packs.source_of("babyagi", None, backend.settings.home), {})
        backend.release.add(caller, [definition for definition in pack if definition.name in lacking], False)


def _translated(connection: Connection, backend: Backend, wanted: Registration) -> Translation:
    def find(name: str) -> StoredVersion | None:
        return versions.shown(connection, name) if is_name(name) and backend.caller.sees(name) else None

    def dependencies_of(name: str) -> Sequence[str] | None:
        shown = find(name)
        return [needed.name for needed in shown.definition.dependencies] if shown and shown.live else None

    earlier = versions.all_of(connection, wanted.name)
    needed = filter(None, map(find, wanted.declared.dependencies))
    modules = {module for v in (*earlier, *needed) for module in declared_of(v.definition).modules}
    workspace = packs.usual_workspace(backend.settings.home)
    around = Surroundings(dependencies_of, secrets.ciphertexts(connection), modules, workspace)
    return translate(wanted.name, wanted.code, wanted.declared, around, wanted.context, wanted.options)


def _is_within(proposed: Mapping[str, Any], active: Definition | None) -> bool:
    held = active.options() if active and not active.remote else {}
    return all(held.get(grant) == value for grant, value in proposed.items())


def _same_code(new: Definition, old: Definition) -> bool:
    return (new.source, new.babyagi, new.grants.secrets) == (old.source, old.babyagi, old.grants.secrets)


def register(backend: Backend, wanted: Registration, as_draft: bool) -> Change:
    """Grants that were inferred, and that the active version does not hold already, make it a draft."""
    caller, name = backend.confirmed_caller(), check_name(wanted.name)
    caller.require("add")
    caller.require_name(name)
    with backend.database.snapshot() as connection:
        made = _translated(connection, backend, wanted)
        active = versions.find(connection, Reference(name))
        touched = [active, *dependents(connection, name)] if active else []
        older = [v for v in versions.all_of(connection, name) if v.status == VersionStatus.DRAFT]
    definition, proposes = (
        made.definition,
        not _is_within(made.proposed, active.definition if active else None),
    )
    if proposes and active and not wanted.options and _same_code(definition, active.definition):
        # A reviewer has given this very code other grants than those proposed.
        definition, proposes = active.definition, False
    if definition.grants.files:
        packs.workspace_of(backend.settings.home)
    if not as_draft:
        add_from_the_pack(backend, made.from_the_pack)
    # A program registers its functions one by one, so for a moment a changed signature may not suit its callers.
    force = bool(touched) and all(v.definition.babyagi and not v.definition.examples for v in touched)
    change = backend.release.add(caller, [definition], force, as_drafts=as_draft or proposes)[0]
    for old in older if change.changed and caller.can("review") and not as_draft else ():
        if old.number != change.version and old.definition.babyagi and old.created_by == caller.name:
            backend.library.reject(
                name, old.number, note=f"It was registered again, as {name}@{change.version}."
            )
    return change


def revised(backend: Backend, name: str, code: str | None = None, **given: Any) -> Registration:
    """The function as it stands, with what is given in place of what it had. Nothing else is lost."""
    with backend.database.connect() as connection:
        base = look_up(connection, backend.confirmed_caller(), Reference(check_name(name))).definition
    options = {key: value for key, value in base.stated_options().items() if key not in _DERIVED}
    changed, now = (
        {key: value for key, value in given.items() if value is not None},
        asdict(declared_of(base)),
    )
    # Those that the code names are found again. Any other was declared, here or by the option.
    unnamed = (
        secret for secret in options.pop("secrets", ()) if not base.babyagi or secret not in base.source
    )
    now["key_dependencies"] += unnamed
    if base.babyagi:
        options = {key: value for key, value in options.items() if key not in ("on", "labels")}
    elif "dependencies" not in changed:
        options["depends"] = list(map(str, base.dependencies))
    context, stored = parts_of(base.source)
    return Registration(
        base.name, stored if code is None else code, Declared.read(now | changed), context, options
    )


def regranted(backend: Backend, secret: str) -> Iterator[Registration]:
    """The functions that were registered before the secret was set, and that turn out to use it."""
    for definition in list(backend.tool_catalog.all(backend.confirmed_caller())):
        if definition.babyagi and secret in definition.source and secret not in definition.grants.secrets:
            wanted = revised(backend, definition.name)
            with backend.database.snapshot() as connection:
                made = _translated(connection, backend, wanted)
            if secret in made.definition.grants.secrets:
                yield wanted

"""Lays versions out as a package of plain Python, a module for each. The same versions always give the same files."""

import hashlib
import re
from collections import Counter, defaultdict
from importlib import resources

from functionz.definitions.definition import Definition
from functionz.definitions.names import Reference
from functionz.definitions.slicer import shared_classes
from functionz.records.statuses import VersionStatus
from functionz.store.versions import StoredVersion
from functionz.transfer.export_format import HEADING, LINE_WIDTH, ExportedFunction, literal, render_file

# Names that the package uses itself, or that Windows does.
_RESERVED_NAME = re.compile(r"__\w+__|_functionz|_tables|con|prn|aux|nul|(com|lpt)\d", re.IGNORECASE)
_HASH_CHARS = 8


class ExportPackage:
    """The files of an export, in which each function imports its dependencies from the modules beside it."""

    def __init__(self, versions: list[StoredVersion], pins: set[Reference]):
        """Take versions in the order of name and number, and the references that any of them is pinned to."""
        self._versions = versions
        self._module_names = _module_names(versions)
        self._active = {version.name: version for version in versions if version.active}
        self._pinned = {version.reference: version for version in versions if version.reference in pins}
        self._first_drafts: dict[str, StoredVersion] = {}
        for version in versions:
            if version.status == VersionStatus.DRAFT:
                self._first_drafts.setdefault(version.name, version)

    def files(self) -> dict[str, str]:
        """Return the text of each file by its name, in the order of the names."""
        files = {}
        for version in self._versions:
            files[f"{self._module_names[version.reference]}.py"] = self._function_file(version)
        files["__init__.py"] = self._init_file()
        files["_functionz.py"] = _copy_of("functionz.transfer", "standalone.py")
        if any("read_table" in version.definition.source for version in self._versions):
            files["_tables.py"] = _copy_of("functionz", "tables.py")
        return dict(sorted(files.items()))

    def _init_file(self) -> str:
        """Return `__init__.py`, which offers each active function under its name."""
        locations = {}
        for name, version in self._active.items():
            locations[name] = f"{self._module_names[version.reference]}:{version.definition.entry}"
        listing = literal(locations, indent="    ", columns_used=LINE_WIDTH)
        return f"{HEADING}from . import _functionz\n\n_functionz.offer(\n    __name__,\n    {listing},\n)\n"

    def _function_file(self, version: StoredVersion) -> str:
        definition = version.definition
        dependencies = self._exported_dependencies(version)

        lines_above = [self._import_line(dependency) for dependency in dependencies]
        setup_lines = [*_namespace_lines(dependencies), *_secret_lines(definition)]
        if setup_lines:
            lines_above = ["from . import _functionz", *lines_above, "", *setup_lines]
        lines_below = self._shared_class_imports(definition, dependencies)

        function = ExportedFunction(
            definition,
            is_draft=version.status == VersionStatus.DRAFT,
            is_active=version.active,
            pinned_number=version.number if version.reference in self._pinned else None,
        )
        return render_file(function, lines_above, lines_below)

    def _exported_dependencies(self, version: StoredVersion) -> list[StoredVersion]:
        """Return the versions that this one calls, as far as they are in the export."""
        dependencies = []
        for reference in version.definition.dependencies:
            if reference.version:
                dependency = self._pinned.get(reference)
            else:
                dependency = self._active.get(reference.name)
                if dependency is None and version.status == VersionStatus.DRAFT:
                    dependency = self._first_drafts.get(reference.name)
            if dependency:
                dependencies.append(dependency)
        return dependencies

    def _import_line(self, dependency: StoredVersion) -> str:
        entry = dependency.definition.entry
        line = f"from .{self._module_names[dependency.reference]} import {entry}"
        alias = _alias_of(dependency.name)
        if alias != entry:
            line += f" as {alias}"
        return line

    def _shared_class_imports(self, definition: Definition, dependencies: list[StoredVersion]) -> list[str]:
        """Return imports that make functions cut from one file use one copy of its classes, as in a worker."""
        sources = {index: dependency.definition.source for index, dependency in enumerate(dependencies)}
        _, owner_by_class = shared_classes(definition.source, sources)
        lines = []
        for class_name, index in owner_by_class.items():
            module = self._module_names[dependencies[index].reference]
            lines.append(f"from .{module} import {class_name}")
        return lines


def _module_names(versions: list[StoredVersion]) -> dict[Reference, str]:
    """Return a module name for each version. Where the plain name will not do, a hash is added to it."""
    suffixes = _module_suffixes(versions)
    plain_names = {}
    for version in versions:
        plain_names[version.reference] = version.name.replace(".", "__") + suffixes[version.reference]
    # Some file systems ignore case.
    name_counts = Counter(name.lower() for name in plain_names.values())
    namespaces = {version.name.partition(".")[0] for version in versions if "." in version.name}

    module_names = {}
    for version in versions:
        name = plain_names[version.reference]
        is_taken = name_counts[name.lower()] > 1 or name in namespaces or _RESERVED_NAME.fullmatch(name)
        if is_taken or not name.isascii():
            ascii_name = re.sub("[^A-Za-z0-9_]", "_", name)
            label = f"{version.name} {suffixes[version.reference]}"
            digest = hashlib.sha256(label.encode()).hexdigest()
            name = f"{ascii_name}_{digest[:_HASH_CHARS]}"
        module_names[version.reference] = name
    return module_names


def _module_suffixes(versions: list[StoredVersion]) -> dict[Reference, str]:
    """Return what tells a function's versions apart: nothing for the active one, `__v3`, `__draft`, `__draft_2`."""
    suffixes = {}
    draft_counts: Counter[str] = Counter()
    for version in versions:
        if version.status == VersionStatus.DRAFT:
            draft_counts[version.name] += 1
            count = draft_counts[version.name]
            suffix = "__draft" if count == 1 else f"__draft_{count}"
        elif version.active:
            suffix = ""
        else:
            suffix = f"__v{version.number}"
        suffixes[version.reference] = suffix
    return suffixes


def _alias_of(function_name: str) -> str:
    """Return the name that a dependency is imported under: `search`, or `_crm_search` for `crm.search`."""
    namespace, _, short_name = function_name.rpartition(".")
    return f"_{namespace}_{short_name}" if namespace else short_name


def _namespace_lines(dependencies: list[StoredVersion]) -> list[str]:
    """Return the lines that let the source call dependencies by dotted names, such as `crm.search(...)`."""
    members_by_namespace = defaultdict(list)
    for dependency in dependencies:
        namespace, _, short_name = dependency.name.rpartition(".")
        if namespace:
            members_by_namespace[namespace].append(f"{short_name}={_alias_of(dependency.name)}")
    return [
        f"{namespace} = _functionz.namespace({', '.join(members)})"
        for namespace, members in members_by_namespace.items()
    ]


def _secret_lines(definition: Definition) -> list[str]:
    """Return the line that makes the function's secrets global names, if it has any."""
    if not definition.grants.secrets:
        return []
    names = ", ".join(literal(name) for name in definition.grants.secrets)
    return [f"globals().update(_functionz.secrets({names}))"]


def _copy_of(package: str, file_name: str) -> str:
    return HEADING + (resources.files(package) / file_name).read_text("utf-8")

"""Works out what an import would change, and which functions `--prune` would retire. It runs and writes nothing."""

from collections.abc import Collection, Iterable

from functionz.access.callers import Caller
from functionz.definitions.definition import Definition
from functionz.definitions.names import Reference
from functionz.errors import Conflict
from functionz.records.statuses import VersionStatus
from functionz.records.transfer import PlanStep
from functionz.store import versions
from functionz.store.database import Connection
from functionz.store.version_cache import VersionCache
from functionz.store.versions import StoredVersion
from functionz.transfer.export_format import ExportedFunction, render_file
from functionz.versions import lifecycle
from functionz.versions.diffs import unified


def step_for_active(cache: VersionCache, definition: Definition, approves: bool) -> PlanStep:
    """Return what becomes of the folder's active version. Unless the importer `approves`, it is a draft."""
    stored = lifecycle.unchanged(cache, definition)
    if stored and not (approves and stored.status == VersionStatus.DRAFT):
        return PlanStep("unchanged", definition.name, warning=_why_inactive(stored))
    if not approves:
        return step_for_draft(cache, definition)
    active = cache.find(Reference(definition.name))
    return PlanStep("update" if active else "add", definition.name, _diff(active, definition))


def _why_inactive(stored: StoredVersion) -> str | None:
    if stored.active:
        return None
    if stored.status == VersionStatus.DRAFT:
        return f"The folder has {stored.reference}, which waits for a reviewer."
    return f"The folder has a version that was rolled back. To run it: functionz activate {stored.reference}"


def step_for_draft(cache: VersionCache, definition: Definition) -> PlanStep:
    """Return the step that adds a draft."""
    active = cache.find(Reference(definition.name))
    return PlanStep("draft", definition.name, _diff(active, definition))


def _diff(active: StoredVersion | None, definition: Definition) -> str:
    """Compare the two as exported files, which hold the options and the examples too."""
    new_text = render_file(ExportedFunction(definition))
    if active is None:
        return unified("", new_text, "nothing", definition.name)
    old_text = render_file(ExportedFunction(active.definition))
    return unified(old_text, new_text, str(active.reference), definition.name)


def check_prunable(
    connection: Connection, caller: Caller, pruned: Collection[str], incoming: Iterable[Definition]
) -> None:
    """Raise Conflict if a function that stays, as it will be after the import, depends on one that is pruned."""
    staying = {version.name: version.definition for version in versions.all_active(connection)}
    staying.update((definition.name, definition) for definition in incoming)
    for name, definition in staying.items():
        needed = [dependency.name for dependency in definition.dependencies if dependency.name in pruned]
        if needed and name not in pruned:
            user = name if caller.sees(name) else "another function"
            raise Conflict(f"Nothing was imported. The folder lacks {needed[0]}, but {user} depends on it.")


def check_nothing_waits(plan: list[PlanStep], active_in_folder: Collection[str]) -> None:
    """Raise Conflict if a function would be retired at once, while what may replace it waits for a reviewer."""
    for step in plan:
        if step.name in active_in_folder and step.action == "draft":
            raise Conflict(
                f"Nothing was imported, because {step.name} would be only a draft while others are retired. "
                "Import without pruning, have the drafts approved, and then prune."
            )

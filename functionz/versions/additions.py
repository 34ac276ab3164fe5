"""The adding of a batch of definitions: running their examples, and storing those that have changed."""

from collections.abc import Iterable, Sequence

from functionz.access.callers import Caller
from functionz.catalog.dependencies import Trial
from functionz.definitions.definition import Definition
from functionz.definitions.names import Reference
from functionz.engine.attempts import attempt
from functionz.engine.engine import Engine
from functionz.engine.modes import Mode
from functionz.engine.runs import RunOptions
from functionz.errors import ExampleFailed, NeedsGrants, PolicyRefused, Unconfined
from functionz.records.functions import Change
from functionz.records.statuses import VersionStatus
from functionz.store.version_cache import VersionCache
from functionz.store.versions import Origin, Past, StoredVersion
from functionz.versions import lifecycle
from functionz.versions.change_reports import ChangeReports
from functionz.versions.lifecycle import Changeset

_NOT_RUN = "Its examples were not run."


class Addition:
    """One call of `Release.add`, which explains the arguments. With `approve`, the versions become active."""

    def __init__(
        self,
        caller: Caller,
        definitions: Sequence[Definition],
        *,
        approve: bool,
        force: bool,
        base: StoredVersion | None,
        number: int,
    ):
        self._caller = caller
        self._definitions = definitions
        self._by_name = {definition.name: definition for definition in definitions}
        self._approve = approve
        self._force = force
        self._base = base
        self._number = number
        self._why_untested: dict[str, str] = {}
        # An edit of a draft goes on using the drafts that the draft was tested with.
        self._helper_drafts: dict[str, int] = {}
        if base and base.status == VersionStatus.DRAFT:
            self._helper_drafts = base.origin.tested_with

    def _stored_already(self, cache: VersionCache, definition: Definition) -> StoredVersion | None:
        if self._number:
            return None
        return lifecycle.unchanged(cache, definition)

    def changed_definitions(self, cache: VersionCache) -> list[Definition]:
        """Return the definitions that will make a new version."""
        cache.load_functions(self._by_name)
        return [new for new in self._definitions if not self._stored_already(cache, new)]

    def to_activate(self, cache: VersionCache) -> list[Definition]:
        """Return the definitions that will become active."""
        if not self._approve:
            return []
        cache.load_functions(self._by_name)
        incoming = []
        for definition in self._definitions:
            stored = self._stored_already(cache, definition)
            if stored is None or stored.status == VersionStatus.DRAFT:
                incoming.append(definition)
        return incoming

    def run_examples(self, engine: Engine, definitions: Iterable[Definition]) -> None:
        """Raise ExampleFailed if an example fails. Examples that cannot be run yet become a warning."""
        for definition in definitions:
            why_untested = self._run_examples_of(engine, definition)
            if why_untested:
                self._why_untested[definition.name] = why_untested

    def skip_examples(self, definitions: Iterable[Definition]) -> None:
        """Give each of the definitions that has examples a warning that they were not run."""
        for definition in definitions:
            if definition.examples:
                self._why_untested[definition.name] = _NOT_RUN

    def _run_examples_of(self, engine: Engine, definition: Definition) -> str | None:
        """Return why the examples could not be run, or None if all of them passed."""
        trial = Trial(definition, self._by_name, self._helper_drafts, vouched=self._approve)
        for example in definition.examples:
            try:
                tried = attempt(engine, self._caller, trial, example, RunOptions(Mode.TEST))
            except Unconfined as error:
                return f"{_NOT_RUN} {error}"
            if isinstance(tried.error, NeedsGrants | PolicyRefused):
                return f"{_NOT_RUN} {tried.error}"
            if tried.could_not_run:
                return f"{_NOT_RUN} Something that it needs is missing."
            if not tried.passed:
                raise ExampleFailed(
                    f"Nothing was stored, because an example fails: {tried.describe(definition.name)}",
                    execution_id=tried.error.execution_id if tried.error else None,
                )
        return None

    def plan(self, changeset: Changeset, warnings: list[str]) -> list[Change]:
        """Add the versions to a changeset, and report each with the given warnings and its own."""
        cache = changeset.cache
        cache.load_functions(self._by_name)
        numbers: dict[str, int] = {}
        changed: set[str] = set()
        pending_drafts = dict(self._helper_drafts)
        for definition in _in_dependency_order(self._definitions):
            name = definition.name
            stored = self._stored_already(cache, definition)
            if stored:
                numbers[name] = stored.number
            else:
                numbers[name] = self._add_draft(changeset, definition, pending_drafts)
                changed.add(name)
            if stored and stored.status != VersionStatus.DRAFT:
                continue
            if self._approve:
                changeset.approve(Reference(name, numbers[name]), note=None, forced=self._force)
                changed.add(name)
            else:
                pending_drafts[name] = numbers[name]

        cache.load_dependencies(self._definitions)
        reports = ChangeReports(cache, self._caller)
        changes = []
        for name in self._by_name:
            own_warnings = list(warnings)
            if name in self._why_untested:
                own_warnings.append(self._why_untested[name])
            reference = Reference(name, numbers[name])
            changes.append(reports.of(reference, name in changed, own_warnings))
        return changes

    def _add_draft(self, changeset: Changeset, definition: Definition, pending_drafts: dict[str, int]) -> int:
        is_tested = bool(definition.examples) and definition.name not in self._why_untested
        origin = Origin(
            evidence="examples" if is_tested else "none",
            tested_with=lifecycle.tested_with(definition, pending_drafts),
            based_on=self._base.number if self._base else None,
        )
        return changeset.draft(definition, origin, Past(self._number)).number


def _in_dependency_order(definitions: Iterable[Definition]) -> list[Definition]:
    """Return the definitions with each after those among them that it depends on."""
    waiting = {definition.name: definition for definition in definitions}
    ordered = []

    def take(name: str) -> None:
        definition = waiting.pop(name, None)
        if definition is None:
            return
        for dependency in definition.dependencies:
            take(dependency.name)
        ordered.append(definition)

    for name in list(waiting):
        take(name)
    return ordered

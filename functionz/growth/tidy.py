"""Proposes which functions a library could merge or retire. It changes nothing."""

import datetime as dt
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from functionz import limits
from functionz.access.callers import Caller
from functionz.catalog.dependencies import transitive_dependents
from functionz.growth.bench import Bench
from functionz.growth.checks.comparison import can_stand_in, comparison_inputs
from functionz.growth.context import Services
from functionz.llm.downloads import Report
from functionz.records.functions import Proposal
from functionz.store import usage, versions
from functionz.store.database import Connection
from functionz.store.versions import StoredVersion
from functionz.values import inputs

_NEIGHBOURS = 10


@dataclass(frozen=True, slots=True)
class _Usage:
    """How much an active function is used."""

    version: StoredVersion
    calls: int
    last_call: dt.datetime | None
    dependents: list[str]
    is_wired: bool
    """Whether it has a trigger, a listener or a pending draft. Such a function is always kept."""

    @property
    def priority(self) -> tuple[bool, int, int, int]:
        """Of two functions that are alike, the one that is harder to replace stays, and else the older."""
        return self.is_wired, len(self.dependents), self.calls, -self.version.id


def tidy(services: Services, caller: Caller, unused_since: inputs.When, report: Report) -> list[Proposal]:
    """Return proposals to merge functions that behave alike, and to retire those that are not used."""
    cutoff = inputs.moment(unused_since)
    with services.database.snapshot() as connection:
        functions = [_usage_of(connection, caller, version) for version in _active(connection, caller)]
    functions.sort(key=lambda function: function.priority, reverse=True)

    merges = _propose_merges(services, caller, functions, report)
    in_a_merge = {merge.name for merge in merges} | {merge.into for merge in merges}
    retirements = _propose_retirements(functions, cutoff, in_a_merge)
    return sorted([*merges, *retirements], key=lambda proposal: (proposal.action, proposal.name))


def _active(connection: Connection, caller: Caller) -> Iterator[StoredVersion]:
    """Yield the active version of each function that the caller may see."""
    after = ""
    while page := versions.page_of_functions(connection, after, limits.PAGE_ITEMS, False).items:
        after = page[-1].name
        for version in page:
            if version.active and caller.sees(version.name):
                yield version


def _usage_of(connection: Connection, caller: Caller, version: StoredVersion) -> _Usage:
    dependent_names = [
        dependent.name if caller.sees(dependent.name) else "another"
        for dependent in transitive_dependents(connection, version.name, pinned_too=True)
    ]
    listeners = versions.listeners(connection, None, version.name)
    is_wired = bool(
        version.definition.triggers or listeners or versions.draft_numbers(connection, version.name)
    )
    calls, last_call = usage.total(connection, version.name)
    return _Usage(version, calls, last_call, dependent_names, is_wired)


def _propose_merges(
    services: Services, caller: Caller, by_priority: list[_Usage], report: Report
) -> list[Proposal]:
    """Propose to merge each function into one of higher priority that can replace it."""
    kept: dict[str, StoredVersion] = {}
    proposals = []
    for function in by_priority:
        name = function.version.name
        replacement = _find_replacement(services, caller, function, kept, report)
        if replacement:
            reason = f"It behaves like {replacement}."
            proposals.append(Proposal("merge", name, replacement, reason, function.dependents))
        else:
            kept[name] = function.version
    return proposals


def _find_replacement(
    services: Services, caller: Caller, function: _Usage, kept: Mapping[str, StoredVersion], report: Report
) -> str | None:
    """Return the name of a kept function that can replace this one, and does not depend on it."""
    version = function.version
    if function.is_wired or not version.definition.harmless:
        return None
    bench = Bench(services.engine, caller)
    search_text = f"{version.name}: {version.definition.summary}"
    for neighbour in services.index.nominate(caller, search_text, _NEIGHBOURS, _NEIGHBOURS, report):
        if neighbour.name not in kept or neighbour.name in function.dependents:
            continue
        if _can_be_replaced(bench, version, replacement=kept[neighbour.name]):
            return neighbour.name
    return None


def _can_be_replaced(bench: Bench, version: StoredVersion, replacement: StoredVersion) -> bool:
    definition = version.definition
    if not replacement.definition.harmless:
        return False
    # The samples would not show what an optional parameter does.
    if len(definition.parameters) != len(definition.required):
        return False
    if len(definition.required) > len(replacement.definition.parameters):
        return False

    samples = comparison_inputs(bench, version, replacement, definition.examples)
    if not can_stand_in(bench, original=version, substitute=replacement, inputs=samples):
        return False
    # That allows for a few inputs on which only the replacement fails. A merge allows for none.
    for sample in samples:
        if bench.run_sample(replacement, sample).error and not bench.run_sample(version, sample).error:
            return False
    return True


def _propose_retirements(
    functions: list[_Usage], cutoff: dt.datetime | None, in_a_merge: Collection[str | None]
) -> list[Proposal]:
    """Propose to retire each function that nothing needs, and that was neither called nor approved lately."""
    proposals = []
    for function in functions:
        name = function.version.name
        last_activity = max(moment for moment in (function.last_call, function.version.decided_at) if moment)
        is_needed = name in in_a_merge or function.is_wired or bool(function.dependents)
        if is_needed or cutoff is None or last_activity >= cutoff:
            continue
        if function.last_call:
            reason = f"It was last called on {function.last_call:%Y-%m-%d}."
        else:
            reason = "It has never been called."
        proposals.append(Proposal("retire", name, None, reason, []))
    return proposals

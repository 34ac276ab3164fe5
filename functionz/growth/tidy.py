"""Proposes what a library could do without. It changes nothing."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import dataclass

from functionz import limits
from functionz.access.callers import Caller
from functionz.catalog.dependencies import dependents
from functionz.growth.bench import Bench
from functionz.growth.checks.comparison import alike, inputs_for
from functionz.growth.context import Services
from functionz.llm.downloads import Report
from functionz.records.functions import Proposal
from functionz.store import usage, versions
from functionz.store.database import Connection
from functionz.store.versions import StoredVersion
from functionz.values import inputs

_NEIGHBOURS = 10


@dataclass(frozen=True, slots=True)
class _Use:
    version: StoredVersion
    calls: int
    last_call: dt.datetime | None
    dependents: list[str]
    wired: bool
    """Whether it has a trigger, a listener or a pending draft."""

    @property
    def standing(self) -> tuple[object, ...]:
        """Of two that are alike, the one that is harder to replace stays, and else the older."""
        return self.wired, len(self.dependents), self.calls, -self.version.id


def _uses(connection: Connection, caller: Caller) -> Iterator[_Use]:
    after = ""
    while page := versions.page_of_functions(connection, after, limits.PAGE_ITEMS, False).items:
        after = page[-1].name
        for version in (version for version in page if version.active and caller.sees(version.name)):
            users = [user.name for user in dependents(connection, version.name, pinned_too=True)]
            heard = versions.listeners(connection, None, version.name)
            wired = bool(
                version.definition.triggers or heard or versions.draft_numbers(connection, version.name)
            )
            shown = [name if caller.sees(name) else "another" for name in users]
            yield _Use(version, *usage.total(connection, version.name), shown, wired)


def tidy(services: Services, caller: Caller, unused_since: inputs.When, report: Report) -> list[Proposal]:
    since = inputs.moment(unused_since)
    with services.database.snapshot() as connection:
        uses = sorted(_uses(connection, caller), key=lambda use: use.standing, reverse=True)
    kept: dict[str, StoredVersion] = {}
    proposals = []
    for use in uses:
        version, name = use.version, use.version.name
        if not use.wired and (twin := _twin(services, caller, use, kept, report)):
            proposals.append(Proposal("merge", name, twin, f"It behaves like {twin}.", use.dependents))
        else:
            kept[name] = version
    absorbing = {proposal.into for proposal in proposals}
    for use in uses:
        name, latest = use.version.name, max(filter(None, (use.last_call, use.version.decided_at)))
        if (
            name in kept
            and name not in absorbing
            and not (use.wired or use.dependents)
            and since
            and latest < since
        ):
            reason = (
                f"It was last called on {use.last_call:%Y-%m-%d}."
                if use.last_call
                else "It has never been called."
            )
            proposals.append(Proposal("retire", name, None, reason, []))
    return sorted(proposals, key=lambda proposal: (proposal.action, proposal.name))


def _twin(
    services: Services, caller: Caller, use: _Use, kept: dict[str, StoredVersion], report: Report
) -> str | None:
    version = use.version
    definition, bench = version.definition, Bench(services.engine, caller)
    if not definition.harmless:
        return None
    near = services.index.nominate(
        caller, f"{version.name}: {definition.summary}", _NEIGHBOURS, _NEIGHBOURS, report
    )
    for other in (
        kept[listing.name] for listing in near if listing.name in kept and listing.name not in use.dependents
    ):
        # The samples would not show what an optional parameter does.
        if other.definition.harmless and len(definition.parameters) == len(definition.required) <= len(
            other.definition.parameters
        ):
            samples = inputs_for(bench, version, other, definition.examples)
            if alike(bench, version, other, samples) and not any(
                bench.sample(other, one).error and not bench.sample(version, one).error for one in samples
            ):
                return other.name
    return None

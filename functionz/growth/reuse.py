"""Embeddings nominate, execution decides."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from functionz.catalog.closure import Trial
from functionz.engine.calls import Target
from functionz.engine.checks import Attempt
from functionz.errors import InvalidInput, TimedOut
from functionz.growth.evidence import is_strong
from functionz.growth.samples import sample_inputs
from functionz.growth.work import Work
from functionz.spec.arguments import Validator, by_name
from functionz.spec.examples import Example, same
from functionz.spec.names import Reference
from functionz.spec.values import brief
from functionz.store import versions
from functionz.store.versions import StoredVersion

# Ten are run. More are nominated, since a function whose parameters do not fit costs nothing to pass over.
_TRIED = 10
_NOMINATED = 50
_ENOUGH_AGREEMENTS = 4
_EXPLAINED = 3
# A small model works whatever it is shown into its plan, so unrelated functions are kept from it.
_RELATED = 5
_RELATED_SCORE = 0.35


@dataclass(frozen=True, slots=True)
class Match:
    version: StoredVersion
    attempts: list[Attempt]


def nominate(work: Work, text: str) -> list[StoredVersion]:
    """The nearest functions that the requester may see, pending drafts included."""
    index = work.means.index
    listings = work.uncounted(
        lambda: index.nominate(work.caller, text, _NOMINATED, _TRIED, work.report_loading)
    )
    return _load(work, [Reference(listing.name, listing.number) for listing in listings])


def related(work: Work, text: str) -> list[StoredVersion]:
    """The few functions that are worth showing to a planner."""
    hits = work.uncounted(lambda: work.means.index.search(work.caller, text, _RELATED, work.report_loading))
    return _load(work, [Reference(hit.name, hit.version) for hit in hits if hit.score >= _RELATED_SCORE])


def _load(work: Work, references: list[Reference]) -> list[StoredVersion]:
    with work.means.database.snapshot() as connection:
        found = (versions.find(connection, reference) for reference in references)
        return [version for version in found if version and version.live]


def _fitting(nominees: Sequence[StoredVersion], examples: Sequence[Example]) -> Iterator[StoredVersion]:
    def fits(version: StoredVersion) -> bool:
        if not version.definition.harmless:
            return False
        validator = Validator(version.definition)
        try:
            for example in examples:
                validator.check(by_name(version.definition, example.args, example.kwargs))
        except InvalidInput:
            return False
        return True

    return islice(filter(fits, nominees), _TRIED)


def _until_failure(work: Work, version: StoredVersion, examples: Sequence[Example]) -> list[Attempt]:
    attempts = []
    for example in examples:
        attempts.append(work.attempt(version.reference, example, "probe"))
        if not attempts[-1].passed:
            break
    return attempts


def passing(work: Work, version: StoredVersion, examples: Sequence[Example]) -> Match | None:
    attempts = _until_failure(work, version, examples)
    return Match(version, attempts) if all(attempt.passed for attempt in attempts) else None


def _why_none(work: Work, nominees: Sequence[StoredVersion], tried: list[Match]) -> str:
    if not tried:
        signatures = "; ".join(version.definition.signature for version in nominees[:_EXPLAINED])
        return f"No function that may be tried takes such arguments. There are: {signatures}."
    shown = [
        one
        for one in tried
        if not one.attempts[-1].error and (one.version.active or work.caller.can("preview"))
    ]
    results = (
        f" {one.attempts[-1].example.call_text(one.version.name, 60)} is {brief(one.attempts[-1].actual, 60)}."
        for one in shown[:_EXPLAINED]
    )
    return f"No function gives these results.{''.join(results)}"


def by_examples(work: Work, nominees: Sequence[StoredVersion], examples: Sequence[Example]) -> Match | str:
    """The function that the examples single out, or else the reason why there is none."""
    tried = [
        Match(version, _until_failure(work, version, examples)) for version in _fitting(nominees, examples)
    ]
    matches = [one for one in tried if one.attempts[-1].passed]
    if not matches:
        return _why_none(work, nominees, tried)
    best = min(matches, key=lambda match: not match.version.active)
    name = best.version.name
    if not is_strong(examples):
        return f"{name} gives these results, but so would many functions. Add an example with other values."
    inputs = sample_inputs(best.version.definition, examples)
    for other in matches:
        pairs = (
            _side_by_side(work, best.version.reference, other.version.reference, inputs)
            if other is not best
            else ()
        )
        for ours, theirs in pairs:
            if not theirs.error and not same(ours.actual, theirs.actual):
                both = (ours, name), (theirs, other.version.name)
                shown = " and ".join(f"{a.example.call_text(n)} is {brief(a.actual)}" for a, n in both)
                return f"Two functions give these results, yet {shown}. Add an example that tells them apart."
    return best


def _side_by_side(
    work: Work, first: Target, second: Target, inputs: Sequence[Example]
) -> Iterator[tuple[Attempt, Attempt]]:
    """What both do, on each input that the first can handle."""
    for example in inputs:
        attempts = [work.attempt(first, example, "probe")]
        if not attempts[0].error:
            attempts.append(work.attempt(second, example, "probe"))
            yield attempts[0], attempts[1]
        if any(isinstance(attempt.error, TimedOut) for attempt in attempts):
            return


def twin_of(
    work: Work,
    new: Trial,
    passed: Sequence[Example],
    nominees: Sequence[StoredVersion],
) -> Match | None:
    """A neighbour that behaves like the new function on both sets of examples and on generated inputs."""
    generated = sample_inputs(new.definition, passed)
    for version in _fitting(nominees, passed or generated[:1]):
        match = passing(work, version, passed)
        if match and _alike(work, new, version, [*version.definition.examples, *generated], len(generated)):
            work.say("dedup", f"The new code behaves like {version.name}, which is used instead.")
            return match
    return None


def _alike(work: Work, new: Target, version: StoredVersion, inputs: Sequence[Example], variety: int) -> bool:
    agreed, only_new = [], 0
    for ours, theirs in _side_by_side(work, new, version.reference, inputs):
        if theirs.error:
            only_new += 1
        elif same(ours.actual, theirs.actual):
            agreed.append(ours.actual)
        else:
            return False
    # Agreeing that every answer is False shows nothing. A function without parameters has one answer only.
    varied = variety == 1 or any(not same(answer, agreed[0]) for answer in agreed)
    return varied and len(agreed) >= max(min(_ENOUGH_AGREEMENTS, variety), 2 * only_new)

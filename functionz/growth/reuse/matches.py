"""Embeddings nominate, execution decides."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from functionz.definitions.arguments import Validator, by_name
from functionz.definitions.definition import Definition
from functionz.definitions.names import Reference
from functionz.engine.attempts import Attempt
from functionz.errors import InvalidInput, RequestFailed
from functionz.growth.checks.candidate_tests import Candidate
from functionz.growth.checks.comparison import alike, inputs_for, side_by_side
from functionz.growth.checks.evidence import is_strong
from functionz.growth.context import RequestContext
from functionz.records.requests import Evidence
from functionz.store import versions
from functionz.store.versions import StoredVersion
from functionz.values.display import brief
from functionz.values.examples import Example, same

# Ten are run. More are nominated, since a function whose parameters do not fit costs nothing to pass over.
_TRIED = 10
_NOMINATED = 50
_EXPLAINED = 3
# A small model works whatever it is shown into its plan, so unrelated functions are kept from it.
_RELATED = 5
_RELATED_SCORE = 0.35


@dataclass(frozen=True, slots=True)
class Match:
    version: StoredVersion
    attempts: list[Attempt]
    evidence: Evidence = "examples"
    verified: bool = True


def nominate(context: RequestContext, text: str) -> list[StoredVersion]:
    """The nearest functions that the requester may see, pending drafts included."""
    index = context.services.index
    listings = context.uncounted(
        lambda: index.nominate(context.caller, text, _NOMINATED, _TRIED, context.report_loading)
    )
    return _load(context, [Reference(listing.name, listing.number) for listing in listings])


def related(context: RequestContext, text: str, least_score: float = _RELATED_SCORE) -> list[StoredVersion]:
    """The few functions that are worth showing to a planner."""
    hits = context.uncounted(
        lambda: context.services.index.search(context.caller, text, _RELATED, context.report_loading)
    )
    return _load(context, [Reference(hit.name, hit.version) for hit in hits if hit.score >= least_score])


def _load(context: RequestContext, references: list[Reference]) -> list[StoredVersion]:
    with context.services.database.snapshot() as connection:
        found = (versions.find(connection, reference) for reference in references)
        return [version for version in found if version and version.live]


def takes(definition: Definition, examples: Sequence[Example]) -> bool:
    validator = Validator(definition)
    try:
        for example in examples:
            validator.check(by_name(definition, example.args, example.kwargs))
    except InvalidInput:
        return False
    return True


def fitting(nominees: Sequence[StoredVersion], examples: Sequence[Example]) -> Iterator[StoredVersion]:
    """The first few that may be run on the examples, and whose parameters fit them."""
    fit = (
        version for version in nominees if version.definition.harmless and takes(version.definition, examples)
    )
    return islice(fit, _TRIED)


def _until_failure(
    context: RequestContext, version: StoredVersion, examples: Sequence[Example]
) -> list[Attempt]:
    attempts = []
    for example in examples:
        attempts.append(context.bench.run(version, example))
        if not attempts[-1].passed:
            break
    return attempts


def passing(context: RequestContext, version: StoredVersion, examples: Sequence[Example]) -> Match | None:
    attempts = _until_failure(context, version, examples)
    return Match(version, attempts) if all(attempt.passed for attempt in attempts) else None


def _why_none(context: RequestContext, nominees: Sequence[StoredVersion], tried: list[Match]) -> str:
    if not tried:
        signatures = "; ".join(version.definition.signature for version in nominees[:_EXPLAINED])
        return f"No function that may be tried takes such arguments. There are: {signatures}."
    shown = [
        one
        for one in tried
        if not one.attempts[-1].error and (one.version.active or context.caller.can("preview"))
    ]
    results = (
        f" {one.attempts[-1].example.call_text(one.version.name, 60)} is {brief(one.attempts[-1].actual, 60)}."
        for one in shown[:_EXPLAINED]
    )
    return f"No function gives these results.{''.join(results)}"


def by_examples(
    context: RequestContext, nominees: Sequence[StoredVersion], examples: Sequence[Example]
) -> Match | str:
    """The function that the examples single out, or else the reason why there is none."""
    tried = [
        Match(version, _until_failure(context, version, examples)) for version in fitting(nominees, examples)
    ]
    matches = [one for one in tried if one.attempts[-1].passed]
    if not matches:
        return _why_none(context, nominees, tried)
    best = min(matches, key=lambda match: not match.version.active)
    name = best.version.name
    if not is_strong(examples):
        return f"{name} gives these results, but so would many functions. Add an example with other values."
    for other in (match.version for match in matches if match is not best):
        inputs = inputs_for(context.bench, best.version, other, examples)
        for ours, theirs in side_by_side(context.bench, best.version, other, inputs):
            if not theirs.error and not same(ours.actual, theirs.actual):
                both = (ours, name), (theirs, other.name)
                shown = " and ".join(f"{a.example.call_text(n)} is {brief(a.actual)}" for a, n in both)
                return f"Two functions give these results, yet {shown}. Add an example that tells them apart."
    return best


def twin_of(context: RequestContext, new: Candidate, nominees: Sequence[StoredVersion]) -> Match | None:
    """A neighbour that behaves like the new function on both sets of examples and on generated inputs."""
    definition, known = new.trial.definition, [*new.passed, *new.need.inputs]
    if not definition.harmless:
        return None
    count = len(definition.required)
    comparable = [
        v for v in nominees if known or len(v.definition.required) <= count <= len(v.definition.parameters)
    ]
    if context.bench.files:
        # One file is too little to compare them on: its rows may all be paid, where only one code asks.
        comparable = [
            version for version in comparable if _constants(version.definition) == _constants(definition)
        ]
    for version in fitting(comparable, known):
        match = passing(context, version, new.passed)
        if match and alike(
            context.bench, new.trial, version, inputs_for(context.bench, new.trial, version, known)
        ):
            if new.contested:
                raise RequestFailed(
                    f"{version.name} may be what is wanted, but the model's tries and tests disagree."
                )
            context.add_step("dedup", f"The new code behaves like {version.name}, which is used instead.")
            evidence = "agreement" if new.evidence == "none" else new.evidence
            return replace(match, evidence=evidence, verified=new.verified)
    return None


def _constants(definition: Definition) -> set[object]:
    """The columns and values that the code mentions."""
    nodes = list(ast.walk(ast.parse(definition.source)))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    values: set[object] = {n.value for n in nodes if isinstance(n, ast.Constant) and n not in docstrings}
    return values - {0, None}

"""Decides whether a nominee serves a request, by running it on the examples."""

from collections.abc import Sequence
from dataclasses import dataclass

from functionz.engine.attempts import Attempt
from functionz.growth.checks.comparison import comparison_inputs, run_side_by_side
from functionz.growth.checks.evidence import is_strong
from functionz.growth.context import RequestContext
from functionz.growth.reuse.nominees import worth_trying
from functionz.records.requests import Evidence
from functionz.store.versions import StoredVersion
from functionz.values.display import brief
from functionz.values.examples import Example, is_same_result

# How much of the nominees a reason for not reusing them shows.
_EXPLAINED_NOMINEES = 3
_EXPLAINED_CHARS = 60


@dataclass(frozen=True, slots=True)
class Match:
    """Names a stored version that serves a request, with the evidence that it does."""

    version: StoredVersion
    attempts: list[Attempt]
    """Its runs on examples and tests, which the request shows as its checks."""
    evidence: Evidence = "examples"
    is_verified: bool = True


def match_by_examples(
    context: RequestContext, nominees: Sequence[StoredVersion], examples: Sequence[Example]
) -> Match | str:
    """Return the nominee that the examples single out, or else the reason why there is none.

    Passing is not enough. The examples must be strong, and any other nominee that passes must behave the same.
    """
    matches = []
    failures = []
    for version in worth_trying(nominees, examples):
        attempts = _run_until_failure(context, version, examples)
        last_attempt = attempts[-1]
        if last_attempt.passed:
            matches.append(Match(version, attempts))
        else:
            failures.append((version, last_attempt))
    if not matches and not failures:
        return _explain_none_fits(nominees)
    if not matches:
        return _explain_none_passes(context, failures)

    best = _nearest_preferring_active(matches)
    if not is_strong(examples):
        name = best.version.name
        return f"{name} gives these results, but so would many functions. Add an example with other values."
    for rival in matches:
        if rival is best:
            continue
        difference = _find_difference(context, best.version, rival.version, examples)
        if difference:
            return (
                f"Two functions give these results, yet {difference}. Add an example that tells them apart."
            )
    return best


def match_if_passes(
    context: RequestContext, version: StoredVersion, examples: Sequence[Example]
) -> Match | None:
    """Return the version as a match if it passes all of the examples, however weak or few they are."""
    attempts = _run_until_failure(context, version, examples)
    if all(attempt.passed for attempt in attempts):
        return Match(version, attempts)
    return None


def _run_until_failure(
    context: RequestContext, version: StoredVersion, examples: Sequence[Example]
) -> list[Attempt]:
    attempts = []
    for example in examples:
        attempt = context.bench.run(version, example)
        attempts.append(attempt)
        if not attempt.passed:
            break
    return attempts


def _nearest_preferring_active(matches: list[Match]) -> Match:
    for match in matches:
        if match.version.active:
            return match
    return matches[0]


def _find_difference(
    context: RequestContext, best: StoredVersion, rival: StoredVersion, examples: Sequence[Example]
) -> str | None:
    """Describe the first generated input for which the two give different results, if there is one."""
    inputs = comparison_inputs(context.bench, best, rival, examples)
    for best_attempt, rival_attempt in run_side_by_side(context.bench, best, rival, inputs):
        if not rival_attempt.error and not is_same_result(best_attempt.actual, rival_attempt.actual):
            best_result = f"{best_attempt.example.call_text(best.name)} is {brief(best_attempt.actual)}"
            rival_result = f"{rival_attempt.example.call_text(rival.name)} is {brief(rival_attempt.actual)}"
            return f"{best_result} and {rival_result}"
    return None


def _explain_none_fits(nominees: Sequence[StoredVersion]) -> str:
    signatures = "; ".join(version.definition.signature for version in nominees[:_EXPLAINED_NOMINEES])
    return f"No function that may be tried takes such arguments. There are: {signatures}."


def _explain_none_passes(context: RequestContext, failures: list[tuple[StoredVersion, Attempt]]) -> str:
    results = []
    for version, attempt in failures:
        # What a draft gives is a preview, which takes the right to one.
        may_see_result = version.active or context.caller.can("preview")
        if may_see_result and not attempt.error:
            call = attempt.example.call_text(version.name, _EXPLAINED_CHARS)
            results.append(f"{call} is {brief(attempt.actual, _EXPLAINED_CHARS)}.")
    return " ".join(["No function gives these results.", *results[:_EXPLAINED_NOMINEES]])

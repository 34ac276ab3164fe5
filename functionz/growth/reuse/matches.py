"""Runs the nominees on the examples, and gathers what `rule` needs to decide on those that pass."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from functionz.engine.attempts import Attempt
from functionz.growth.checks.comparison import first_difference
from functionz.growth.checks.samples import sample_inputs
from functionz.growth.context import RequestContext
from functionz.growth.requirements import Requirements
from functionz.growth.reuse import luck, rule
from functionz.growth.reuse.nominees import is_small_library, similarities, worth_trying
from functionz.growth.reuse.rule import Decision, Support
from functionz.records.requests import Evidence
from functionz.store.versions import StoredVersion
from functionz.values.display import brief
from functionz.values.examples import Example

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
    reason: str | None = None


@dataclass(frozen=True, slots=True)
class NoReuse:
    """Says why no nominee is reused, and names the one that may serve all the same, if there is doubt."""

    reason: str
    doubtful: StoredVersion | None = None
    rivals: list[StoredVersion] = field(default_factory=list)
    """Others that pass the examples, and behave differently from the doubtful one."""


def match_by_examples(
    context: RequestContext, nominees: Sequence[StoredVersion], examples: Sequence[Example], text: str
) -> Match | NoReuse:
    """Return the nominee that the examples and the text single out, or else the reason why there is none."""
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
        return NoReuse(_explain_none_fits(nominees))
    if not matches:
        return NoReuse(_explain_none_passes(context, failures))

    tried = len(matches) + len(failures)
    supports = {
        match.version.name: Support(_surprise(context, match.version, examples), tried) for match in matches
    }
    # The embedder takes seconds to load, which a clear case in a small library is spared.
    if is_small_library(nominees) and all(one.surprise >= rule.CLEAR_SURPRISE for one in supports.values()):
        return _decide(context, matches, supports, examples)
    return _decide(context, matches, _with_similarities(context, supports, text), examples)


def _surprise(context: RequestContext, version: StoredVersion, examples: Sequence[Example]) -> float:
    elsewhere = []
    if any(map(luck.has_common_result, examples)) and not context.bench.files:
        for sample in sample_inputs(version.definition, examples, signed=False)[len(examples) :]:
            attempt = context.bench.run_sample(version, sample)
            if not attempt.error:
                elsewhere.append(attempt.as_example())
    return luck.surprise(examples, elsewhere)


def _with_similarities(
    context: RequestContext, supports: dict[str, Support], text: str
) -> dict[str, Support]:
    scores = similarities(context, text)
    best_other = max((score for name, score in scores.items() if name not in supports), default=0.0)
    return {
        name: replace(support, similarity=scores.get(name, 0.0), best_other_similarity=best_other)
        for name, support in supports.items()
    }


def _decide(
    context: RequestContext, matches: list[Match], supports: dict[str, Support], examples: Sequence[Example]
) -> Match | NoReuse:
    ranked = sorted(
        matches,
        key=lambda match: (supports[match.version.name].bits, supports[match.version.name].similarity),
        reverse=True,
    )
    leader = ranked[0].version
    alike = [ranked[0]]
    rivals = []
    for other in ranked[1:]:
        if first_difference(context.bench, leader, other.version, examples):
            rivals.append(other.version)
        else:
            alike.append(other)

    support = supports[leader.name]
    decision = rule.decide(support, [supports[rival.name] for rival in rivals])
    best = _first_preferring_active(alike)
    passes = f"{best.version.name} gives the examples' results"
    if decision is Decision.REUSE:
        return replace(best, reason=f"{passes}. {rule.explain(support)}")
    if decision is Decision.NO:
        return NoReuse(f"{passes}, but it seems to be by luck. {rule.explain(support)}")
    if rule.decide(support, rivals=[]) is Decision.REUSE:
        reason = f"{passes}, but so does {rivals[0].name}, and the two differ on other inputs."
    else:
        reason = f"{passes}, but that may be luck. {rule.explain(support)}"
    return NoReuse(reason, best.version, rivals)


def match_by_tests(
    context: RequestContext,
    nominees: Sequence[StoredVersion],
    requirements: Requirements,
    tests: list[Example],
) -> Match | None:
    """Return the nominee that the examples single out together with the model's tests, if there is one."""
    match = match_by_examples(context, nominees, [*requirements.examples, *tests], requirements.text)
    if not isinstance(match, Match):
        return None
    reason = f"{match.version.name} passes the model's {len(tests)} tests."
    context.add_step("try", reason)
    return replace(match, evidence="examples" if requirements.examples else "model_tests", reason=reason)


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


def _first_preferring_active(matches: list[Match]) -> Match:
    for match in matches:
        if match.version.active:
            return match
    return matches[0]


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

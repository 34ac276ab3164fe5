"""Stores code that a coding agent has written as a draft, once it has been judged like any other."""

from dataclasses import replace

from functionz.errors import RequestFailed
from functionz.growth.checks.candidates import Candidate, Fault
from functionz.growth.context import RequestContext
from functionz.growth.drafts import store_solution
from functionz.growth.outcomes import record_reuse
from functionz.growth.requirements import Requirements, no_objection
from functionz.growth.reuse.matches import Match
from functionz.growth.revisions import requirements_for_revision, target_of
from functionz.growth.verdict import store_unless_duplicate
from functionz.growth.writers.builder import Solution
from functionz.growth.writers.submissions import IndependentTests, examine_submission
from functionz.store.versions import StoredVersion
from functionz.values.examples import without_calls_of

_ONLY_ITS_WRITERS_EXAMPLES = "Only examples by its own writer have checked it."


def save(context: RequestContext) -> None:
    """Save the request with a draft of its code, or with a stored function that does the same.

    Raises RequestFailed if the code cannot be read or fails an example.
    """
    request = context.request
    context.services.preparation.check_drafts_can_run()
    if request.target is None:
        requirements = Requirements(request.text, request.examples, keeps_its_name=True)
        store_unless_duplicate(context, Solution(_judged(context, requirements)))
        return

    version = target_of(context)
    candidate = _judged(context, _requirements_for_next_version(context, version))
    if _adds_nothing(candidate, version):
        reason = f"{version.reference} has this code and these examples already."
        context.add_step("dedup", reason)
        attempts = [*candidate.example_attempts, *candidate.test_attempts]
        record_reuse(context, Match(version, attempts, candidate.evidence, candidate.is_verified, reason))
    else:
        store_solution(context, Solution(candidate))


def _requirements_for_next_version(context: RequestContext, version: StoredVersion) -> Requirements:
    """Return what the next version must do. A model's code inherits no right, and overrules no person's example."""
    request = context.request
    base = version.definition
    if not base.harmless or base.triggers:
        raise RequestFailed(
            f"{base.name} has grants, state, triggers or a high risk, so only a person can edit it. "
            "Choose another name."
        )
    requirements = requirements_for_revision(context, version, request.examples, words_overrule=False)
    for example in request.overruled:
        if not example.is_guess:
            stated = f"{example.call_text(base.name)} -> {example.outcome_text()}"
            raise RequestFailed(f"An example contradicts {stated}, which only a person can overrule.")

    options = dict(requirements.options)
    if request.text != base.name:
        # The new code has a docstring.
        options["description"] = request.text
    # An author may change the parameters. Approval checks whether that breaks a caller.
    return replace(requirements, text=options["description"], options=options, objection=no_objection)


def _judged(context: RequestContext, requirements: Requirements) -> Candidate:
    candidate = examine_submission(context, requirements, str(context.request.code))
    if isinstance(candidate, Fault):
        raise RequestFailed(candidate.text)
    candidate = IndependentTests(context).run_on(candidate)
    if not candidate.test_attempts:
        candidate = replace(candidate, reservation=_ONLY_ITS_WRITERS_EXAMPLES)
    context.add_step("test", candidate.summary())
    return candidate


def _adds_nothing(candidate: Candidate, version: StoredVersion) -> bool:
    new_examples = without_calls_of(candidate.requirements.examples, version.definition.examples)
    return candidate.definition.source == version.definition.source and not new_examples

"""Changes a function as a request's words and examples say, and stores the result as its next draft."""

from dataclasses import replace

from functionz.catalog.dependencies import Trial
from functionz.errors import NoMatch
from functionz.growth.checks.candidate_tests import run_model_tests, verify
from functionz.growth.checks.candidates import Candidate
from functionz.growth.context import RequestContext
from functionz.growth.drafts import store_solution
from functionz.growth.failures import remembering_failure
from functionz.growth.requirements import Requirements, no_objection
from functionz.growth.revisions import requirements_for_revision, target_of, write_revision
from functionz.growth.writers.builder import Solution
from functionz.growth.writers.prompt_context import requirements_for_request
from functionz.records.requests import Request
from functionz.records.statuses import VersionStatus
from functionz.store.versions import StoredVersion
from functionz.values.examples import THE_MODEL, Example


def change(context: RequestContext, fingerprint: str, earlier: Request | None = None) -> None:
    """Draft the next version of the request's target. `earlier` is the request that this one replies to."""
    request = context.request
    version = target_of(context)
    new_examples = request.answers if earlier else request.examples
    requirements = requirements_for_revision(context, version, new_examples, words_overrule=True)

    if earlier and not request.note:
        unchanged = _same_code_if_it_passes(context, version, requirements, earlier)
        if unchanged:
            context.add_step("test", unchanged.summary())
            store_solution(context, Solution(unchanged))
            return
    if not context.services.model.enabled:
        raise NoMatch(f"It takes a model to change {version.reference}, and FUNCTIONZ_MODEL is none.")

    if request.kind == "request" and not request.corrections and version.status != VersionStatus.APPROVED:
        requirements = _from_the_words_alone(context, fingerprint, requirements)
    with remembering_failure(context, fingerprint, requirements):
        candidate = write_revision(context, version, requirements)
    store_solution(context, Solution(candidate))


def _same_code_if_it_passes(
    context: RequestContext, version: StoredVersion, requirements: Requirements, earlier: Request
) -> Candidate | None:
    """Return the version's own code, to be stored with the reply's examples, if it gives their results."""
    trial = Trial(version.definition, drafts=version.origin.tested_with)
    requirements = replace(requirements, objection=no_objection, differs_from=[])
    candidate = verify(context, requirements, trial)
    if not isinstance(candidate, Candidate) or not candidate.can_run:
        return None
    if earlier.verified:
        # More examples take nothing away from the evidence that it had.
        candidate = replace(candidate, requirements=replace(requirements, is_confirmed=True))
    return run_model_tests(context, candidate, _unanswered_tests(earlier, context.request))


def _unanswered_tests(earlier: Request, reply: Request) -> list[Example]:
    """Return the model's tests that the draft failed, and that the reply has not overruled."""
    if earlier.question is None:
        return []
    answered = {answer.key for answer in reply.answers}
    expected_by_call = {check.call: check.expected for check in earlier.checks if not check.passed}
    tests = []
    for asked in earlier.question.examples:
        call = asked.call_text(earlier.question.function)
        if asked.key not in answered and call in expected_by_call:
            tests.append(Example(asked.args, asked.kwargs, expected_by_call[call], given_by=THE_MODEL))
    return tests


def _from_the_words_alone(context: RequestContext, fingerprint: str, revision: Requirements) -> Requirements:
    """Return requirements that do not show the wrong draft, which a small model would only write again."""
    return replace(
        requirements_for_request(context, fingerprint),
        examples=revision.examples,
        older_examples=revision.older_examples,
        name=revision.name,
        replaces=revision.replaces,
    )

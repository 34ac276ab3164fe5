"""Changes a function as a request's words and examples say, and stores the result as its next draft."""

from dataclasses import replace

from functionz.catalog.dependencies import Trial
from functionz.catalog.lookup import look_up
from functionz.definitions.names import Reference
from functionz.engine.modes import Mode
from functionz.errors import NoMatch
from functionz.growth.bench import Subject
from functionz.growth.checks.candidate_tests import run_model_tests, verify
from functionz.growth.checks.candidates import Candidate
from functionz.growth.context import RequestContext
from functionz.growth.drafts import store_solution
from functionz.growth.failures import remembering_failure
from functionz.growth.requirements import Requirements, no_objection
from functionz.growth.revisions import as_subject, requirements_for_revision, target_of, write_revision
from functionz.growth.writers.builder import Solution
from functionz.growth.writers.completions import examine_reply
from functionz.growth.writers.prompt_context import earlier_tries, requirements_for_request
from functionz.growth.writers.vote import behave_alike
from functionz.records.requests import Question, Request
from functionz.records.statuses import VersionStatus
from functionz.store.versions import StoredVersion
from functionz.values.examples import THE_MODEL, Example, without_calls_of
from functionz.versions.lifecycle import reviewers_note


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

    is_corrected_by_examples = request.kind == "request" and not request.corrections
    if (
        is_corrected_by_examples
        and version.status != VersionStatus.APPROVED
        and not context.uses_tools_writer()
    ):
        requirements = _from_the_words_alone(context, fingerprint, requirements)
    with remembering_failure(context, fingerprint, requirements):
        candidate = write_revision(context, version, requirements)
    store_solution(context, Solution(candidate))


def _same_code_if_it_passes(
    context: RequestContext, version: StoredVersion, requirements: Requirements, earlier: Request
) -> Candidate | None:
    """Return the version's own code, to be stored with the reply's examples, if it gives their results."""
    if reviewers_note(version) and version.status == VersionStatus.REJECTED:
        return None
    trial = Trial(version.definition, drafts=version.origin.tested_with)
    # More examples take nothing away from the evidence that it had.
    is_confirmed = requirements.is_confirmed or earlier.verified
    requirements = replace(requirements, objection=no_objection, differs_from=[], is_confirmed=is_confirmed)
    candidate = verify(context, requirements, trial)
    if not isinstance(candidate, Candidate) or not candidate.can_run:
        return None
    if earlier.question and not context.request.settles_question:
        return _with_open_doubts(context, candidate, earlier, earlier.question)
    return candidate


def _with_open_doubts(
    context: RequestContext, candidate: Candidate, earlier: Request, question: Question
) -> Candidate:
    """Return the candidate with the doubts that a reply has left, by not answering all of the question."""
    unanswered = without_calls_of(question.examples, context.request.answers)
    expected_by_call = {check.call: check.expected for check in earlier.checks if not check.passed}
    failed_tests = []
    for asked in unanswered:
        call = asked.call_text(question.function)
        if call in expected_by_call:
            failed_tests.append(Example(asked.args, asked.kwargs, expected_by_call[call], given_by=THE_MODEL))
    candidate = run_model_tests(context, candidate, failed_tests)

    unconfirmed = [old for old in earlier.overruled if any(map(old.is_same_call, unanswered))]
    overruled_attempts = [context.bench.run(candidate.trial, old, Mode.TEST) for old in unconfirmed]
    requirements = candidate.requirements
    if earlier.note and earlier.target:
        requirements = _with_unshown_change(context, requirements, earlier.note, earlier.target)
    return replace(
        candidate,
        requirements=requirements,
        overruled_attempts=[*candidate.overruled_attempts, *overruled_attempts],
        # A writer with tools may have had doubts that no check shows.
        reservation=earlier.reason if earlier.transcript or earlier.code else None,
        disputed=unanswered,
        rivals=_rivals_among_earlier_tries(context, candidate),
    )


def _with_unshown_change(
    context: RequestContext, requirements: Requirements, note: str, before: str
) -> Requirements:
    """Return the requirements with the earlier request's words, which count as shown if the old code fails now."""
    with context.services.database.connect() as connection:
        old = as_subject(look_up(connection, context.caller, Reference.parse(before)))
    is_shown = any(not context.bench.run(old, example).passed for example in requirements.examples)
    return replace(requirements, changes=[note], shows_change=is_shown, differs_from=[old])


def _rivals_among_earlier_tries(context: RequestContext, candidate: Candidate) -> list[Subject]:
    requirements = replace(candidate.requirements, base=None)
    rivals: list[Subject] = []
    for reply in earlier_tries(context):
        other = examine_reply(context, requirements, reply)
        if isinstance(other, Candidate) and not behave_alike(context.bench, candidate, other):
            rivals.append(other.trial)
    return rivals


def _from_the_words_alone(context: RequestContext, fingerprint: str, revision: Requirements) -> Requirements:
    """Return requirements that do not show the wrong draft, which a small model would only write again."""
    return replace(
        requirements_for_request(context, fingerprint),
        examples=revision.examples,
        older_examples=revision.older_examples,
        lacks_files=revision.lacks_files,
        name=revision.name,
        replaces=revision.replaces,
    )

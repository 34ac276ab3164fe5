"""Reaches a request's verdict: a function that is reused, a new draft, or a failure, and perhaps a question."""

from collections.abc import Sequence
from dataclasses import replace

from functionz.definitions.definition import Definition
from functionz.errors import Forbidden, NoMatch, RequestFailed, Unconfined
from functionz.growth.checks.candidates import Candidate
from functionz.growth.checks.comparison import first_difference
from functionz.growth.context import RequestContext
from functionz.growth.drafts import store_solution
from functionz.growth.failures import remembering_failure
from functionz.growth.outcomes import record_reuse
from functionz.growth.questions.choice import question_about_stored
from functionz.growth.repeats import repeat_earlier_answer
from functionz.growth.reuse.duplicates import find_duplicate
from functionz.growth.reuse.matches import Match, NoReuse, match_by_examples
from functionz.growth.reuse.model_judgement import match_by_judgement
from functionz.growth.reuse.nominees import nominate, singled_out_by_words
from functionz.growth.writers import new_names
from functionz.growth.writers.builder import Solution, build_solution
from functionz.growth.writers.pipelines import find_pipeline
from functionz.growth.writers.prompt_context import requirements_for_request
from functionz.records.statuses import VersionStatus
from functionz.store import requests
from functionz.store.database import revision
from functionz.store.versions import StoredVersion
from functionz.values.examples import without_calls_of
from functionz.values.json_form import Json

# In a library that never stops changing, a duplicate draft is better than no answer.
_DEDUP_ROUNDS = 5
_NOTHING_TO_REUSE = "There is nothing to reuse."


def find_or_write(context: RequestContext, fingerprint: str) -> None:
    """Reuse or write a function for the request, and save the request with it.

    Afterwards `context.request` names the function. Raises NoMatch if nothing can be reused and there is no
    model, and RequestFailed if the model writes nothing that passes. The request may then hold a question.
    """
    request = context.request
    if not request.follows and repeat_earlier_answer(context, fingerprint):
        return

    nominees = _nominate(context)
    match = _try_on_examples(context, nominees)
    if isinstance(match, Match):
        record_reuse(context, match, is_confirmed_by_examples=True)
        return

    # A reply may be saying that the model's judgement was wrong. The tools writer sees the library for itself.
    if not request.follows and not context.uses_tools_writer():
        judged_match = match_by_judgement(context, nominees)
        if judged_match:
            record_reuse(context, judged_match)
            return

    try:
        _write_new_code(context, fingerprint, nominees, no_reuse=match)
    except RequestFailed:
        _ask_about_stored_function(context, nominees, no_reuse=match)
        raise


def _nominate(context: RequestContext) -> list[StoredVersion]:
    nominees = nominate(context, context.request.text)
    if not nominees:
        message = _NOTHING_TO_REUSE
    elif len(nominees) == 1:
        message = "1 function to consider."
    else:
        message = f"{len(nominees)} functions to consider."
    context.add_step("nominate", message)
    return nominees


def _try_on_examples(context: RequestContext, nominees: Sequence[StoredVersion]) -> Match | NoReuse:
    """Return the nominee that the requester's examples single out, or the reason why there is none."""
    request = context.request
    if not nominees:
        return NoReuse(_NOTHING_TO_REUSE)
    if request.network:
        # Only functions without grants may be tried, and none of those serves a request that needs the network.
        return NoReuse(
            "A function that uses the network cannot be tried, so it takes a model to judge reuse."
        )
    if request.corrections:
        return NoReuse("The examples from before a correction in words cannot show what is wanted now.")
    if not request.examples:
        return NoReuse("Without examples, it takes a model to judge reuse. Add examples.")

    match = match_by_examples(context, nominees, request.examples, request.text)
    if isinstance(match, Match) and _is_still_in_doubt(context, match.version):
        reason = f"{match.version.name} is a draft that is not verified, and it has these examples already."
        match = NoReuse(reason, doubtful=match.version)
    context.add_step("try", str(match.reason))
    return match


def _is_still_in_doubt(context: RequestContext, version: StoredVersion) -> bool:
    """Return whether it is a draft that was not verified, and that the request's examples say nothing new about."""
    if version.status != VersionStatus.DRAFT or version.origin.request_id is None:
        return False
    if without_calls_of(context.request.examples, version.definition.examples):
        return False
    with context.services.database.connect() as connection:
        written_for = requests.find(connection, version.origin.request_id)
    return written_for is not None and not written_for.verified


def _write_new_code(
    context: RequestContext, fingerprint: str, nominees: Sequence[StoredVersion], no_reuse: NoReuse
) -> None:
    """Save the request with tested new code, or with a stored function that the new code or its tests single out."""
    has_model = context.services.model.enabled
    no_match = NoMatch(f"{no_reuse.reason} No function can be written, because FUNCTIONZ_MODEL is none.")
    try:
        context.services.preparation.check_drafts_can_run()
        new_names.check_can_name(context.caller)
    except (Unconfined, Forbidden) as error:
        if has_model:
            raise error from None
        raise no_match from None

    requirements = requirements_for_request(context, fingerprint)
    pipeline = find_pipeline(context, requirements, nominees)
    if pipeline:
        store_unless_duplicate(context, Solution(pipeline))
        return
    if not has_model:
        raise no_match

    with remembering_failure(context, fingerprint, requirements):
        built = build_solution(context, requirements, nominees)
        if isinstance(built, Match):
            record_reuse(context, built)
        elif built.entry.requirements.extends:
            context.request.target = str(built.entry.requirements.extends)
            context.request.offered_arguments = built.entry.offered_arguments
            store_solution(context, built)
        else:
            store_unless_duplicate(context, _with_doubtful_as_rival(context, built, no_reuse))


def _with_doubtful_as_rival(context: RequestContext, solution: Solution, no_reuse: NoReuse) -> Solution:
    """Keep the doubt about a stored function alive, unless a second try or a test has sided with the new code."""
    entry = solution.entry
    doubtful = no_reuse.doubtful
    if doubtful is None or entry.votes > 1 or entry.passed_test_count:
        return solution
    if not first_difference(context.bench, entry.trial, doubtful, context.request.examples):
        return solution
    return replace(solution, entry=replace(entry, rivals=[*entry.rivals, doubtful]))


def _ask_about_stored_function(
    context: RequestContext, nominees: Sequence[StoredVersion], no_reuse: NoReuse
) -> None:
    """Give a request that fails a question about the stored function that may serve it, if there is one."""
    request = context.request
    if request.question or request.network or request.corrections:
        return
    doubtful = no_reuse.doubtful
    if nominees and not request.examples:
        doubtful = singled_out_by_words(context, request.text)
    if doubtful:
        request.question = question_about_stored(context, doubtful, no_reuse.rivals)
    if no_reuse.doubtful and request.reason is None:
        request.reason = no_reuse.reason


def store_unless_duplicate(context: RequestContext, solution: Solution) -> None:
    """Store the new code, or reuse a stored function that behaves like it.

    Another request may store such a function at any moment, so a change to the library repeats the comparison.
    """
    definition = solution.entry.definition
    search_text = f"{definition.name}: {definition.summary} {context.request.text}"
    for round_number in range(1, _DEDUP_ROUNDS + 1):
        with context.services.database.connect() as connection:
            compared_revision = revision(connection)
        duplicate = find_duplicate(context, solution.entry, nominate(context, search_text))
        if duplicate:
            context.request.offered_arguments = _offered_for(duplicate.version.definition, solution.entry)
            record_reuse(context, duplicate)
            return
        context.request.offered_arguments = solution.entry.offered_arguments
        if round_number == _DEDUP_ROUNDS:
            store_solution(context, solution)
        elif store_solution(context, solution, only_at_revision=compared_revision):
            return


def _offered_for(duplicate: Definition, candidate: Candidate) -> dict[str, Json] | None:
    """Return the values that the writer has read from the words, under the names of the duplicate's parameters."""
    offered = candidate.offered_arguments
    own_parameters = candidate.definition.parameters
    if offered is None or len(own_parameters) != len(duplicate.parameters):
        return None
    pairs = zip(own_parameters, duplicate.parameters, strict=True)
    return {theirs.name: offered[ours.name] for ours, theirs in pairs if ours.name in offered}

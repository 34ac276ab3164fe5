"""Reaches a request's verdict, which is the function that serves it: one that is reused, or a new draft."""

from collections.abc import Sequence

from functionz.errors import Forbidden, NoMatch, Unconfined
from functionz.growth.context import RequestContext
from functionz.growth.drafts import store_solution
from functionz.growth.outcomes import record_reuse
from functionz.growth.reuse.duplicates import find_duplicate
from functionz.growth.reuse.earlier_answers import match_by_earlier_answer
from functionz.growth.reuse.matches import Match, match_by_examples
from functionz.growth.reuse.model_judgement import match_by_judgement
from functionz.growth.reuse.nominees import nominate
from functionz.growth.writers import new_names
from functionz.growth.writers.builder import Solution, build_solution
from functionz.growth.writers.pipelines import find_pipeline
from functionz.growth.writers.prompt_context import requirements_for_request
from functionz.store.database import revision
from functionz.store.versions import StoredVersion

# In a library that never stops changing, a duplicate draft is better than no answer.
_DEDUP_ROUNDS = 5
_NOTHING_TO_REUSE = "There is nothing to reuse."


def find_or_write(context: RequestContext, fingerprint: str) -> None:
    """Reuse or write a function for the request, and save the request with it.

    Afterwards `context.request` names the function. Raises NoMatch if nothing can be reused and there is no
    model, and RequestFailed if the model writes nothing that passes.
    """
    earlier_match = match_by_earlier_answer(context, fingerprint)
    if earlier_match:
        reference = earlier_match.version.reference
        context.add_step("try", f"The same request was answered before, by {reference}.")
        record_reuse(context, earlier_match)
        return

    nominees = _nominate(context)
    match_or_reason = _try_on_examples(context, nominees)
    if isinstance(match_or_reason, Match):
        record_reuse(context, match_or_reason, is_confirmed_by_examples=True)
        return

    judged_match = match_by_judgement(context, nominees)
    if judged_match:
        record_reuse(context, judged_match)
        return

    built = _write_new_code(context, fingerprint, nominees, why_no_reuse=match_or_reason)
    if isinstance(built, Match):
        record_reuse(context, built)
    else:
        _store_unless_duplicate(context, built)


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


def _try_on_examples(context: RequestContext, nominees: Sequence[StoredVersion]) -> Match | str:
    """Return the nominee that the requester's examples single out, or the reason why there is none."""
    request = context.request
    if not nominees:
        return _NOTHING_TO_REUSE
    if request.network:
        # Only functions without grants may be tried, and none of those serves a request that needs the network.
        return "A function that uses the network cannot be tried, so it takes a model to judge reuse."
    if not request.examples:
        return "Without examples, it takes a model to judge reuse. Add examples."

    match_or_reason = match_by_examples(context, nominees, request.examples)
    if isinstance(match_or_reason, Match):
        context.add_step("try", f"{match_or_reason.version.name} gives the examples' results.")
    else:
        context.add_step("try", match_or_reason)
    return match_or_reason


def _write_new_code(
    context: RequestContext, fingerprint: str, nominees: Sequence[StoredVersion], why_no_reuse: str
) -> Solution | Match:
    """Return tested new code, or a nominee that the model's tests singled out on the way."""
    has_model = context.services.model.enabled
    no_match = NoMatch(f"{why_no_reuse} No function can be written, because FUNCTIONZ_MODEL is none.")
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
        return Solution(pipeline)
    if not has_model:
        raise no_match
    return build_solution(context, requirements, nominees)


def _store_unless_duplicate(context: RequestContext, solution: Solution) -> None:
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
            record_reuse(context, duplicate)
            return
        if round_number == _DEDUP_ROUNDS:
            store_solution(context, solution)
        elif store_solution(context, solution, only_at_revision=compared_revision):
            return

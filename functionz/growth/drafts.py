"""Stores the functions that were written for a request as drafts, all in one transaction."""

from collections.abc import Mapping, Sequence

from functionz import limits
from functionz.catalog.lookup import look_up
from functionz.definitions.definition import Definition
from functionz.definitions.names import Reference, local_name
from functionz.definitions.reader import define
from functionz.definitions.renamer import rename
from functionz.growth.checks.candidates import Candidate
from functionz.growth.context import RequestContext
from functionz.growth.outcomes import save_outcome
from functionz.growth.questions.choice import ABOUT_NEW_CODE, examples_to_ask_about
from functionz.growth.reuse.matches import Match
from functionz.growth.writers import new_names
from functionz.growth.writers.builder import Solution
from functionz.jobs import request_states
from functionz.records.requests import Question
from functionz.records.statuses import VersionStatus
from functionz.store import requests, versions
from functionz.store.database import Connection, revision
from functionz.store.versions import Origin
from functionz.values.examples import Example
from functionz.versions import lifecycle


def store_solution(context: RequestContext, solution: Solution, only_at_revision: int | None = None) -> bool:
    """Store the solution's drafts, save the request as served by them, and return True.

    If the code is not verified, the request gets a question about it. Returns False, with nothing stored, if the
    library has changed since `only_at_revision`.
    """
    entry = solution.entry
    to_ask = examples_to_ask_about(context, entry)
    context.check_not_cancelled()
    with context.services.engine.catalog_change() as connection:
        if only_at_revision is not None and revision(connection) != only_at_revision:
            return False
        reference = _insert_drafts(connection, context, solution)
        superseded = _supersede_own_drafts(connection, context, reference)
        version = look_up(connection, context.caller, reference)
        attempts = [*entry.example_attempts, *entry.test_attempts]
        match = Match(version, attempts, entry.evidence, entry.is_verified, entry.doubt or entry.summary())
        question = Question(ABOUT_NEW_CODE, to_ask, version.name, version.number) if to_ask else None
        served_request = save_outcome(connection, context, match, "generated", question)
    context.request = served_request

    for attempt in entry.overruled_attempts:
        note_overruled(context, attempt.example, version.name)
    in_place_of = f", in place of {' and '.join(superseded)}" if superseded else ""
    context.add_step("store", f"Stored {version.reference} as a draft{in_place_of}.")
    return True


def note_overruled(context: RequestContext, example: Example, name: str) -> None:
    """Name an older example that no longer holds, in the request and in its trace."""
    context.request.overruled.append(example)
    context.add_step("test", f"This overrules {example.call_text(name)} -> {example.outcome_text()}.")


def _supersede_own_drafts(connection: Connection, context: RequestContext, new: Reference) -> list[str]:
    """Reject the requester's own draft that a reply or a change has revised, and return what was rejected.

    If an earlier reply has superseded that draft already, its successor is rejected instead.
    """
    request = context.request
    if not request.target:
        return []
    revised = look_up(connection, context.caller, Reference.parse(request.target))
    if request.failed_try and revised.status == VersionStatus.DRAFT:
        lifecycle.take_place_of(connection, context.caller, revised.reference, new)
        return [str(revised.reference)]
    if request.kind == "repair" or revised.status == VersionStatus.APPROVED:
        return []
    # Unlike a draft that its requester has corrected, one that a model has extended need not be wrong.
    is_models_choice = request.kind != "change" and not request.follows
    if is_models_choice and versions.is_needed_by_a_draft(connection, revised.reference):
        return []
    if request.follows:
        request_states.cancel_waiting(connection, request.follows, f"A reply has led to {new} instead.")

    # An admin may be replying in the requester's place.
    requesters = {one.caller for one in requests.with_those_it_follows(connection, request.id)}
    line_of_revisions = {revised.number}
    superseded = []
    for version in versions.all_of(connection, revised.name):
        if version.origin.based_on in line_of_revisions and version.reference != new:
            line_of_revisions.add(version.number)
        is_own = version.origin.request_id is not None and version.created_by in requesters
        if version.number in line_of_revisions and is_own and version.status == VersionStatus.DRAFT:
            lifecycle.supersede(connection, context.caller, version.reference, new)
            superseded.append(str(version.reference))
    return superseded


def _insert_drafts(connection: Connection, context: RequestContext, solution: Solution) -> Reference:
    """Insert the helpers and then the entry point, and return the entry point's reference."""
    candidates = _in_dependency_order(solution)
    # A name may have been taken while the code was being written. The new function then gets another.
    stored_names = {candidate.definition.name: candidate.definition.name for candidate in candidates}
    draft_numbers = dict(solution.entry.trial.drafts)
    for candidate in candidates:
        tested_name = candidate.definition.name
        if not candidate.requirements.replaces:
            taken = {new_name for old_name, new_name in stored_names.items() if old_name != tested_name}
            stored_names[tested_name] = new_names.free_name(connection, context.caller, tested_name, taken)
        name = stored_names[tested_name]

        definition = _definition_to_store(context, candidate, stored_names)
        target = context.request.target
        origin = Origin(
            request_id=context.request.id,
            model=context.request.model,
            evidence=candidate.evidence,
            tested_with=lifecycle.tested_with(definition, draft_numbers),
            based_on=Reference.parse(target).version if target else None,
        )
        draft_numbers[name] = lifecycle.draft(
            connection, context.caller, definition, origin, author=_author_if_not_caller(connection, context)
        )
    return Reference(name, draft_numbers[name])


def _author_if_not_caller(connection: Connection, context: RequestContext) -> str | None:
    """Return the tried draft's author for its repair. The reviewer has asked for nothing, and may still approve."""
    request = context.request
    if not request.failed_try:
        return None
    return look_up(connection, context.caller, Reference.parse(str(request.target))).created_by


def _in_dependency_order(solution: Solution) -> list[Candidate]:
    """Return the helpers that the entry point really calls, each after its own helpers, and the entry point."""
    ordered: dict[str, Candidate] = {}

    def visit(candidate: Candidate) -> None:
        for dependency in candidate.definition.dependencies:
            if dependency.name in solution.helpers and dependency.name not in ordered:
                visit(solution.helpers[dependency.name])
        ordered[candidate.definition.name] = candidate

    visit(solution.entry)
    return list(ordered.values())


def _definition_to_store(
    context: RequestContext, candidate: Candidate, stored_names: Mapping[str, str]
) -> Definition:
    """Return the candidate with its examples, and with the names that it and its helpers are stored under."""
    tested = candidate.definition
    name = stored_names[tested.name]
    source = tested.source
    if not candidate.requirements.replaces:
        source = rename(source, {**stored_names, tested.entry: local_name(name)})
    options = {
        **candidate.requirements.options,
        "name": name,
        "description": tested.description,
        "examples": _examples_to_store(context, candidate),
    }
    return define(source, options)


def _examples_to_store(context: RequestContext, candidate: Candidate) -> Sequence[Example]:
    examples = candidate.passed_examples
    if not candidate.can_run:
        examples = [*candidate.requirements.examples, *candidate.requirements.older_examples]
    # An example that names a file could not be run again without it.
    return [example for example in examples if not context.names_a_file(example)][: limits.EXAMPLES]

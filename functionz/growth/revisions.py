"""Drafts the next version of a function: for a change, for a repair, or for a reply that corrects a draft.

What a person has said outranks what a model guessed, and what a person says now outranks what was said before.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from functionz.catalog.dependencies import Trial
from functionz.catalog.lookup import look_up
from functionz.definitions.arguments import by_name
from functionz.definitions.definition import Definition
from functionz.definitions.names import Reference
from functionz.engine.modes import Mode
from functionz.errors import InvalidArguments
from functionz.growth.bench import Subject
from functionz.growth.checks.candidates import Candidate
from functionz.growth.context import RequestContext
from functionz.growth.drafts import note_overruled
from functionz.growth.requirements import Requirements
from functionz.growth.writers.prompt_context import normalised_code, with_files, with_rejections
from functionz.growth.writers.writer import Writer
from functionz.records.statuses import VersionStatus
from functionz.store import answers, requests, versions
from functionz.store.database import Connection
from functionz.store.versions import StoredVersion
from functionz.values.display import shorten
from functionz.values.examples import THE_MODEL, Example
from functionz.values.json_form import dumps

# How much of each kind the writer's prompt holds.
_SHOWN_REJECTIONS = 3
_SHOWN_EXAMPLES = 3
_FAULT_CHARS = 600


def target_of(context: RequestContext) -> StoredVersion:
    """Return the version that the request is to revise."""
    with context.services.database.connect() as connection:
        return look_up(connection, context.caller, Reference.parse(str(context.request.target)))


def requirements_for_revision(
    context: RequestContext, version: StoredVersion, new_examples: Sequence[Example], *, words_overrule: bool
) -> Requirements:
    """Return what the next version must do: follow the request's words and new examples, and keep the rest.

    With `words_overrule`, the words may make any older example untrue. Without, only those that a model guessed.
    """
    request = context.request
    base = version.definition
    with context.services.database.snapshot() as connection:
        stored_examples = _examples_with_authors(connection, version)
        rejected = versions.rejected_since(connection, version.reference, _SHOWN_REJECTIONS)
    older = _not_replaced(context, base, [*request.examples, *stored_examples], new_examples)
    if context.lacks_files:
        older = [example for example in older if not context.names_a_file(example)]
    may_fall = [example for example in older if example.is_guess or (words_overrule and request.note)]
    must_hold = [example for example in older if example not in may_fall]
    failed_calls = [Example(kwargs=arguments) for arguments in request.failed_calls]
    # This refuses a tool of an MCP server, which has no code to revise.
    options = base.options() | {"examples": None}
    faults = _reproduce_faults(context, version, new_examples, failed_calls)

    requirements = Requirements(
        text=base.description,
        examples=[*new_examples, *must_hold],
        changes=[request.note] if request.note else [],
        shows_change=bool(faults),
        older_examples=may_fall,
        is_confirmed=request.settles_question and not request.note,
        arguments=request.arguments if context.bench.files else None,
        name=base.entry,
        replaces=base.name,
        real_inputs=failed_calls,
        facts=[*faults, *_what_must_hold(base, must_hold)],
        options=options,
        base=base,
        differs_from=[as_subject(version)] if base.harmless else [],
        lacks_files=context.lacks_files,
        objection=partial(_objection_to_revision, base),
    )
    if context.bench.files:
        requirements = with_files(context, requirements)
    return with_rejections(requirements, rejected)


def requirements_for_extension(
    context: RequestContext, version: StoredVersion, for_request: Requirements
) -> Requirements:
    """Return what a next version must do in order to serve a new request, and everyone whom it serves now."""
    base = version.definition
    with context.services.database.snapshot() as connection:
        stored_examples = _examples_with_authors(connection, version)

    def objection(revised: Definition) -> str | None:
        return _objection_to_revision(base, revised) or for_request.objection(revised)

    options = base.options() | dict(for_request.options)
    # The new source's own docstring describes it.
    options.update(examples=None, description=None, responses=base.responses | context.request.responses)
    return replace(
        for_request,
        examples=[*for_request.examples, *stored_examples],
        name=base.entry,
        replaces=base.name,
        extends=version.reference,
        options=options,
        base=base,
        objection=objection,
    )


def as_subject(version: StoredVersion) -> Subject:
    """Return the version in a form that can be run. One that was rejected runs only as code that is not stored."""
    if version.status == VersionStatus.REJECTED:
        return Trial(version.definition, drafts=version.origin.tested_with)
    return version


def write_revision(context: RequestContext, version: StoredVersion, requirements: Requirements) -> Candidate:
    """Have the model write the next version, and return the best candidate.

    What it gives for each call that had failed becomes an example by the model, for the reviewer to judge.
    """
    context.services.preparation.check_drafts_can_run()
    if context.uses_tools_writer():
        candidate = context.services.write_with_tools(context, requirements)
    else:
        candidate = Writer(context, requirements, drafts=version.origin.tested_with).write()
    assert isinstance(candidate, Candidate), "there were no nominees"

    attempts = list(candidate.test_attempts)
    for arguments in context.request.failed_calls:
        attempt = context.bench.run(candidate.trial, Example(kwargs=arguments, given_by=THE_MODEL), Mode.TEST)
        attempts.append(replace(attempt, example=attempt.as_example()))
    return replace(candidate, test_attempts=attempts)


def _examples_with_authors(connection: Connection, version: StoredVersion) -> list[Example]:
    """Return a version's examples and answers. Its origin shows the model's, where they do not say who gave them."""
    examples = answers.with_own_examples(connection, version)
    origin = version.origin
    if origin.request_id is None:
        return examples
    request = requests.find(connection, origin.request_id)
    if request and request.kind == "request" and not request.erased:
        is_guess = [example not in request.examples for example in examples]
    else:
        is_guess = [origin.evidence in ("model_tests", "agreement")] * len(examples)
    return [
        replace(example, given_by=THE_MODEL) if guessed and example.given_by is None else example
        for example, guessed in zip(examples, is_guess, strict=True)
    ]


def _not_replaced(
    context: RequestContext, base: Definition, older: Sequence[Example], new: Sequence[Example]
) -> list[Example]:
    """Return the older examples, once each, without those that a new one with the same arguments replaces."""
    new_by_call = {_call_key(base, example): example for example in new}
    older_by_call: dict[str, Example] = {}
    for example in older:
        if example not in new:
            older_by_call.setdefault(_call_key(base, example), example)

    kept = []
    for call, example in older_by_call.items():
        if call not in new_by_call:
            kept.append(example)
        elif not example.has_same_outcome(new_by_call[call]) and example not in context.request.overruled:
            note_overruled(context, example, base.name)
    return kept


def _call_key(definition: Definition, example: Example) -> str:
    """Identify an example's arguments, whether it gives them by position or by name."""
    try:
        arguments = by_name(definition, example.args, example.kwargs)
    except InvalidArguments:
        # The change may be a new parameter.
        return example.key
    return dumps(sorted(arguments.items()))


def _reproduce_faults(
    context: RequestContext,
    version: StoredVersion,
    new_examples: Sequence[Example],
    failed_calls: Sequence[Example],
) -> list[str]:
    """Run the version on what it is said to get wrong, and describe the first few faults, in the trace too."""
    if not version.definition.testable:
        return []
    name = version.definition.entry
    subject = as_subject(version)
    attempts = [context.bench.run(subject, example) for example in new_examples]
    faults = [attempt.describe(name) for attempt in attempts if not attempt.passed]
    for call in failed_calls:
        error = context.bench.run(subject, call).error
        if error:
            faults.append(f"{call.call_text(name)} should give a result, but: {error}")

    for fault in faults[:_SHOWN_EXAMPLES]:
        context.add_step("try", fault)
    return [shorten(fault, _FAULT_CHARS) for fault in faults[:_SHOWN_EXAMPLES]]


def _what_must_hold(base: Definition, examples: Sequence[Example]) -> list[str]:
    facts = []
    for example in examples[:_SHOWN_EXAMPLES]:
        outcome = "raise an error" if example.raises else f"give {example.outcome_text()}"
        facts.append(f"It must still {outcome} for {example.call_text(base.entry)}.")
    return facts


def _objection_to_revision(base: Definition, revised: Definition) -> str | None:
    keeps_parameters = revised.parameters[: len(base.parameters)] == base.parameters
    newly_required = set(revised.required) - set(base.required)
    if not keeps_parameters or newly_required:
        return f"Its callers need it to stay {base.signature}."
    if normalised_code(revised) == normalised_code(base):
        return "Nothing has changed."
    return None

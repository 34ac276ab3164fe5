"""Proposes a version that passes a new example, and all the older ones."""

from dataclasses import replace

from functionz.catalog.lookup import look_up
from functionz.definitions.arguments import by_name
from functionz.definitions.definition import Definition
from functionz.definitions.names import Reference
from functionz.engine.modes import Mode
from functionz.errors import NeedsGrants, RequestFailed
from functionz.growth.checks.candidate_tests import Candidate, Requirements
from functionz.growth.context import RequestContext
from functionz.growth.drafts import store_solution
from functionz.growth.writers.builder import Solution
from functionz.growth.writers.prompt_context import essence, with_rejections
from functionz.growth.writers.writer import Writer
from functionz.store import versions
from functionz.store.versions import StoredVersion
from functionz.values.display import brief, shorten
from functionz.values.examples import Example
from functionz.values.json_form import dumps

_SHOWN = 3


def repair(context: RequestContext) -> None:
    request = context.request
    with context.services.database.snapshot() as connection:
        version = look_up(connection, context.caller, Reference.parse(str(request.target)))
        rejected = versions.rejected_since(connection, version.reference, _SHOWN)
    base = version.definition
    options = base.options() | {"examples": None}
    if not base.testable:
        raise NeedsGrants(
            f"{version.reference} has grants or is high risk, so a repair could not be tested. If it needs only "
            "the network and secrets, add it again with the option responses."
        )
    context.services.preparation.check_drafts_can_run()
    failing = [Example(kwargs=arguments) for arguments in request.failed_calls]
    older = _still_wanted(context, base)
    facts = _faults(context, version, failing)
    facts += [
        f"It must still give {brief(old.result)} for {old.call_text(base.entry)}." for old in older[:_SHOWN]
    ]
    need = Requirements(
        base.description,
        [*request.examples, *older],
        name=base.entry,
        inputs=failing,
        facts=facts,
        options=options,
        base=base,
        objection=lambda new: _objection(base, new),
    )
    written = Writer(context, with_rejections(need, rejected), drafts=version.origin.tested_with).write()
    assert isinstance(written, Candidate), "there were no nominees"
    if failing or request.examples:
        context.add_step(
            "store", "The call's arguments become an example, which anyone who sees the function can read."
        )
    # What the new code makes of each failed call is kept as an example, for the reviewer to judge.
    answers = [context.bench.run(written.trial, call, Mode.TEST) for call in failing]
    kept = [replace(tried, example=replace(tried.example, result=tried.actual)) for tried in answers]
    store_solution(context, Solution(replace(written, tests=kept)))


def _still_wanted(context: RequestContext, base: Definition) -> list[Example]:
    """A new example takes the place of an older one with the same arguments."""

    def key(example: Example) -> str:
        return dumps(sorted(by_name(base, example.args, example.kwargs).items()))

    new = set(map(key, context.request.examples))
    for old in base.examples:
        if key(old) in new and old not in context.request.examples:
            context.add_step(
                "try", f"The new example replaces {old.call_text(base.name)} -> {brief(old.result)}."
            )
    return [old for old in base.examples if key(old) not in new]


def _faults(context: RequestContext, version: StoredVersion, failing: list[Example]) -> list[str]:
    """What goes wrong today, found by running it."""
    request, name = context.request, version.definition.entry
    attempts = [context.bench.run(version, example) for example in request.examples]
    faults = [attempt.describe(name) for attempt in attempts if not attempt.passed]
    for call in failing:
        if error := context.bench.run(version, call).error:
            faults.append(f"{call.call_text(name)} should give a result, but: {error}")
    for fault in faults:
        context.add_step("try", fault)
    if not faults and (request.examples or failing):
        raise RequestFailed(f"{version.reference} already gets that right, so there is nothing to repair.")
    notes = [f"This is wanted: {request.note}"] if request.note else []
    return [*(shorten(fault, 600) for fault in faults[:_SHOWN]), *notes]


def _objection(base: Definition, new: Definition) -> str | None:
    if new.parameters[: len(base.parameters)] != base.parameters or set(new.required) - set(base.required):
        return f"Its callers need it to stay {base.signature}."
    return "Nothing has changed." if essence(new) == essence(base) else None

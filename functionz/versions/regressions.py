"""Finds what making some versions active could break, and replays examples to see whether it does."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

from functionz.access.callers import Caller
from functionz.catalog.dependencies import Resolver, Trial, transitive_dependents
from functionz.definitions.definition import Definition
from functionz.definitions.names import Reference
from functionz.engine.attempts import Attempt, attempt
from functionz.engine.engine import Engine
from functionz.engine.modes import Mode
from functionz.engine.runs import RunOptions
from functionz.errors import NeedsGrants, Regression
from functionz.store import answers, requests
from functionz.store.version_cache import Catalog, VersionCache, cached
from functionz.values.examples import Example
from functionz.values.json_form import Schema
from functionz.values.python_form import json_types

_SHOWN_PROBLEMS = 5
_REPLAY = RunOptions(Mode.REPLAY)


@dataclass(frozen=True, slots=True)
class ExampleReplay:
    """Examples that a function must still pass after the change."""

    examples: tuple[Example, ...]
    after: Definition
    before: Definition | None = field(compare=False)
    """The function as it is today. An example that this fails too is no regression.

    It is None where the examples are known to have passed.
    """


@dataclass(frozen=True, slots=True)
class Impact:
    """What a change puts at stake. A check still holds for as long as the impact compares equal."""

    incoming: Mapping[str, Definition]
    """The definitions that would become active, by name."""
    replays: list[ExampleReplay]
    incompatible: list[str]
    """The changes of signature that would break another function's calls."""
    warnings: list[str] = field(compare=False)


def assess(
    catalog: Catalog,
    incoming: Mapping[str, Definition],
    just_tested: bool,
    retiring: Collection[str] = (),
) -> Impact:
    """Return the impact of making the incoming definitions active. Nothing is run.

    `just_tested` says that their own examples have been run a moment ago. `retiring` names the functions that go
    with the same change. Raises Conflict if the definitions would close a cycle of dependencies.
    """
    cache = cached(catalog)
    cache.load_functions(incoming)
    cache.load_dependencies(incoming.values())
    cache.load_dependents(incoming)
    replaced_or_retired = {*incoming, *retiring}

    replays: dict[str, ExampleReplay] = {}
    incompatible = []
    warnings = []
    for name, new in incoming.items():
        # Resolving it is what finds a cycle.
        Resolver(cache).trial(Trial(new, incoming))

        users = [user for user in transitive_dependents(cache, name) if user.name not in replaced_or_retired]
        for user in users:
            replays[user.name] = ExampleReplay(user.definition.examples, user.definition, user.definition)
        if new.dependencies and not just_tested:
            # Its dependencies may have changed since it was tested.
            replays[f"{name}@own"] = ExampleReplay(new.examples, after=new, before=None)

        active = cache.find(Reference(name))
        if active is None:
            continue
        old = active.definition
        overruled = _overruled_guesses(cache, new)
        dropped_examples = tuple(
            example
            for example in answers.with_own_examples(cache.connection, active)
            if example not in new.examples and example not in overruled
        )
        replays[name] = ExampleReplay(dropped_examples, after=new, before=old)
        if old.examples and not new.examples:
            warnings.append(f"The new version of {name} has no examples, so its next change is unchecked.")
        if users:
            incompatible += [
                f"other functions call {name}, and {how}" for how in _signature_changes(old, new)
            ]
    with_examples = [replay for replay in replays.values() if replay.examples]
    return Impact(incoming, with_examples, incompatible, warnings)


def _overruled_guesses(cache: VersionCache, new: Definition) -> list[Example]:
    """Return the model's older examples that were overruled when this draft was written. They hold nothing up."""
    guesses = []
    for number in cache.function(new.name).drafts:
        draft = cache.find(Reference(new.name, number))
        if draft and draft.definition.content_hash == new.content_hash:
            for request in requests.with_those_it_follows(cache.connection, draft.origin.request_id):
                guesses += [example for example in request.overruled if example.is_guess]
    return guesses


def _signature_changes(old: Definition, new: Definition) -> Iterator[str]:
    """Yield the ways in which a call that suited the old signature does not suit the new."""
    if old.is_async != new.is_async:
        yield "it is now async" if new.is_async else "it is no longer async"
    for name in new.required:
        if name not in old.required:
            yield f"{name} is now required"

    new_kinds = {parameter.name: parameter.kind for parameter in new.parameters}
    new_positions = {parameter.name: position for position, parameter in enumerate(new.parameters)}
    for position, parameter in enumerate(old.parameters):
        name = parameter.name
        if parameter.kind in ("*", "**"):
            if parameter.kind not in new_kinds.values():
                yield f"{parameter.kind}{name} is gone"
        elif new_kinds.get(name) not in (parameter.kind, "either"):
            yield f"{name} is gone"
        elif parameter.kind != "keyword" and new_positions[name] != position:
            yield f"{name} has moved"
        elif _takes_fewer_types(old.input_schema["properties"][name], new.input_schema["properties"][name]):
            yield f"{name} has another type"


def _takes_fewer_types(old: Schema, new: Schema) -> bool:
    old_types = json_types(old)
    new_types = json_types(new)
    if not old_types or not new_types:
        return False
    lost = old_types - new_types
    if "number" in new_types:
        lost -= {"integer"}
    return bool(lost)


def check(engine: Engine, caller: Caller, impact: Impact) -> list[str]:
    """Replay the examples. Raise Regression if the change breaks something, or else return its warnings."""
    problems = list(impact.incompatible)
    warnings = list(impact.warnings)
    for replay in impact.replays:
        name = replay.after.name
        changed = Trial(replay.after, impact.incoming, vouched=True)
        for example in replay.examples:
            after = attempt(engine, caller, changed, example, _REPLAY)
            if after.passed:
                continue
            if isinstance(after.error, NeedsGrants) or (replay.before is None and after.could_not_run):
                if caller.sees(name):
                    warnings.append(f"The examples of {name} were not replayed: {after.error}")
                else:
                    warnings.append("The examples of another function were not replayed.")
                break
            if _is_regression(engine, caller, replay.before, after):
                problems.append(
                    after.describe(name) if caller.sees(name) else "another function's example fails"
                )
                break
    if problems:
        listed = "; ".join(problem.rstrip(".") for problem in problems[:_SHOWN_PROBLEMS])
        raise Regression(
            f"This would break what works now: {listed}. If that is intended, use force (--force)."
        )
    return warnings


def _is_regression(engine: Engine, caller: Caller, today: Definition | None, failed: Attempt) -> bool:
    """Whether an example that fails after the change counts against the change."""
    if today is None:
        return True
    before = attempt(engine, caller, Trial(today, vouched=True), failed.example, _REPLAY)
    # An example that could not run until now is being checked for the first time.
    return before.passed or (before.could_not_run and not failed.could_not_run)

"""What making versions active could break, and the replay that finds out."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from functionz.access.callers import Caller
from functionz.catalog.dependencies import Resolver, Trial, dependents
from functionz.definitions.definition import Definition
from functionz.definitions.names import Reference
from functionz.engine.attempts import attempt
from functionz.engine.engine import Engine
from functionz.engine.modes import Mode
from functionz.engine.runs import RunOptions
from functionz.errors import NeedsGrants, Regression
from functionz.store import versions
from functionz.store.database import Connection
from functionz.values.examples import Example
from functionz.values.json_form import Schema
from functionz.values.python_form import json_types

_SHOWN_PROBLEMS = 5


@dataclass(frozen=True, slots=True)
class ExampleReplay:
    examples: tuple[Example, ...]
    after: Definition
    before: Definition | None = field(compare=False)
    """An example that this fails too is no regression. None where the examples are known to have passed."""


@dataclass(frozen=True, slots=True)
class Impact:
    """Two equal impacts need the same replay, so one that was checked still holds while it is unchanged."""

    incoming: Mapping[str, Definition]
    replays: list[ExampleReplay]
    incompatible: list[str]
    warnings: list[str] = field(compare=False)


def assess(connection: Connection, incoming: Mapping[str, Definition], just_tested: bool) -> Impact:
    """Raises Conflict if the versions would close a cycle."""
    replays: dict[str, ExampleReplay] = {}
    incompatible, warnings = [], []
    for name, new in incoming.items():
        Resolver(connection).trial(Trial(new, incoming))
        users = [user for user in dependents(connection, name) if user.name not in incoming]
        replays |= {
            user.name: ExampleReplay(user.definition.examples, user.definition, user.definition)
            for user in users
        }
        # Its dependencies may have changed since it was tested.
        if new.dependencies and not just_tested:
            replays[f"{name}@own"] = ExampleReplay(new.examples, new, None)
        if active := versions.find(connection, Reference(name)):
            old = active.definition
            replays[name] = ExampleReplay(tuple(e for e in old.examples if e not in new.examples), new, old)
            if old.examples and not new.examples:
                warnings.append(
                    f"The new version of {name} has no examples, so its next change is unchecked."
                )
            if users:
                incompatible += [f"other functions call {name}, and {how}" for how in _differences(old, new)]
    return Impact(
        incoming, [replay for replay in replays.values() if replay.examples], incompatible, warnings
    )


def _narrower(old: Schema, new: Schema) -> bool:
    took, takes = json_types(old), json_types(new)
    return bool(took and takes and took - takes - ({"integer"} if "number" in takes else set()))


def _differences(old: Definition, new: Definition) -> Iterator[str]:
    """The ways in which a call that suited the old signature does not suit the new."""
    if old.is_async != new.is_async:
        yield f"it is {'now' if new.is_async else 'no longer'} async"
    for name in new.required:
        if name not in old.required:
            yield f"{name} is now required"
    now = {parameter.name: (place, parameter) for place, parameter in enumerate(new.parameters)}
    for place, parameter in enumerate(old.parameters):
        name, kind = parameter.name, parameter.kind
        if kind in ("*", "**"):
            if all(other.kind != kind for other in new.parameters):
                yield f"{kind}{name} is gone"
        elif name not in now or now[name][1].kind not in (kind, "either"):
            yield f"{name} is gone"
        elif kind != "keyword" and now[name][0] != place:
            yield f"{name} has moved"
        elif _narrower(old.input_schema["properties"][name], new.input_schema["properties"][name]):
            yield f"{name} has another type"


def check(engine: Engine, caller: Caller, impact: Impact) -> list[str]:
    """Raise Regression, or give warnings for what could not be replayed."""
    problems, warnings, context = list(impact.incompatible), list(impact.warnings), RunOptions(Mode.REPLAY)
    for replay in impact.replays:
        name = replay.after.name
        for example in replay.examples:
            after = attempt(
                engine, caller, Trial(replay.after, impact.incoming, vouched=True), example, context
            )
            if after.passed:
                continue
            if isinstance(after.error, NeedsGrants) or (replay.before is None and after.could_not_run):
                if caller.sees(name):
                    warnings.append(f"The examples of {name} were not replayed: {after.error}")
                else:
                    warnings.append("The examples of another function were not replayed.")
                break
            before = replay.before and attempt(
                engine, caller, Trial(replay.before, vouched=True), example, context
            )
            # An example that could not run until now is being checked for the first time.
            if not before or before.passed or (before.could_not_run and not after.could_not_run):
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

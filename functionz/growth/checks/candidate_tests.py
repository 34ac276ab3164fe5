"""Tests one candidate function against what is wanted of it."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from functionz.catalog.dependencies import Resolver, Trial
from functionz.definitions.arguments import Validator
from functionz.definitions.definition import Definition
from functionz.engine.attempts import Attempt
from functionz.engine.modes import Mode
from functionz.engine.runnable import Runnable
from functionz.errors import Conflict, InvalidInput, MissingDependency, MissingImport
from functionz.growth.checks.evidence import echoes, is_ample, is_strong
from functionz.growth.checks.hard_coded_answers import memorises
from functionz.growth.checks.samples import sample_inputs
from functionz.growth.context import RequestContext
from functionz.records.requests import Evidence
from functionz.values.examples import Example
from functionz.values.json_form import Json

# A model works its tests out in its head: it says that 5 miles are 8.0 km.
_MENTAL_ARITHMETIC = 0.01
_ABOUT_ROUNDING = re.compile(r"round|decimal|place|nearest|whole|integer|floor|ceil|trunc|cents?\b", re.I)


@dataclass(frozen=True, slots=True)
class Requirements:
    """One function that is wanted."""

    text: str
    examples: Sequence[Example] = ()
    """The requester's. They outrank the model's tests."""
    arguments: Mapping[str, Json] | None = None
    name: str | None = None
    heading: str | None = None
    uses: Mapping[str, Definition] = field(default_factory=dict)
    """The functions that it should call, under the names that the plan gave them."""
    inputs: Sequence[Example] = ()
    """Real arguments, such as a file, for which it must give a result that nobody has stated."""
    facts: Sequence[str] = ()
    """What else the writer is told."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """Those of the new version. They hold its grants, in which the model has no say."""
    base: Definition | None = None
    """The version that it replaces."""
    reads_table: bool = False
    objection: Callable[[Definition], str | None] = lambda definition: None


class _NearEnough(Attempt):
    """A test by the model whose number is right but for its last digits."""

    @property
    def passed(self) -> bool:
        return True


@dataclass(frozen=True, slots=True)
class Candidate:
    """Code that passes the requester's examples, with how it did on the model's tests."""

    need: Requirements
    trial: Trial
    examples: list[Attempt]
    tests: list[Attempt] = field(default_factory=list)
    votes: int = 1
    """How many independent tries behave like it, itself included."""
    rivals: int = 0
    """How many other behaviours there were among the tries."""

    @property
    def passed(self) -> list[Example]:
        """What it is known to get right. These become the version's examples."""
        tests = (replace(attempt.example, result=attempt.actual) for attempt in self.tests if attempt.passed)
        return [*(attempt.example for attempt in self.examples), *tests]

    @property
    def disputed(self) -> list[Attempt]:
        return [attempt for attempt in self.tests if not attempt.passed]

    @property
    def tests_passed(self) -> int:
        return len(self.tests) - len(self.disputed)

    @property
    def evidence(self) -> Evidence:
        if self.examples:
            return "examples"
        return "model_tests" if self.tests_passed else "agreement" if self.votes > 1 else "none"

    @property
    def verified(self) -> bool:
        """Tries share a model's blind spots, so it takes a result that was stated apart from the code."""
        return self.settled and self.evidence != "agreement"

    @property
    def settled(self) -> bool:
        """Whether further tries would add nothing."""
        given = [attempt.example for attempt in self.examples]
        if is_ample(given) and not self.need.inputs:
            return True
        if self.votes > 1:
            return is_strong(given) or 2 * sum(self._telling) >= len(self._telling)
        return len(self.tests) > 1 and not self.disputed and not self.need.inputs

    @property
    def contested(self) -> bool:
        """Whether both another try and every test that says anything speak against it."""
        return bool(self.rivals and self._telling and not self.examples) and not any(self._telling)

    @property
    def _telling(self) -> list[bool]:
        return [attempt.passed for attempt in self.tests if not echoes(attempt.example)]

    def summary(self) -> str:
        counts = [
            f"{sum(attempt.passed for attempt in attempts)} of {len(attempts)} {whose}"
            for attempts, whose in ((self.examples, "given examples"), (self.tests, "tests by the model"))
            if attempts
        ]
        verdict = f"passes {' and '.join(counts)}" if counts else "has no examples or tests"
        agreement = f" {self.votes} independent tries behave alike." * (self.votes > 1)
        return f"{self.trial.definition.name} {verdict}.{agreement}"


def verify(context: RequestContext, need: Requirements, trial: Trial) -> Candidate | str:
    """The results, or what is wrong whatever the model's own tests say."""
    definition = trial.definition
    if memorises(definition, need.examples) and not (need.base and memorises(need.base, need.examples)):
        return "It only returns fixed answers. Compute the result from the parameters."
    if objection := need.objection(definition):
        return objection
    if need.arguments and not need.inputs:
        try:
            Validator(definition).check(dict(need.arguments))
        except InvalidInput as error:
            return str(error)
    if not definition.testable:
        return _cannot_load(context, trial) or Candidate(need, trial, [])
    examples = []
    for example in need.examples:
        examples.append(context.bench.run(trial, example, Mode.TEST))
        if not examples[-1].passed:
            return examples[-1].describe(definition.entry) + _rounding_hint(examples[-1])
    for example in need.inputs:
        if raised := context.bench.run(trial, example, Mode.TEST).error:
            return f"{example.call_text(definition.entry)} should give a result, but: {raised}"
    if not need.examples and (fault := _gives_nothing(context, need, trial)):
        return fault
    return Candidate(need, trial, examples)


def with_tests(context: RequestContext, written: Candidate, tests: Sequence[Example]) -> Candidate:
    attempts = [_leniently(context.bench.run(written.trial, test, Mode.TEST), written.need) for test in tests]
    return replace(written, tests=attempts)


def _cannot_load(context: RequestContext, trial: Trial) -> str | None:
    """All that can be known of code that may not run."""
    try:
        with context.services.database.snapshot() as connection:
            Runnable(Resolver(connection).trial(trial)).check_complete()
    except (MissingDependency, MissingImport, Conflict) as error:
        return str(error)
    return None


def _gives_nothing(context: RequestContext, need: Requirements, trial: Trial) -> str | None:
    """A fault that shows on any input. That made-up inputs raise is none: only some texts are dates."""
    given = [Example(kwargs=dict(need.arguments))] if need.arguments else []
    tried = [
        context.bench.sample(trial, one) for one in need.inputs or sample_inputs(trial.definition, given)[:3]
    ]
    if any(attempt.actual is not None for attempt in tried):
        return None
    certain = need.inputs or given or tried[0].could_not_run or not tried[0].example.inputs
    return "It returns nothing." if not tried[0].error else str(tried[0].error) if certain else None


def _fraction_and_number(attempt: Attempt) -> tuple[float, float] | None:
    actual, expected = attempt.actual, attempt.example.result
    if isinstance(actual, float) and not actual.is_integer() and type(expected) in (int, float):
        return (actual, expected) if abs(expected) < 2**53 else None
    return None


def _leniently(attempt: Attempt, need: Requirements) -> Attempt:
    pair = None if _ABOUT_ROUNDING.search(need.text) else _fraction_and_number(attempt)
    near = pair and math.isclose(*pair, rel_tol=_MENTAL_ARITHMETIC)
    return _NearEnough(attempt.example, attempt.actual) if near else attempt


def _rounding_hint(attempt: Attempt) -> str:
    pair = _fraction_and_number(attempt)
    places = next((n for n in range(7) if pair and round(pair[0], n) == pair[1]), None)
    return "" if places is None else f". Use round(result, {places})."

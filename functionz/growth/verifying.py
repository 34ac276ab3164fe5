"""Tests one candidate function against what is wanted of it."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from functionz.catalog.closure import Trial
from functionz.engine.checks import Attempt
from functionz.errors import InvalidInput
from functionz.growth.memorised import memorises
from functionz.growth.samples import sample_inputs
from functionz.growth.work import Work
from functionz.spec.arguments import Validator
from functionz.spec.definition import Definition
from functionz.spec.examples import Example, same
from functionz.spec.values import Json

# A model works its tests out in its head: it says that 5 miles are 8.0 km.
_MENTAL_ARITHMETIC = 0.01
_ABOUT_ROUNDING = re.compile(r"round|decimal|place|nearest|whole|integer|floor|ceil|trunc|cents?\b", re.I)


@dataclass(frozen=True, slots=True)
class Need:
    """One function that is wanted."""

    text: str
    examples: Sequence[Example] = ()
    """The requester's. They outrank the model's tests."""
    arguments: Mapping[str, Json] | None = None
    name: str | None = None
    heading: str | None = None
    uses: Mapping[str, Definition] = field(default_factory=dict)
    """The functions that it should call, under the names that the plan gave them."""
    tests: Sequence[Example] = ()


class _NearEnough(Attempt):
    """A test by the model whose number is right but for its last digits."""

    @property
    def passed(self) -> bool:
        return True


@dataclass(frozen=True, slots=True)
class Written:
    """Code that passes the requester's examples, with how it did on the model's tests."""

    trial: Trial
    examples: list[Attempt]
    tests: list[Attempt]

    @property
    def passed(self) -> list[Example]:
        """What it is known to get right. These become the version's examples."""
        tests = (replace(attempt.example, result=attempt.actual) for attempt in self.tests if attempt.passed)
        return [*(attempt.example for attempt in self.examples), *tests]

    @property
    def disputed(self) -> list[Attempt]:
        return [attempt for attempt in self.tests if not attempt.passed]

    def agrees_with(self, other: "Written") -> bool:
        return all(
            ours.passed or (not ours.error and not theirs.error and same(ours.actual, theirs.actual))
            for ours, theirs in zip(self.tests, other.tests, strict=True)
        )

    def summary(self) -> str:
        counts = [
            f"{sum(attempt.passed for attempt in attempts)} of {len(attempts)} {whose}"
            for attempts, whose in ((self.examples, "given examples"), (self.tests, "tests by the model"))
            if attempts
        ]
        verdict = f"passes {' and '.join(counts)}" if counts else "runs, but nothing checks its results"
        overruled = " The other tests were set aside as wrong." * bool(self.disputed)
        return f"{self.trial.definition.name} {verdict}.{overruled}"


def verify(work: Work, need: Need, trial: Trial) -> Written | str:
    """The results, or what is wrong whatever the model's own tests say."""
    definition = trial.definition
    if not definition.harmless or definition.triggers:
        return "It may not declare grants, triggers or a risk. Write a plain function."
    if memorises(definition, [*need.examples, *need.tests]):
        return "It only returns fixed answers. Compute the result from the parameters."
    if need.arguments:
        try:
            Validator(definition).check(dict(need.arguments))
        except InvalidInput as error:
            return str(error)
    examples = []
    for example in need.examples:
        examples.append(work.attempt(trial, example, "test"))
        if not examples[-1].passed:
            return examples[-1].describe(definition.entry) + _rounding_hint(examples[-1])
    if not need.examples and not need.tests and (fault := _fails_to_run(work, need, trial)):
        return fault
    return Written(
        trial, examples, [_leniently(work.attempt(trial, test, "test"), need) for test in need.tests]
    )


def _fails_to_run(work: Work, need: Need, trial: Trial) -> str | None:
    """With nothing to compare its results to, it must at least return something for some input."""
    given = [Example(kwargs=dict(need.arguments))] if need.arguments else []
    for example in sample_inputs(trial.definition, given)[:3]:
        tried = work.attempt(trial, example, "test")
        if tried.actual is not None:
            return None
    return str(tried.error or "It returns nothing.")


def _fraction_and_number(attempt: Attempt) -> tuple[float, float] | None:
    actual, expected = attempt.actual, attempt.example.result
    if isinstance(actual, float) and not actual.is_integer() and type(expected) in (int, float):
        return (actual, expected) if abs(expected) < 2**53 else None
    return None


def _leniently(attempt: Attempt, need: Need) -> Attempt:
    pair = None if _ABOUT_ROUNDING.search(need.text) else _fraction_and_number(attempt)
    near = pair and math.isclose(*pair, rel_tol=_MENTAL_ARITHMETIC)
    return _NearEnough(attempt.example, attempt.actual) if near else attempt


def _rounding_hint(attempt: Attempt) -> str:
    pair = _fraction_and_number(attempt)
    places = next((n for n in range(7) if pair and round(pair[0], n) == pair[1]), None)
    return "" if places is None else f". Use round(result, {places})."

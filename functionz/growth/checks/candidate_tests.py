"""Tests new code: strictly against its requirements, and leniently against the model's own tests."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

from functionz.catalog.dependencies import Resolver, Trial
from functionz.definitions.arguments import Validator
from functionz.definitions.definition import Definition
from functionz.engine.attempts import Attempt
from functionz.engine.modes import Mode
from functionz.engine.runnable import Runnable
from functionz.errors import Conflict, InvalidInput, MissingDependency, MissingImport
from functionz.growth.checks.candidates import Candidate, Fault
from functionz.growth.checks.hard_coded_answers import has_hard_coded_answers
from functionz.growth.checks.samples import sample_inputs
from functionz.growth.context import RequestContext
from functionz.growth.requirements import Requirements
from functionz.values.examples import Example

_SMOKE_TEST_INPUTS = 3
# A model works its tests out in its head: it says that 5 miles are 8.0 km.
_MENTAL_ARITHMETIC_TOLERANCE = 0.01
_ABOUT_ROUNDING = re.compile(r"round|decimal|place|nearest|whole|integer|floor|ceil|trunc|cents?\b", re.I)
# Beyond this, a float cannot hold every integer.
_EXACT_FLOAT_BOUND = 2**53


class _NearEnough(Attempt):
    """A run on a test by the model, whose number is right but for its last digits."""

    @property
    def passed(self) -> bool:
        return True


def verify(context: RequestContext, requirements: Requirements, trial: Trial) -> Candidate | Fault:
    """Return the code as a candidate if it meets the requirements, or else its first fault.

    The model's own tests have no part in this. Code that may not be run is only checked to load.
    """
    definition = trial.definition
    fault = _fault_in_source(definition, requirements)
    if fault is not None:
        return Fault(fault)
    untested = Candidate(requirements, trial, example_attempts=[])
    if not untested.can_run:
        fault = _fault_in_loading(context, trial)
        return Fault(fault) if fault else untested

    attempts: list[Attempt] = []
    for example in requirements.examples:
        attempt = context.bench.run(trial, example, Mode.TEST)
        if not attempt.passed:
            return Fault(attempt.describe(definition.entry), len(attempts))
        attempts.append(attempt)

    overruled = []
    for example in requirements.older_examples:
        attempt = context.bench.run(trial, example, Mode.TEST)
        if attempt.passed:
            attempts.append(attempt)
        elif example.is_guess or _is_deliberate(attempt, definition):
            overruled.append(attempt)
        else:
            return Fault(attempt.describe(definition.entry), len(attempts))

    for real_input in requirements.real_inputs:
        error = context.bench.run(trial, real_input, Mode.TEST).error
        if error:
            call = real_input.call_text(definition.entry)
            return Fault(f"{call} should give a result, but: {error}", len(attempts))

    if not attempts and not overruled:
        fault = _fault_in_smoke_test(context, requirements, trial)
        if fault:
            return Fault(fault)
    return Candidate(requirements, trial, example_attempts=attempts, overruled_attempts=overruled)


def _is_deliberate(attempt: Attempt, definition: Definition) -> bool:
    """Return whether the code gave another result or raised on purpose. No change is meant to make it crash."""
    return attempt.error is None or f"raise {attempt.raised_class}" in definition.source


def run_model_tests(context: RequestContext, candidate: Candidate, tests: Sequence[Example]) -> Candidate:
    """Return the candidate with its results on the model's tests.

    A number that is nearly right passes, unless the request is about rounding.
    """
    attempts = []
    for test in tests:
        attempt = context.bench.run(candidate.trial, test, Mode.TEST)
        if not _ABOUT_ROUNDING.search(candidate.requirements.text) and _is_nearly_right(attempt):
            attempt = _NearEnough(attempt.example, attempt.actual)
        attempts.append(attempt)
    return replace(candidate, test_attempts=attempts)


def _fault_in_source(definition: Definition, requirements: Requirements) -> str | None:
    """Return a fault that shows without running the code."""
    if has_hard_coded_answers(definition, requirements.examples):
        # A function that is a table of answers may stay one when it is repaired.
        base = requirements.base
        if base is None or not has_hard_coded_answers(base, requirements.examples):
            return "It only returns fixed answers. Compute the result from the parameters."
    objection = requirements.objection(definition)
    if objection:
        return objection
    if requirements.arguments and not requirements.real_inputs:
        try:
            Validator(definition).check(dict(requirements.arguments))
        except InvalidInput as error:
            return str(error)
    return None


def _fault_in_loading(context: RequestContext, trial: Trial) -> str | None:
    """Return what is wrong with the code's imports or dependencies."""
    try:
        with context.services.database.snapshot() as connection:
            root = Resolver(connection).trial(trial)
            context.services.preparation.place(Runnable(root))
    except (MissingDependency, MissingImport, Conflict) as error:
        return str(error)
    return None


def _fault_in_smoke_test(context: RequestContext, requirements: Requirements, trial: Trial) -> str | None:
    """Run code that has no examples on a few inputs, and return a fault if it gives a result for none."""
    given_calls = []
    if requirements.arguments:
        given_calls.append(Example(kwargs=dict(requirements.arguments)))
    inputs = requirements.real_inputs
    if not inputs:
        inputs = sample_inputs(trial.definition, given_calls)[:_SMOKE_TEST_INPUTS]

    attempts = [context.bench.run_sample(trial, example) for example in inputs]
    if any(attempt.actual is not None for attempt in attempts):
        return None
    first = attempts[0]
    if not first.error:
        return "It returns nothing."
    # Raising on a made-up input is no fault: only some texts are dates.
    is_real_input = bool(requirements.real_inputs or given_calls)
    fails_on_any_input = first.could_not_run or not first.example.inputs
    if is_real_input or fails_on_any_input:
        return str(first.error)
    return None


def _is_nearly_right(attempt: Attempt) -> bool:
    """Return whether the result has a fractional part, and is close to the number that the test expects."""
    actual = attempt.actual
    expected = attempt.example.result
    if not isinstance(actual, float) or actual.is_integer():
        return False
    if isinstance(expected, bool) or not isinstance(expected, int | float):
        return False
    if abs(expected) >= _EXACT_FLOAT_BOUND:
        return False
    return math.isclose(actual, expected, rel_tol=_MENTAL_ARITHMETIC_TOLERANCE)

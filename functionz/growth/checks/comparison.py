"""Judges whether two functions do the same, by running them side by side."""

from collections.abc import Iterator, Sequence

from functionz.engine.attempts import Attempt
from functionz.errors import InvalidArguments
from functionz.growth.bench import Bench, Subject
from functionz.growth.checks.evidence import have_different_results, is_strong
from functionz.growth.checks.samples import sample_inputs, without_repeated_inputs
from functionz.values.examples import Example, is_same_result

_ENOUGH_AGREEMENTS = 4
# How many agreements outweigh one input on which only the substitute fails.
_AGREEMENTS_PER_FAILURE = 2


def comparison_inputs(
    bench: Bench, first: Subject, second: Subject, known: Sequence[Example], signed: bool = True
) -> list[Example]:
    """Return the known inputs, and more in the manner of each function's own. `signed` is as in `sample_inputs`."""
    if bench.files:
        # A file cannot be varied.
        return list(known)
    inputs = sample_inputs(first.definition, known, signed)
    if not known or second.definition.examples:
        inputs += sample_inputs(second.definition, second.definition.examples, signed)
    return without_repeated_inputs(inputs)


def run_side_by_side(
    bench: Bench, first: Subject, second: Subject, inputs: Sequence[Example]
) -> Iterator[tuple[Attempt, Attempt]]:
    """Yield what both functions do, for each input that the first can handle."""
    for example in inputs:
        first_attempt = bench.run_sample(first, example)
        if not first_attempt.error:
            yield first_attempt, bench.run_sample(second, example)


def first_difference(
    bench: Bench, first: Subject, second: Subject, known: Sequence[Example]
) -> Example | None:
    """Return an input for which both give a result, and not the same one, if one can be found."""
    inputs = comparison_inputs(bench, first, second, known)
    for first_attempt, second_attempt in run_side_by_side(bench, first, second, inputs):
        if not second_attempt.error and not is_same_result(first_attempt.actual, second_attempt.actual):
            return first_attempt.example
    return None


def can_stand_in(bench: Bench, *, original: Subject, substitute: Subject, inputs: Sequence[Example]) -> bool:
    """Return whether the substitute gives the original's results, on enough inputs for that to mean something."""
    agreements = []
    substitute_failures = 0
    for original_attempt, substitute_attempt in run_side_by_side(bench, original, substitute, inputs):
        if isinstance(substitute_attempt.error, InvalidArguments):
            # A narrower annotation is no other behaviour.
            continue
        if substitute_attempt.error:
            substitute_failures += 1
        elif is_same_result(original_attempt.actual, substitute_attempt.actual):
            agreements.append(original_attempt.as_example())
        else:
            return False
    return _is_convincing(agreements, failure_count=substitute_failures, input_count=len(inputs))


def _is_convincing(agreements: list[Example], *, failure_count: int, input_count: int) -> bool:
    if not agreements or len(agreements) < min(_ENOUGH_AGREEMENTS, input_count):
        return False
    if len(agreements) < _AGREEMENTS_PER_FAILURE * failure_count:
        return False
    if have_different_results(agreements):
        return True
    # Agreeing that every answer is False shows nothing. But a few inputs may well have one answer only.
    if input_count >= _ENOUGH_AGREEMENTS:
        return False
    takes_no_arguments = not agreements[0].inputs
    return is_strong(agreements) or takes_no_arguments

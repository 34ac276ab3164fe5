"""Whether two functions do the same, judged by running them side by side."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from functionz.engine.attempts import Attempt
from functionz.errors import InvalidArguments
from functionz.growth.bench import Bench, Subject
from functionz.growth.checks.evidence import is_strong
from functionz.growth.checks.samples import sample_inputs
from functionz.values.examples import Example, same

_ENOUGH_AGREEMENTS = 4


def inputs_for(
    bench: Bench, first: Subject, second: Subject, known: Sequence[Example], signed: bool = True
) -> list[Example]:
    """The known inputs, and more in the manner of each function's own. A file cannot be varied."""
    if bench.files:
        return list(known)
    inputs = sample_inputs(first.definition, known, signed)
    if not known or second.definition.examples:
        inputs += sample_inputs(second.definition, second.definition.examples, signed)
    return list({example.key: example for example in inputs}.values())


def side_by_side(
    bench: Bench, first: Subject, second: Subject, inputs: Sequence[Example]
) -> Iterator[tuple[Attempt, Attempt]]:
    """What both do, on each input that the first can handle."""
    for example in inputs:
        if not (ours := bench.sample(first, example)).error:
            yield ours, bench.sample(second, example)


def alike(bench: Bench, first: Subject, second: Subject, inputs: Sequence[Example]) -> bool:
    """Whether the second can stand in for the first."""
    agreed, only_first = [], 0
    for ours, theirs in side_by_side(bench, first, second, inputs):
        if theirs.error:
            # A narrower annotation is no other behaviour.
            only_first += not isinstance(theirs.error, InvalidArguments)
        elif same(ours.actual, theirs.actual):
            agreed.append(replace(ours.example, result=ours.actual))
        else:
            return False
    if len(agreed) < max(min(_ENOUGH_AGREEMENTS, len(inputs)), 2 * only_first, 1):
        return False
    # Agreeing that every answer is False shows nothing. Few inputs may well have one answer only.
    varied = any(not same(one.result, agreed[0].result) for one in agreed)
    return varied or (len(inputs) < _ENOUGH_AGREEMENTS and (is_strong(agreed) or not agreed[0].inputs))

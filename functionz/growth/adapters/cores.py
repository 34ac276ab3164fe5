"""Separates the core of a function, which computes, from the code around it, which reads and writes text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from functionz.definitions.definition import Definition
from functionz.definitions.renamer import rename
from functionz.growth.adapters.example_types import annotation_for
from functionz.growth.adapters.numbers_in_text import (
    Digits,
    FramedNumbers,
    SeparatedNumbers,
    find_framed_numbers,
    find_separated_numbers,
)
from functionz.growth.adapters.result_formats import ResultFormat
from functionz.values.display import docstring_text
from functionz.values.examples import Example
from functionz.values.json_form import Json

NumberColumn = FramedNumbers | SeparatedNumbers | Digits


@dataclass(frozen=True, slots=True)
class Core:
    """A request's examples as the core of its function sees them. Those that raise are left out."""

    originals: list[Example]
    """The examples as they were given."""
    examples: list[Example]
    """The same with their arguments by position, and with numbers in place of the texts that hold them."""
    columns: list[NumberColumn | None]
    """For each argument, what the core gets in its place. None for one that the core gets as it is."""

    @property
    def differs(self) -> bool:
        """Return whether the core has a simpler job than the whole function."""
        return any(self.columns) or self.examples[0].result != self.originals[0].result


def find_core(examples: Sequence[Example], *, reads_numbers: bool = True) -> Core | None:
    """Return the core that the examples show, or None unless they all give the same arguments in the same way.

    Without `reads_numbers`, the core gets every argument as it is.
    """
    originals = [example for example in examples if not example.raises]
    if len({(len(example.args), *example.kwargs) for example in originals}) != 1:
        return None
    results = [example.result for example in originals]

    columns = []
    core_columns = []
    for values in zip(*(example.inputs for example in originals), strict=True):
        column = _find_numbers(values, results) if reads_numbers else None
        columns.append(column)
        core_columns.append(column.values if column else list(values))

    framed_results = find_framed_numbers(results)
    has_text_argument = any(isinstance(values[0], str) for values in core_columns)
    if framed_results and not has_text_argument:
        results = framed_results.values
    core_examples = [
        replace(original, args=[values[row] for values in core_columns], kwargs={}, result=results[row])
        for row, original in enumerate(originals)
    ]
    return Core(originals, core_examples, columns)


def _find_numbers(values: Sequence[Json], results: Sequence[Json]) -> NumberColumn | None:
    # Where the digits are only set out anew, as those of a telephone number are, they are text.
    keeps_digits = all(
        isinstance(result, str) and _digits(value) == _digits(result)
        for value, result in zip(values, results, strict=True)
    )
    if keeps_digits and not find_framed_numbers(results):
        were_typed_as_numbers = all(isinstance(value, int) for value in values)
        return Digits([str(value) for value in values]) if were_typed_as_numbers else None
    return find_framed_numbers(values) or find_separated_numbers(values)


def _digits(value: Json) -> str:
    return re.sub(r"[^0-9]", "", str(value))


def source_around_core(
    core_function: Definition,
    core: Core,
    parameters: Sequence[str],
    number_type: str,
    result_format: ResultFormat,
) -> str:
    """Return the core as a private helper, and after it a function that takes and gives what the examples do.

    `number_type` is `float` or `int`, as which the numbers in texts are read.
    """
    name = core_function.entry
    helper_name = f"_{name}"
    declarations = []
    arguments = []
    for index, (parameter, column) in enumerate(zip(parameters, core.columns, strict=True)):
        values = [example.inputs[index] for example in core.originals]
        annotation = annotation_for(values, is_exact=isinstance(column, Digits))
        declarations.append(f"{parameter}: {annotation}")
        arguments.append(column.reading_code(parameter, number_type) if column else parameter)
    returns = annotation_for([example.result for example in core.originals], is_exact=False)

    helper_source = rename(core_function.source, {name: helper_name})
    if result_format.imports:
        helper_source = f"{result_format.imports}\n{helper_source}"
    return (
        f"{helper_source}\n\n"
        f"def {name}({', '.join(declarations)}) -> {returns}:\n"
        f'    """{docstring_text(core_function.summary)}"""\n'
        f"    result = {helper_name}({', '.join(arguments)})\n"
        f"    return {result_format.code}\n"
    )

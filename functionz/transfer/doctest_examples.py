"""Turns the doctests in a function's docstring into examples."""

import ast
from typing import cast

from functionz import limits
from functionz.definitions import scope, source_text
from functionz.definitions.definition import Definition
from functionz.definitions.reader import top_functions
from functionz.values.examples import Example
from functionz.values.json_form import Json, to_json
from functionz.values.literals import call_arguments, evaluate, parse_expression


def examples_from_doctests(definition: Definition) -> list[Example]:
    """Return an example for each doctest that calls the function on literals, and shows a literal or nothing."""
    if ">>>" not in definition.source:
        return []
    function = top_functions(source_text.parse(definition.source))[definition.entry]
    docstring = ast.get_docstring(function) or ""
    # It is slow to import, and most functions have no doctest.
    import doctest

    try:
        doctests = doctest.DocTestParser().get_examples(docstring)
    except ValueError:
        return []

    examples_by_arguments: dict[str, Example] = {}
    for test in doctests:
        if test.options.get(doctest.SKIP):
            continue
        try:
            example = _example_from(definition.entry, typed=test.source, shown=test.want)
        except ValueError:
            continue
        if example:
            examples_by_arguments.setdefault(example.key, example)
    return list(examples_by_arguments.values())[: limits.EXAMPLES]


def _example_from(function_name: str, typed: str, shown: str) -> Example | None:
    """Return one doctest as an example, or None if it is no call of the function.

    Raises ValueError if an argument or the result is not a literal with a JSON form.
    """
    call = parse_expression(typed)
    if not isinstance(call, ast.Call):
        return None
    # A doctest may call it through its module, as `module.function(...)`.
    if scope.dotted(call.func).rpartition(".")[2] != function_name:
        return None
    args, kwargs = call_arguments(ast.Call(ast.Name("f"), call.args, call.keywords))
    result = evaluate(parse_expression(shown)) if shown.strip() else None
    return Example(
        args=cast(list[Json], to_json(args)),
        kwargs=cast(dict[str, Json], to_json(kwargs)),
        result=to_json(result),
    )

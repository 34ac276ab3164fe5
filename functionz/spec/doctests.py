"""Examples from a docstring's doctests."""

import ast
from contextlib import suppress

from functionz import limits
from functionz.spec import scope, text
from functionz.spec.definition import Definition, top_functions
from functionz.spec.examples import Example
from functionz.spec.literals import call_arguments, evaluate, parse_expression
from functionz.spec.values import to_json


def doctests_of(definition: Definition) -> list[Example]:
    """Those that call the function on literals, and show a literal."""
    docstring = ast.get_docstring(top_functions(text.parse(definition.source))[definition.entry]) or ""
    if ">>>" not in docstring:
        return []
    import doctest

    try:
        written = doctest.DocTestParser().get_examples(docstring)
    except ValueError:
        return []
    found: dict[str, Example] = {}
    for one in written:
        with suppress(ValueError):
            call = parse_expression(one.source)
            is_ours = (
                isinstance(call, ast.Call) and scope.dotted(call.func).rpartition(".")[2] == definition.entry
            )
            if isinstance(call, ast.Call) and is_ours and not one.options.get(doctest.SKIP):
                args, kwargs = call_arguments(ast.Call(ast.Name("f"), call.args, call.keywords))
                shown = evaluate(parse_expression(one.want)) if one.want.strip() else None
                example = Example(to_json(args), to_json(kwargs), to_json(shown))
                found.setdefault(example.key, example)
    return list(found.values())[: limits.EXAMPLES]

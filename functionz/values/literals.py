"""Values as people type them: Python or JSON literals, read without running anything."""

import ast
import json
from typing import Any

from functionz import limits

_JSON_WORDS = {"true": True, "false": False, "null": None}


class _JsonWords(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Constant(_JSON_WORDS[node.id]) if node.id in _JSON_WORDS else node


def parse_expression(text: str) -> ast.expr:
    """The expression, with JSON's `true`, `false` and `null` as constants. Raises ValueError."""
    if len(text) > limits.LITERAL_CHARS:
        raise ValueError(f"a value of more than {limits.LITERAL_CHARS // limits.MIB} MiB must be valid JSON")
    try:
        tree = ast.parse(text.strip(), FILENAME, "eval")
        _JsonWords().visit(tree)
    except (SyntaxError, RecursionError, MemoryError) as error:
        raise ValueError(getattr(error, "msg", "nested too deeply")) from None
    return tree.body


def evaluate(node: ast.expr) -> Any:
    """The value of a literal. Raises ValueError for anything else."""
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError, RecursionError):
        raise ValueError("it is not a literal value") from None


def parse_literal(text: str) -> Any:
    """The value of JSON text or of a Python literal. Raises ValueError."""
    try:
        return json.loads(text, parse_constant=lambda word: evaluate(ast.Name(word)))
    except (ValueError, RecursionError):
        return evaluate(parse_expression(text))


def call_arguments(call: ast.expr) -> tuple[list[Any], dict[str, Any]]:
    """The literal arguments of a call. Raises ValueError."""
    if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Name):
        raise ValueError("it is not a list of arguments")
    kwargs = {keyword.arg: evaluate(keyword.value) for keyword in call.keywords if keyword.arg}
    if len(kwargs) != len(call.keywords):
        raise ValueError("a keyword is repeated or unpacked")
    return [evaluate(argument) for argument in call.args], kwargs


FILENAME = "<function>"

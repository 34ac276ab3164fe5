"""Reads values as people type them, as Python or JSON literals, without running anything."""

import ast
import json
import re
from typing import Any, NoReturn

from functionz import limits

FILENAME = "<function>"
"""The file name under which text from a user is parsed."""

_JSON_WORDS = {"true": True, "false": False, "null": None}
_NOT_A_LITERAL = "it is not a literal value"
_QUOTED = re.compile(r""""(?:[^"\\]|\\.)*"?|'(?:[^'\\]|\\.)*'?""", re.DOTALL)
_SPACED_NUMBERS = re.compile(r"\d, +-?\d")
GROUPED_NUMBER = re.compile(r"(?<![\d.])(?<!\d,)-?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?(?!\d)")
"""A number that may be written with commas between its thousands."""


class AmbiguousNumber(ValueError):
    """Commas may separate either a number's thousands or several numbers."""

    def __init__(self, number: str):
        plain = number.replace(",", "")
        super().__init__(f"{number} is ambiguous. Write {plain} for one number, or a space after each comma")


def check_no_thousands(text: str) -> None:
    """Raise AmbiguousNumber for a literal such as `1,000` or `1,500, 2,500`. `100,200` is two numbers."""
    unquoted = _QUOTED.sub("''", text)
    has_spaced_numbers = _SPACED_NUMBERS.search(unquoted) is not None
    for number in GROUPED_NUMBER.findall(unquoted):
        if ",0" in number or has_spaced_numbers:
            raise AmbiguousNumber(number[:40])


class _JsonWordsToConstants(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.AST:
        if node.id in _JSON_WORDS:
            return ast.Constant(_JSON_WORDS[node.id])
        return node


def parse_expression(text: str) -> ast.expr:
    """Parse an expression, with JSON's `true`, `false` and `null` as constants. Raises ValueError."""
    if len(text) > limits.LITERAL_CHARS:
        raise ValueError(f"a value of more than {limits.LITERAL_CHARS // limits.MIB} MiB must be valid JSON")
    try:
        tree = ast.parse(text.strip(), FILENAME, "eval")
        _JsonWordsToConstants().visit(tree)
    except SyntaxError as error:
        raise ValueError(error.msg) from None
    except (RecursionError, MemoryError):
        raise ValueError("nested too deeply") from None
    return tree.body


def evaluate(node: ast.expr) -> Any:
    """Return the value of a literal. Raises ValueError for any other expression."""
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError, RecursionError):
        raise ValueError(_NOT_A_LITERAL) from None


def parse_literal(text: str) -> Any:
    """Return the value of JSON text or of a Python literal. Raises ValueError."""
    try:
        return json.loads(text, parse_constant=_refuse_constant)
    except (ValueError, RecursionError):
        value = evaluate(parse_expression(text))
    check_no_thousands(text)
    return value


def _refuse_constant(word: str) -> NoReturn:
    """Refuse `NaN` and `Infinity`, which Python's JSON parser would accept."""
    raise ValueError(_NOT_A_LITERAL)


def call_arguments(call: ast.expr) -> tuple[list[Any], dict[str, Any]]:
    """Return the positional and keyword arguments of a call. Raises ValueError unless all are literals."""
    if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Name):
        raise ValueError("it is not a list of arguments")
    kwargs = {keyword.arg: evaluate(keyword.value) for keyword in call.keywords if keyword.arg}
    if len(kwargs) != len(call.keywords):
        raise ValueError("a keyword is repeated or unpacked")
    args = [evaluate(argument) for argument in call.args]
    return args, kwargs

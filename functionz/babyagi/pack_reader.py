"""Reads the registrations in the text of a BabyAGI function pack. The pack is never run."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from functionz.babyagi.registration import Registration, declaration
from functionz.babyagi.translation import FUNC_NAMES, is_registration_decorator
from functionz.definitions import scope, source_text
from functionz.definitions.babyagi_option import FIELDS
from functionz.errors import InvalidInput, InvalidSource
from functionz.values.display import shorten
from functionz.values.literals import evaluate

_DEFINING_STATEMENTS = (
    ast.Import,
    ast.ImportFrom,
    ast.Assign,
    ast.AnnAssign,
    ast.ClassDef,
    ast.Try,
    ast.FunctionDef,
    ast.AsyncFunctionDef,
)
_EXCERPT_CHARS = 60


@dataclass(frozen=True, slots=True)
class NestedPack:
    """A pack's call of `load_functions`, which asks for another pack."""

    name: str


@dataclass(frozen=True, slots=True)
class SkippedStatement:
    """A top-level statement that would do something if the pack were run."""

    line: int
    excerpt: str


PackItem = Registration | NestedPack | SkippedStatement


def read_pack(data: str | bytes) -> list[PackItem]:
    """Return what a pack's top-level statements ask for, in the order of the file."""
    source = source_text.clean(data)
    tree = source_text.parse(source)
    constants = _assigned_values(tree)
    context = _context_of(source, tree)

    items: list[PackItem] = []
    for statement in tree.body:
        decorator = _registration_decorator(statement)
        if decorator and isinstance(statement, scope.Function):
            items.append(_read_registration(source, statement, decorator, constants, context))
        elif not isinstance(statement, _DEFINING_STATEMENTS) and not scope.is_main_guard(statement):
            item = _read_other_statement(statement)
            if item:
                items.append(item)
    return items


def _registration_decorator(statement: ast.stmt) -> ast.expr | None:
    if isinstance(statement, scope.Function):
        for decorator in statement.decorator_list:
            if is_registration_decorator(decorator):
                return decorator
    return None


def _assigned_values(tree: ast.Module) -> dict[str, ast.expr]:
    """Return the expression that was last assigned to each name at the top level."""
    values = {}
    for statement in tree.body:
        if isinstance(statement, ast.Assign):
            for target in statement.targets:
                values[scope.dotted(target)] = statement.value
    return values


def _context_of(source: str, tree: ast.Module) -> str:
    """Return the pack's imports, constants and helpers. Other lines are blank, so that lines keep their numbers."""
    kept_lines: set[int] = set()
    for statement in tree.body:
        if _belongs_to_context(statement):
            kept_lines.update(source_text.line_range(statement))
    lines = enumerate(source.split("\n"), 1)
    return "\n".join(line if number in kept_lines else "" for number, line in lines)


def _belongs_to_context(statement: ast.stmt) -> bool:
    if not isinstance(statement, _DEFINING_STATEMENTS) or _registration_decorator(statement):
        return False
    bound_names, _ = scope.global_names(statement)
    is_future_import = isinstance(statement, ast.ImportFrom) and statement.module == "__future__"
    # The pack's own way of getting `func` is left out, because the translation supplies ours.
    return bound_names.isdisjoint(FUNC_NAMES) and not is_future_import


def _read_registration(
    source: str,
    function: scope.Function,
    decorator: ast.expr,
    constants: Mapping[str, ast.expr],
    context: str,
) -> Registration:
    arguments = _decorator_arguments(decorator, constants)
    fields = {name: arguments.get(name) for name in FIELDS}
    options = {name: value for name, value in arguments.items() if name not in FIELDS}
    try:
        declared = declaration(**fields)
    except InvalidInput as error:
        raise InvalidSource(f"Line {decorator.lineno}: {error}") from None
    # The code begins at `def`, below the decorators.
    code_lines = source.split("\n")[function.lineno - 1 : function.end_lineno]
    return Registration(function.name, "\n".join(code_lines), declared, context, options)


def _decorator_arguments(decorator: ast.expr, constants: Mapping[str, ast.expr]) -> dict[str, Any]:
    """Return the values of the decorator's arguments by name. Raise InvalidSource unless all are constant."""
    if not isinstance(decorator, ast.Call):
        return {}
    expressions = list(zip(FIELDS, decorator.args, strict=False))
    for keyword in decorator.keywords:
        expressions.append((keyword.arg or "**", keyword.value))
    inliner = _ConstantInliner(constants)
    try:
        return {name: evaluate(inliner.visit(expression)) for name, expression in expressions}
    except ValueError:
        raise InvalidSource(
            f"Line {decorator.lineno}: write the arguments of register_function as literals or constants. "
            "A pack is read, not run."
        ) from None


class _ConstantInliner(ast.NodeTransformer):
    """Replaces each name of a constant with the expression that was assigned to it."""

    def __init__(self, constants: Mapping[str, ast.expr]):
        self._constants = constants

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return self._constants.get(node.id, node)


def _read_other_statement(statement: ast.stmt) -> NestedPack | SkippedStatement | None:
    """Return what to do about a statement that defines nothing, or None for a docstring."""
    match statement:
        case ast.Expr(ast.Constant()):
            return None
        case ast.Expr(ast.Call(ast.Attribute(attr="load_functions"), [ast.Constant(str(pack_name))])):
            return NestedPack(pack_name)
        case _:
            first_line = ast.unparse(statement).split("\n")[0]
            return SkippedStatement(statement.lineno, shorten(first_line, _EXCERPT_CHARS))

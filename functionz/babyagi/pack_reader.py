"""Reads registrations from a pack's text, which is never run, and from a live function."""

import ast
import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from functionz.access.secrets import Vault
from functionz.babyagi.func import declaration
from functionz.babyagi.registration import Registration
from functionz.babyagi.translation import INJECTED, PROXIES
from functionz.definitions import scope, source_text
from functionz.definitions.babyagi_option import FIELDS, Declared
from functionz.definitions.live_functions import capture, from_the_environment
from functionz.errors import InvalidInput, InvalidSource
from functionz.values.display import shorten
from functionz.values.literals import evaluate
from functionz.values.masks import Masker

_DEFINING = (
    ast.Import,
    ast.ImportFrom,
    ast.Assign,
    ast.AnnAssign,
    ast.ClassDef,
    ast.Try,
    *scope.Function.__args__,
)


@dataclass(frozen=True, slots=True)
class Statement:
    """One of a pack's top-level statements that registers nothing."""

    line: int
    text: str
    loads: str | None
    """The pack that it asks for, if that is what it does."""


def _from_def(source: str, function: scope.Function) -> str:
    return "\n".join(source.split("\n")[function.lineno - 1 : function.end_lineno])


def _registering(node: ast.stmt) -> ast.expr | None:
    decorators = node.decorator_list if isinstance(node, scope.Function) else []
    return next((d for d in decorators if scope.decorator_name(d, {}).endswith("register_function")), None)


class _Constants(ast.NodeTransformer):
    def __init__(self, values: Mapping[str, ast.expr]):
        self._values = values

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return self._values.get(node.id, node)


def _arguments(decorator: ast.expr, constants: _Constants) -> dict[str, Any]:
    call = decorator if isinstance(decorator, ast.Call) else ast.Call(decorator, [], [])
    given = [*zip(FIELDS, call.args, strict=False), *((k.arg or "**", k.value) for k in call.keywords)]
    try:
        return {name: evaluate(constants.visit(value)) for name, value in given}
    except ValueError:
        raise InvalidSource(
            f"Line {decorator.lineno}: write the arguments of register_function as literals or constants. "
            "A pack is read, not run."
        ) from None


def read_pack(data: str | bytes) -> Iterator[Registration | Statement]:
    """In the order of the file."""
    source = source_text.clean(data)
    tree = source_text.parse(source)
    assigned = (node for node in tree.body if isinstance(node, ast.Assign))
    constants = _Constants({scope.dotted(target): node.value for node in assigned for target in node.targets})
    kept = [
        node
        for node in tree.body
        if isinstance(node, _DEFINING) and not _registering(node)
        if scope.global_names(node)[0].isdisjoint(PROXIES) and getattr(node, "module", "") != "__future__"
    ]
    lines = {number for node in kept for number in source_text.line_range(node)}
    context = "\n".join(line if n in lines else "" for n, line in enumerate(source.split("\n"), 1))
    for node in tree.body:
        if isinstance(node, scope.Function) and (decorator := _registering(node)):
            given = _arguments(decorator, constants)
            try:
                declared = declaration(*(given.pop(name, None) for name in FIELDS))
            except InvalidInput as error:
                raise InvalidSource(f"Line {decorator.lineno}: {error}") from None
            yield Registration(node.name, _from_def(source, node), declared, context, given)
        elif not isinstance(node, _DEFINING) and not scope.is_main_guard(node):
            match node:
                case ast.Expr(ast.Constant()):
                    pass
                case ast.Expr(ast.Call(ast.Attribute(attr="load_functions"), [ast.Constant(str(pack))])):
                    yield Statement(node.lineno, "", pack)
                case _:
                    yield Statement(node.lineno, shorten(ast.unparse(node).split("\n")[0], 60), None)


def read_live(
    function: Callable[..., Any], declared: Declared, options: Mapping[str, Any], vault: Vault
) -> Registration:
    """With the imports, constants and helpers of its program that it uses and does not declare."""
    left = {*INJECTED, *declared.key_dependencies, *declared.dependencies, *declared.modules}
    source, _ = capture(function, left)
    name = inspect.unwrap(function).__name__
    entry = next(
        node for node in reversed(source_text.parse(source).body) if getattr(node, "name", "") == name
    )
    lines = source_text.line_range(entry)
    code = "\n".join(source.split("\n")[lines.start - 1 : lines.stop - 1])
    context, names = (
        source_text.without_lines(source, lines),
        {value: key for key, value in vault.values.items()},
    )
    held = (
        n for n in ast.walk(source_text.parse(context)) if isinstance(n, ast.Constant) and n.value in names
    )
    context = source_text.replaced(
        context, [(node, f"globals()[{names[str(node.value)]!r}]") for node in held]
    )
    exposed = [f"the variable {variable}" for variable in from_the_environment(function, context)]
    if exposed := exposed or ["a secret"] * (Masker(vault.values).text(context) != context):
        raise InvalidSource(
            f"{name} uses a constant that holds the value of {exposed[0]}, and stored source is read by every caller. "
            'Store the value with add_key_wrapper first, or read it in the function as globals()["name"].'
        )
    return Registration(name, code, declared, context, options)

"""Cuts one function out of a longer source, with the imports, constants and helpers that it uses."""

import ast
from collections.abc import Collection, Mapping
from typing import Any

from functionz.errors import InvalidInput, InvalidSource
from functionz.spec import scope, text
from functionz.spec.definition import Definition, calls, define, offered_functions
from functionz.spec.options import declared_options, marker, read_options

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def define_all(source: str | bytes, options: Mapping[str, Any]) -> list[Definition]:
    """Every function that the source offers. Calls between them become dependencies."""
    source = text.clean(source)
    tree = text.parse(source)
    offered, aliases = offered_functions(tree), scope.import_aliases(tree)
    if len(offered) == 1 or options.get("name"):
        return [define(source, options)]
    if options.get("examples") or options.get("description"):
        raise InvalidInput(
            "The source defines several functions, so examples and descriptions go on each one's "
            "@functionz.function decorator."
        )
    names = {f.name: read_options(declared_options(marker(f, aliases))).name or f.name for f in offered}
    if len(set(names.values())) < len(names):
        raise InvalidSource("Two functions of the source are given the same name.")
    try:
        parts = {name: extract(source, name, outside=set(names) - {name}) for name in names}
    except RecursionError:
        raise InvalidSource("The source is nested too deeply to be read.") from None
    return [
        define(
            rename(part, {old: new for old, new in names.items() if old != name}),
            {**options, "name": names[name]},
        )
        for name, part in parts.items()
    ]


def _changed_names(statement: ast.stmt) -> set[str]:
    """Names whose objects the statement may change, as `TABLE[1] = 2` and `TABLE.update(...)` do."""
    if isinstance(statement, _DEFINITIONS):
        return set()
    nodes = list(ast.walk(statement))
    targets: list[ast.AST] = [node for node in nodes if isinstance(getattr(node, "ctx", None), ast.Store)]
    targets += [n.value.func for n in nodes if isinstance(n, ast.Expr) and isinstance(n.value, ast.Call)]
    changed = (target for target in targets if isinstance(target, ast.Attribute | ast.Subscript))
    return {part.id for target in changed for part in ast.walk(target.value) if isinstance(part, ast.Name)}


def extract(source: str, entry: str, outside: Collection[str] = ()) -> str:
    """The source of `entry` and what it needs. Definitions named in `outside` are left as dependencies."""
    statements = [
        statement
        for statement in text.parse(source).body
        if not scope.is_main_guard(statement)
        and getattr(statement, "name", None) not in outside
        and (isinstance(statement, _DEFINITIONS) or not calls(statement, entry))
    ]
    provides, uses = {}, {}
    for statement in statements:
        bound, read = scope.global_names(statement)
        # A function that says `global x` needs whatever gives x its first value.
        own = {statement.name} if isinstance(statement, _DEFINITIONS) else bound | _changed_names(statement)
        provides[statement], uses[statement] = own, read | bound | scope.annotation_names(statement)
    needed, kept = {entry}, set[ast.stmt]()
    while more := [s for s in statements if s not in kept and provides[s] & needed]:
        kept.update(more)
        needed.update(*(uses[statement] for statement in more))
    return _join(source, [statement for statement in statements if statement in kept])


def _join(source: str, statements: list[ast.stmt]) -> str:
    lines, result, last_line = source.split("\n"), "", 0
    for previous, statement in zip([None, *statements], statements, strict=False):
        numbers = text.line_range(statement)
        if previous is not None and numbers.start > last_line:
            spacious = isinstance(previous, _DEFINITIONS) or isinstance(statement, _DEFINITIONS)
            result += "\n\n" if spacious else "\n" * (numbers.start > last_line + 1)
        result += "".join(lines[number - 1] + "\n" for number in numbers if number > last_line)
        last_line = numbers[-1]
    return result


def rename(source: str, names: Mapping[str, str]) -> str:
    """The source with top-level functions, and its uses of global names, renamed. Layout is kept."""
    names = {old: new for old, new in names.items() if old != new}
    lines = [line.encode() for line in source.split("\n")]
    edits = []
    for statement in text.parse(source).body:
        if isinstance(statement, scope.Function) and statement.name in names:
            line = lines[statement.lineno - 1]
            column = line.index(statement.name.encode(), line.index(b"def") + len("def"))
            edits.append((statement.lineno, column, statement.name))
        # Within one statement a name is taken to be global everywhere or nowhere.
        used = names.keys() & scope.global_names(statement)[1] if names else set()
        found = (node for node in ast.walk(statement) if isinstance(node, ast.Name) and node.id in used)
        edits += [(node.lineno, node.col_offset, node.id) for node in found]
    for number, column, old in sorted(edits, reverse=True):
        line = lines[number - 1]
        lines[number - 1] = line[:column] + names[old].encode() + line[column + len(old.encode()) :]
    return b"\n".join(lines).decode()

"""Cuts one function out of a longer source, with the imports, constants and helpers that it uses."""

import ast
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from functionz.definitions import scope, source_text
from functionz.definitions.definition import Definition, calls, define, offered_functions, unreadable
from functionz.definitions.options import declared_options, marker, read_options
from functionz.errors import InvalidInput, InvalidSource

_MUTATORS = {
    "append",
    "extend",
    "insert",
    "add",
    "update",
    "setdefault",
    "pop",
    "remove",
    "clear",
    "register",
}
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def define_all(source: str | bytes, options: Mapping[str, Any]) -> list[Definition]:
    """Every function that the source offers. Calls between them become dependencies."""
    source = source_text.clean(source)
    tree = source_text.parse(source)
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
        slicer = Slicer(source)
        parts = {name: slicer.function(name, set(names) - {name}) for name in names}
    except (RecursionError, ValueError) as error:
        raise unreadable(error) from None
    definitions = []
    for function in offered:
        others = {old: new for old, new in names.items() if old != function.name}
        part = parts[function.name]
        needed = {others[name] for name in scope.free_names(ast.parse(part)) & others.keys()}
        part = rename(part, {old: new for old, new in others.items() if new in needed})
        given = {
            **declared_options(marker(function, aliases)),
            **{k: v for k, v in options.items() if v is not None},
        }
        definitions.append(define(part, {**with_shadowing(given, needed), "name": names[function.name]}))
    return definitions


def with_shadowing(options: Mapping[str, Any], needed: Collection[str]) -> dict[str, Any]:
    """The options, declaring those needed functions whose names would otherwise be read as builtins."""
    declared = read_options(options).depends
    hidden = scope.BUILTINS.intersection(needed) - {name.partition("@")[0] for name in declared}
    return {**options, "depends": [*declared, *sorted(hidden)]} if hidden else dict(options)


def _changed_names(statement: ast.stmt) -> set[str]:
    """Names whose objects the code may change, as `TABLE[1] = 2` and `TABLE.update(...)` do."""
    nodes = list(ast.walk(statement))
    stored = (n for n in nodes if isinstance(getattr(n, "ctx", None), ast.Store | ast.Del))
    changed = [n.value for n in stored if isinstance(n, ast.Attribute | ast.Subscript)]
    for node in nodes:
        if (
            isinstance(node, ast.Call)
            and isinstance(node.func, ast.Attribute)
            and node.func.attr in _MUTATORS
        ):
            changed.append(node.func.value)
        elif (
            not isinstance(statement, _DEFINITIONS)
            and isinstance(node, ast.Expr)
            and not calls(node, "print")
        ):
            # A call at the top level whose result is dropped is there for what it does to its operands.
            changed.append(node.value)
    declared = {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
    return declared | {
        part.id for target in changed for part in ast.walk(target) if isinstance(part, ast.Name)
    }


def _handed_on(statement: ast.stmt, helpers: Collection[str]) -> set[str]:
    """Names whose objects an assignment gives a second name, or to a helper. Either may then change them."""
    if not isinstance(statement, ast.Assign | ast.AnnAssign) or statement.value is None:
        return set()
    calls = (n for n in ast.walk(statement) if isinstance(n, ast.Call) and scope.dotted(n.func) in helpers)
    passed = [
        given for call in calls for given in (*call.args, *(keyword.value for keyword in call.keywords))
    ]
    heads = (node.value if isinstance(node, ast.Subscript) else node for node in (statement.value, *passed))
    return {scope.dotted(node).partition(".")[0] for node in heads}


def run_on_loading(statement: ast.stmt) -> set[str]:
    """The names that the statement uses as the source is loaded, rather than when something calls it."""
    parts: list[ast.AST] = [statement]
    if isinstance(statement, _DEFINITIONS):
        parts = [
            *statement.decorator_list,
            *getattr(statement, "bases", ()),
            *getattr(statement, "keywords", ()),
        ]
    return {node.id for part in parts for node in ast.walk(part) if isinstance(node, ast.Name)}


class _Facts(NamedTuple):
    """The global names that one top-level statement touches."""

    binds: set[str]
    uses: set[str]
    changes: set[str]
    runs_on_loading: set[str]


def _facts(tree: ast.Module) -> dict[ast.stmt, _Facts]:
    found = {}
    for statement in (s for s in tree.body if not scope.is_main_guard(s)):
        bound, read = scope.global_names(statement)
        uses = bound | read | scope.annotation_names(statement)
        found[statement] = _Facts(bound, uses, _changed_names(statement), run_on_loading(statement))
    return found


def extract(source: str, entry: str, outside: Collection[str] = ()) -> str:
    """The source of `entry` and what it needs. Definitions named in `outside` are left as dependencies,
    unless they change the source's own variables, which a dependency could not share."""
    return Slicer(source).function(entry, outside)


class Slicer:
    """Reads a source once, for many cuts."""

    def __init__(self, source: str):
        self._source = source
        self._facts = _facts(source_text.parse(source))
        self.bound = {name for facts in self._facts.values() for name in facts.binds}

    def function(self, entry: str, outside: Collection[str] = ()) -> str:
        """As `extract`."""
        facts = {s: f for s, f in self._facts.items() if isinstance(s, _DEFINITIONS) or not calls(s, entry)}
        return _cut(self._source, facts, {entry}, outside)

    def names(self, wanted: Collection[str], outside: Collection[str] = ()) -> str:
        """What defines these global names, with what that needs."""
        return _cut(self._source, self._facts, set(wanted), outside)


def _cut(source: str, facts: Mapping[ast.stmt, _Facts], needed: set[str], outside: Collection[str]) -> str:
    statements = list(facts)
    defined = {s.name: facts[s] for s in statements if isinstance(s, _DEFINITIONS)}
    variables = {
        name for s in statements if isinstance(s, ast.Assign | ast.AnnAssign) for name in facts[s].binds
    }

    variables |= {
        name for s in statements if isinstance(s, _DEFINITIONS) for name in facts[s].binds - {s.name}
    }
    containers = {
        name
        for s in statements
        if isinstance(s, ast.Assign | ast.AnnAssign) and not isinstance(s.value, ast.Constant)
        for name in facts[s].binds
    }

    def effects(called: set[str], seen: set[str]) -> set[str]:
        """The variables that running these definitions may change."""
        fresh = [defined[name] for name in called - seen if name in defined]
        seen |= called
        return {n for one in fresh for n in (one.changes & one.uses & variables) | effects(one.uses, seen)}

    provides = {}
    for statement in statements:
        provides[statement] = effects(facts[statement].runs_on_loading, set())
        provides[statement] |= _handed_on(statement, defined.keys()) & containers
        decorators = getattr(statement, "decorator_list", ())
        # `@kind.register(int)` changes `kind`.
        owners = (scope.decorator_name(d, {}).rpartition(".")[0].partition(".")[0] for d in decorators)
        provides[statement] |= set(owners) & (defined.keys() | variables)
        if not isinstance(statement, _DEFINITIONS):
            provides[statement] |= facts[statement].binds | facts[statement].changes
        elif statement.name not in outside or effects({statement.name}, set()):
            provides[statement].add(statement.name)
    kept = set[ast.stmt]()
    while more := [s for s in statements if s not in kept and provides[s] & needed]:
        kept.update(more)
        needed.update(*(facts[statement].uses for statement in more))
    return _join(source, [statement for statement in statements if statement in kept])


def shared_classes(source: str, others: Mapping[int, str]) -> tuple[str, dict[str, int]]:
    """The source without the classes that one of `others` defines alike, and which of those has each.

    Functions that were cut from one file each hold a copy of its classes. Run together they must use one,
    or an enum's members would differ and an exception go uncaught. Lines keep their numbers.
    """
    lines, taken = source.split("\n"), {}
    for node in source_text.parse(source).body if "class " in source else ():
        for number, other in others.items() if isinstance(node, ast.ClassDef) else ():
            name = getattr(node, "name", "")
            if (
                name not in taken
                and f"class {name}" in other
                and _essence(other, name) == _essence(source, name)
            ):
                taken[name] = number
                lines = ["" if n in source_text.line_range(node) else line for n, line in enumerate(lines, 1)]
    return "\n".join(lines), taken


def _essence(source: str, name: str) -> list[str]:
    return sorted(map(ast.dump, ast.parse(extract(source, name)).body))


def _join(source: str, statements: list[ast.stmt]) -> str:
    lines, result, last_line = source.split("\n"), "", 0
    for previous, statement in zip([None, *statements], statements, strict=False):
        numbers = source_text.line_range(statement)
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
    for statement in source_text.parse(source).body:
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

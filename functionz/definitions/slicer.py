"""Cuts one function out of a longer source, with the imports, constants and helpers that it uses."""

import ast
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from functionz.definitions import scope, source_text
from functionz.definitions.definition import Definition
from functionz.definitions.options import declared_options, function_decorator, read_options, without_none
from functionz.definitions.reader import called_names, calls_function, define, offered_functions, unreadable
from functionz.definitions.renamer import rename
from functionz.definitions.requirements import inline_requirements
from functionz.errors import InvalidInput, InvalidSource

_MUTATING_METHODS = {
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
_DEF_OR_CLASS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


# A source with several functions


def define_all(source: str | bytes, options: Mapping[str, Any]) -> list[Definition]:
    """Read every function that the source offers. Calls between them become dependencies."""
    source = source_text.clean(source)
    tree = source_text.parse(source)
    offered = offered_functions(tree)
    if len(offered) == 1 or options.get("name"):
        return [define(source, options)]
    if options.get("examples") or options.get("description"):
        raise InvalidInput(
            "The source defines several functions, so examples and descriptions go on each one's "
            "@functionz.function decorator."
        )

    aliases = scope.import_aliases(tree)
    stored_names = _stored_names(offered, aliases)
    slices = _slice_apart(source, list(stored_names))
    definitions = []
    for function in offered:
        own_source = slices[function.name]
        free_names = scope.free_names(own_source) - {function.name}
        called = {name: stored_name for name, stored_name in stored_names.items() if name in free_names}
        own_source = rename(own_source, called)

        own_options = {**declared_options(function_decorator(function, aliases)), **without_none(options)}
        own_options = with_shadowing_dependencies(own_options, called.values())
        own_options = with_requirements(own_options, inline_requirements(source))
        own_options["name"] = stored_names[function.name]
        definitions.append(define(own_source, own_options))
    return definitions


def _stored_names(functions: list[scope.Function], aliases: dict[str, str]) -> dict[str, str]:
    """Return, by the name of each `def`, the name under which the function will be stored."""
    stored_names = {}
    for function in functions:
        options = read_options(declared_options(function_decorator(function, aliases)))
        stored_names[function.name] = options.name or function.name
    if len(set(stored_names.values())) < len(stored_names):
        raise InvalidSource("Two functions of the source are given the same name.")
    return stored_names


def _slice_apart(source: str, names: list[str]) -> dict[str, str]:
    """Return each named function's own source, in which the other named ones are left as dependencies."""
    try:
        slicer = Slicer(source)
        return {name: slicer.function(name, outside=set(names) - {name}) for name in names}
    except (RecursionError, ValueError) as error:
        raise unreadable(error) from None


def with_shadowing_dependencies(
    options: Mapping[str, Any], needed: Collection[str], bound: Collection[str] = ()
) -> dict[str, Any]:
    """Return the options, with those needed functions declared that cannot be seen in the code.

    Their names would be read as builtins or as namespaces, or their namespaces as the global names in `bound`.
    """
    declared = read_options(options).depends
    declared_names = {reference.partition("@")[0] for reference in declared}
    namespaces = {scope.first_part(name) for name in needed if "." in name}
    shadowing = {name for name in needed if name in scope.BUILTINS or name in namespaces}
    shadowing |= {name for name in needed if "." in name and scope.first_part(name) in bound}
    shadowing -= declared_names
    if not shadowing:
        return dict(options)
    return {**options, "depends": [*declared, *sorted(shadowing)]}


def with_requirements(options: Mapping[str, Any], of_the_file: Collection[str]) -> dict[str, Any]:
    """Return the options of a function that is cut from a file, with the requirements that the file declares."""
    if not of_the_file:
        return dict(options)
    return {**options, "requirements": sorted({*read_options(options).requirements, *of_the_file})}


# Slicing


def extract(source: str, entry: str, outside: Collection[str] = ()) -> str:
    """Return the source of the function `entry` and of what it needs. See `Slicer.function`."""
    return Slicer(source).function(entry, outside)


class _Usage(NamedTuple):
    """The global names that one top-level statement touches."""

    binds: set[str]
    uses: set[str]
    changes: set[str]
    runs_on_loading: set[str]


class Slicer:
    """Reads a source once, for many cuts. `bound` holds the global names that the source defines."""

    def __init__(self, source: str):
        self._lines = source.split("\n")
        self._usages: dict[ast.stmt, _Usage] = {}
        self._top_level_calls: defaultdict[str, set[ast.stmt]] = defaultdict(set)
        """The statements, other than definitions, that call each name."""
        self.bound: set[str] = set()
        for statement in source_text.parse(source).body:
            if scope.is_main_guard(statement):
                continue
            usage = _usage_of(statement)
            self._usages[statement] = usage
            self.bound |= usage.binds
            if not isinstance(statement, _DEF_OR_CLASS):
                for name in called_names(statement):
                    self._top_level_calls[name].add(statement)
        self._graph = _StatementGraph(self._usages)

    def function(self, entry: str, outside: Collection[str] = ()) -> str:
        """Return the source of the function `entry` and of what it needs, without top-level calls of it.

        Definitions named in `outside` are left as dependencies, unless they change the source's own variables,
        which a dependency could not share.
        """
        graph = self._graph
        calls = self._top_level_calls.get(entry)
        if calls:
            usages = {statement: usage for statement, usage in self._usages.items() if statement not in calls}
            graph = _StatementGraph(usages)
        return _join_statements(self._lines, graph.needed_for({entry}, outside))

    def names(self, wanted: Collection[str], outside: Collection[str] = ()) -> str:
        """Return the source that defines these global names, and what that needs. `outside` is as in `function`."""
        return _join_statements(self._lines, self._graph.needed_for(wanted, outside))


class _StatementGraph:
    """Knows which top-level statements have a part in the value of which global names."""

    def __init__(self, usages: Mapping[ast.stmt, _Usage]):
        self._usages = usages
        self._definitions: dict[str, _Usage] = {}
        self._variables: set[str] = set()
        # The variables that may hold an object that can be changed in place.
        self._mutable_variables: set[str] = set()
        for statement, usage in usages.items():
            if isinstance(statement, _DEF_OR_CLASS):
                self._definitions[statement.name] = usage
                # Apart from its own name, a definition binds what it declares `global`.
                self._variables |= usage.binds - {statement.name}
            elif isinstance(statement, ast.Assign | ast.AnnAssign):
                self._variables |= usage.binds
                if not isinstance(statement.value, ast.Constant):
                    self._mutable_variables |= usage.binds

        self._providers: defaultdict[str, list[ast.stmt]] = defaultdict(list)
        """For each name, the statements that assign to it or may change it."""
        self._defining_statements: defaultdict[str, list[ast.stmt]] = defaultdict(list)
        """For each name, the `def` and `class` statements that have it."""
        for statement in usages:
            for name in self._provided_by(statement):
                self._providers[name].append(statement)
            if isinstance(statement, _DEF_OR_CLASS):
                self._defining_statements[statement.name].append(statement)

    def needed_for(self, names: Collection[str], outside: Collection[str]) -> list[ast.stmt]:
        """Return the statements that these names need, directly or not, in the order of the source."""
        needed_names = set(names)
        to_visit = list(needed_names)
        kept: set[ast.stmt] = set()
        while to_visit:
            for statement in self._statements_for(to_visit.pop(), outside):
                kept.add(statement)
                new_names = self._usages[statement].uses - needed_names
                needed_names |= new_names
                to_visit += new_names
        return sorted(kept, key=lambda statement: (statement.lineno, statement.col_offset))

    def _statements_for(self, name: str, outside: Collection[str]) -> list[ast.stmt]:
        """Return the statements that whatever uses a name needs."""
        if name in outside and not self._variables_changed_by({name}, visited=set()):
            return self._providers[name]
        return self._providers[name] + self._defining_statements[name]

    def _provided_by(self, statement: ast.stmt) -> set[str]:
        """Return the names that the statement assigns to or may change. A definition's own name does not count."""
        usage = self._usages[statement]
        provided = self._variables_changed_by(usage.runs_on_loading, visited=set())
        provided |= _aliased_names(statement, helpers=self._definitions.keys()) & self._mutable_variables
        if not isinstance(statement, _DEF_OR_CLASS):
            return provided | usage.binds | usage.changes

        for decorator in statement.decorator_list:
            # `@kind.register(int)` changes `kind`.
            owner, dot, _ = scope.decorator_name(decorator, {}).partition(".")
            if dot and (owner in self._definitions or owner in self._variables):
                provided.add(owner)
        return provided

    def _variables_changed_by(self, called: set[str], visited: set[str]) -> set[str]:
        """Return the variables that running the named definitions may change, also through what they call."""
        unvisited = called - visited
        visited.update(called)
        changed: set[str] = set()
        for name in unvisited & self._definitions.keys():
            usage = self._definitions[name]
            # A changed name that is not among the global names that it uses is a local one.
            changed |= usage.changes & usage.uses & self._variables
            changed |= self._variables_changed_by(usage.uses, visited)
        return changed


def _usage_of(statement: ast.stmt) -> _Usage:
    bound, read = scope.global_names(statement)
    return _Usage(
        binds=bound,
        uses=bound | read | scope.annotation_names(statement),
        changes=_changed_names(statement),
        runs_on_loading=names_used_on_loading(statement),
    )


def names_used_on_loading(statement: ast.stmt) -> set[str]:
    """Return the names that a statement uses as the source is loaded, rather than when something calls it."""
    if isinstance(statement, ast.ClassDef):
        return _names_in([*statement.decorator_list, *statement.bases, *statement.keywords])
    if isinstance(statement, scope.Function):
        return _names_in(statement.decorator_list)
    return _names_in([statement])


def _changed_names(statement: ast.stmt) -> set[str]:
    """Return the names whose objects the code may change, as `TABLE[1] = 2` and `TABLE.update(...)` do."""
    is_definition = isinstance(statement, _DEF_OR_CLASS)
    declared_global: set[str] = set()
    targets = []
    for node in ast.walk(statement):
        match node:
            case ast.Global(names=names):
                declared_global.update(names)
            case ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store() | ast.Del()):
                targets.append(node.value)
            case ast.Call(func=ast.Attribute(value=owner, attr=method)) if method in _MUTATING_METHODS:
                targets.append(owner)
            case ast.Expr() if not is_definition and not calls_function(node, "print"):
                # A call at the top level whose result is dropped is there for what it does to its operands.
                targets.append(node.value)
    return declared_global | _names_in(targets)


def _aliased_names(statement: ast.stmt, helpers: Collection[str]) -> set[str]:
    """Return the names whose objects an assignment gives a second name, or passes to one of the helpers.

    Either may then change them.
    """
    if not isinstance(statement, ast.Assign | ast.AnnAssign) or statement.value is None:
        return set()
    shared_values = [statement.value]
    for node in ast.walk(statement):
        if isinstance(node, ast.Call) and scope.dotted(node.func) in helpers:
            shared_values += node.args
            shared_values += [keyword.value for keyword in node.keywords]

    names = set()
    for value in shared_values:
        # To share `TABLE[0]` or `TABLE.rows` is to share a part of `TABLE`.
        owner = value.value if isinstance(value, ast.Subscript) else value
        names.add(scope.first_part(scope.dotted(owner)))
    return names


def _names_in(trees: Collection[ast.AST]) -> set[str]:
    names: set[str] = set()
    for tree in trees:
        names.update(node.id for node in ast.walk(tree) if isinstance(node, ast.Name))
    return names


def _join_statements(source_lines: list[str], statements: list[ast.stmt]) -> str:
    """Return the source lines of these statements, with the usual blank lines between them."""
    lines = []
    previous = None
    last_number = 0
    for statement in statements:
        numbers = source_text.line_range(statement)
        # After a semicolon, a statement starts on a line that has been copied already.
        starts_new_line = numbers.start > last_number
        if previous is not None and starts_new_line:
            if isinstance(previous, _DEF_OR_CLASS) or isinstance(statement, _DEF_OR_CLASS):
                lines += ["", ""]
            elif numbers.start > last_number + 1:
                lines.append("")
        lines += [source_lines[number - 1] for number in numbers if number > last_number]
        previous = statement
        last_number = numbers[-1]
    return "".join(line + "\n" for line in lines)


# Classes that several slices have in common


def shared_classes(source: str, others: Mapping[int, str]) -> tuple[str, dict[str, int]]:
    """Return the source without the classes that one of `others` defines alike, and which of those has each.

    Functions that were cut from one file each hold a copy of its classes. Run together they must use one,
    or an enum's members would differ and an exception go uncaught. Lines keep their numbers.
    """
    owners: dict[str, int] = {}
    if "class " not in source:
        return source, owners
    removed_lines: set[int] = set()
    for statement in source_text.parse(source).body:
        if not isinstance(statement, ast.ClassDef) or statement.name in owners:
            continue
        for other_key, other_source in others.items():
            if _defines_same_class(other_source, source, statement.name):
                owners[statement.name] = other_key
                removed_lines.update(source_text.line_range(statement))
                break
    lines = ["" if number in removed_lines else line for number, line in enumerate(source.split("\n"), 1)]
    return "\n".join(lines), owners


def _defines_same_class(other_source: str, source: str, name: str) -> bool:
    return f"class {name}" in other_source and _fingerprint(other_source, name) == _fingerprint(source, name)


def _fingerprint(source: str, name: str) -> list[str]:
    """Return a definition and all that it needs, in a form that ignores layout, comments and order."""
    statements = ast.parse(extract(source, name)).body
    return sorted(ast.dump(statement) for statement in statements)

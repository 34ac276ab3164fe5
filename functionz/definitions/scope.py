"""Finds which names a piece of source defines, uses and imports."""

import ast
import builtins
import functools
import re
import symtable
from collections import deque
from collections.abc import Iterator

from functionz.definitions import source_text
from functionz.values.literals import FILENAME

Function = ast.FunctionDef | ast.AsyncFunctionDef

# `exit` and its kin are added by `site`, which workers do not load; `_` and `display` by consoles.
_NOT_IN_WORKERS = {"_", "copyright", "credits", "display", "exit", "get_ipython", "help", "license", "quit"}
_MODULE_ATTRIBUTES = {"__builtins__", "__file__", "__annotations__"}
BUILTINS = (frozenset(vars(builtins)) - _NOT_IN_WORKERS) | _MODULE_ATTRIBUTES
"""The names that code in a worker can use without defining them."""

_IMPORT_ERRORS = {"ImportError", "ModuleNotFoundError"}
# The fields of a node that may hold statements, or `except` and `case` blocks, in the order of the source.
_BLOCK_FIELDS = ("body", "handlers", "orelse", "finalbody", "cases")
_IDENTIFIER = re.compile(r"[^\W\d]\w*")


# Dotted names


def dotted(node: ast.AST) -> str:
    """Return `a.b.c` for a name or a chain of attributes on one, and the empty string for any other node."""
    if isinstance(node, ast.Name):
        return node.id
    if isinstance(node, ast.Attribute):
        base = dotted(node.value)
        if base:
            return f"{base}.{node.attr}"
    return ""


def first_part(dotted_name: str) -> str:
    """Return the `a` of `a.b.c`."""
    return dotted_name.partition(".")[0]


def last_part(dotted_name: str) -> str:
    """Return the `c` of `a.b.c`."""
    return dotted_name.rpartition(".")[2]


def import_aliases(tree: ast.AST) -> dict[str, str]:
    """Return what each imported name stands for: `import datetime as dt` gives `{"dt": "datetime"}`."""
    aliases = {}
    for node in walk_statements(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                if alias.asname:
                    aliases[alias.asname] = alias.name
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                aliases[alias.asname or alias.name] = f"{node.module}.{alias.name}"
    return aliases


def full_name(node: ast.AST, aliases: dict[str, str]) -> str:
    """Return a node's dotted name, with its first part replaced by what was imported under it."""
    head, dot, rest = dotted(node).partition(".")
    return aliases.get(head, head) + dot + rest


def decorator_name(decorator: ast.expr, aliases: dict[str, str]) -> str:
    """Return the full name of a decorator or any other expression, whether or not it is called."""
    if isinstance(decorator, ast.Call):
        return full_name(decorator.func, aliases)
    return full_name(decorator, aliases)


# Statements


def walk_statements(tree: ast.AST) -> Iterator[ast.AST]:
    """Do as `ast.walk` does, but enter no expression. That is much quicker, and finds every statement."""
    to_visit = deque([tree])
    while to_visit:
        node = to_visit.popleft()
        yield node
        to_visit.extend(_blocks_of(node))


def _blocks_of(node: ast.AST) -> list[ast.AST]:
    children = []
    for field in _BLOCK_FIELDS:
        block = getattr(node, field, None)
        # The body of a lambda is an expression.
        if isinstance(block, list):
            children += block
    return children


def is_main_guard(node: ast.AST) -> bool:
    """Return whether the node is an `if __name__ == "__main__":` block."""
    match node:
        case ast.If(ast.Compare(ast.Name("__name__"), [ast.Eq()], [ast.Constant("__main__", kind=None)])):
            return True
    return False


def is_generator(function: Function) -> bool:
    """Return whether a function yields. What the functions within it do does not count."""
    to_visit: list[ast.AST] = list(function.body)
    while to_visit:
        node = to_visit.pop()
        if isinstance(node, ast.Yield | ast.YieldFrom):
            return True
        if not isinstance(node, Function | ast.Lambda):
            to_visit.extend(ast.iter_child_nodes(node))
    return False


def is_coroutine(function: Function) -> bool:
    """Return whether a call of the function must be awaited. That of an asynchronous generator must not."""
    return isinstance(function, ast.AsyncFunctionDef) and not is_generator(function)


def simple_assignment(statement: ast.stmt) -> tuple[str, ast.expr] | None:
    """Return the name and the value of `name = value` or `name: type = value`, and otherwise None."""
    match statement:
        case ast.Assign(targets=[ast.Name(id=name)], value=value):
            return name, value
        case ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value):
            return name, value
    return None


def runtime_tree(source: str) -> ast.Module:
    """Parse source without what a worker never evaluates: annotations, and blocks for type checkers or scripts."""
    tree = source_text.parse_unchecked(source)
    for node in walk_statements(tree):
        if isinstance(node, Function):
            _remove_annotations(node)
        elif isinstance(node, ast.AnnAssign):
            node.annotation = ast.Constant(None)
        elif isinstance(node, ast.If) and _is_never_true(node):
            # The statement itself stays, because its `else` does run.
            node.test = ast.Constant(False)
            node.body = [ast.Pass()]
    return tree


def _is_never_true(statement: ast.If) -> bool:
    return is_main_guard(statement) or dotted(statement.test).endswith("TYPE_CHECKING")


def _remove_annotations(function: Function) -> None:
    function.returns = None
    for parameter in _parameters_of(function):
        parameter.annotation = None


def _parameters_of(function: Function) -> list[ast.arg]:
    return [node for node in ast.iter_child_nodes(function.args) if isinstance(node, ast.arg)]


# The names that code binds and uses


def global_names(code: ast.AST | str) -> tuple[set[str], set[str]]:
    """Return the global names that the code binds, and those that it reads. Source text is quicker than a tree."""
    source = code if isinstance(code, str) else ast.unparse(code)
    module_table = symtable.symtable(source, FILENAME, "exec")
    symbols = list(module_table.get_symbols())
    for table in _nested_tables(module_table):
        symbols += [symbol for symbol in table.get_symbols() if symbol.is_global() and not symbol.is_local()]
    bound = {symbol.get_name() for symbol in symbols if symbol.is_assigned() or symbol.is_imported()}
    read = {symbol.get_name() for symbol in symbols if symbol.is_referenced()}
    return bound, read


def _nested_tables(table: symtable.SymbolTable) -> Iterator[symtable.SymbolTable]:
    for child in table.get_children():
        yield child
        yield from _nested_tables(child)


def free_names(code: ast.AST | str) -> set[str]:
    """Return the global names that the code reads and does not bind, builtins included."""
    bound, read = global_names(code)
    return read - bound


def annotation_names(tree: ast.AST) -> set[str]:
    """Return the names that the code's annotations use, those inside quotes included."""
    annotations: list[ast.expr | None] = []
    for node in walk_statements(tree):
        if isinstance(node, ast.AnnAssign):
            annotations.append(node.annotation)
        elif isinstance(node, Function):
            annotations += [owner.annotation for owner in _parameters_of(node)]
            annotations.append(node.returns)
    names: set[str] = set()
    for annotation in filter(None, annotations):
        names.update(_names_in_annotation(annotation))
    return names


def _names_in_annotation(annotation: ast.expr) -> Iterator[str]:
    # A string within `Literal[...]` is a value. Any other is a type in quotes.
    within_literal: set[ast.AST] = set()
    for node in ast.walk(annotation):
        if isinstance(node, ast.Subscript) and dotted(node.value).endswith("Literal"):
            within_literal.update(ast.walk(node))

    for node in ast.walk(annotation):
        if isinstance(node, ast.Name):
            yield node.id
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in within_literal:
            yield from _IDENTIFIER.findall(node.value)


class RuntimeCode:
    """What a worker evaluates of a source, and the names that this uses. It is shared, so change no part of it."""

    def __init__(self, source: str):
        self.tree = runtime_tree(source)
        self.free_names = free_names(self.tree)
        self.references = [node for node in ast.walk(self.tree) if isinstance(node, ast.Name | ast.Attribute)]
        """Every name and attribute in the tree."""

    def outside_functions(self) -> set[str]:
        """Return the functions that the code needs from the library. `crm.search(...)` needs `crm.search`."""
        undefined = self.free_names - BUILTINS
        qualified = set()
        for name in map(dotted, self.references):
            if name.count(".") == 1 and first_part(name) in undefined:
                qualified.add(name)
        namespaces = {first_part(name) for name in qualified}
        return qualified | (undefined - namespaces)


@functools.lru_cache(maxsize=1)
def runtime_code(source: str) -> RuntimeCode:
    """Return what a worker evaluates of a source. The steps that read one function share the answer."""
    return RuntimeCode(source)


def required_modules(node: ast.AST) -> Iterator[str]:
    """Yield the top-level modules that the code imports, except where it catches the failure to."""
    children = _blocks_of(node)
    if isinstance(node, ast.Import):
        for alias in node.names:
            yield first_part(alias.name)
    elif isinstance(node, ast.ImportFrom) and node.module:
        yield first_part(node.module)
    elif isinstance(node, ast.Try) and _catches_import_error(node):
        # The statements of the `try` block are the first children.
        children = children[len(node.body) :]
    for child in children:
        yield from required_modules(child)


def _catches_import_error(statement: ast.Try) -> bool:
    caught: set[str] = set()
    for handler in statement.handlers:
        if handler.type:
            caught.update(dotted(node) for node in ast.walk(handler.type))
    return bool(caught & _IMPORT_ERRORS)

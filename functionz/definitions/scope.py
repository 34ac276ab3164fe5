"""Finds which names a piece of source defines, uses and imports."""

import ast
import builtins
import re
import symtable
from collections.abc import Iterator

from functionz.values.literals import FILENAME

Function = ast.FunctionDef | ast.AsyncFunctionDef

# `exit` and its kin are added by `site`, which workers do not load; `_` and `display` by consoles.
_NOT_IN_WORKERS = {"_", "copyright", "credits", "display", "exit", "get_ipython", "help", "license", "quit"}
_MODULE_ATTRIBUTES = {"__builtins__", "__file__", "__annotations__"}
BUILTINS = (frozenset(vars(builtins)) - _NOT_IN_WORKERS) | _MODULE_ATTRIBUTES
"""The names that code in a worker can use without defining them."""

_IMPORT_ERRORS = {"ImportError", "ModuleNotFoundError"}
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
    for node in ast.walk(tree):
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


def is_main_guard(node: ast.AST) -> bool:
    """Return whether the node is an `if __name__ == "__main__":` block."""
    return isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'"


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
    tree = ast.parse(source, FILENAME)
    _UnevaluatedCodeRemover().visit(tree)
    return tree


class _UnevaluatedCodeRemover(ast.NodeTransformer):
    def visit_If(self, node: ast.If) -> ast.AST:
        if is_main_guard(node) or dotted(node.test).endswith("TYPE_CHECKING"):
            # The statement itself stays, because its `else` does run.
            node.test = ast.Constant(False)
            node.body = [ast.Pass()]
        return self.generic_visit(node)

    def generic_visit(self, node: ast.AST) -> ast.AST:
        for field in ("annotation", "returns"):
            if getattr(node, field, None) is not None:
                setattr(node, field, ast.Constant(None))
        return super().generic_visit(node)


# The names that code binds and uses


def global_names(node: ast.AST) -> tuple[set[str], set[str]]:
    """Return the global names that the code binds, and those that it reads."""
    module_table = symtable.symtable(ast.unparse(node), FILENAME, "exec")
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


def free_names(node: ast.AST) -> set[str]:
    """Return the global names that the code reads and does not bind, builtins included."""
    bound, read = global_names(node)
    return read - bound


def annotation_names(node: ast.AST) -> set[str]:
    """Return the names that the code's annotations use, those inside quotes included."""
    names: set[str] = set()
    for owner in ast.walk(node):
        annotation = getattr(owner, "annotation", None) or getattr(owner, "returns", None)
        if annotation:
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


def outside_functions(tree: ast.Module) -> set[str]:
    """Return the functions that the code needs from the library. `crm.search(...)` needs `crm.search`."""
    undefined = free_names(tree) - BUILTINS
    qualified = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            name = dotted(node)
            if name.count(".") == 1 and first_part(name) in undefined:
                qualified.add(name)
    namespaces = {first_part(name) for name in qualified}
    return qualified | (undefined - namespaces)


def required_modules(node: ast.AST) -> Iterator[str]:
    """Yield the top-level modules that the code imports, except where it catches the failure to."""
    children = list(ast.iter_child_nodes(node))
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

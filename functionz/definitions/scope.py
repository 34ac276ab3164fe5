"""Which names a piece of source defines, uses and imports."""

import ast
import builtins
import re
import symtable
from collections.abc import Iterator

from functionz.values.literals import FILENAME

Function = ast.FunctionDef | ast.AsyncFunctionDef

# `exit` and its kin are added by `site`, which workers do not load; `_` and `display` by consoles.
_NOT_IN_WORKERS = {"_", "copyright", "credits", "display", "exit", "get_ipython", "help", "license", "quit"}
BUILTINS = frozenset(vars(builtins)) - _NOT_IN_WORKERS | {"__builtins__", "__file__", "__annotations__"}
_CATCHES_IMPORT_ERRORS = {"ImportError", "ModuleNotFoundError"}


def dotted(node: ast.AST) -> str:
    """`a.b.c` for a chain of attributes on a name, and otherwise the empty string."""
    if isinstance(node, ast.Attribute):
        base = dotted(node.value)
        return f"{base}.{node.attr}" if base else ""
    return node.id if isinstance(node, ast.Name) else ""


def is_main_guard(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'"


class _Runtime(ast.NodeTransformer):
    """Drops what a worker never evaluates: annotations, and blocks for type checkers or for scripts."""

    def visit_If(self, node: ast.If) -> ast.AST:
        if is_main_guard(node) or dotted(node.test).endswith("TYPE_CHECKING"):
            node.test, node.body = ast.Constant(False), [ast.Pass()]
        return self.generic_visit(node)

    def generic_visit(self, node: ast.AST) -> ast.AST:
        for field in ("annotation", "returns"):
            if getattr(node, field, None) is not None:
                setattr(node, field, ast.Constant(None))
        return super().generic_visit(node)


def runtime_tree(source: str) -> ast.Module:
    tree = ast.parse(source, FILENAME)
    _Runtime().visit(tree)
    return tree


def _tables(table: symtable.SymbolTable) -> Iterator[symtable.SymbolTable]:
    for child in table.get_children():
        yield child
        yield from _tables(child)


def global_names(node: ast.AST) -> tuple[set[str], set[str]]:
    """The global names that the code binds, and those that it reads."""
    module = symtable.symtable(ast.unparse(node), FILENAME, "exec")
    symbols = list(module.get_symbols())
    symbols += [s for t in _tables(module) for s in t.get_symbols() if s.is_global() and not s.is_local()]
    bound = {s.get_name() for s in symbols if s.is_assigned() or s.is_imported()}
    return bound, {s.get_name() for s in symbols if s.is_referenced()}


def free_names(node: ast.AST) -> set[str]:
    """The global names that the code reads and does not bind, builtins included."""
    bound, read = global_names(node)
    return read - bound


def annotation_names(node: ast.AST) -> set[str]:
    """The names in annotations, those inside quotes included."""
    names: set[str] = set()
    for owner in ast.walk(node):
        annotation = getattr(owner, "annotation", None) or getattr(owner, "returns", None)
        parts = list(ast.walk(annotation)) if annotation else []
        choices = (p for p in parts if isinstance(p, ast.Subscript) and dotted(p.value).endswith("Literal"))
        literal = {part for choice in choices for part in ast.walk(choice)}
        for part in parts:
            if isinstance(part, ast.Name):
                names.add(part.id)
            elif isinstance(part, ast.Constant) and isinstance(part.value, str) and part not in literal:
                names.update(re.findall(r"[^\W\d]\w*", part.value))
    return names


def outside_functions(tree: ast.Module) -> set[str]:
    """The functions that the code needs from the library. `crm.search(...)` needs `crm.search`."""
    free = free_names(tree) - BUILTINS
    called = [node for node in ast.walk(tree) if isinstance(node, ast.Attribute)]
    qualified = {name for name in map(dotted, called) if name.count(".") == 1 and name.split(".")[0] in free}
    return qualified | (free - {name.split(".")[0] for name in qualified})


def required_modules(node: ast.AST) -> Iterator[str]:
    """The top-level modules that the code imports, except where it catches the failure to."""
    children = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.Import):
        yield from (alias.name.partition(".")[0] for alias in node.names)
    elif isinstance(node, ast.ImportFrom) and node.module:
        yield node.module.partition(".")[0]
    elif isinstance(node, ast.Try):
        caught = {
            dotted(part) for handler in node.handlers if handler.type for part in ast.walk(handler.type)
        }
        if caught & _CATCHES_IMPORT_ERRORS:
            children = children[len(node.body) :]
    for child in children:
        yield from required_modules(child)


def import_aliases(tree: ast.AST) -> dict[str, str]:
    """What each imported name stands for: `import datetime as dt` gives `{"dt": "datetime"}`."""
    aliases = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            aliases.update({alias.asname: alias.name for alias in node.names if alias.asname})
        elif isinstance(node, ast.ImportFrom):
            aliases.update({a.asname or a.name: f"{node.module}.{a.name}" for a in node.names})
    return aliases


def full_name(node: ast.AST, aliases: dict[str, str]) -> str:
    """A dotted name with its first part replaced by what was imported under it."""
    head, dot, rest = dotted(node).partition(".")
    return aliases.get(head, head) + dot + rest


def decorator_name(decorator: ast.expr, aliases: dict[str, str]) -> str:
    return full_name(decorator.func if isinstance(decorator, ast.Call) else decorator, aliases)

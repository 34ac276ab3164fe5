"""Source for a live Python function, with the imports, constants and helpers that it uses."""

import ast
import enum
import inspect
import linecache
import os
import re
import site
import sys
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from types import FrameType, ModuleType
from typing import Any

from functionz.definitions import scope, source_text
from functionz.definitions.live_constants import Constants, is_plain_namedtuple
from functionz.definitions.slicer import rename
from functionz.errors import InvalidSource
from functionz.values.literals import evaluate

_CREDENTIAL_CHARS = 8
STORED_AS = "__functionz_name__"
"""The attribute that marks a callable as standing for a stored function."""


def capture(function: Callable[..., Any], secrets: Collection[str]) -> tuple[str, set[str]]:
    """The source, and the stored functions that it calls.

    A global that has a secret's name is left behind: its value must not end up in the source.
    """
    plain = inspect.unwrap(function)
    if not inspect.isfunction(plain) or plain.__name__ == "<lambda>":
        raise InvalidSource("Only a function written with `def` can be stored.")
    try:
        inspect.getsource(plain)
    except OSError:
        raise InvalidSource(
            f"Python has no source for {plain.__name__}, as at a prompt or on standard input. Put it in a "
            "file or a notebook, or pass its text to `add`."
        ) from None
    for cell in _closure(plain)[1]:
        with suppress(ValueError, OSError):
            inner = cell.cell_contents
            undecorated = inspect.isfunction(inner) and inner is not plain and not hasattr(inner, STORED_AS)
            if undecorated and re.match(r"\s*@[\w.]*\bfunction\b", inspect.getsource(inner)):
                raise InvalidSource(
                    f"A decorator of {inner.__name__} hides it. Give that one functools.wraps."
                )
    collector = _Collector(secrets)
    collector.taken[plain.__name__] = None
    collector.take_source(plain, _defining_locals(plain))
    if collector.problems:
        raise InvalidSource(
            f"{plain.__name__} uses what cannot be stored with it: {'; '.join(collector.problems)}. "
            "Pass such a value as an argument, or build it inside the function."
        )
    imports = ["\n".join(sorted(collector.imports))] if collector.imports else []
    return "\n\n\n".join([*imports, *collector.blocks]) + "\n", collector.stored


def from_the_environment(function: Callable[..., Any], source: str) -> list[str]:
    """The variables whose values were taken along in constants, where the program does not spell them out."""
    texts = [
        n.value
        for n in ast.walk(ast.parse(source))
        if isinstance(n, ast.Constant) and isinstance(n.value, str)
    ]
    written = "".join(linecache.getlines(inspect.unwrap(function).__code__.co_filename))
    return sorted(
        name
        for name, value in os.environ.items()
        if len(value) >= _CREDENTIAL_CHARS and not os.path.exists(value) and value not in written
        if any(value in held for held in texts)
    )


def _defining_locals(function: Callable[..., Any]) -> Mapping[str, Any]:
    """The variables around a nested `def`. Its closure lacks those that only annotations and defaults use."""
    frame: FrameType | None = sys._getframe()
    while frame and not any(constant is function.__code__ for constant in frame.f_code.co_consts):
        frame = frame.f_back
    return frame.f_locals if frame else {}


def _is_installed(module_name: str) -> bool:
    top = module_name.partition(".")[0]
    if top in sys.stdlib_module_names or top == "functionz":
        return True
    file = getattr(sys.modules.get(module_name), "__file__", None) or ""
    return file.startswith((*site.getsitepackages(), site.getusersitepackages()))


def _notebook_class(thing: Any) -> str | None:
    """`inspect` finds a notebook's functions but not its classes, so the cells are searched, newest first."""
    cells = getattr(sys.modules.get(thing.__module__), "In", ()) if inspect.isclass(thing) else ()
    for cell in reversed(cells) if isinstance(cells, list) else ():
        with suppress(SyntaxError):
            for node in reversed(ast.parse(cell).body):
                if isinstance(node, ast.ClassDef) and node.name == thing.__name__:
                    lines = source_text.line_range(node)
                    return "\n".join(cell.split("\n")[lines.start - 1 : lines.stop - 1])
    return None


def _own_text(thing: Any) -> str:
    """The text that defines a function or class, at the left margin and without `@lib.function`."""
    source = _notebook_class(thing) or inspect.getsource(thing)
    if source[0] in " \t":
        tree = ast.parse("if True:\n" + source)
        documentation = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
        strings = (n for n in ast.walk(tree) if isinstance(n, ast.Constant | ast.JoinedStr))
        # Indentation inside a string is data. The numbers are one too high, for the `if` above.
        source = source_text.dedent(
            source, {i for n in strings if n not in documentation for i in source_text.line_range(n)[:-1]}
        )
    definition = ast.parse(source).body[0]
    ours = [
        decorator
        for decorator in getattr(definition, "decorator_list", ())
        if scope.decorator_name(decorator, {}).rpartition(".")[2] in ("function", "register_function")
    ]
    return source_text.without_lines(
        source, range(source_text.line_range(ours[-1]).stop) if ours else ()
    ).rstrip()


class _Collector:
    def __init__(self, secrets: Collection[str]):
        self._secrets = secrets
        self.imports: set[str] = set()
        self.blocks: list[str] = []
        self.problems: list[str] = []
        self.taken: dict[str, object] = {}
        self.stored: set[str] = set()
        self._constants = Constants(self.imports, self._take_class)

    def take_source(self, thing: Any, nearby: Mapping[str, Any]) -> None:
        try:
            source = _own_text(thing)
        except (OSError, TypeError):
            self.problems.append(f"{thing.__name__}, whose source Python does not have (add it as text)")
            return
        module = sys.modules.get(thing.__module__)
        visible = {**getattr(thing, "__globals__", vars(module) if module else {}), **nearby}
        for name, cell in zip(*_closure(thing), strict=True):
            with suppress(ValueError):
                visible[name] = cell.cell_contents
        tree, stored = ast.parse(source), {}
        visible |= _defaults(thing, tree.body[0])
        # A name that is not defined yet is left free: it is a dependency that will be added later.
        for name in sorted((scope.free_names(tree) | scope.annotation_names(tree)) & visible.keys()):
            value = visible[name]
            if name == thing.__name__ or name.startswith("__") or name in self._secrets:
                continue
            if inspect.isfunction(value) and hasattr(value, STORED_AS):
                stored[name] = getattr(value, STORED_AS)
            elif isinstance(value, ModuleType):
                self._take_module(name, value, tree)
            elif name not in self.taken:
                self.taken[name] = value
                self._take(name, value, nearby)
            elif self.taken[name] is not value and self.taken[name] is not None:
                self.problems.append(f"two different things named {name}")
        self.blocks.append(rename(source, stored))
        self.stored.update(stored.values())
        if inspect.isclass(thing):
            self._take_changed_attributes(thing, tree.body[0])

    def _take_module(self, name: str, module: ModuleType, tree: ast.AST) -> None:
        if not _is_installed(module.__name__):
            self.problems.append(f"the module {module.__name__}, which is not an installed package")
        alias = "" if name == module.__name__ else f" as {name}"
        self.imports.add(f"import {module.__name__}{alias}")
        # `urllib.parse.quote` needs `import urllib.parse`.
        for path in map(scope.dotted, ast.walk(tree)):
            if path.startswith(f"{name}.") and not alias and path in sys.modules:
                self.imports.add(f"import {path}")

    def _take(self, name: str, value: Any, nearby: Mapping[str, Any]) -> None:
        plain = inspect.unwrap(value) if callable(value) else value
        is_definition = inspect.isfunction(plain) or (
            inspect.isclass(plain) and not is_plain_namedtuple(plain)
        )
        if is_definition and plain.__name__ != "<lambda>" and not _is_installed(plain.__module__):
            self.take_source(plain, nearby)
            if name != plain.__name__:
                self.blocks.append(f"{name} = {plain.__name__}")
        elif statement := _import_statement(name, value):
            self.imports.add(statement)
        else:
            try:
                self.blocks.append(f"{name} = {self._constants.expression(value)}")
            except (ValueError, RecursionError):
                self.problems.append(f"{name} (of type {type(value).__name__})")

    def _take_class(self, cls: type) -> None:
        if cls.__name__ not in self.taken:
            self.taken[cls.__name__] = cls
            self._take(cls.__name__, cls, {})

    def _take_changed_attributes(self, cls: type, definition: ast.stmt) -> None:
        """What was assigned to a class after it was written."""
        for item in () if issubclass(cls, enum.Enum) else getattr(definition, "body", ()):
            match item:
                case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(
                    ast.Name(name), _, ast.expr() as value
                ):
                    with suppress(ValueError):
                        if name in vars(cls) and name[0] != "_" and vars(cls)[name] != evaluate(value):
                            self.blocks.append(
                                f"{cls.__name__}.{name} = {self._constants.expression(vars(cls)[name])}"
                            )


def _defaults(thing: Any, definition: ast.stmt) -> dict[str, Any]:
    """For `def f(x, k=k)`, the value that k had then, which may not be the one that it has now."""
    if not isinstance(definition, scope.Function):
        return {}
    pairs = list(zip(definition.args.defaults, thing.__defaults__ or (), strict=False))
    keywords = zip(definition.args.kwonlyargs, definition.args.kw_defaults, strict=True)
    pairs += [(node, thing.__kwdefaults__[argument.arg]) for argument, node in keywords if node]
    return {node.id: value for node, value in pairs if isinstance(node, ast.Name)}


def _closure(thing: Any) -> tuple[tuple[str, ...], tuple[Any, ...]]:
    cells = getattr(thing, "__closure__", None)
    return (thing.__code__.co_freevars, cells) if cells else ((), ())


def _import_statement(name: str, value: Any) -> str | None:
    """`from module import name`, if an installed module offers this very object."""
    own_name = getattr(value, "__name__", name)
    module = getattr(value, "__module__", None) or getattr(type(value), "__module__", "")
    if not isinstance(own_name, str) or not _is_installed(module):
        return None
    # The shortest public path first: `pandas` before `pandas.core.frame`, `functools` before `_functools`.
    for candidate in (module.partition(".")[0].lstrip("_"), module):
        if getattr(sys.modules.get(candidate), own_name, _import_statement) is value:
            return f"from {candidate} import {own_name}" + ("" if own_name == name else f" as {name}")
    return None

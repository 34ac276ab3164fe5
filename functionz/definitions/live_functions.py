"""Writes source for a live Python function, with the imports, constants and helpers that it uses."""

import ast
import enum
import inspect
import linecache
import os
import re
import site
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from types import FrameType, ModuleType
from typing import Any

from functionz.definitions import scope, source_text
from functionz.definitions.live_constants import ConstantWriter, is_plain_namedtuple
from functionz.definitions.renamer import rename
from functionz.errors import InvalidSource
from functionz.values.literals import evaluate

STORED_AS = "__functionz_name__"
"""The attribute that marks a callable as standing for a stored function. It holds that function's name."""

_MIN_CREDENTIAL_CHARS = 8
_STORING_DECORATORS = ("function", "register_function")
_STARTS_WITH_FUNCTION_DECORATOR = re.compile(r"\s*@[\w.]*\bfunction\b")
_MISSING = object()


def capture(function: Callable[..., Any], secrets: Collection[str]) -> tuple[str, set[str]]:
    """Return a source for the function that stands on its own, and the stored functions that it calls.

    A global that has a secret's name is left behind: its value must not end up in the source.
    Raises InvalidSource if the function, or anything that it uses, cannot be written as source.
    """
    unwrapped = inspect.unwrap(function)
    _check_has_source(unwrapped)
    _check_hides_no_function(unwrapped)

    collector = _Collector(secrets)
    collector.take_entry(unwrapped)
    if collector.problems:
        raise InvalidSource(
            f"{unwrapped.__name__} uses what cannot be stored with it: {'; '.join(collector.problems)}. "
            "Pass such a value as an argument, or build it inside the function."
        )
    return collector.source(), collector.stored_functions


def captured_environment_variables(function: Callable[..., Any], source: str) -> list[str]:
    """Return the environment variables whose values a captured source holds, though the program's file does not.

    Such a value was read into a constant at run time, and may well be a credential.
    """
    strings = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            strings.append(node.value)
    program_file = inspect.unwrap(function).__code__.co_filename
    program_text = "".join(linecache.getlines(program_file))

    names = []
    for name, value in os.environ.items():
        if len(value) < _MIN_CREDENTIAL_CHARS or os.path.exists(value) or value in program_text:
            continue
        if any(value in string for string in strings):
            names.append(name)
    return sorted(names)


def _check_has_source(function: Any) -> None:
    if not inspect.isfunction(function) or function.__name__ == "<lambda>":
        raise InvalidSource("Only a function written with `def` can be stored.")
    try:
        inspect.getsource(function)
    except OSError:
        raise InvalidSource(
            f"Python has no source for {function.__name__}, as at a prompt or on standard input. Put it in a "
            "file or a notebook, or pass its text to `add`."
        ) from None


def _check_hides_no_function(function: Any) -> None:
    """Raise InvalidSource if this is only a decorator's wrapper around the function that was to be stored."""
    for inner in _closure_variables(function).values():
        if not inspect.isfunction(inner) or inner is function or hasattr(inner, STORED_AS):
            continue
        with suppress(ValueError, OSError):
            if _STARTS_WITH_FUNCTION_DECORATOR.match(inspect.getsource(inner)):
                raise InvalidSource(
                    f"A decorator of {inner.__name__} hides it. Give that one functools.wraps."
                )


class _Collector:
    """Gathers the source of a function and of everything that it uses, each thing before its first user.

    A `definition` here is a live function or class. `outer_locals` are the variables of the function, if any, in
    which the captured one was defined.
    """

    def __init__(self, secrets: Collection[str]):
        self.problems: list[str] = []
        self.stored_functions: set[str] = set()
        self._secrets = secrets
        self._imports: set[str] = set()
        self._blocks: list[str] = []
        self._taken: dict[str, object] = {}
        self._constants = ConstantWriter(self._imports, self._take_class)

    def take_entry(self, function: Callable[..., Any]) -> None:
        """Take the function that is being captured."""
        # None conflicts with no other value: a helper may know the function by a wrapper of the same name.
        self._taken[function.__name__] = None
        self._take_definition(function, _outer_locals(function))

    def source(self) -> str:
        """Return all that has been taken, as the text of one module."""
        blocks = list(self._blocks)
        if self._imports:
            blocks.insert(0, "\n".join(sorted(self._imports)))
        return "\n\n\n".join(blocks) + "\n"

    def _take_definition(self, definition: Any, outer_locals: Mapping[str, Any]) -> None:
        try:
            source = _own_source(definition)
        except (OSError, TypeError):
            self.problems.append(f"{definition.__name__}, whose source Python does not have (add it as text)")
            return
        tree = ast.parse(source)
        statement = tree.body[0]
        visible = _visible_variables(definition, statement, outer_locals)
        used_names = scope.free_names(tree) | scope.annotation_names(tree)

        stored_names = {}
        # A name that is not defined yet is left free: it is a dependency that will be added later.
        for name in sorted(used_names & visible.keys()):
            value = visible[name]
            if name == definition.__name__ or name.startswith("__") or name in self._secrets:
                continue
            if inspect.isfunction(value) and hasattr(value, STORED_AS):
                stored_names[name] = getattr(value, STORED_AS)
            elif isinstance(value, ModuleType):
                self._take_module(name, value, tree)
            elif name not in self._taken:
                self._take_value(name, value, outer_locals)
            elif self._taken[name] is not value and self._taken[name] is not None:
                self.problems.append(f"two different things named {name}")

        self._blocks.append(rename(source, stored_names))
        self.stored_functions.update(stored_names.values())
        if inspect.isclass(definition):
            self._take_changed_attributes(definition, statement)

    def _take_module(self, name: str, module: ModuleType, tree: ast.AST) -> None:
        if not _is_installed(module.__name__):
            self.problems.append(f"the module {module.__name__}, which is not an installed package")
        if name != module.__name__:
            self._imports.add(f"import {module.__name__} as {name}")
            return
        self._imports.add(f"import {name}")
        # `urllib.parse.quote` needs `import urllib.parse`.
        for node in ast.walk(tree):
            path = scope.dotted(node)
            if path.startswith(f"{name}.") and path in sys.modules:
                self._imports.add(f"import {path}")

    def _take_value(self, name: str, value: Any, outer_locals: Mapping[str, Any]) -> None:
        """Bind a name to its value: by copying its source, by importing it, or by writing it as a constant."""
        self._taken[name] = value
        unwrapped = inspect.unwrap(value) if callable(value) else value
        if _is_user_definition(unwrapped):
            self._take_definition(unwrapped, outer_locals)
            if name != unwrapped.__name__:
                self._blocks.append(f"{name} = {unwrapped.__name__}")
            return

        import_statement = _import_statement(name, value)
        if import_statement:
            self._imports.add(import_statement)
            return

        try:
            self._blocks.append(f"{name} = {self._constants.expression(value)}")
        except (ValueError, RecursionError):
            self.problems.append(f"{name} (of type {type(value).__name__})")

    def _take_class(self, cls: type) -> None:
        if cls.__name__ not in self._taken:
            self._take_value(cls.__name__, cls, outer_locals={})

    def _take_changed_attributes(self, cls: type, statement: ast.stmt) -> None:
        """Repeat what was assigned to a class's public attributes after the class was written."""
        if issubclass(cls, enum.Enum):
            return
        for name, written_value in _assignments_in(statement):
            if name not in vars(cls) or name.startswith("_"):
                continue
            current_value = vars(cls)[name]
            with suppress(ValueError):
                if current_value != evaluate(written_value):
                    expression = self._constants.expression(current_value)
                    self._blocks.append(f"{cls.__name__}.{name} = {expression}")


def _assignments_in(statement: ast.stmt) -> Iterator[tuple[str, ast.expr]]:
    for item in getattr(statement, "body", ()):
        assignment = scope.simple_assignment(item)
        if assignment:
            yield assignment


# The variables that a definition sees


def _visible_variables(
    definition: Any, statement: ast.stmt, outer_locals: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the values of the names that a function or class can see. An inner scope hides an outer one."""
    module = sys.modules.get(definition.__module__)
    module_variables = vars(module) if module else {}
    return {
        # A class has no `__globals__`.
        **getattr(definition, "__globals__", module_variables),
        **outer_locals,
        **_closure_variables(definition),
        **_variables_used_as_defaults(definition, statement),
    }


def _outer_locals(function: Callable[..., Any]) -> Mapping[str, Any]:
    """Return the variables around a nested `def`. Its closure lacks those that only annotations and defaults use."""
    frame: FrameType | None = sys._getframe()
    while frame:
        # The code that contains a `def` holds that function's code as a constant.
        if any(constant is function.__code__ for constant in frame.f_code.co_consts):
            return frame.f_locals
        frame = frame.f_back
    return {}


def _closure_variables(definition: Any) -> dict[str, Any]:
    cells = getattr(definition, "__closure__", None)
    if not cells:
        return {}
    variables = {}
    for name, cell in zip(definition.__code__.co_freevars, cells, strict=True):
        # A variable that has not been assigned yet has an empty cell.
        with suppress(ValueError):
            variables[name] = cell.cell_contents
    return variables


def _variables_used_as_defaults(definition: Any, statement: ast.stmt) -> dict[str, Any]:
    """For `def f(x, k=k)`, return the value that k had then, which may not be the one that it has now."""
    if not isinstance(statement, scope.Function):
        return {}
    arguments = statement.args
    defaults = list(zip(arguments.defaults, definition.__defaults__ or (), strict=False))
    for parameter, node in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True):
        if node:
            defaults.append((node, definition.__kwdefaults__[parameter.arg]))
    return {node.id: value for node, value in defaults if isinstance(node, ast.Name)}


# A definition's own text


def _own_source(definition: Any) -> str:
    """Return the text that defines a function or class, at the left margin and without `@lib.function`."""
    source = _notebook_class_source(definition) or inspect.getsource(definition)
    if source[0] in " \t":
        source = _dedent_code(source)
    return _without_storing_decorator(source).rstrip()


def _notebook_class_source(definition: Any) -> str | None:
    """Search a notebook's cells for a class, newest first. `inspect` finds only a notebook's functions."""
    if not inspect.isclass(definition):
        return None
    cells = getattr(sys.modules.get(definition.__module__), "In", None)
    if not isinstance(cells, list):
        return None
    for cell in reversed(cells):
        try:
            statements = ast.parse(cell).body
        except SyntaxError:
            continue
        for statement in reversed(statements):
            if isinstance(statement, ast.ClassDef) and statement.name == definition.__name__:
                numbers = source_text.line_range(statement)
                lines = cell.split("\n")
                return "\n".join(lines[numbers.start - 1 : numbers.stop - 1])
    return None


def _dedent_code(source: str) -> str:
    """Move indented code to the left margin. Indentation inside a string, unless a docstring, is data and stays."""
    # Indented code parses only as the body of something.
    tree = ast.parse("if True:\n" + source)
    docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    lines_inside_strings: set[int] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant | ast.JoinedStr) and node not in docstrings:
            continuation_lines = source_text.line_range(node)[1:]
            # The `if` has made each number one too high.
            lines_inside_strings.update(number - 1 for number in continuation_lines)
    return source_text.dedent(source, leave=lines_inside_strings)


def _without_storing_decorator(source: str) -> str:
    """Drop the decorator that stores the function, and all that stands above it."""
    statement = ast.parse(source).body[0]
    for decorator in reversed(getattr(statement, "decorator_list", ())):
        if scope.last_part(scope.decorator_name(decorator, {})) in _STORING_DECORATORS:
            next_line = source_text.line_range(decorator).stop
            return source_text.without_lines(source, range(next_line))
    return source


# What can be imported


def _is_user_definition(value: Any) -> bool:
    """Return whether the value is a `def` or a `class` of the user's own, whose source must be copied."""
    is_written_class = inspect.isclass(value) and not is_plain_namedtuple(value)
    if not inspect.isfunction(value) and not is_written_class:
        return False
    return value.__name__ != "<lambda>" and not _is_installed(value.__module__)


def _is_installed(module_name: str) -> bool:
    package = scope.first_part(module_name)
    if package in sys.stdlib_module_names or package == "functionz":
        return True
    file = getattr(sys.modules.get(module_name), "__file__", None) or ""
    return file.startswith((*site.getsitepackages(), site.getusersitepackages()))


def _import_statement(name: str, value: Any) -> str | None:
    """Return `from module import name` if an installed module offers this very object."""
    own_name = getattr(value, "__name__", name)
    own_module = getattr(value, "__module__", None) or getattr(type(value), "__module__", "")
    if not isinstance(own_name, str) or not _is_installed(own_module):
        return None
    # The shortest public path first: `pandas` before `pandas.core.frame`, `functools` before `_functools`.
    public_package = scope.first_part(own_module).lstrip("_")
    for module in (public_package, own_module):
        if getattr(sys.modules.get(module), own_name, _MISSING) is value:
            alias = "" if own_name == name else f" as {name}"
            return f"from {module} import {own_name}{alias}"
    return None

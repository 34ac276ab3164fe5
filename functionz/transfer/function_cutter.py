"""Cuts single functions out of a linked module, each with the parts of the module that it needs."""

import ast
from collections.abc import Collection, Mapping

from functionz.definitions import scope
from functionz.definitions.definition import Definition
from functionz.definitions.options import declared_options, function_decorator
from functionz.definitions.reader import define, top_functions
from functionz.definitions.slicer import (
    names_used_on_loading,
    with_requirements,
    with_shadowing_dependencies,
)
from functionz.errors import InvalidSource
from functionz.transfer.module_linker import LinkedModule, rename_free_names


class FunctionCutter:
    """Makes definitions of one module's functions. Where one calls another, that becomes a dependency."""

    def __init__(self, module: LinkedModule, stored_names: Mapping[str, str], requirements: Collection[str]):
        """Take the library's name for each of the module's own functions, by its name in the module."""
        self._module = module
        self._stored_names = stored_names
        self._requirements = requirements
        self._slicer = module.slicer
        tree = ast.parse(module.source)
        self._functions = top_functions(tree)
        self._import_aliases = scope.import_aliases(tree)
        self._star_imports = _star_imported_modules(tree)
        self._known_names = set(module.stored_names.values())
        self._known_roots = set(map(scope.first_part, self._known_names))
        self._smallest_sources = {
            function: self._slicer.function(function, stored_names.keys() - {function})
            for function in stored_names
        }
        self._calls = {
            function: scope.free_names(source) & stored_names.keys()
            for function, source in self._smallest_sources.items()
        }

    def define(self, function: str) -> Definition:
        """Return the definition of one of the module's functions. Raise InvalidSource if it cannot stand alone."""
        source = self._source_of(function)
        free_names = scope.runtime_code(source).free_names
        self._check_names_are_provided(function, free_names)

        # The linker has given imported functions their stored names. The module's own still have their local ones.
        known = self._module.stored_names
        dependencies = {known[name] for name in free_names & self._stored_names.keys()}
        dependencies |= free_names & self._known_names

        decorator = function_decorator(self._functions[function], self._import_aliases)
        bound, _ = scope.global_names(source)
        options = with_shadowing_dependencies(declared_options(decorator), dependencies, bound)
        options = with_requirements(options, self._requirements)
        options["name"] = self._stored_names[function]
        return define(rename_free_names(source, self._stored_names), options, function)

    def _source_of(self, function: str) -> str:
        """Return the function with what it needs, including any other function that cannot be a dependency."""
        source = self._smallest_sources[function]
        dependencies = self._stored_names.keys() - {function}
        while True:
            code = scope.runtime_code(source)
            if _looks_names_up_dynamically(code):
                return self._module.source
            to_copy = self._functions_to_copy(function, code, dependencies)
            if not to_copy:
                return source
            dependencies -= to_copy
            source = self._slicer.function(function, dependencies)

    def _functions_to_copy(self, function: str, code: scope.RuntimeCode, dependencies: set[str]) -> set[str]:
        """Return the dependencies that call the function back, have attributes used, or run as the source loads."""
        called = code.free_names & dependencies
        to_copy = {name for name in called if is_reachable(self._calls, start=name, goal=function)}
        for name in code.outside_functions():
            if "." in name:
                to_copy.add(name.partition(".")[0])
        for statement in code.tree.body:
            to_copy.update(names_used_on_loading(statement))
        return to_copy & dependencies

    def _check_names_are_provided(self, function: str, free_names: set[str]) -> None:
        """Raise InvalidSource if the function uses a name that its module had, and that it will not have."""
        for name in sorted(free_names - self._known_roots):
            if name in self._module.stored_names:
                continue
            if name in self._module.unresolved:
                raise InvalidSource(self._module.unresolved[name])
            if name in self._slicer.bound:
                raise InvalidSource(
                    f"It uses {name}, which the file makes by calling {function} as it is loaded."
                )
            if self._star_imports and name not in scope.BUILTINS:
                raise InvalidSource(
                    f"It uses {name}, perhaps by `from {self._star_imports[0]} import *`. Import that by name."
                )


def is_reachable(calls: Mapping[str, Collection[str]], start: str, goal: str) -> bool:
    """Tell whether one or more calls lead from the function `start` to the function `goal`."""
    to_visit = [start]
    reached: set[str] = set()
    while to_visit and goal not in reached:
        newly_reached = set(calls.get(to_visit.pop(), ())) - reached
        reached |= newly_reached
        to_visit.extend(newly_reached)
    return goal in reached


def _looks_names_up_dynamically(code: scope.RuntimeCode) -> bool:
    """Tell whether the code finds things by other means than their names, so that it may need all of its file."""
    if code.free_names & {"globals", "eval", "exec"}:
        return True
    return any(isinstance(node, ast.Attribute) and node.attr == "__subclasses__" for node in code.references)


def _star_imported_modules(tree: ast.Module) -> list[str | None]:
    return [
        node.module
        for node in scope.walk_statements(tree)
        if isinstance(node, ast.ImportFrom) and node.names[0].name == "*"
    ]

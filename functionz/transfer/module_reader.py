"""Makes definitions from files of ordinary Python, which are parsed and never run. What is left out is reported."""

import ast
import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from functionz.definitions import scope, source_text
from functionz.definitions.definition import Definition
from functionz.definitions.options import declared_options, function_decorator, read_options
from functionz.definitions.reader import define, offered_functions, top_functions, unreadable
from functionz.definitions.requirements import inline_requirements, read_requirements
from functionz.definitions.slicer import define_all
from functionz.errors import InvalidInput, InvalidSource
from functionz.records.transfer import Remark
from functionz.transfer.function_cutter import FunctionCutter, is_reachable
from functionz.transfer.module_linker import Linker, module_name
from functionz.transfer.tools_classes import CLASS_NAME, expand_tools_class

_TEST_OR_SCRIPT = re.compile(r"(.*/)?(conftest|setup|__main__)\.py|(.*/)?tests/.*")
_NAMED_LIKE_A_TEST = re.compile(r"(.*/)?(test_[^/]*|[^/]*_test)\.py")


@dataclass(frozen=True, slots=True)
class Modules:
    """What was read from a set of files."""

    definitions: list[Definition]
    paths: Mapping[str, str]
    """The file that each definition came from, by the function's name."""
    skipped: list[Remark]
    faults: list[tuple[str, Remark]]
    """Those of the remarks that are about a function or a file that could not be read, each after its path."""


def read_modules(files: Mapping[str, str | bytes]) -> Modules:
    """Return a definition for each function in the files, and a remark for each thing that was left out.

    In a folder, a file that cannot be read is left out. For a single file, the error is raised.
    """
    reader = _ModuleReader(files)
    reader.find_functions()
    try:
        definitions = reader.define_functions()
    except (RecursionError, ValueError) as error:
        raise unreadable(error) from None
    return Modules(definitions, reader.defining_paths, reader.skipped, reader.faults)


class _ModuleReader:
    """Reads one set of files: first finds the functions to store, and then makes their definitions."""

    def __init__(self, files: Mapping[str, str | bytes]):
        self.skipped: list[Remark] = []
        self.faults: list[tuple[str, Remark]] = []
        self._files = files
        self._is_single_file = len(files) == 1 and not any("/" in path for path in files)
        self._paths = {module_name(path): path for path in files}
        self._sources: dict[str, str] = {}
        """The source of each module that could be read."""
        self._stored_names: dict[str, dict[str, str]] = {}
        """For each module, the library's name for each function to store, by its name in the module."""
        self._requirements: dict[str, tuple[str, ...]] = {}
        self._with_tools_class: set[str] = set()
        self._definitions: dict[str, Definition] = {}
        self.defining_paths: dict[str, str] = {}
        """The file that each definition came from. Both of these are by the library's name for the function."""

    # Finding the functions

    def find_functions(self) -> None:
        for module, path in self._paths.items():
            try:
                source = self._read_source(module, path)
                self._stored_names[module] = self._functions_to_store(path, source_text.parse(source))
                self._sources[module] = source
            except InvalidInput as error:
                if self._is_single_file:
                    raise
                self._fault(path, None, str(error))
        self._qualify_duplicate_names()

    def _read_source(self, module: str, path: str) -> str:
        """Return a file's source, with functions for the methods of any class `Tools`, and note its requirements."""
        source = source_text.clean(self._files[path])
        tools = expand_tools_class(source_text.parse(source))
        for method, reason in tools.skipped.items():
            self._fault(path, f"{CLASS_NAME}.{method}", reason)
        self._requirements[module] = read_requirements([*inline_requirements(source), *tools.requirements])
        if tools.source:
            self._with_tools_class.add(path)
        return source + tools.source

    def _functions_to_store(self, path: str, tree: ast.Module) -> dict[str, str]:
        """Return the name to store each function under. Where some are marked for functionz, only those count."""
        functions = top_functions(tree)
        aliases = scope.import_aliases(tree)
        if any(_is_registered_with_babyagi(function) for function in functions.values()):
            raise InvalidSource(
                "It is a BabyAGI pack. `babyagi.load_functions`, from functionz.compat, loads it."
            )
        if not self._is_single_file and _is_test_or_script(path, tree):
            self.skipped.append(Remark(path, "It is a test or a script, by its name."))
            return {}

        # This raises for a file without functions, which is an error only if there is no other file.
        offered = offered_functions(tree) if functions or (self._is_single_file and not self.faults) else []
        if not any(function_decorator(function, aliases) for function in offered):
            if not self._is_single_file:
                offered = [function for function in offered if _is_public(function.name)]
            for statement in tree.body:
                self._report_other_callables(path, statement, functions)

        stored_names = {}
        for function in offered:
            options = read_options(declared_options(function_decorator(function, aliases)))
            stored_names[function.name] = options.name or function.name
        return stored_names

    def _report_other_callables(self, path: str, statement: ast.stmt, functions: Collection[str]) -> None:
        """Report what a statement defines that is public and callable, but is not a top-level function."""
        match statement:
            case ast.ClassDef(name) if name == CLASS_NAME and path in self._with_tools_class:
                pass
            case ast.ClassDef(name) if _is_public(name):
                self._skip(path, name, "It is a class. A function that uses it takes it along.")
            case ast.Assign([ast.Name(name)], ast.Lambda()) if _is_public(name):
                self._skip(path, name, "It is a lambda. Write it with `def`.")
            case ast.Assign([ast.Name(name)], ast.Name(original)) if (
                _is_public(name) and original in functions
            ):
                self._skip(path, name, f"It is another name for {original}.")
            case ast.Assign([ast.Name(name)], ast.Attribute() as attribute) if (
                _is_public(name) and name.islower()
            ):
                self._skip(path, name, f"It is another name for {ast.unparse(attribute)}.")
            case ast.If() | ast.Try() | ast.With() if not scope.is_main_guard(statement):
                for name in _global_functions_within(statement):
                    if _is_public(name) and name not in functions:
                        self._skip(path, name, "It is defined under a condition, and the file is not run.")

    def _qualify_duplicate_names(self) -> None:
        """Put the module's name before each name that several functions have, as in `billing.total`."""
        counts: Counter[str] = Counter()
        for stored_names in self._stored_names.values():
            counts.update(stored_names.values())
        for module, stored_names in self._stored_names.items():
            last_part = module.removesuffix(".__init__").rpartition(".")[2]
            namespace = re.sub(r"\W", "_", last_part)
            for function, name in list(stored_names.items()):
                if counts[name] > 1:
                    stored_names[function] = f"{namespace}.{name}"

    # Making the definitions

    def define_functions(self) -> list[Definition]:
        linker = Linker(self._sources, self._stored_names)
        for module, source in self._sources.items():
            stored_names = self._stored_names[module]
            if self._is_single_file and not self._with_tools_class:
                definitions = _define_whole_file(source, function_count=len(stored_names))
                if definitions:
                    self.defining_paths = {definition.name: self._paths[module] for definition in definitions}
                    return definitions
            if stored_names:
                cutter = FunctionCutter(linker.link(module), stored_names, self._requirements[module])
                self._define_module(module, cutter)
        self._drop_functions_that_cannot_run()
        return list(self._definitions.values())

    def _define_module(self, module: str, cutter: FunctionCutter) -> None:
        path = self._paths[module]
        for function, name in self._stored_names[module].items():
            if name in self._definitions:
                self._fault(path, function, f"The name {name} is taken by {self.defining_paths[name]}.")
                continue
            try:
                self._definitions[name] = cutter.define(function)
                self.defining_paths[name] = path
            except InvalidInput as error:
                self._fault(path, function, str(error))

    def _drop_functions_that_cannot_run(self) -> None:
        """Drop the functions that are in a cycle, and then all that need one which was left out."""
        intended: set[str] = set()
        for stored_names in self._stored_names.values():
            intended.update(stored_names.values())
        calls = {}
        for name, definition in self._definitions.items():
            calls[name] = {dependency.name for dependency in definition.dependencies} & intended

        for name in calls:
            if is_reachable(calls, start=name, goal=name):
                self._drop(name, "It and a function of another file call each other.")
        while incomplete := self._missing_dependencies(calls):
            for name, dependency in incomplete.items():
                self._drop(name, f"It needs {dependency}, which was skipped.")

    def _missing_dependencies(self, calls: Mapping[str, set[str]]) -> dict[str, str]:
        """Return, for each function that calls some without a definition, the first of those."""
        first_missing = {}
        for name in self._definitions:
            missing = calls[name] - self._definitions.keys()
            if missing:
                first_missing[name] = min(missing)
        return first_missing

    def _drop(self, name: str, reason: str) -> None:
        del self._definitions[name]
        self._fault(self.defining_paths[name], name, reason)

    def _fault(self, path: str, name: str | None, reason: str) -> None:
        """Leave out what was meant to be stored: a function or, with no name, a whole file."""
        remark = Remark(self._subject(path, name) if name else path, reason)
        self.skipped.append(remark)
        self.faults.append((path, remark))

    def _skip(self, path: str, name: str, reason: str) -> None:
        self.skipped.append(Remark(self._subject(path, name), reason))

    def _subject(self, path: str, name: str) -> str:
        return name if self._is_single_file else f"{path}: {name}"


def _define_whole_file(source: str, function_count: int) -> list[Definition]:
    """Return the definitions of a single file that needs no cutting here, or nothing if it does.

    A file that is written for functionz is taken whole or refused. A lone function keeps all of its file.
    """
    tree = source_text.parse(source)
    aliases = scope.import_aliases(tree)
    if any(function_decorator(function, aliases) for function in top_functions(tree).values()):
        return define_all(source, {})
    if function_count != 1:
        return []
    try:
        return [define(source)]
    except InvalidSource:
        return []


def _is_test_or_script(path: str, tree: ast.Module) -> bool:
    """A file such as `primality_test.py` is a test only if it holds one."""
    if not _NAMED_LIKE_A_TEST.fullmatch(path):
        return bool(_TEST_OR_SCRIPT.fullmatch(path))
    names = [node.name for node in tree.body if isinstance(node, scope.Function | ast.ClassDef)]
    has_test = any(name.lower().startswith("test") for name in names)
    uses_framework = not {"pytest", "unittest"}.isdisjoint(scope.required_modules(tree))
    return has_test or uses_framework or bool(_TEST_OR_SCRIPT.fullmatch(path))


def _is_public(name: str) -> bool:
    return not name.startswith("_")


def _is_registered_with_babyagi(function: scope.Function) -> bool:
    names = (scope.decorator_name(decorator, {}) for decorator in function.decorator_list)
    return any(name.endswith(".register_function") for name in names)


def _global_functions_within(statement: ast.stmt) -> list[str]:
    """Return the global names that a compound statement defines with `def`, each once."""
    global_names, _ = scope.global_names(statement)
    defined = dict.fromkeys(node.name for node in ast.walk(statement) if isinstance(node, scope.Function))
    return [name for name in defined if name in global_names]

"""Definitions from files of ordinary Python, which are parsed and never run. What cannot be one is named."""

import ast
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress

from functionz.definitions import scope, source_text
from functionz.definitions.definition import Definition, define, offered_functions, top_functions, unreadable
from functionz.definitions.options import declared_options, marker, read_options
from functionz.definitions.slicer import Slicer, define_all, run_on_loading, with_shadowing
from functionz.errors import InvalidInput, InvalidSource
from functionz.records.transfer import Remark
from functionz.transfer.module_linker import Linked, Linker, module_name, rename_free

_NOT_A_LIBRARY = re.compile(r"(.*/)?(test_[^/]*|[^/]*_test|conftest|setup|__main__)\.py|(.*/)?tests/.*")


def read_modules(files: Mapping[str, str | bytes], alone: bool) -> tuple[list[Definition], list[Remark]]:
    """`alone` is for one file that is not a folder's. What is wrong with it as a whole is then raised."""
    reader = _Reader(files, alone)
    try:
        definitions = reader.read()
    except (RecursionError, ValueError) as error:
        raise unreadable(error) from None
    return definitions, reader.skipped


def _reaches(start: str, goal: str, edges: Callable[[str], Collection[str]]) -> bool:
    waiting, seen = [start], set[str]()
    while waiting and goal not in seen:
        fresh = set(edges(waiting.pop())) - seen
        seen |= fresh
        waiting += fresh
    return goal in seen


def _looks_names_up(tree: ast.Module) -> bool:
    """Then nothing tells what of its file it needs."""
    attributes = {node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
    return bool(scope.free_names(tree) & {"globals", "eval", "exec"} or "__subclasses__" in attributes)


class _Reader:
    def __init__(self, files: Mapping[str, str | bytes], alone: bool):
        self.skipped: list[Remark] = []
        self._alone = alone
        self._paths = {module_name(path): path for path in files}
        self._sources: dict[str, str] = {}
        self._stored: dict[str, dict[str, str]] = {}
        for module, path in self._paths.items():
            try:
                source = source_text.clean(files[path])
                self._stored[module] = self._offered(path, source_text.parse(source))
                self._sources[module] = source
            except InvalidInput as error:
                if alone:
                    raise
                self.skipped.append(Remark(path, str(error)))
        count = Counter(name for names in self._stored.values() for name in names.values())
        for module, names in self._stored.items():
            space = re.sub(r"\W", "_", module.removesuffix(".__init__").rpartition(".")[2])
            names.update({own: f"{space}.{name}" for own, name in names.items() if count[name] > 1})

    def _skip(self, path: str, name: str, reason: str) -> None:
        self.skipped.append(Remark(name if self._alone else f"{path}: {name}", reason))

    def _offered(self, path: str, tree: ast.Module) -> dict[str, str]:
        """Each function to store, with the name to store it under."""
        functions, aliases = top_functions(tree), scope.import_aliases(tree)
        decorators = (scope.decorator_name(d, {}) for f in functions.values() for d in f.decorator_list)
        if any(name.endswith(".register_function") for name in decorators):
            raise InvalidSource(
                "It is a BabyAGI pack. `babyagi.load_functions`, from functionz.compat, loads it."
            )
        if not self._alone and _NOT_A_LIBRARY.fullmatch(path):
            self.skipped.append(Remark(path, "It is a test or a script, by its name."))
            return {}
        offered = offered_functions(tree) if functions or self._alone else []
        marked = any(marker(function, aliases) for function in offered)
        offered = [f for f in offered if self._alone or marked or f.name[0] != "_"]
        for statement in () if marked else tree.body:
            self._note_others(path, statement, functions)
        return {f.name: read_options(declared_options(marker(f, aliases))).name or f.name for f in offered}

    def _note_others(self, path: str, statement: ast.stmt, functions: Collection[str]) -> None:
        """What is public and callable, and is no function at the top level."""
        match statement:
            case ast.ClassDef(name) if name[0] != "_":
                self._skip(path, name, "It is a class. A function that uses it takes it along.")
            case ast.Assign([ast.Name(name)], ast.Lambda()) if name[0] != "_":
                self._skip(path, name, "It is a lambda. Write it with `def`.")
            case ast.Assign([ast.Name(name)], ast.Name(other)) if name[0] != "_" and other in functions:
                self._skip(path, name, f"It is another name for {other}.")
            case ast.Assign([ast.Name(name)], ast.Attribute() as other) if name[0] != "_" and name.islower():
                self._skip(path, name, f"It is another name for {ast.unparse(other)}.")
            case ast.If() | ast.Try() | ast.With() if not scope.is_main_guard(statement):
                blocks = (node for node in ast.walk(statement) if isinstance(node, scope.Function))
                bound = scope.global_names(statement)[0]
                for name in dict.fromkeys(node.name for node in blocks):
                    if name[0] != "_" and name in bound and name not in functions:
                        self._skip(path, name, "It is defined under a condition, and the file is not run.")

    def read(self) -> list[Definition]:
        linker, found = Linker(self._sources, self._stored), dict[str, tuple[str, Definition]]()
        for module, source in self._sources.items():
            if self._alone and (whole := self._as_one(source, self._stored[module])):
                return whole
            cutter = _Cutter(linker.link(module), self._stored[module]) if self._stored[module] else None
            for own, name in self._stored[module].items():
                assert cutter is not None
                try:
                    if name in found:
                        raise InvalidSource(f"The name {name} is taken by {found[name][0]}.")
                    found[name] = self._paths[module], cutter.define(own)
                except InvalidInput as error:
                    self._skip(self._paths[module], own, str(error))
        return self._complete(found)

    def _as_one(self, source: str, stored: Mapping[str, str]) -> list[Definition] | None:
        """A file that is written for functionz is taken whole or refused. One function keeps all of its file."""
        tree = source_text.parse(source)
        if any(marker(function, scope.import_aliases(tree)) for function in top_functions(tree).values()):
            return define_all(source, {})
        with suppress(InvalidSource):
            return [define(source)] if len(stored) == 1 else None
        return None

    def _complete(self, found: dict[str, tuple[str, Definition]]) -> list[Definition]:
        """Without those that need one which was left out."""
        meant = {name for names in self._stored.values() for name in names.values()}
        needs = {name: {d.name for d in new.dependencies} & meant for name, (_, new) in found.items()}
        for name in [name for name in found if _reaches(name, name, lambda other: needs.get(other, ()))]:
            self._skip(found.pop(name)[0], name, "It and a function of another file call each other.")
        while lacking := {name: min(absent) for name in found if (absent := needs[name] - found.keys())}:
            for name, needed in lacking.items():
                self._skip(found.pop(name)[0], name, f"It needs {needed}, which was skipped.")
        return [definition for _, definition in found.values()]


class _Cutter:
    """Cuts the functions out of one module."""

    def __init__(self, linked: Linked, stored: Mapping[str, str]):
        self._linked, self._stored = linked, stored
        self._slicer, self._tree = Slicer(linked.source), source_text.parse(linked.source)
        self._parts = {own: self._slicer.function(own, stored.keys() - {own}) for own in stored}
        self._calls = {
            own: scope.free_names(ast.parse(part)) & stored.keys() for own, part in self._parts.items()
        }

    def _part(self, own: str) -> str:
        """A function is copied in if it calls this one back, is used as the file loads, or has its attributes used."""
        part, outside = self._parts[own], self._stored.keys() - {own}
        while not _looks_names_up(tree := scope.runtime_tree(part)):
            copied = {
                n for n in scope.free_names(tree) & outside if _reaches(n, own, self._calls.__getitem__)
            }
            copied |= {name.partition(".")[0] for name in scope.outside_functions(tree) if "." in name}
            copied.update(*map(run_on_loading, tree.body))
            if not copied & outside:
                return part
            outside -= copied
            part = self._slicer.function(own, outside)
        return self._linked.source

    def define(self, own: str) -> Definition:
        part, known = self._part(own), self._linked.stored
        free = scope.free_names(scope.runtime_tree(part))
        needed = {known[name] for name in free & self._stored.keys()} | (free & set(known.values()))
        stars = [
            n.module for n in ast.walk(self._tree) if isinstance(n, ast.ImportFrom) and n.names[0].name == "*"
        ]
        for name in sorted(free - known.keys() - {stored.partition(".")[0] for stored in known.values()}):
            if name in self._linked.lacking:
                raise InvalidSource(self._linked.lacking[name])
            if name in self._slicer.bound:
                raise InvalidSource(f"It uses {name}, which the file makes by calling {own} as it is loaded.")
            if stars and name not in scope.BUILTINS:
                raise InvalidSource(
                    f"It uses {name}, perhaps by `from {stars[0]} import *`. Import that by name."
                )
        given = declared_options(marker(top_functions(self._tree)[own], scope.import_aliases(self._tree)))
        options = {**with_shadowing(given, needed), "name": self._stored[own]}
        return define(rename_free(part, self._stored), options, own)

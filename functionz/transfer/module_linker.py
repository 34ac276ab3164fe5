"""Resolves the imports between a folder's modules, in their text.

A function that is stored becomes a dependency. Anything else is copied in, with what it needs.
"""

import ast
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from functionz.definitions import scope, source_text
from functionz.definitions.slicer import Slicer, rename


@dataclass(slots=True)
class Linked:
    source: str
    stored: dict[str, str]
    """The stored functions that the module offers or imports, by the names that it has for them."""
    lacking: dict[str, str] = field(default_factory=dict)
    """Imported names that could not be brought in, each with the reason."""


def module_name(path: str) -> str:
    return path.removesuffix(".py").replace("/", ".")


class Linker:
    def __init__(self, sources: Mapping[str, str], stored: Mapping[str, Mapping[str, str]]):
        """Both are by module, where a package is `package.__init__`."""
        self._sources, self._stored = sources, stored
        self._linked: dict[str, Linked] = {}

    def find(self, importer: str, name: str, level: int = 0) -> str | None:
        """The module that an import means, if it is one of these."""
        folders = importer.split(".")[:-1]
        if level:
            starts = [folders[: len(folders) - level + 1]] if level <= len(folders) + 1 else []
        else:
            above = (folders[:depth] for depth in range(len(folders), -1, -1))
            starts = [start for start in above if ".".join([*start, "__init__"]) not in self._sources]
        paths = ([*start, *filter(None, [name]), *end] for start in starts for end in ([], ["__init__"]))
        return next(
            (path for path in map(".".join, paths) if path in self._sources and path != importer), None
        )

    def link(self, module: str) -> Linked:
        if module not in self._linked:
            # Where two modules import each other, the second finds only the first one's functions.
            self._linked[module] = Linked("", dict(self._stored[module]))
            self._linked[module] = _Module(self, module, self._sources[module], self._stored[module]).linked()
        return self._linked[module]


class _Module:
    def __init__(self, linker: Linker, name: str, source: str, stored: Mapping[str, str]):
        self._linker, self._name, self._source = linker, name, source
        self._tree = source_text.parse(source)
        self._result = Linked(source, dict(stored))
        self._edits: list[tuple[ast.stmt | ast.expr, str]] = []
        self._altered: set[str] = set()
        self._wanted: list[tuple[str, str, str]] = []
        """Each with its module, its name there, and its name here."""

    def linked(self) -> Linked:
        for node in ast.walk(self._tree):
            if isinstance(node, ast.Import | ast.ImportFrom):
                others = [alias for alias in node.names if not self._take(node, alias)]
                if len(others) < len(node.names):
                    node.names = others
                    self._edits.append((node, ast.unparse(node) if others else "pass"))
        if not self._wanted:
            return self._result
        future = (node for node in self._tree.body if getattr(node, "module", "") == "__future__")
        own = source_text.replaced(self._source, [*self._edits, *((node, "pass") for node in future)])
        taken, renamed, copies = dict(_definitions(own)), {}, list[str]()
        for module, there, here in dict.fromkeys(self._wanted):
            other = self._linker.link(module)
            if module in self._altered:
                self._result.lacking[here] = f"It uses {module}, whose variables its file changes."
                continue
            if there in other.stored:
                renamed[here] = self._result.stored[here] = other.stored[there]
                continue
            copy = rename_free(Slicer(other.source).names([there], other.stored), other.stored)
            copy += f"{here} = {there}\n" * (here != there)
            defined = dict(_definitions(copy))
            clash = next((name for name in defined if taken.get(name, defined[name]) != defined[name]), None)
            if there not in defined or clash:
                why = f"would bring in another {clash}" if clash else "cannot be found there"
                self._result.lacking[here] = f"It uses {there} from {module}, which {why}."
                continue
            lacking = other.lacking.keys() & scope.free_names(ast.parse(copy))
            self._result.lacking |= {name: other.lacking[name] for name in lacking}
            # What an earlier copy has defined must not be defined again, or a class would be two classes.
            seen = {ast.dump(node) for earlier in copies for node in ast.parse(earlier).body}
            again = (node for node in ast.parse(copy).body if ast.dump(node) in seen)
            copies.append(
                source_text.without_lines(copy, {n for node in again for n in source_text.line_range(node)})
            )
            taken |= defined
        self._result.source = "\n\n".join([*copies, rename_free(own, renamed)])
        return self._result

    def _take(self, node: ast.Import | ast.ImportFrom, alias: ast.alias) -> bool:
        """Whether it is from one of the folder's modules."""
        base, level = (node.module or "", node.level) if isinstance(node, ast.ImportFrom) else ("", 0)
        if whole := self._linker.find(self._name, ".".join(filter(None, (base, alias.name))), level):
            for used in ast.walk(self._tree):
                if isinstance(used, ast.Attribute) and scope.dotted(used.value) == (
                    alias.asname or alias.name
                ):
                    here = f"_{(alias.asname or alias.name).replace('.', '_')}_{used.attr}"
                    self._edits.append((used, here))
                    self._altered |= {whole} if isinstance(used.ctx, ast.Store) else set()
                    self._wanted.append((whole, used.attr, here))
            return True
        module = self._linker.find(self._name, base, level) if isinstance(node, ast.ImportFrom) else None
        if module and alias.name == "*":
            other = self._linker.link(module)
            offered = {*other.stored, *Slicer(other.source).bound} & scope.free_names(self._tree)
            self._wanted += [(module, name, name) for name in sorted(offered) if name[0] != "_"]
        elif module:
            self._wanted.append((module, alias.name, alias.asname or alias.name))
        return module is not None


def rename_free(source: str, names: Mapping[str, str]) -> str:
    """As `rename`, for those of the names that the source does not define."""
    tree = ast.parse(source)
    wanted = {old: names[old] for old in sorted(scope.free_names(tree) & names.keys()) if old != names[old]}
    taken = {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}
    taken |= {
        node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    }
    # A variable would hide the new name, so the old one stays, and stands for it.
    hidden = {old: new for old, new in wanted.items() if {old, new.partition(".")[0]} & taken}
    aliases = "".join(f"{old} = {new}\n" for old, new in hidden.items())
    return aliases + rename(source, {old: new for old, new in wanted.items() if old not in hidden})


def _definitions(source: str) -> Iterator[tuple[str, str]]:
    """Each global name, with what it is bound to."""
    for statement in ast.parse(source).body:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            for alias in statement.names:
                origin = alias.name if alias.asname else alias.name.partition(".")[0]
                yield alias.asname or origin, f"{getattr(statement, 'module', '')}:{origin}"
        else:
            yield from ((name, ast.dump(statement)) for name in scope.global_names(statement)[0])

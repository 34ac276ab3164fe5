"""Resolves the imports between a folder's modules, by rewriting their text.

An imported function that is to be stored becomes a dependency. Anything else is copied in, with what it needs.
"""

import ast
import functools
from collections.abc import Mapping
from dataclasses import dataclass, field

from functionz.definitions import scope, source_text
from functionz.definitions.renamer import rename
from functionz.definitions.slicer import Slicer


@dataclass
class LinkedModule:
    """A module whose source no longer imports any other module of the folder."""

    source: str
    stored_names: dict[str, str]
    """The library's name for each function that the module offers or imports, by the name that it has there."""
    unresolved: dict[str, str] = field(default_factory=dict)
    """The imported names that could not be brought in, each with the reason."""

    @functools.cached_property
    def slicer(self) -> Slicer:
        """The slicer of its source, which every module that imports from it shares."""
        return Slicer(self.source)


@dataclass(frozen=True, slots=True)
class _ImportedName:
    module: str
    name: str
    """What the other module calls it."""
    local_name: str
    """What the importing module calls it."""


def module_name(path: str) -> str:
    """Return the dotted name for a file's relative path. A package's is `package.__init__`."""
    return path.removesuffix(".py").replace("/", ".")


class Linker:
    """Links the modules of one folder, each of them once."""

    def __init__(self, sources: Mapping[str, str], stored_names: Mapping[str, Mapping[str, str]]):
        """Take each module's source, and the library's name for each of its functions, by the module's name."""
        self._sources = sources
        self._stored_names = stored_names
        self._linked: dict[str, LinkedModule] = {}

    def link(self, module: str) -> LinkedModule:
        """Return a module with its imports from the folder resolved."""
        if module not in self._linked:
            stored_names = self._stored_names[module]
            # Where two modules import each other, the second finds this placeholder, with only the functions.
            self._linked[module] = LinkedModule("", dict(stored_names))
            self._linked[module] = _ImportResolver(
                self, module, self._sources[module], stored_names
            ).resolve()
        return self._linked[module]

    def find_module(self, importer: str, name: str, level: int) -> str | None:
        """Return the folder's module that an import means, or None. `level` is the number of leading dots."""
        for folder in self._search_path(importer, level):
            parts = [*folder, name] if name else folder
            for candidate in (".".join(parts), _package_module(parts)):
                if candidate in self._sources and candidate != importer:
                    return candidate
        return None

    def _search_path(self, importer: str, level: int) -> list[list[str]]:
        """Return the folders in which an import may begin, nearest first, each as the parts of its path."""
        importer_folder = importer.split(".")[:-1]
        if level:
            depth = len(importer_folder) - (level - 1)
            return [importer_folder[:depth]] if depth >= 0 else []
        # An absolute import may begin in any folder above the importer that is not itself a package.
        folders = []
        for depth in range(len(importer_folder), -1, -1):
            folder = importer_folder[:depth]
            if _package_module(folder) not in self._sources:
                folders.append(folder)
        return folders


class _ImportResolver:
    """Links one module: takes out its imports from the folder, and then brings in what they named."""

    def __init__(self, linker: Linker, module: str, source: str, stored_names: Mapping[str, str]):
        self._linker = linker
        self._module = module
        self._source = source
        self._tree = source_text.parse_unchecked(source)
        self._result = LinkedModule(source, dict(stored_names))

        self._edits: list[tuple[ast.stmt | ast.expr, str]] = []
        self._imported_names: list[_ImportedName] = []
        self._assigned_modules: set[str] = set()
        """The modules whose variables this one assigns to. A copy of such a module would not see that."""

        self._copies: list[str] = []

    @functools.cached_property
    def _own_source(self) -> str:
        """The module's own code without its imports from the folder. Read it only when all edits are noted."""
        return source_text.replaced(self._source, self._edits)

    @functools.cached_property
    def _bindings(self) -> dict[str, str]:
        """What each global name is bound to, in this module's own code and in the copies so far."""
        return _global_bindings(self._own_source)

    def resolve(self) -> LinkedModule:
        self._take_out_imports()
        if not self._imported_names:
            return self._result

        # Copies go above the module's own code, where a `__future__` import would no longer come first.
        for statement in self._tree.body:
            if isinstance(statement, ast.ImportFrom) and statement.module == "__future__":
                self._edits.append((statement, "pass"))

        dependency_names = {}
        for imported in dict.fromkeys(self._imported_names):
            origin = self._linker.link(imported.module)
            if imported.module in self._assigned_modules:
                reason = f"It uses {imported.module}, whose variables its file changes."
                self._result.unresolved[imported.local_name] = reason
            elif imported.name in origin.stored_names:
                dependency_names[imported.local_name] = origin.stored_names[imported.name]
            else:
                self._copy_in(imported, origin)

        self._result.stored_names.update(dependency_names)
        own_source = rename_free_names(self._own_source, dependency_names)
        self._result.source = "\n\n".join([*self._copies, own_source])
        return self._result

    # Taking imports out

    def _take_out_imports(self) -> None:
        for node in scope.walk_statements(self._tree):
            if not isinstance(node, ast.Import | ast.ImportFrom):
                continue
            external = []
            for alias in node.names:
                if not self._note_import(node, alias):
                    external.append(alias)
            if len(external) < len(node.names):
                node.names = external
                self._edits.append((node, ast.unparse(node) if external else "pass"))

    def _note_import(self, statement: ast.Import | ast.ImportFrom, alias: ast.alias) -> bool:
        """Note what one name of an import statement brings in. Return False if it is not from the folder."""
        package = ""
        level = 0
        if isinstance(statement, ast.ImportFrom):
            package = statement.module or ""
            level = statement.level
        local_name = alias.asname or alias.name

        full_name = f"{package}.{alias.name}" if package else alias.name
        whole_module = self._linker.find_module(self._module, full_name, level)
        if whole_module:
            self._note_module_import(whole_module, local_name)
            return True
        if isinstance(statement, ast.Import):
            return False

        module = self._linker.find_module(self._module, package, level)
        if module and alias.name == "*":
            self._note_star_import(module)
        elif module:
            self._imported_names.append(_ImportedName(module, alias.name, local_name))
        return module is not None

    def _note_module_import(self, module: str, local_name: str) -> None:
        """Turn each use of an imported module, such as `util.clean`, into a plain name, such as `_util_clean`."""
        for node in ast.walk(self._tree):
            if isinstance(node, ast.Attribute) and scope.dotted(node.value) == local_name:
                plain_name = f"_{local_name.replace('.', '_')}_{node.attr}"
                self._edits.append((node, plain_name))
                self._imported_names.append(_ImportedName(module, node.attr, plain_name))
                if isinstance(node.ctx, ast.Store):
                    self._assigned_modules.add(module)

    def _note_star_import(self, module: str) -> None:
        origin = self._linker.link(module)
        offered = {*origin.stored_names, *origin.slicer.bound}
        for name in sorted(offered & scope.free_names(self._tree)):
            if not name.startswith("_"):
                self._imported_names.append(_ImportedName(module, name, name))

    # Bringing names in

    def _copy_in(self, imported: _ImportedName, origin: LinkedModule) -> None:
        """Copy the statements that define a name in its own module, or note why that cannot be done."""
        copy = origin.slicer.names([imported.name], origin.stored_names)
        copy = rename_free_names(copy, origin.stored_names)
        if imported.local_name != imported.name:
            copy += f"{imported.local_name} = {imported.name}\n"

        bindings = _global_bindings(copy)
        clash = self._first_clash(bindings)
        if clash or imported.name not in bindings:
            problem = f"would bring in another {clash}" if clash else "cannot be found there"
            reason = f"It uses {imported.name} from {imported.module}, which {problem}."
            self._result.unresolved[imported.local_name] = reason
            return

        for name in origin.unresolved.keys() & scope.free_names(copy):
            self._result.unresolved[name] = origin.unresolved[name]
        self._copies.append(self._without_statements_already_copied(copy))
        self._bindings.update(bindings)

    def _first_clash(self, bindings: Mapping[str, str]) -> str | None:
        """Return the first of the names that is bound to something else already."""
        for name, binding in bindings.items():
            if name in self._bindings and self._bindings[name] != binding:
                return name
        return None

    def _without_statements_already_copied(self, copy: str) -> str:
        """Leave out what an earlier copy has defined. Otherwise a class would become two classes."""
        copied: set[str] = set()
        for earlier_copy in self._copies:
            copied.update(ast.dump(statement) for statement in ast.parse(earlier_copy).body)
        repeated_lines: set[int] = set()
        for statement in ast.parse(copy).body:
            if ast.dump(statement) in copied:
                repeated_lines.update(source_text.line_range(statement))
        return source_text.without_lines(copy, repeated_lines)


def rename_free_names(source: str, new_names: Mapping[str, str]) -> str:
    """Return the source with new names for those of the given ones that it uses and does not define."""
    defined, read = scope.global_names(source)
    old_names = [name for name in sorted(read - defined) if new_names.get(name, name) != name]
    if not old_names:
        return source

    variables = _variable_names(ast.parse(source))
    alias_lines = []
    renames = {}
    for old in old_names:
        new = new_names[old]
        if old in variables or new.partition(".")[0] in variables | defined:
            # Renaming would confuse the function with another thing, so the old name stays and stands for the new.
            alias_lines.append(f"{old} = {new}\n")
        else:
            renames[old] = new
    return "".join(alias_lines) + rename(source, renames)


def _variable_names(tree: ast.Module) -> set[str]:
    """Return the name of every parameter and assigned variable, in any scope."""
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.arg):
            names.add(node.arg)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
    return names


def _global_bindings(source: str) -> dict[str, str]:
    """Return for each global name a text that is equal wherever the name is bound to the same thing."""
    bindings = {}
    for statement in ast.parse(source).body:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            package = statement.module if isinstance(statement, ast.ImportFrom) else ""
            for alias in statement.names:
                # `import os.path` binds `os`.
                target = alias.name if alias.asname else alias.name.partition(".")[0]
                bindings[alias.asname or target] = f"{package}:{target}"
        else:
            bound_names, _ = scope.global_names(statement)
            for name in bound_names:
                bindings[name] = ast.dump(statement)
    return bindings


def _package_module(folder: list[str]) -> str:
    return ".".join([*folder, "__init__"])

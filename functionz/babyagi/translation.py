"""Translates a BabyAGI function into an ordinary definition.

BabyAGI binds imports, dependencies and secrets around a function's code when it runs it. The translation writes
those bindings out above the code, or turns them into options.
"""

import ast
import sys
import sysconfig
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from functionz import limits
from functionz.babyagi.builtin_names import (
    BUILT_IN,
    METHODS,
    MODEL_METHODS,
    PACK_FUNCTIONS,
    REGISTRATION_HOOK,
)
from functionz.babyagi.inferred_grants import infer_grants
from functionz.definitions import scope, source_text
from functionz.definitions.babyagi_option import Declared
from functionz.definitions.definition import Definition
from functionz.definitions.names import is_name, local_name
from functionz.definitions.reader import define, unreadable
from functionz.definitions.slicer import Slicer
from functionz.errors import InvalidInput
from functionz.values.display import shorten
from functionz.values.json_form import Json, to_json

FUNC_NAMES = ("func", "babyagi")
"""The names by which code reaches BabyAGI's `func`."""
INJECTED_NAMES = (*FUNC_NAMES, "parent_log_id")
"""The names that every function has without declaring them."""

# These two are in stored source, and so in content hashes.
_CODE_DIVIDER = "# The code, as BabyAGI has it:\n"
_GENERATED_MARK = "  # as in BabyAGI"

# BabyAGI has no time limit, and its functions often wait for a model.
_TIMEOUT_SECONDS = 600
_MAX_LABEL_CHARS = 64
_MAX_LABELS = 32
# The attributes that show the name `datetime` to mean the module, and not the class.
_DATETIME_MODULE_ATTRIBUTES = {"datetime", "timedelta", "timezone", "UTC"}


@dataclass(frozen=True, slots=True, kw_only=True)
class Surroundings:
    """What exists outside a function, which the free names in its code may refer to."""

    dependencies_of: Callable[[str], Sequence[str] | None]
    """Returns the dependencies of a function, or None if there is no such function."""
    secrets: Collection[str]
    modules: Collection[str]
    """What other versions and dependencies import. BabyAGI binds those too."""
    workspace: Path


@dataclass(frozen=True, slots=True)
class Translation:
    """A translated function."""

    definition: Definition
    proposed_grants: dict[str, Any]
    """The grants to the outside that nobody has stated, and that the code seems to need."""
    pack_functions: set[str]
    """The functions of the pack `babyagi` that the code names."""


def translate(
    name: str,
    code: str | bytes,
    declared: Declared,
    surroundings: Surroundings,
    context: str = "",
    options: Mapping[str, Any] | None = None,
) -> Translation:
    """Return the definition that behaves as this code would in BabyAGI, or raise InvalidInput.

    `context` is Python that may define names which the code uses. `options` outrank what is inferred.
    """
    if name in BUILT_IN:
        raise InvalidInput(f"{name} is built in. Give your function another name.")
    try:
        code = source_text.clean(code)
        code = source_text.trim(_without_registration_decorators(code))
        return _Translator(name, code, declared, surroundings).translate(context, options or {})
    except (RecursionError, ValueError) as error:
        raise unreadable(error) from None


def split_source(source: str) -> tuple[str, str]:
    """Return the context and the code that a stored source was translated from, without the generated lines."""
    header, divider, code = source.partition(_CODE_DIVIDER)
    if not divider:
        return "", source.strip()
    context_lines = [line for line in header.split("\n") if not line.endswith(_GENERATED_MARK)]
    return "\n".join(context_lines), code.strip()


def is_registration_decorator(decorator: ast.expr) -> bool:
    """Tell whether a decorator is BabyAGI's `register_function`, on whatever object."""
    return scope.decorator_name(decorator, {}).endswith("register_function")


class _Translator:
    """Translates one function. It gathers imports, secrets and dependencies as it binds the code's names."""

    def __init__(self, name: str, code: str, declared: Declared, surroundings: Surroundings):
        self._name = name
        self._code = code
        self._declared = declared
        self._surroundings = surroundings
        self._declared_modules = [module for module in declared.modules if _is_module_path(module)]
        self._dotted_names: set[str] = set()
        """Each name and chain of attributes in the code, such as `os`, `os.path` and `os.path.join`."""

        self._import_lines: set[str] = set()
        self._setup_lines: set[str] = set()
        self._secrets = set(declared.key_dependencies)
        self._dependencies: set[str] = set()

    def translate(self, context: str, options: Mapping[str, Any]) -> Translation:
        context = self._needed_part_of(context)
        tree = scope.runtime_tree(context + self._code)
        self._dotted_names = {scope.dotted(node) for node in ast.walk(tree)}
        self._bind_names(tree)
        proposed_grants = self._propose_grants(context, options)

        mentioned = self._mentioned_words(tree)
        imports_func = any("compat" in line for line in self._import_lines)
        uses_model = imports_func and not mentioned.isdisjoint(MODEL_METHODS)
        all_options = {
            **self._derived_options(),
            **proposed_grants,
            "model": uses_model,
            "timeout": limits.MAX_TIMEOUT_SECONDS if uses_model else _TIMEOUT_SECONDS,
            **options,
        }
        definition = define(self._source(context), all_options)

        pack_functions = (mentioned | self._dependencies) & PACK_FUNCTIONS
        pack_functions.discard(self._name)
        return Translation(definition, proposed_grants, pack_functions)

    def _needed_part_of(self, context: str) -> str:
        """Return the statements of the context that define what the code uses and does not declare."""
        provided = {
            *INJECTED_NAMES,
            *self._secrets,
            *self._declared.dependencies,
            *self._declared_modules,
            local_name(self._name),
        }
        used = scope.free_names(scope.runtime_tree(self._code))
        used = used | scope.annotation_names(ast.parse(self._code))
        if not context.strip():
            return ""
        return Slicer(context).names(used - provided, provided)

    def _mentioned_words(self, tree: ast.Module) -> set[str]:
        """Return the names, attributes and literals in the code. Any of them may name a function to call."""
        words = {dotted_name.rpartition(".")[2] for dotted_name in self._dotted_names}
        words.update(str(node.value) for node in ast.walk(tree) if isinstance(node, ast.Constant))
        return words

    # Binding names

    def _bind_names(self, tree: ast.Module) -> None:
        """Provide each name that the code declares, uses without defining, or asks `globals()` for."""
        defined_names, _ = scope.global_names(tree)
        for name in self._declared.dependencies:
            self._depend_on(name)
        for name in sorted(scope.free_names(tree) - scope.BUILTINS):
            self._bind(name)
        for name, is_required in sorted(_globals_lookups(tree)):
            if name in defined_names:
                continue
            is_known = self._bind(name)
            if not is_known and is_required and is_name(name) and name.isascii():
                # That is how BabyAGI code reads a secret, and this one is yet to be set.
                self._secrets.add(name)

    def _bind(self, name: str) -> bool:
        """Provide a name as an import, a secret or a dependency. Return False if nothing is known by it."""
        if name in self._secrets or name in self._declared.dependencies:
            return True
        attributes = [dotted_name for dotted_name in self._dotted_names if dotted_name.startswith(f"{name}.")]
        declared_modules = [module for module in self._declared_modules if module.partition(".")[0] == name]
        is_known_module = name in sys.stdlib_module_names or name in self._surroundings.modules

        if name in INJECTED_NAMES:
            self._import_lines.add(f"from functionz.compat import {name}")
        elif name == "datetime" and not _uses_datetime_as_module(attributes):
            self._import_lines.add("from datetime import datetime")
        elif declared_modules or (attributes and is_known_module):
            self._import_modules({*declared_modules, *map(_deepest_module, attributes)})
        elif name in self._surroundings.secrets:
            self._secrets.add(name)
        elif name in BUILT_IN or name in PACK_FUNCTIONS or self._function_exists(name):
            self._depend_on(name)
        else:
            return False
        return True

    def _import_modules(self, modules: set[str]) -> None:
        for module in modules:
            # Importing a submodule imports its package too.
            if not any(other.startswith(f"{module}.") for other in modules):
                self._import_lines.add(f"import {module}")

    def _depend_on(self, name: str) -> None:
        """Make a function a dependency, or else have the code call it by name through `func`.

        BabyAGI lets two functions depend on each other. Here one of them must call the other by name.
        """
        is_method = name in METHODS and not self._function_exists(name)
        is_itself = name == self._name
        if name in BUILT_IN or is_method or (not is_itself and self._would_close_cycle(name)):
            if name in self._dotted_names:
                self._bind("func")
                self._setup_lines.add(f"{name} = func.{name}")
        elif not is_itself:
            self._dependencies.add(name)

    def _function_exists(self, name: str) -> bool:
        return self._surroundings.dependencies_of(name) is not None

    def _would_close_cycle(self, dependency: str) -> bool:
        """Tell whether the dependency depends on this function, directly or through others."""
        to_visit = [dependency]
        reached: set[str] = set()
        while to_visit and self._name not in reached:
            dependencies = self._surroundings.dependencies_of(to_visit.pop()) or ()
            newly_reached = set(dependencies) - reached
            reached |= newly_reached
            to_visit.extend(newly_reached)
        return self._name in reached

    # Writing the source and the options

    def _propose_grants(self, context: str, options: Mapping[str, Any]) -> dict[str, Any]:
        """Return the grants that the code seems to need, and that the options do not state.

        Code that uses relative paths is also made to start in the first folder that it is granted.
        """
        inferred = infer_grants(ast.parse(self._source(context)), has_secrets=bool(self._secrets))
        files = {}
        if inferred.file_access:
            folders = inferred.folders or [str(self._surroundings.workspace)]
            files = dict.fromkeys(folders, inferred.file_access)
            if not inferred.folders:
                self._start_in_first_folder(options.get("files", files))
        grants = {"network": inferred.network, "files": files, "subprocess": inferred.subprocess}
        return {grant: value for grant, value in grants.items() if value and grant not in options}

    def _start_in_first_folder(self, files_option: object) -> None:
        if not files_option:
            return
        if isinstance(files_option, Mapping | list | tuple):
            folder = next(iter(files_option))
        else:
            folder = files_option
        self._import_lines.add("import os as _os")
        self._setup_lines.add(f"_os.chdir({str(folder)!r})")

    def _source(self, context: str) -> str:
        """Return the generated lines so far, the context and the code, as `split_source` takes them apart."""
        generated = _generated_block(self._import_lines) + _generated_block(self._setup_lines)
        header = "\n".join(part for part in (generated, context) if part)
        if not header:
            return self._code
        return f"{header}\n\n{_CODE_DIVIDER}{self._code}"

    def _derived_options(self) -> dict[str, Any]:
        """Return the options that follow from the declaration and from the names that were bound."""
        metadata = self._declared.metadata
        triggers = self._declared.triggers
        return {
            "name": self._name,
            "description": _description_from(metadata.get("description")),
            "labels": _labels_from(metadata.get("tags")),
            "depends": sorted(self._dependencies),
            "secrets": sorted(self._secrets),
            "after": [source for source in triggers if source != REGISTRATION_HOOK],
            "on": ["approved"] if REGISTRATION_HOOK in triggers else [],
            "babyagi": to_json(self._declared),
        }


def _without_registration_decorators(source: str) -> str:
    decorator_lines: set[int] = set()
    for statement in source_text.parse(source).body:
        for decorator in getattr(statement, "decorator_list", ()):
            if is_registration_decorator(decorator):
                decorator_lines.update(source_text.line_range(decorator))
    return source_text.without_lines(source, decorator_lines)


def _globals_lookups(tree: ast.AST) -> Iterator[tuple[str, bool]]:
    """Yield each name that the code asks `globals()` for, and whether the code fails without it."""
    for node in ast.walk(tree):
        match node:
            # globals()["name"]
            case ast.Subscript(ast.Call(ast.Name("globals")), ast.Constant(str(name)), ast.Load()):
                yield name, True
            # globals().get("name")
            case ast.Call(ast.Attribute(ast.Call(ast.Name("globals")), "get"), [ast.Constant(str(name)), *_]):
                yield name, False
            # "name" in globals()
            case ast.Compare(
                ast.Constant(str(name)), [ast.In() | ast.NotIn()], [ast.Call(ast.Name("globals"))]
            ):
                yield name, False


def _is_module_path(text: str) -> bool:
    return all(is_name(part) for part in text.split("."))


def _uses_datetime_as_module(attributes: list[str]) -> bool:
    return any(dotted_name.split(".")[1] in _DATETIME_MODULE_ATTRIBUTES for dotted_name in attributes)


def _deepest_module(dotted_name: str) -> str:
    """Return the module to import for a dotted name, such as `urllib.parse` for `urllib.parse.quote`.

    In BabyAGI's process, something else has always imported such a submodule of the standard library.
    """
    module, *attributes = dotted_name.split(".")
    if module not in sys.stdlib_module_names:
        return module
    path = Path(sysconfig.get_path("stdlib"), module)
    for attribute in attributes:
        path = path / attribute
        if not path.is_dir() and not path.with_suffix(".py").is_file():
            break
        module += f".{attribute}"
    return module


def _generated_block(lines: set[str]) -> str:
    # This puts `import` before `from`. The order is part of the content hash, so it must stay as it is.
    ordered = sorted(lines, key=lambda line: (line.startswith("f"), line))
    return "".join(f"{line}{_GENERATED_MARK}\n" for line in ordered)


def _description_from(description: Json) -> str | None:
    if not isinstance(description, str):
        return None
    return shorten(description, limits.TEXT_CHARS) or None


def _labels_from(tags: Json) -> list[str]:
    """Return those of the tags that can be labels."""
    if not isinstance(tags, list):
        return []
    stripped = [tag.strip() for tag in tags if isinstance(tag, str)]
    labels = [label for label in stripped if 0 < len(label) <= _MAX_LABEL_CHARS]
    return labels[:_MAX_LABELS]

"""A BabyAGI function as an ordinary one: what BabyAGI would bind around its code is written out above it."""

import ast
import sys
import sysconfig
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from functionz import limits
from functionz.babyagi.builtin_names import BUILT_IN, IN_THE_PACK, METHODS, ON_REGISTRATION, USE_THE_MODEL
from functionz.babyagi.inferred_grants import needs_of
from functionz.definitions import scope, source_text
from functionz.definitions.babyagi_option import Declared
from functionz.definitions.definition import Definition, define, unreadable
from functionz.definitions.names import is_name, local_name
from functionz.definitions.slicer import Slicer
from functionz.errors import InvalidInput
from functionz.values.display import shorten
from functionz.values.json_form import to_json

PROXIES = ("func", "babyagi")
INJECTED = (*PROXIES, "parent_log_id")
_DIVIDER = "# The code, as BabyAGI has it:\n"
_GENERATED = "  # as in BabyAGI"
# BabyAGI has no limit, and its functions often wait for a model.
_SECONDS = 600
_OF_THE_MODULE = {"datetime", "timedelta", "timezone", "UTC"}
_LABEL_CHARS, _LABELS = 64, 32


@dataclass(frozen=True, slots=True)
class Surroundings:
    dependencies_of: Callable[[str], Sequence[str] | None]
    """None if there is no such function."""
    secrets: Collection[str]
    modules: Collection[str]
    """What other versions and dependencies import. BabyAGI binds those too."""
    workspace: Path


@dataclass(frozen=True, slots=True)
class Translation:
    definition: Definition
    proposed: dict[str, Any]
    """The grants to the outside that nobody has stated, and that the code seems to need."""
    from_the_pack: set[str] = field(default_factory=set)


def parts_of(source: str) -> tuple[str, str]:
    """What was taken along from a program or a pack, and the code."""
    before, divider, code = source.partition(_DIVIDER)
    context = "\n".join(line for line in before.split("\n") if not line.endswith(_GENERATED))
    return (context, code.strip()) if divider else ("", source.strip())


def without_registration(source: str) -> str:
    """The source without its `@func.register_function(…)` lines."""
    decorators = (d for node in source_text.parse(source).body for d in getattr(node, "decorator_list", ()))
    ours = (d for d in decorators if scope.decorator_name(d, {}).endswith("register_function"))
    return source_text.without_lines(source, {number for d in ours for number in source_text.line_range(d)})


def translate(
    name: str,
    code: str | bytes,
    declared: Declared,
    around: Surroundings,
    context: str = "",
    options: Mapping[str, Any] | None = None,
) -> Translation:
    """`context` is Python that may define names which the code uses. `options` outrank what is inferred."""
    if name in BUILT_IN:
        raise InvalidInput(f"{name} is built in. Give your function another name.")
    try:
        code = source_text.trim(without_registration(source_text.clean(code)))
        return _Translator(name, code, declared, around).translate(context, options or {})
    except (RecursionError, ValueError) as error:
        raise unreadable(error) from None


def _looked_up(tree: ast.AST) -> Iterator[tuple[str, bool]]:
    """The names that the code asks `globals()` for, and whether it cannot do without each."""
    for node in ast.walk(tree):
        match node:
            case ast.Subscript(ast.Call(ast.Name("globals")), ast.Constant(str(name)), ast.Load()):
                yield name, True
            case ast.Call(ast.Attribute(ast.Call(ast.Name("globals")), "get"), [ast.Constant(str(name)), *_]):
                yield name, False
            case ast.Compare(
                ast.Constant(str(name)), [ast.In() | ast.NotIn()], [ast.Call(ast.Name("globals"))]
            ):
                yield name, False


def _deepest_module(path: str) -> str:
    """`urllib.parse` for `urllib.parse.quote`, which in BabyAGI's process something else has always imported."""
    head, *rest = path.split(".")
    folder = Path(sysconfig.get_path("stdlib"), head)
    for part in rest if head in sys.stdlib_module_names else ():
        if not ((folder := folder / part).is_dir() or folder.with_suffix(".py").is_file()):
            break
        head += f".{part}"
    return head


class _Translator:
    def __init__(self, name: str, code: str, declared: Declared, around: Surroundings):
        self._name, self._code, self._declared, self._around = name, code, declared, around
        self._modules = [m for m in declared.modules if all(map(is_name, m.split(".")))]
        self._imports: set[str] = set()
        self._bindings: set[str] = set()
        self._secrets = set(declared.key_dependencies)
        self._depends: set[str] = set()
        self._paths: set[str] = set()

    def translate(self, context: str, options: Mapping[str, Any]) -> Translation:
        declared, own = self._declared, scope.runtime_tree(self._code)
        explained = {
            *INJECTED,
            *self._secrets,
            *declared.dependencies,
            *self._modules,
            local_name(self._name),
        }
        wanted = (scope.free_names(own) | scope.annotation_names(ast.parse(self._code))) - explained
        context = Slicer(context).names(wanted, explained) if context.strip() else ""
        tree = scope.runtime_tree(context + self._code)
        self._paths = set(map(scope.dotted, ast.walk(tree)))
        bound, looked_up = scope.global_names(tree)[0], sorted(_looked_up(tree))
        for name in declared.dependencies:
            self._depend_on(name)
        for name in sorted(scope.free_names(tree) - scope.BUILTINS):
            self._bind(name)
        for name, needed in looked_up:
            if name not in bound and not self._bind(name) and needed and is_name(name) and name.isascii():
                self._secrets.add(name)
        named = {path.rpartition(".")[2] for path in self._paths}
        named |= {str(node.value) for node in ast.walk(tree) if isinstance(node, ast.Constant)}
        proposed = self._propose(context, options)
        uses_model = not named.isdisjoint(USE_THE_MODEL) and any("compat" in line for line in self._imports)
        seconds = limits.MAX_TIMEOUT_SECONDS if uses_model else _SECONDS
        inferred = self._options() | proposed | {"model": uses_model, "timeout": seconds}
        definition = define(self._source(context), inferred | dict(options))
        return Translation(definition, proposed, set(IN_THE_PACK & (named | self._depends)) - {self._name})

    def _source(self, context: str) -> str:
        imports, bindings = (
            "".join(f"{line}{_GENERATED}\n" for line in sorted(lines, key=lambda s: (s[0] == "f", s)))
            for lines in (self._imports, self._bindings)
        )
        before = "\n".join(filter(None, (imports + bindings, context)))
        return f"{before}\n\n{_DIVIDER}{self._code}" if before else self._code

    def _propose(self, context: str, options: Mapping[str, Any]) -> dict[str, Any]:
        needs = needs_of(ast.parse(self._source(context)), bool(self._secrets))
        workspace = str(self._around.workspace)
        files = dict.fromkeys(needs.folders or [workspace], needs.access) if needs.access else {}
        wanted = {"network": needs.network, "files": files, "subprocess": needs.subprocess}
        granted = options.get("files", files)
        if needs.access and not needs.folders and granted:
            first = next(iter(granted)) if isinstance(granted, Mapping | list | tuple) else granted
            self._imports.add("import os as _os")
            self._bindings.add(f"_os.chdir({str(first)!r})")
        return {grant: value for grant, value in wanted.items() if value and grant not in options}

    def _options(self) -> dict[str, Any]:
        metadata, triggers = self._declared.metadata, self._declared.triggers
        description, tags = metadata.get("description"), metadata.get("tags")
        labels = [t.strip() for t in tags if isinstance(t, str)] if isinstance(tags, list) else []
        return {
            "name": self._name,
            "description": shorten(description, limits.TEXT_CHARS) or None
            if isinstance(description, str)
            else None,
            "labels": [label for label in labels if 0 < len(label) <= _LABEL_CHARS][:_LABELS],
            "depends": sorted(self._depends),
            "secrets": sorted(self._secrets),
            "after": [source for source in triggers if source != ON_REGISTRATION],
            "on": ["approved"] * (ON_REGISTRATION in triggers),
            "babyagi": to_json(self._declared),
        }

    def _reaches_back(self, name: str) -> bool:
        waiting, seen = [name], set[str]()
        while waiting and self._name not in seen:
            fresh = set(self._around.dependencies_of(waiting.pop()) or ()) - seen
            seen |= fresh
            waiting += fresh
        return self._name in seen

    def _depend_on(self, name: str) -> None:
        """BabyAGI lets two functions depend on each other. Here one of them then calls by name."""
        is_method = name in METHODS and self._around.dependencies_of(name) is None
        if name in BUILT_IN or is_method or (name != self._name and self._reaches_back(name)):
            if name in self._paths:
                self._bind("func")
                self._bindings.add(f"{name} = func.{name}")
        elif name != self._name:
            self._depends.add(name)

    def _bind(self, name: str) -> bool:
        """False if nothing is known by the name."""
        attributes = sorted(path for path in self._paths if path.startswith(f"{name}."))
        declared = [module for module in self._modules if module.partition(".")[0] == name]
        is_function = name in IN_THE_PACK or self._around.dependencies_of(name) is not None
        if name in self._secrets or name in self._declared.dependencies:
            pass
        elif name in INJECTED:
            self._imports.add(f"from functionz.compat import {name}")
        elif name == "datetime" and not any(path.split(".")[1] in _OF_THE_MODULE for path in attributes):
            self._imports.add("from datetime import datetime")
        elif declared or (attributes and (name in sys.stdlib_module_names or name in self._around.modules)):
            modules = {*declared, *map(_deepest_module, attributes)}
            self._imports.update(
                f"import {m}" for m in modules if not any(o.startswith(f"{m}.") for o in modules)
            )
        elif name in self._around.secrets:
            self._secrets.add(name)
        elif name in BUILT_IN or is_function:
            self._depend_on(name)
        else:
            return False
        return True

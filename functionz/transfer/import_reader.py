"""Reads a folder that is to be imported: the files of an export, and any that were written by hand beside them."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from functionz.definitions import scope, source_text
from functionz.definitions.definition import Definition
from functionz.definitions.options import function_decorator
from functionz.definitions.reader import top_functions, unreadable
from functionz.errors import InvalidInput
from functionz.records.transfer import Remark
from functionz.transfer.export_format import ExportedFunction, parse_file
from functionz.transfer.module_reader import Modules, read_modules
from functionz.transfer.source_folders import is_exported

Files = Mapping[str, str | bytes]

_DECORATOR = re.compile(r"^@(\w+\.)?function\b", re.MULTILINE)
_SETTINGS = re.compile(r"^__functionz__ *=", re.MULTILINE)
_NOT_MARKED = "No export wrote it, and it has no @functionz.function. `functionz add` takes ordinary Python."


@dataclass(frozen=True, slots=True)
class ImportedFolder:
    """The versions in a folder, in the order of their names, and the files that are none of the library's."""

    functions: list[ExportedFunction]
    skipped: list[Remark]


def read_import(files: Files) -> ImportedFolder:
    """Read the exported files, and those with the decorator `@functionz.function`.

    Raises InvalidInput if any of those cannot be read whole, because a part of a library is not what was meant.
    """
    exported, by_hand = split_exported(files)
    functions = []
    for path, data in exported.items():
        try:
            functions += read_exported(data)
        except InvalidInput as error:
            raise type(error)(f"Nothing was imported. {path}: {error}") from None

    marked = {path for path, data in by_hand.items() if _is_marked(data)}
    if not exported and not marked:
        raise InvalidInput(
            "None of the files was written by `functionz export`. Use `functionz add` for them."
        )
    used_paths = set(marked)
    if marked:
        modules = read_modules(by_hand)
        for fault in faults_of(modules, by_hand, only_marked=True):
            raise InvalidInput(f"Nothing was imported. {fault.subject}: {fault.reason}")
        for definition in _marked_with_dependencies(modules, marked):
            functions.append(ExportedFunction(definition))
            used_paths.add(modules.paths[definition.name])

    repeated = repeated_names(functions)
    if repeated:
        raise InvalidInput(f"Nothing was imported. {repeated[0].reason}")
    skipped = [Remark(path, _NOT_MARKED) for path in by_hand if path not in used_paths]
    return ImportedFolder(sorted(functions, key=lambda function: function.definition.name), skipped)


def split_exported(files: Files) -> tuple[Files, Files]:
    """Return the files that an export wrote, even if they have lost their first line, and then the others."""
    exported = {}
    by_hand = {}
    # By length first, so that the tenth draft of a function comes after its ninth.
    for path in sorted(files, key=lambda path: (len(path), path)):
        if is_exported(files[path]) or _SETTINGS.search(_text_of(files[path])):
            exported[path] = files[path]
        else:
            by_hand[path] = files[path]
    return exported, by_hand


def read_exported(data: str | bytes) -> list[ExportedFunction]:
    """Return the function in an exported file, or nothing for one that only supports the package."""
    try:
        function = parse_file(data)
    except (RecursionError, ValueError) as error:
        raise unreadable(error) from None
    return [function] if function else []


def repeated_names(functions: list[ExportedFunction]) -> list[Remark]:
    """Return a remark for each function of which several files claim to be the active version."""
    counts = Counter(function.definition.name for function in functions if function.is_active)
    return [
        Remark(name, f"{count} files say that they are the active {name}.")
        for name, count in counts.items()
        if count > 1
    ]


def _text_of(data: str | bytes) -> str:
    """Return enough of a file's text to look for ASCII in, whatever its encoding."""
    if isinstance(data, bytes):
        return data.replace(b"\0", b"").decode("ascii", "ignore").replace("\r", "\n")
    return data.lstrip("\ufeff").replace("\r", "\n")


def _is_marked(data: str | bytes) -> bool:
    """Return whether a file has a function with the decorator. One that cannot be parsed is judged by its text."""
    try:
        tree = source_text.parse(source_text.clean(data))
    except InvalidInput:
        text = _text_of(data)
        return "functionz" in text and bool(_DECORATOR.search(text))
    aliases = scope.import_aliases(tree)
    return any(function_decorator(function, aliases) for function in top_functions(tree).values())


def faults_of(modules: Modules, files: Files, only_marked: bool) -> list[Remark]:
    """Return what could not be read. That includes a file with the decorator that was taken for a test or a script."""
    marked = {path for path, data in files.items() if _is_marked(data)}
    faults = [fault for path, fault in modules.faults if path in marked or not only_marked]
    passed_over = marked - {*modules.paths.values(), *(path for path, _ in modules.faults)}
    reason = "It has @functionz.function, but its name is that of a test or a script. Rename it."
    return faults + [Remark(path, reason) for path in sorted(passed_over)]


def _marked_with_dependencies(modules: Modules, marked: set[str]) -> list[Definition]:
    """Return the functions of the marked files, with those that they call in other files."""
    left = {definition.name: definition for definition in modules.definitions}
    wanted = [name for name in left if modules.paths[name] in marked]
    taken = []
    while wanted:
        definition = left.pop(wanted.pop(), None)
        if definition:
            taken.append(definition)
            wanted += [dependency.name for dependency in definition.dependencies]
    return taken

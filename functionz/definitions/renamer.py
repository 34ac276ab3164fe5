"""Renames the top-level functions and global names of a source, leaving the rest of its text as it is."""

import ast
from collections.abc import Collection, Mapping
from typing import NamedTuple

from functionz.definitions import scope, source_text


class _Occurrence(NamedTuple):
    """Where a name is written. As in `ast`, lines count from 1, and columns are UTF-8 bytes."""

    line: int
    column: int
    name: str


def rename(source: str, names: Mapping[str, str]) -> str:
    """Return the source with its top-level functions, and its uses of global names, renamed. Layout is kept."""
    new_names = {old: new for old, new in names.items() if old != new}
    statements = source_text.parse(source).body
    if not new_names:
        return source

    lines = [line.encode() for line in source.split("\n")]
    occurrences = []
    for statement in statements:
        if isinstance(statement, scope.Function) and statement.name in new_names:
            occurrences.append(_name_after_def(statement, lines))
        occurrences += _global_uses(statement, new_names.keys())

    # From the end, so that no edit moves a later one.
    for number, start, old_name in sorted(occurrences, reverse=True):
        line = lines[number - 1]
        end = start + len(old_name.encode())
        lines[number - 1] = line[:start] + new_names[old_name].encode() + line[end:]
    return b"\n".join(lines).decode()


def _name_after_def(function: scope.Function, lines: list[bytes]) -> _Occurrence:
    line = lines[function.lineno - 1]
    after_keyword = line.index(b"def") + len(b"def")
    column = line.index(function.name.encode(), after_keyword)
    return _Occurrence(function.lineno, column, function.name)


def _global_uses(statement: ast.stmt, names: Collection[str]) -> list[_Occurrence]:
    # Within one statement a name is taken to be global everywhere or nowhere.
    _, read = scope.global_names(statement)
    used = read.intersection(names)
    occurrences = []
    for node in ast.walk(statement):
        if isinstance(node, ast.Name) and node.id in used:
            occurrences.append(_Occurrence(node.lineno, node.col_offset, node.id))
    return occurrences

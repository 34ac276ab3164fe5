"""Writes and reads the exported file of one function.

The stored source stands between two marker lines, with only its imports of functionz changed. Above it are the
function's settings, and the generated lines that plain Python needs. Of those, only the settings are read back.
"""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from functionz.definitions import scope, source_text
from functionz.definitions.definition import Definition
from functionz.definitions.names import Reference, local_name
from functionz.definitions.reader import define, stated_options
from functionz.errors import InvalidSource, TooLarge
from functionz.transfer.source_folders import EXPORT_MARK, MAX_FILE_BYTES
from functionz.values.display import brief
from functionz.values.json_form import Document, Json, record_to_json
from functionz.values.literals import evaluate

FORMAT = 1
HEADING = f"{EXPORT_MARK}{FORMAT}.\n"
LINE_WIDTH = 100

_SETTINGS_NAME = "__functionz__"
# Only this much of the first marker line is looked for.
_BEGIN_PREFIX = "# --- The source."
_BEGIN_MARKER = f"{_BEGIN_PREFIX} Edit it, or the settings above, and `functionz import` makes a new version."
_END_MARKER = "# --- The end of the source."
_GENERATED_STATEMENT = re.compile(
    rf"from (\.|__future__ )|{_SETTINGS_NAME} = |(globals\(\)\.update\(|\w+ = )_functionz\."
)
# Enough to tell a newer format, and few enough for `int` to take.
_FORMAT_DIGITS = 9

# How an import statement begins in stored source, and in an exported file. The first that fits is used.
_STORED_TO_EXPORTED = (
    ("import functionz as ", "from . import _functionz as "),
    ("import functionz", "from . import _functionz as functionz"),
    ("from functionz", "from ._functionz"),
    ("from __future__ import", "from ._functionz.future import"),
)
_EXPORTED_TO_STORED = tuple((exported, stored) for stored, exported in reversed(_STORED_TO_EXPORTED))


@dataclass(frozen=True, slots=True)
class ExportedFunction:
    """One version of a function, as an export has it. One that is neither active nor a draft is only pinned."""

    definition: Definition
    is_draft: bool = False
    is_active: bool = True
    pinned_number: int | None = None
    """The version's number, if another function is pinned to it."""


# Writing


def render_file(
    function: ExportedFunction, lines_above: Sequence[str] = (), lines_below: Sequence[str] = ()
) -> str:
    """Return the text of a function's file, with generated lines above and below its source."""
    settings = literal(_settings_of(function), columns_used=LINE_WIDTH)
    source = _rewrite_imports(function.definition.source, _STORED_TO_EXPORTED)

    blocks = [f"{HEADING}from __future__ import annotations\n"]
    if lines_above:
        blocks.append(_as_text(lines_above))
    blocks.append(f"{_SETTINGS_NAME} = {settings}\n")
    blocks.append(f"{_BEGIN_MARKER}\n\n{source}")
    # The reader cuts at the last end marker, so a source that contains one needs a real one after it.
    if lines_below or _END_MARKER in source:
        blocks.append(_as_text(["", _END_MARKER, *lines_below]))
    return "\n".join(blocks)


def literal(value: Json, indent: str = "", columns_used: int = 0) -> str:
    """Return a value as Python source: on one line if that fits, and otherwise with an item to a line.

    `columns_used` is the width of what precedes it after the indent. LINE_WIDTH forces an item to a line.
    """
    if isinstance(value, str):
        return _string_literal(value)
    item_indent = indent + "    "
    items = []
    if isinstance(value, list):
        opening, closing = "[]"
        for item in value:
            items.append(literal(item, item_indent))
    elif isinstance(value, dict):
        opening, closing = "{}"
        for key, item in value.items():
            prefix = f"{literal(key)}: "
            items.append(prefix + literal(item, item_indent, len(prefix)))
    else:
        return repr(value)

    one_line = opening + ", ".join(items) + closing
    fits = "\n" not in one_line and len(indent) + columns_used + len(one_line) <= LINE_WIDTH
    if fits or not items:
        return one_line
    item_lines = "".join(f"{item_indent}{item},\n" for item in items)
    return f"{opening}\n{item_lines}{indent}{closing}"


def _string_literal(text: str) -> str:
    """Return the text in double quotes, or as `repr` has it if it contains a quote."""
    quoted = repr(text)
    if '"' in text or "'" in text:
        return quoted
    return f'"{quoted[1:-1]}"'


def _settings_of(function: ExportedFunction) -> Document:
    """Return the function's name, its place in the export and its options, without what is the default."""
    definition = function.definition
    settings: Document = {"name": definition.name}
    if definition.entry != local_name(definition.name):
        settings["entry"] = definition.entry
    if not function.is_active:
        settings["status"] = "draft" if function.is_draft else "pinned"
    if function.pinned_number:
        settings["version"] = function.pinned_number

    options: Document = record_to_json(stated_options(definition))
    options.pop("name", None)
    examples = options.pop("examples", None)
    settings.update(options)
    if examples:
        settings["examples"] = [_without_empty_arguments(example) for example in examples]
    return settings


def _without_empty_arguments(example: Document) -> Document:
    return {field: value for field, value in example.items() if value or field == "result"}


def _as_text(lines: Sequence[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


# Reading


def parse_file(data: str | bytes) -> ExportedFunction | None:
    """Return the function in an exported file, or None for a file of the package that holds no function."""
    if len(data) > MAX_FILE_BYTES:
        raise TooLarge("It is larger than a function with its examples can be.")
    text = _normalized_text(data)
    _check_format(text)
    if not re.search(rf"^{_SETTINGS_NAME}\b|^{_BEGIN_PREFIX}", text, re.MULTILINE):
        return None

    header, body, footer = _split_at_markers(text)
    settings = _read_settings(header + footer)
    status = settings.pop("status", None)
    number = settings.pop("version", None)
    entry = settings.pop("entry", None)
    if status not in (None, "draft", "pinned") or (status == "pinned" and number is None):
        raise InvalidSource(f'The status is "draft", or "pinned" with a version, and not {brief(status)}.')

    # Blank lines stand in for the header, so that an error gives the line's number in the file.
    padding = "\n" * (header.count("\n") + 1)
    source = _rewrite_imports(padding + body, _EXPORTED_TO_STORED)
    # An entry that is absent, or that names no function, is ignored.
    definition = define(source, settings, str(entry))
    reference = Reference.parse(definition.name, number)
    return ExportedFunction(
        definition, is_draft=status == "draft", is_active=status is None, pinned_number=reference.version
    )


def _normalized_text(data: str | bytes) -> str:
    """Return the text without a byte order mark, and with Unix line ends."""
    text = source_text.decoded(data) if isinstance(data, bytes) else data
    return re.sub(r"\r\n?", "\n", text.lstrip("\ufeff"))


def _check_format(text: str) -> None:
    mark = re.search(rf"{EXPORT_MARK}(\d+)", text)
    if mark and int(mark[1][:_FORMAT_DIGITS]) > FORMAT:
        raise InvalidSource(f"It was exported by a newer functionz (format {mark[1]}). Upgrade functionz.")


def _split_at_markers(text: str) -> tuple[str, str, str]:
    """Return what is above the source, the source, and what is below it."""
    parts = re.split(rf"^{_BEGIN_PREFIX}.*\n", text, maxsplit=1, flags=re.MULTILINE)
    if len(parts) == 1:
        raise InvalidSource(
            f"The line that begins with {_BEGIN_PREFIX!r} is gone. Put it back above the source."
        )
    header, rest = parts
    body, end_marker, footer = rest.rpartition(f"\n{_END_MARKER}")
    if not end_marker:
        return header, rest, ""
    return header, body, footer


def _read_settings(outside_source: str) -> dict[str, Any]:
    """Return the settings. Raise InvalidSource if someone has written code of their own beside them."""
    statements = source_text.parse(outside_source).body
    for statement in statements:
        code = ast.unparse(statement)
        if not _GENERATED_STATEMENT.match(code):
            marker = _BEGIN_PREFIX.removesuffix(".")
            raise InvalidSource(f"{brief(code, 60)} would be lost. Move it below {marker!r}.")

    for statement in statements:
        if isinstance(statement, ast.Assign) and scope.dotted(statement.targets[0]) == _SETTINGS_NAME:
            try:
                return dict(evaluate(statement.value))
            except (ValueError, TypeError):
                break
    raise InvalidSource(f"{_SETTINGS_NAME} must be a dictionary of literals, above the source.")


# Imports of functionz, in both directions


def _rewrite_imports(source: str, replacements: Sequence[tuple[str, str]]) -> str:
    """Return the source with the beginning of each import statement replaced by the first pair that fits it."""
    if "functionz" not in source and "__future__" not in source:
        return source
    edits = []
    for node in scope.walk_statements(source_text.parse(source)):
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        statement = ast.get_source_segment(source, node) or ""
        for old, new in replacements:
            if _begins_with(statement, old):
                edits.append((node, new + statement.removeprefix(old)))
                break
    return source_text.replaced(source, edits)


def _begins_with(statement: str, beginning: str) -> bool:
    if beginning.endswith(("import functionz", "as functionz")):
        # These must be the whole statement.
        boundary = "$"
    elif beginning.endswith(" "):
        boundary = ""
    else:
        # `from functionz` must not match `from functionz_extras`.
        boundary = r"\b"
    return re.match(re.escape(beginning) + boundary, statement) is not None

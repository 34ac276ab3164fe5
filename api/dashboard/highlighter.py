"""Splits code and diffs into lines of text pieces, each with a CSS class. The templates escape them."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Any

from pygments.lexers.python import PythonLexer
from pygments.token import Comment, Keyword, Name, Number, Operator, String, is_token_subtype

_STYLES_BY_TOKEN_TYPE = {
    Comment: "c",
    Keyword: "k",
    Operator.Word: "k",
    String: "s",
    Number: "n",
    Name.Function: "f",
    Name.Class: "f",
    Name.Builtin: "b",
    Name.Decorator: "b",
}
_STYLES_BY_DIFF_PREFIX = {"+": "added", "-": "removed", "@": "hunk"}
_LEXER = PythonLexer()
# Anything but a tab and printable ASCII. The group makes `split` keep each match, as a part of its own.
_UNUSUAL_CHARACTER = re.compile(r"([^\t -~])")
# Control and format characters, and the separators of lines and paragraphs.
_INVISIBLE_CATEGORIES = ("Cc", "Cf", "Zl", "Zp")
_TRACEBACK_FRAME = re.compile(r'^ *File "<function ([^>]+)>", line ([0-9]{1,9})', re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Piece:
    """A run of text within a line."""

    style: str
    """A CSS class, or "" for plain text."""
    text: str


def code_lines(source: str) -> list[list[Piece]]:
    """Return the pieces of each line of Python source."""
    lines: list[list[Piece]] = [[]]
    # The processed stream would drop and change characters.
    for _, token_type, text in _LEXER.get_tokens_unprocessed(source.rstrip("\n") + "\n"):
        style = _style_of(token_type)
        end_of_current_line, *further_lines = text.split("\n")
        lines[-1] += _pieces(style, end_of_current_line)
        for line in further_lines:
            lines.append(_pieces(style, line))
    # The source's final line break has opened a line with nothing on it.
    return lines[:-1]


def diff_lines(diff: str) -> list[tuple[str, list[Piece]]]:
    """Return the CSS class and the pieces of each line of a unified diff."""
    lines = diff.split("\n")
    heading_indexes = _file_heading_indexes(lines)
    styled_lines = []
    for index, line in enumerate(lines):
        if index in heading_indexes:
            style = "hunk"
        else:
            style = _STYLES_BY_DIFF_PREFIX.get(line[:1], "")
        styled_lines.append((style, _pieces("", line)))
    return styled_lines


def failing_lines(traceback: str | None) -> dict[str, list[int]]:
    """Return the line numbers that a traceback passes through, by the label of their version."""
    lines_by_label: dict[str, list[int]] = {}
    for label, line_number in _TRACEBACK_FRAME.findall(traceback or ""):
        lines_by_label.setdefault(label, []).append(int(line_number))
    return lines_by_label


def _style_of(token_type: Any) -> str:
    for styled_type, style in _STYLES_BY_TOKEN_TYPE.items():
        if is_token_subtype(token_type, styled_type):
            return style
    return ""


def _file_heading_indexes(lines: list[str]) -> set[int]:
    """Find the `---` and `+++` lines that stand right before a hunk. A changed line of code may begin so too."""
    indexes = set()
    for index, line in enumerate(lines):
        if not line.startswith("@@"):
            continue
        if lines[index - 1].startswith("+++ ") and lines[index - 2].startswith("--- "):
            indexes.add(index - 1)
            indexes.add(index - 2)
    return indexes


def _pieces(style: str, text: str) -> list[Piece]:
    """Split text into pieces. A character that would not be seen is spelt out, so that code reads as it runs."""
    pieces = []
    for part in _UNUSUAL_CHARACTER.split(text):
        if _is_invisible_character(part):
            pieces.append(Piece("hidden-character", f"U+{ord(part):04X}"))
        elif part:
            pieces.append(Piece(style, part))
    return pieces


def _is_invisible_character(text: str) -> bool:
    return len(text) == 1 and text != "\t" and unicodedata.category(text) in _INVISIBLE_CATEGORIES

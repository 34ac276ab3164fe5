"""Code and diffs as lines of classed pieces of text. The templates escape them."""

import re
import unicodedata
from dataclasses import dataclass

from pygments.lexers.python import PythonLexer
from pygments.token import Comment, Keyword, Name, Number, Operator, String, is_token_subtype

_CLASSES = {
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
_LEXER = PythonLexer()
_UNUSUAL = re.compile(r"([^\t -~])")
_FRAME = re.compile(r'^ *File "<function ([^>]+)>", line ([0-9]{1,9})', re.M)


@dataclass(frozen=True, slots=True)
class Piece:
    style: str
    text: str


def _pieces(style: str, text: str) -> list[Piece]:
    """A character that would not be seen is spelt out, so that code reads as it runs."""
    pieces = []
    for part in filter(None, _UNUSUAL.split(text)):
        hidden = part != "\t" and len(part) == 1 and unicodedata.category(part) in ("Cc", "Cf", "Zl", "Zp")
        pieces.append(Piece("hidden-character", f"U+{ord(part):04X}") if hidden else Piece(style, part))
    return pieces


def code_lines(source: str) -> list[list[Piece]]:
    lines: list[list[Piece]] = [[]]
    # The processed stream would drop and change characters.
    for _, token, text in _LEXER.get_tokens_unprocessed(source.rstrip("\n") + "\n"):
        style = next((name for kind, name in _CLASSES.items() if is_token_subtype(token, kind)), "")
        first, *rest = text.split("\n")
        lines[-1] += _pieces(style, first)
        lines += [_pieces(style, part) for part in rest]
    return lines[:-1]


def diff_lines(diff: str) -> list[tuple[str, list[Piece]]]:
    """A file's two headings come before a hunk's. A line of code may begin as they do."""
    lines = diff.split("\n")
    hunks = [n for n, line in enumerate(lines) if line.startswith("@@") and lines[n - 1].startswith("+++ ")]
    headings = {n - back for n in hunks for back in (1, 2) if lines[n - 2].startswith("--- ")}
    kinds = {"+": "added", "-": "removed", "@": "hunk"}
    return [
        ("hunk" if n in headings else kinds.get(line[:1], ""), _pieces("", line))
        for n, line in enumerate(lines)
    ]


def failing_lines(traceback: str | None) -> dict[str, list[int]]:
    """For each version that a traceback passes through, the lines."""
    found: dict[str, list[int]] = {}
    for label, number in _FRAME.findall(traceback or ""):
        found.setdefault(label, []).append(int(number))
    return found

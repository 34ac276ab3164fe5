"""Turns source as people save it into one clean form, parses it, and edits it by line or by node."""

import ast
import codecs
import io
import re
import tokenize
import warnings
from collections.abc import Container, Iterable

from functionz import limits
from functionz.errors import InvalidSource, TooLarge
from functionz.values.literals import FILENAME

_BYTE_ORDER_MARK = "\ufeff"
# It ends files that old Windows tools have written.
_CTRL_Z = "\x1a"
_NUL_OR_SURROGATE = re.compile("[\x00\ud800-\udfff]")
_CODING_LINE = re.compile(r"[ \t\f]*#.*?coding[:=][ \t]*[-\w.]+")
_FIRST_STATEMENT = re.compile(r"^(?P<indentation>[ \t]*)[^#\s]", re.MULTILINE)
_LEADING_BLANK_LINES = re.compile(r"\A(?:[ \t]*\n)+")
_MAX_QUOTED_CHARS = 120


def clean(source: str | bytes) -> str:
    """Decode the source and drop what only depends on how it was saved. Lines keep their numbers."""
    if not isinstance(source, str | bytes):
        raise InvalidSource(f"Source must be text, not {type(source).__name__}.")
    if len(source) > limits.SOURCE_BYTES:
        raise TooLarge(f"The source is larger than {limits.SOURCE_BYTES // limits.KIB} KiB.")
    text = decoded(source) if isinstance(source, bytes) else source
    text = text.lstrip(_BYTE_ORDER_MARK).rstrip(_CTRL_Z)
    text = re.sub(r"\r\n?", "\n", text)
    _check_characters(text)
    return dedent(_without_coding_line(text))


def decoded(data: bytes) -> str:
    """Decode a source file by its byte order mark or its coding line, or else as UTF-8."""
    try:
        if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return data.decode("utf-16")
        encoding, _ = tokenize.detect_encoding(io.BytesIO(data).readline)
        return data.decode(encoding)
    except (SyntaxError, UnicodeError, LookupError) as error:
        raise InvalidSource(f"The source cannot be decoded ({error}). Save it as UTF-8.") from None


def _check_characters(text: str) -> None:
    match = _NUL_OR_SURROGATE.search(text)
    if match:
        number = text.count("\n", 0, match.start()) + 1
        raise InvalidSource(f"Line {number} holds the character {match[0]!r}, which Python source cannot.")


def _without_coding_line(text: str) -> str:
    lines = text.split("\n")
    # Python looks for it only in the first two lines.
    for index, line in enumerate(lines[:2]):
        if _CODING_LINE.match(line):
            lines[index] = ""
    return "\n".join(lines)


def dedent(text: str, leave: Container[int] = ()) -> str:
    """Remove the first statement's indentation from every line but those numbered in `leave`."""
    match = _FIRST_STATEMENT.search(text)
    if not match or not match["indentation"]:
        return text
    lines = []
    for number, line in enumerate(text.split("\n"), 1):
        lines.append(line if number in leave else line.removeprefix(match["indentation"]))
    return "\n".join(lines)


def trim(text: str) -> str:
    """Return the text without blank lines around it, ending in one newline."""
    return _LEADING_BLANK_LINES.sub("", text).rstrip() + "\n"


def parse(text: str) -> ast.Module:
    """Return the syntax tree of valid source, or raise InvalidSource."""
    try:
        tree = parse_unchecked(text)
        # Compiling finds what parsing lets through, and runs nothing.
        compile(tree, FILENAME, "exec", dont_inherit=True)
    except SyntaxError as error:
        message = f"Line {error.lineno} is not valid Python ({error.msg})"
        line = (error.text or "").strip()
        if line:
            message += f": {line[:_MAX_QUOTED_CHARS]}"
        raise InvalidSource(message) from None
    except (RecursionError, MemoryError):
        raise InvalidSource("The source is nested too deeply to be read.") from None
    return tree


def parse_unchecked(text: str) -> ast.Module:
    """Return the syntax tree of source that is known to be valid. Unlike `parse`, it does not compile it."""
    # Python's remarks on stored code are not the host program's warnings. `catch_warnings` is not thread-safe.
    for category in (SyntaxWarning, DeprecationWarning):
        warnings.filterwarnings("ignore", category=category, module=f"{FILENAME}|<unknown>")
    return ast.parse(text, FILENAME)


def line_range(node: ast.stmt | ast.expr) -> range:
    """Return the numbers of the lines that the node covers, with its decorators."""
    first = node.lineno
    for decorator in getattr(node, "decorator_list", ()):
        first = min(first, decorator.lineno)
    last = node.end_lineno or node.lineno
    return range(first, last + 1)


def without_lines(text: str, numbers: Container[int]) -> str:
    """Return the text without the lines of these numbers, which count from 1."""
    return "\n".join(line for number, line in enumerate(text.split("\n"), 1) if number not in numbers)


def replaced(text: str, edits: Iterable[tuple[ast.stmt | ast.expr, str]]) -> str:
    """Return the text with each node's source replaced by the new text beside it. The nodes must not overlap."""
    # The columns of a node count UTF-8 bytes.
    lines = [line.encode() for line in text.split("\n")]
    # From the end, so that no edit moves a later one.
    for node, new_text in sorted(edits, key=_edit_position, reverse=True):
        first = node.lineno - 1
        last = (node.end_lineno or node.lineno) - 1
        before = lines[first][: node.col_offset]
        after = lines[last][node.end_col_offset :]
        lines[first : last + 1] = [before + new_text.encode() + after]
    return b"\n".join(lines).decode()


def _edit_position(edit: tuple[ast.stmt | ast.expr, str]) -> tuple[int, int]:
    node, _ = edit
    return node.lineno, node.col_offset

"""Source as people save it, turned into one clean form."""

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

_CODING_LINE = re.compile(r"[ \t\f]*#.*?coding[:=][ \t]*[-\w.]+")


def clean(source: str | bytes) -> str:
    """Decode the source and drop what only depends on how it was saved. Lines keep their numbers."""
    if not isinstance(source, str | bytes):
        raise InvalidSource(f"Source must be text, not {type(source).__name__}.")
    if len(source) > limits.SOURCE_BYTES:
        raise TooLarge(f"The source is larger than {limits.SOURCE_BYTES // limits.KIB} KiB.")
    text = decoded(source) if isinstance(source, bytes) else source
    # Ctrl-Z ends files that old Windows tools have written.
    text = re.sub(r"\r\n?", "\n", text.lstrip("\ufeff").rstrip("\x1a"))
    if bad := re.search("[\x00\ud800-\udfff]", text):
        line = text.count("\n", 0, bad.start()) + 1
        raise InvalidSource(f"Line {line} holds the character {bad[0]!r}, which Python source cannot.")
    lines = text.split("\n")
    lines[:2] = ["" if _CODING_LINE.match(line) else line for line in lines[:2]]
    return dedent("\n".join(lines))


def decoded(data: bytes) -> str:
    try:
        if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return data.decode("utf-16")
        return data.decode(tokenize.detect_encoding(io.BytesIO(data).readline)[0])
    except (SyntaxError, UnicodeError, LookupError) as error:
        raise InvalidSource(f"The source cannot be decoded ({error}). Save it as UTF-8.") from None


def dedent(text: str, leave: Container[int] = ()) -> str:
    """Remove the first statement's indentation from every line but those numbered in `leave`."""
    first = re.search(r"^([ \t]*)[^#\s]", text, re.MULTILINE)
    if not first or not first[1]:
        return text
    lines = enumerate(text.split("\n"), 1)
    return "\n".join(line if number in leave else line.removeprefix(first[1]) for number, line in lines)


def trim(text: str) -> str:
    """The text without blank lines around it, ending in one newline."""
    return re.sub(r"\A(?:[ \t]*\n)+", "", text).rstrip() + "\n"


def parse(text: str) -> ast.Module:
    """The syntax tree of valid source. Compiling finds what parsing lets through, and runs nothing."""
    # Python's remarks on stored code are not the host program's warnings. `catch_warnings` is not thread-safe.
    for category in (SyntaxWarning, DeprecationWarning):
        warnings.filterwarnings("ignore", category=category, module=f"{FILENAME}|<unknown>")
    try:
        tree = ast.parse(text, FILENAME)
        compile(tree, FILENAME, "exec", dont_inherit=True)
    except SyntaxError as error:
        shown = f": {error.text.strip()[:120]}" if error.text and error.text.strip() else ""
        raise InvalidSource(f"Line {error.lineno} is not valid Python ({error.msg}){shown}") from None
    except (RecursionError, MemoryError):
        raise InvalidSource("The source is nested too deeply to be read.") from None
    return tree


def line_range(node: ast.stmt | ast.expr) -> range:
    """The numbers of the lines that the node covers, with its decorators."""
    first = min([node.lineno, *(item.lineno for item in getattr(node, "decorator_list", ()))])
    return range(first, (node.end_lineno or node.lineno) + 1)


def without_lines(text: str, numbers: Container[int]) -> str:
    return "\n".join(line for number, line in enumerate(text.split("\n"), 1) if number not in numbers)


def replaced(text: str, edits: Iterable[tuple[ast.stmt | ast.expr, str]]) -> str:
    """The text with each node's own replaced. The nodes must not overlap."""
    lines = [line.encode() for line in text.split("\n")]
    for node, new in sorted(edits, key=lambda edit: (edit[0].lineno, edit[0].col_offset), reverse=True):
        first, last = node.lineno - 1, (node.end_lineno or node.lineno) - 1
        lines[first : last + 1] = [
            lines[first][: node.col_offset] + new.encode() + lines[last][node.end_col_offset :]
        ]
    return b"\n".join(lines).decode()

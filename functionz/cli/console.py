"""Prints to the terminal.

What came from a user, a function or a model is shown as text, never as markup or control characters. Data goes
to standard output, and remarks about it go to standard error. Rich is imported only when it is needed.
"""

import datetime as dt
import functools
import json
import shlex
import shutil
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from functionz.values.display import printable, shorten
from functionz.values.json_form import Document, Json, record_to_json
from functionz.values.stored_json import record_text

if TYPE_CHECKING:
    from rich.console import Console

Renderer = Callable[[Document], None]
"""Prints a record's JSON for a person."""
TableRow = Sequence[object]

# A table's cell that holds just one of these words is coloured.
_CELL_STYLES = {
    "active": "green",
    "approved": "green",
    "succeeded": "green",
    "draft": "yellow",
    "paused": "yellow",
    "failed": "red",
    "timed_out": "red",
    "refused": "red",
    "rejected": "red",
    "interrupted": "red",
}
_DIFF_STYLES = {"+": "green", "-": "red", "@": "dim"}
# So wide that a row stays on one line, as it should in a pipe or a file.
_UNWRAPPED_WIDTH = 10_000
_COLUMN_GAP = 2
_LAST_COLUMN_MIN_WIDTH = 12
_LABEL_WIDTH = 14


# Printing


def emit(value: object, as_json: bool, render: Renderer) -> Document:
    """Print a command's answer, as JSON or through its renderer, and return its JSON form."""
    document: Document = record_to_json(value)
    if as_json:
        print_json(document)
    else:
        render(document)
    return document


def print_json(document: Document) -> None:
    """Print a record's JSON form, as `--json` asks."""
    print(record_text(document, indent=2))


def say(text: str = "", style: str = "") -> None:
    """Print a line to standard output, in a style of Rich's such as `bold green`."""
    if style:
        _console().print(printable(text), style=style, soft_wrap=True)
    else:
        print(printable(text), flush=True)


def note(text: str, style: str = "dim") -> None:
    """Print a remark to standard error, which leaves standard output to the data."""
    _console(stderr=True).print(printable(text), style=style or None, soft_wrap=True)


def print_warnings(warnings: Iterable[str]) -> None:
    """Print each warning to standard error."""
    for warning in warnings:
        note(f"Warning: {warning}", "yellow")


def print_code(source: str) -> None:
    """Print Python source, highlighted."""
    from rich.syntax import Syntax

    syntax = Syntax("", "python", theme="ansi_dark", background_color="default")
    highlighted = syntax.highlight(printable(source))
    highlighted.rstrip()
    _console().print(highlighted, soft_wrap=True)


def print_diff(text: str) -> None:
    """Print a unified diff in colour. An empty one prints nothing."""
    if not text:
        return
    for line in text.split("\n"):
        say(line, _DIFF_STYLES.get(line[:1], ""))


def print_fields(fields: Iterable[tuple[str, object]]) -> None:
    """Print labels with their values lined up. A field whose value is None, empty or zero is left out."""
    for label, value in fields:
        if value:
            text = str(value).rstrip().replace("\n", "\n" + " " * _LABEL_WIDTH)
            say(f"{label}:".ljust(_LABEL_WIDTH) + text)


def print_table(headings: Sequence[str], rows: Iterable[TableRow], if_empty: str = "") -> None:
    """Print a table, or the note `if_empty` if it has no rows.

    Only the last column wraps. The others stay whole, so that a name or an identifier can be copied.
    """
    from rich.cells import cell_len

    text_rows = [_cell_texts(row) for row in rows]
    if not text_rows:
        note(if_empty)
        return

    # Rich's own tables take half a millisecond a row, so it is asked only to colour and to wrap.
    console = _console()
    columns = list(zip(headings, *text_rows, strict=True))
    widths = [max(map(cell_len, column)) + _COLUMN_GAP for column in columns[:-1]]
    indent = sum(widths)
    last_width = console.width - indent
    if last_width < _LAST_COLUMN_MIN_WIDTH:
        last_width = _UNWRAPPED_WIDTH
    styled = functools.cache(functools.partial(_styled, console))

    for number, row in enumerate([headings, *text_rows]):
        styles = [_CELL_STYLES.get(cell, "") if number else "bold" for cell in row]
        start = ""
        for cell, style, width in zip(row, styles, widths, strict=False):
            start += styled(cell, style) + " " * (width - cell_len(cell))
        for line in _wrapped(console, row[-1], last_width):
            print((start + styled(line, styles[-1])).rstrip())
            start = " " * indent


def _styled(console: "Console", text: str, style: str) -> str:
    """Return the text with the terminal's codes for a style, if it takes any."""
    if not style:
        return text
    with console.capture() as capture:
        console.print(text, style=style, end="", soft_wrap=True)
    return capture.get()


def _wrapped(console: "Console", text: str, width: int) -> list[str]:
    from rich.cells import cell_len
    from rich.text import Text

    if cell_len(text) <= width:
        return [text]
    return [line.plain for line in Text(text).wrap(console, width, overflow="fold")]


def _cell_texts(row: TableRow) -> list[str]:
    return [printable(str(cell).replace("\n", " ")).expandtabs() for cell in row]


def _console(stderr: bool = False) -> "Console":
    from rich.console import Console

    stream = sys.stderr if stderr else sys.stdout
    width = None if stream.isatty() else _UNWRAPPED_WIDTH
    return Console(stderr=stderr, width=width, highlight=False, markup=False, emoji=False)


# Texts to print


@functools.cache
def program() -> str:
    """Return how to type this program, which in a checkout's virtual environment is not on PATH."""
    running = Path(sys.argv[0])
    if running.name != "functionz" or not running.exists():
        return "functionz"
    on_path = shutil.which("functionz")
    if on_path and running.samefile(on_path):
        return "functionz"
    if running.is_relative_to(Path.cwd()):
        return shlex.quote(f"./{running.relative_to(Path.cwd())}")
    return shlex.quote(str(running))


def value_text(value: Json, width: int | None = None) -> str:
    """Return a value as JSON text, cut to `width` if there is one."""
    text = json.dumps(value, ensure_ascii=False)
    return shorten(text, width) if width else text


def result_text(result: Json) -> str:
    """Return a string as it is, and any other result as JSON text."""
    return result if isinstance(result, str) else value_text(result)


def local_time(moment: str | None) -> str:
    """Return an ISO 8601 time in the local time zone, or an empty string for none."""
    if not moment:
        return ""
    local = dt.datetime.fromisoformat(moment).astimezone()
    return f"{local:%Y-%m-%d %H:%M:%S}"


def plural(count: int, noun: str) -> str:
    """Return the noun with an `s`, unless the count is one."""
    return noun if count == 1 else f"{noun}s"


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, such as `1 version` or `2,500 versions`."""
    return f"{count:,} {plural(count, noun)}"

"""Printing. What came from a user, a function or a model is shown as text, never as markup or controls."""

import datetime as dt
import functools
import json
import shlex
import shutil
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from functionz.values.display import printable, shorten
from functionz.values.json_form import Json, record_to_json
from functionz.values.stored_json import record_text

if TYPE_CHECKING:
    from rich.console import Console

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, with the fields that REST gives.")]
_STYLES = {"active": "green", "approved": "green", "succeeded": "green", "draft": "yellow"}
_STYLES |= dict.fromkeys(("failed", "timed_out", "refused", "rejected", "interrupted"), "red")
# Into a pipe or a file, a row stays on one line.
_UNWRAPPED = 10_000


def _console(stderr: bool = False) -> "Console":
    from rich.console import Console

    width = None if (sys.stderr if stderr else sys.stdout).isatty() else _UNWRAPPED
    return Console(stderr=stderr, width=width, highlight=False, markup=False, emoji=False)


@functools.cache
def program() -> str:
    """How to type this program, which in a checkout's virtual environment is not on PATH."""
    own, found = Path(sys.argv[0]), shutil.which("functionz")
    if own.name != "functionz" or not own.exists() or (found and own.samefile(found)):
        return "functionz"
    return shlex.quote(f"./{own.relative_to(Path.cwd())}" if own.is_relative_to(Path.cwd()) else str(own))


def say(text: str = "", style: str = "") -> None:
    if style:
        _console().print(printable(text), style=style, soft_wrap=True)
    else:
        print(printable(text), flush=True)


def note(text: str, style: str = "dim") -> None:
    """To standard error, which leaves standard output to the data."""
    _console(stderr=True).print(printable(text), style=style or None, soft_wrap=True)


def emit(value: object, as_json: bool, render: Callable[[Json], None]) -> Json:
    data = record_to_json(value)
    if as_json:
        print(record_text(data, indent=2))
    else:
        render(data)
    return data


def value_text(value: Json, width: int | None = None) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return shorten(text, width) if width else text


def local_time(moment: str | None) -> str:
    return f"{dt.datetime.fromisoformat(moment).astimezone():%Y-%m-%d %H:%M:%S}" if moment else ""


def code(source: str) -> None:
    from rich.syntax import Syntax

    shown = Syntax("", "python", theme="ansi_dark", background_color="default").highlight(printable(source))
    shown.rstrip()
    _console().print(shown, soft_wrap=True)


def diff(text: str) -> None:
    for line in text.split("\n") if text else ():
        say(line, {"+": "green", "-": "red", "@": "dim"}.get(line[:1], ""))


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], empty: str) -> None:
    """The last column wraps; the others stay whole, so that a name or an identifier can be copied."""
    from rich.table import Table
    from rich.text import Text

    grid = Table(box=None, pad_edge=False, header_style="bold")
    texts = [[printable(" ".join(str(cell).split("\n"))) for cell in row] for row in rows]
    if not texts:
        return note(empty)
    for place, heading in enumerate(headings):
        last = place == len(headings) - 1
        grid.add_column(heading, no_wrap=not last, overflow="fold", min_width=12 if last else None)
    for row in texts:
        grid.add_row(*(Text(cell, _STYLES.get(cell, "")) for cell in row))
    console = _console()
    whole = sum(max(map(len, column)) + 2 for column in list(zip(headings, *texts, strict=True))[:-1])
    if whole + 12 > console.width:
        console.width = _UNWRAPPED
    with console.capture() as captured:
        console.print(grid)
    return print("\n".join(line.rstrip() for line in captured.get().rstrip("\n").split("\n")))


def fields(pairs: Iterable[tuple[str, object]]) -> None:
    for label, value in pairs:
        if value:
            say(f"{label + ':':<14}" + str(value).rstrip().replace("\n", "\n" + " " * 14))

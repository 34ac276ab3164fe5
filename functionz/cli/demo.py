"""`functionz demo`: the real library and sandbox, in a folder that is removed afterwards."""

import tempfile
from pathlib import Path

from functionz.cli import render
from functionz.cli.console import code, emit, say, value_text
from functionz.errors import FunctionzError
from functionz.library import Library

_AREA = '''\
def area(width: float, height: float) -> float:
    """Area of a rectangle."""
    return width * height
'''
_PAINT = '''\
def paint_needed(width: float, height: float, coats: int = 2) -> float:
    """Litres of paint for a wall, at 10 square metres a litre."""
    return area(width, height) * coats / 10
'''
_PEEK = '''\
def peek(path: str) -> int:
    """The size of a file's contents."""
    with open(path, "rb") as file:
        return len(file.read())
'''


def _stage(explanation: str, command: str) -> None:
    say()
    say(explanation, "bold")
    say(f"$ functionz {command}", "cyan")


def _call(library: Library, explanation: str, name: str, **arguments: object) -> None:
    _stage(explanation, f"call {name} {' '.join(f'{key}={value}' for key, value in arguments.items())}")
    try:
        say(value_text(library.call(name, arguments)))
    except FunctionzError as error:
        say(f"Error: {error}", "red")


def tour() -> None:
    with tempfile.TemporaryDirectory() as home:
        file = Path(home, "demo.db")
        # Named outright, so that FUNCTIONZ_DATABASE_URL cannot point the tour at a real library.
        with Library(home, database_url=f"sqlite:///{file}", model="none") as library:
            _stage(
                "1. What an admin adds is tested on its examples, and approved at once.",
                "add area.py -e '2, 3 -> 6'",
            )
            code(_AREA)
            emit(library.add(_AREA, examples=["2, 3 -> 6"]), False, render.change)
            _call(library, "2. A call runs in a sandboxed process.", "area", width=4, height=2.5)

            _stage("3. What an author or a model adds is a draft. This one depends on area.", "add paint.py")
            code(_PAINT)
            emit(
                library.as_token(library.create_token("an-author", "author")).add(_PAINT),
                False,
                render.change,
            )
            _call(library, "4. A draft cannot be called.", "paint_needed", width=4, height=2.5)
            _stage("5. A person approves it.", "approve paint_needed@1")
            emit(library.approve("paint_needed", 1), False, render.change)
            _call(library, "6. Now it runs, with its dependency.", "paint_needed", width=4, height=2.5)

            if library.doctor().confined:
                library.add(_PEEK)
                _call(
                    library, "Even approved code cannot read the library's own database.", "peek", path=file
                )
            _stage("7. Every run is on record, refusals and nested calls too.", "logs")
            emit(library.executions().page(), False, render.executions)
    say()
    say("The demo's library is gone. To have a function written for you:", "bold")
    say(
        """$ functionz request "Convert 37 degrees Celsius to Fahrenheit" -e '100 -> 212' -e '0 -> 32'""",
        "cyan",
    )

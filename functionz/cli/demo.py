"""`functionz demo`: a tour of the real library and sandbox, in a folder that is removed afterwards."""

import tempfile
from pathlib import Path

from functionz.cli.console import print_code, say, value_text
from functionz.cli.render.executions import print_executions
from functionz.cli.render.functions import print_change
from functionz.errors import FunctionzError
from functionz.library import Library
from functionz.values.json_form import record_to_json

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


def tour() -> None:
    """Add, approve and call a few functions, and print each step with the command that would do it."""
    with tempfile.TemporaryDirectory() as home:
        database_file = Path(home, "demo.db")
        # Named outright, so that FUNCTIONZ_DATABASE_URL cannot point the tour at a real library.
        with Library(home, database_url=f"sqlite:///{database_file}", model="none") as library:
            _show_adding(library)
            _show_approval(library)
            if library.doctor().confined:
                _show_confinement(library, database_file)
            _show_log(library)
    _announce(
        "The demo's library is gone. To have a function written for you:",
        """request "Convert 37 degrees Celsius to Fahrenheit" -e '100 -> 212' -e '0 -> 32'""",
    )


def _show_adding(library: Library) -> None:
    _announce(
        "1. What an admin adds is tested on its examples, and approved at once.", "add area.py -e '2, 3 -> 6'"
    )
    print_code(_AREA)
    change = library.add(_AREA, examples=["2, 3 -> 6"])
    print_change(record_to_json(change))
    _show_call(library, "2. A call runs in a sandboxed process.", "area", width=4, height=2.5)


def _show_approval(library: Library) -> None:
    _announce("3. What an author or a model adds is a draft. This one depends on area.", "add paint.py")
    print_code(_PAINT)
    author_token = library.create_token("an-author", "author")
    draft = library.as_token(author_token).add(_PAINT)
    print_change(record_to_json(draft))
    _show_call(library, "4. A draft cannot be called.", "paint_needed", width=4, height=2.5)

    _announce("5. A person approves it.", "approve paint_needed@1")
    approved = library.approve("paint_needed", 1)
    print_change(record_to_json(approved))
    _show_call(library, "6. Now it runs, with its dependency.", "paint_needed", width=4, height=2.5)


def _show_confinement(library: Library, database_file: Path) -> None:
    library.add(_PEEK)
    _show_call(
        library, "Even approved code cannot read the library's own database.", "peek", path=database_file
    )


def _show_log(library: Library) -> None:
    _announce("7. Every run is on record, refusals and nested calls too.", "logs")
    page = library.executions().page()
    print_executions(record_to_json(page))


def _show_call(library: Library, explanation: str, name: str, **arguments: object) -> None:
    pairs = " ".join(f"{parameter}={value}" for parameter, value in arguments.items())
    _announce(explanation, f"call {name} {pairs}")
    try:
        say(value_text(library.call(name, arguments)))
    except FunctionzError as error:
        say(f"Error: {error}", "red")


def _announce(explanation: str, command: str) -> None:
    say()
    say(explanation, "bold")
    say(f"$ functionz {command}", "cyan")

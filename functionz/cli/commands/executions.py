"""Commands for executions that wait or run: confirming, cancelling and fetching what they made."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from functionz.cli import render
from functionz.cli.backend import opened
from functionz.cli.console import AsJson, emit, note, program
from functionz.errors import FunctionzError, InvalidInput
from functionz.values.calls import is_file_name
from functionz.values.json_form import Json

if TYPE_CHECKING:
    from functionz.client import Client
    from functionz.library import Library

app = typer.Typer()
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="Save the files that it hands back here.")]


def save_files(library: "Library | Client", key: str, files: list[Json], folder: Path | None) -> None:
    """A file that is there already is kept, and the new one gets a number."""
    if files and folder is None:
        names = ", ".join(file["name"] for file in files)
        note(f"It handed back {names}. Save with: {program()} execution {key} --out DIR")
    for file in files if folder else ():
        if folder is None or not all(map(is_file_name, file["name"].split("/"))):
            raise InvalidInput(f"The file name {file['name']!r} would leave the folder, so it is not saved.")
        target = wanted = folder / file["name"]
        number = 1
        while target.exists():
            target = wanted.with_stem(f"{wanted.stem}-{(number := number + 1)}")
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(library.get_file(key, file["name"]))
        except OSError as error:
            retry = f"{program()} execution {key} --out DIR"
            raise InvalidInput(
                f"{target} cannot be written: {error.strerror}. Try again with: {retry}"
            ) from None
        note(f"Saved {target}")


@app.command()
def execution(
    id: str,
    wait: Annotated[bool, typer.Option("--wait", help="First wait until it has ended.")] = False,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Show one execution, with its output and traceback."""
    with opened() as library:
        record = emit(library.wait(id) if wait else library.get_execution(id), as_json, render.execution)
        save_files(library, id, record["files"] if out else [], out)


@app.command()
def confirm(id: str, as_json: AsJson = False) -> None:
    """Say yes to a high-risk call. `review` lists those that wait."""
    with opened() as library:
        record = emit(library.confirm(id), as_json, render.execution)
    if record["error"]:
        raise FunctionzError(record["error"])


@app.command()
def cancel(
    id: str,
    request: Annotated[bool, typer.Option("--request", help="The identifier is a request's.")] = False,
    as_json: AsJson = False,
) -> None:
    """Cancel an execution that waits or runs, or say no to a high-risk call."""
    with opened() as library:
        record = library.cancel_request(id) if request else library.cancel(id)
    emit(
        record,
        as_json,
        lambda ended: note(f"It is {ended['status']}." if ended["error"] else "It will stop shortly.", ""),
    )

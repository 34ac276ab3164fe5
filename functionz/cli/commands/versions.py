"""Commands that read functions, and decide which versions are active."""

from typing import Annotated

import typer

from functionz.cli import render
from functionz.cli.backend import Force, opened, whole
from functionz.cli.console import AsJson, emit, say

app = typer.Typer()
Name = Annotated[str, typer.Argument(metavar="NAME[@N]")]
Note = Annotated[str | None, typer.Option(help="Why. It goes into the audit log.")]


@app.command("list")
def list_functions(
    everything: Annotated[
        bool, typer.Option("--all", help="Include retired and rejected functions.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """List the functions."""
    with opened() as library:
        emit(whole(library.functions(all=everything)), as_json, render.functions)


@app.command()
def show(name: Name, as_json: AsJson = False) -> None:
    """Show a function's code, examples and origin."""
    with opened() as library:
        emit(library.get(name), as_json, render.function)


@app.command()
def versions(name: str, as_json: AsJson = False) -> None:
    """List a function's versions."""
    with opened() as library:
        emit(whole(library.versions(name)), as_json, render.versions)


@app.command()
def review(
    name: Annotated[str | None, typer.Argument(metavar="[NAME[@N]]")] = None, as_json: AsJson = False
) -> None:
    """Show the drafts and high-risk calls that wait; or one draft, with its diff, tests and warnings."""
    with opened() as library:
        if name is not None:
            emit(library.review(name), as_json, render.one_review)
            return
        emit(whole(library.drafts()), as_json, render.review)
        if not as_json:
            render.confirmations(whole(library.executions(status="awaiting_confirmation")))


@app.command()
def approve(name: Name, note: Note = None, force: Force = False, as_json: AsJson = False) -> None:
    """Approve a draft, with the drafts that it was written with, and make it active."""
    with opened() as library:
        emit(library.approve(name, note=note, force=force), as_json, render.change)


@app.command()
def reject(name: Name, note: Note = None, as_json: AsJson = False) -> None:
    """Reject a draft."""
    with opened() as library:
        emit(library.reject(name, note=note), as_json, render.change)


@app.command()
def activate(
    name: Annotated[str, typer.Argument(metavar="NAME@N")],
    note: Note = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Make an approved version the active one, as in a rollback."""
    with opened() as library:
        emit(library.activate(name, note=note, force=force), as_json, render.change)


@app.command()
def retire(name: str, note: Note = None, as_json: AsJson = False) -> None:
    """Withdraw a function. Its history is kept."""
    with opened() as library:
        emit(
            library.retire(name, note=note), as_json, lambda function: say(f"{function['name']} is retired.")
        )

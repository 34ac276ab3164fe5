"""The `functionz` command. Errors become a message and an exit code here."""

import atexit
import gc
import io
import sys
from typing import Annotated

import typer

from functionz._version import __version__
from functionz.cli.commands import (
    admin,
    agents,
    audit,
    executions,
    functions,
    logs,
    requests,
    secrets,
    transfer,
    versions,
)
from functionz.cli.console import note, program
from functionz.errors import FunctionzError

_OBJECTS_BETWEEN_COLLECTIONS = 50_000

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)
for module in (requests, agents, functions, versions, logs, executions, audit, transfer, admin):
    app.add_typer(module.app)
app.add_typer(audit.audit, name="audit")
app.add_typer(transfer.db, name="db")
app.add_typer(secrets.app, name="secret")
app.add_typer(admin.token, name="token")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"functionz {__version__}")
        raise typer.Exit


@app.callback()
def _functionz(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
    env_file: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Settings as NAME=value lines. Set variables outrank them."),
    ] = None,
) -> None:
    """A function library that grows: ask for a capability, get a tested function, approve it, call it.

    Set FUNCTIONZ_URL and FUNCTIONZ_TOKEN to use a server instead of the local library.
    """
    if env_file:
        from functionz.cli.env_file import load

        load(env_file)


def main() -> None:
    # A command is mostly imports, in which the collector would find nothing: neither meanwhile, nor at the end.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A result that the terminal's encoding lacks characters for is still printed.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="functionz")
    except FunctionzError as error:
        details = f"\nTraceback: {program()} execution {error.execution_id}" if error.traceback else ""
        note(f"Error: {error}{details}", "red")
        sys.exit(1)
    except OSError as error:
        from functionz.store import disk

        if not disk.is_full_error(error):
            raise
        place = error.filename or "a file that this command writes"
        note(
            f"Error: The disk that holds {place} is full. Free some space on it, or use another disk.", "red"
        )
        sys.exit(1)

"""The `functionz` command: gathers the subcommands, and turns errors into a message and an exit code."""

import atexit
import gc
import io
import sys
from typing import Annotated, NoReturn

import typer

from functionz._version import __version__
from functionz.cli.commands import (
    admin,
    agents,
    audit,
    automation,
    calls,
    curation,
    examples,
    executions,
    functions,
    logs,
    packages,
    requests,
    secrets,
    transfer,
    tries,
    versions,
)
from functionz.cli.console import note, program
from functionz.errors import FunctionzError

_OBJECTS_BETWEEN_COLLECTIONS = 50_000

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)
# `--help` lists the commands in this order.
app.add_typer(requests.app)
app.add_typer(curation.app)
app.add_typer(agents.app)
app.add_typer(functions.app)
app.add_typer(calls.app)
app.add_typer(examples.app)
app.add_typer(versions.app)
app.add_typer(tries.app)
app.add_typer(logs.app)
app.add_typer(executions.app)
app.add_typer(automation.app)
app.add_typer(audit.app)
app.add_typer(transfer.app)
app.add_typer(admin.app)
app.add_typer(audit.audit_group, name="audit")
app.add_typer(transfer.db_group, name="db")
app.add_typer(packages.packages_group, name="packages")
app.add_typer(secrets.secret_group, name="secret")
app.add_typer(admin.token_group, name="token")


def _print_version(is_requested: bool) -> None:
    if is_requested:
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
    """Run the command in `sys.argv`. An error of ours, or a full disk, is printed and exits with 1."""
    # A command is mostly imports, which leave no garbage. So collect rarely, and not at all on the way out.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A result that the terminal's encoding lacks characters for is still printed.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="functionz")
    except FunctionzError as error:
        message = str(error)
        if error.traceback:
            message += f"\nTraceback: {program()} execution {error.execution_id}"
        _exit_with_error(message)
    except OSError as error:
        from functionz.store import disk

        if not disk.is_full_error(error):
            raise
        file = error.filename or "a file that this command writes"
        _exit_with_error(f"The disk that holds {file} is full. Free some space on it, or use another disk.")


def _exit_with_error(message: str) -> NoReturn:
    note(f"Error: {message}", "red")
    sys.exit(1)

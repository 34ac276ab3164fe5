"""Commands for one execution: showing it, saving its files, confirming it and cancelling it."""

from typing import Annotated

import typer

from functionz.cli.backend import open_library
from functionz.cli.console import emit, note
from functionz.cli.options import AsJson, OutFolder
from functionz.cli.render.executions import print_execution
from functionz.cli.result_files import save_files
from functionz.errors import FunctionzError
from functionz.values.json_form import Document

app = typer.Typer()


@app.command()
def execution(
    id: str,
    wait: Annotated[bool, typer.Option("--wait", help="First wait until it has ended.")] = False,
    out: OutFolder = None,
    as_json: AsJson = False,
) -> None:
    """Show one execution, with its output and traceback."""
    with open_library() as library:
        answer = library.wait(id) if wait else library.get_execution(id)
        record = emit(answer, as_json, print_execution)
        if out:
            save_files(library, id, record["files"], out)


@app.command()
def confirm(id: str, as_json: AsJson = False) -> None:
    """Say yes to a high-risk call. `review` lists those that wait."""
    with open_library() as library:
        record = emit(library.confirm(id), as_json, print_execution)
    if record["error"]:
        raise FunctionzError(record["error"])


@app.command()
def cancel(
    id: str,
    is_request: Annotated[bool, typer.Option("--request", help="The identifier is a request's.")] = False,
    as_json: AsJson = False,
) -> None:
    """Cancel an execution that waits or runs, or say no to a high-risk call."""
    with open_library() as library:
        record = library.cancel_request(id) if is_request else library.cancel(id)
    emit(record, as_json, _print_cancellation)


def _print_cancellation(record: Document) -> None:
    # What is still running gets its error only when it has stopped.
    if record["error"]:
        note(f"It is {record['status']}.", style="")
    else:
        note("It will stop shortly.", style="")

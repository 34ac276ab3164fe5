"""Commands for what runs unattended: schedules, pauses, adoption, state, and running a failed call again."""

from typing import Annotated

import typer

from functionz.cli.backend import open_library
from functionz.cli.console import TableRow, emit, local_time, note, print_json, print_table, program, say
from functionz.cli.options import AsJson, AuditNote, NoWait
from functionz.cli.pages import as_page
from functionz.cli.render.executions import print_execution, print_queued
from functionz.cli.render.functions import version_label
from functionz.errors import FunctionzError, InvalidInput
from functionz.values.json_form import Document

app = typer.Typer()


@app.command()
def schedules(as_json: AsJson = False) -> None:
    """List the schedules, with when each is next due and how its last run went."""
    with open_library() as library:
        emit(as_page(library.schedules()), as_json, _print_schedules)


def _print_schedules(page: Document) -> None:
    print_table(
        ("Function", "Cron", "Zone", "Next", "Runs as", "Last run", "At", "Since then"),
        [_schedule_row(schedule) for schedule in page["items"]],
        if_empty="No active function has the option cron.",
    )


def _schedule_row(schedule: Document) -> TableRow:
    # A server of an earlier release says nothing of pauses and of last runs.
    skipped = schedule.get("skipped")
    return (
        f"{schedule['function']}@{schedule['version']}",
        schedule["cron"],
        schedule["timezone"],
        "paused" if schedule.get("paused") else local_time(schedule["next_at"]),
        schedule["runs_as"],
        schedule.get("last_status") or "none",
        local_time(schedule.get("last_at")),
        f"{skipped:,} skipped or missed" if skipped else "",
    )


@app.command()
def pause(name: str, note: AuditNote = None, as_json: AsJson = False) -> None:
    """Stop a function's schedule, triggers and webhook. It can still be called."""
    with open_library() as library:
        emit(library.pause(name, note=note), as_json, _print_pause)


def _print_pause(function: Document) -> None:
    say(f"{function['name']} is paused. Undo that with: {program()} resume {function['name']}")
    if not function["triggers"]:
        note("It has no schedule, trigger or webhook, and calls of it go on.", "yellow")


@app.command()
def resume(name: str, note: AuditNote = None, as_json: AsJson = False) -> None:
    """Undo a pause."""
    with open_library() as library:
        emit(
            library.resume(name, note=note), as_json, lambda function: say(f"{function['name']} is resumed.")
        )


@app.command()
def adopt(
    name: Annotated[str | None, typer.Argument()] = None,
    runs_as: Annotated[
        str | None, typer.Option("--from", metavar="TOKEN", help="Every function that runs as this token.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Have a function's triggers run as you, as when its approver's token has been revoked."""
    with open_library() as library:
        emit(as_page(library.adopt(name, runs_as=runs_as)), as_json, _print_adoptions)


def _print_adoptions(page: Document) -> None:
    if not page["items"]:
        note("No function's triggers run as that token.")
    for function in page["items"]:
        say(f"The triggers of {version_label(function)} run as {function['runs_as']}.")


@app.command()
def state(
    name: str,
    reset: Annotated[bool, typer.Option("--reset", help="Empty it. That cannot be undone.")] = False,
    key: Annotated[str | None, typer.Option(help="With --reset, remove only this key.")] = None,
    note: AuditNote = None,
    as_json: AsJson = False,
) -> None:
    """Show what a function keeps in functionz.state, or reset it."""
    if not reset and (key is not None or note):
        raise InvalidInput("--key and --note belong with --reset.")
    with open_library() as library:
        answer = library.reset_state(name, key=key, note=note) if reset else library.state(name)
    emit(answer, as_json, _print_state)


def _print_state(state: Document) -> None:
    print_json(state["values"])
    if state["execution_id"]:
        note(f"Last changed {local_time(state['changed_at'])}, by execution {state['execution_id']}.")
    elif state["changed_at"]:
        note(f"Last changed {local_time(state['changed_at'])}, by a reset or an erasure.")


@app.command()
def rerun(id: str, no_wait: NoWait = False, as_json: AsJson = False) -> None:
    """Make a failed, refused or skipped call again, with the version that is active now."""
    with open_library() as library:
        record = emit(
            library.rerun(id, wait=not no_wait), as_json, print_queued if no_wait else print_execution
        )
    if record["error"]:
        raise FunctionzError(record["error"])

"""Commands that read what ran and what changed."""

from typing import Annotated

import typer

from functionz.cli import answers, render
from functionz.cli.backend import opened
from functionz.cli.console import AsJson, emit, note, say
from functionz.spec.values import Json

app = typer.Typer()
audit = typer.Typer(help="Read who changed what.", no_args_is_help=True)
Limit = Annotated[int, typer.Option(help="How many to show.")]
Cursor = Annotated[str | None, typer.Option(help="Go on after an earlier page.")]
When = Annotated[
    str | None, typer.Option(metavar="T", help="A time such as 2026-03-01T08:30Z, or an age such as 2h.")
]


def _offer_more(page: Json, as_json: bool) -> None:
    if page["next"] and not as_json:
        note(f"There are more. Add --cursor {page['next']}")


@app.command()
def logs(
    name: Annotated[str | None, typer.Argument(metavar="[NAME[@N]]")] = None,
    since: When = None,
    until: When = None,
    status: Annotated[str | None, typer.Option(help="Such as failed or refused.")] = None,
    kind: Annotated[str | None, typer.Option(help="call, preview, probe, test or replay.")] = None,
    parent: Annotated[
        str | None, typer.Option(metavar="ID", help="Only the calls made by this execution.")
    ] = None,
    limit: Limit = 50,
    cursor: Cursor = None,
    as_json: AsJson = False,
) -> None:
    """List executions, newest first."""
    with opened() as library:
        found = library.executions(name, status=status, kind=kind, parent_id=parent, since=since, until=until)
        _offer_more(emit(found.page(limit, cursor), as_json, render.executions), as_json)


@app.command()
def trace(
    id: Annotated[str, typer.Argument(metavar="REQUEST")],
    prompts: Annotated[
        bool, typer.Option("--prompts", help="Show what the model was asked and replied.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Show the steps and the answer of an earlier request."""
    with opened() as library:
        if prompts:
            emit({"items": library.prompts(id), "next": None}, as_json, _prompts)
        else:
            emit(library.get_request(id), as_json, _trace)


def _trace(record: Json) -> None:
    say(f"{record['text']} ({record['status']})", "bold")
    for step in record["steps"]:
        say(answers.step_text(step))
    answers.request(record)
    if record["error"]:
        say(record["error"], "red")


def _prompts(page: Json) -> None:
    for call in page["items"]:
        say(
            f"# Call {call['number']}, for {call['purpose']}: {call['model']}, {call['tokens']} tokens",
            "bold",
        )
        for message in [*call["messages"], {"role": "reply", "content": call["reply"]}]:
            say(f"[{message['role']}]", "dim")
            say(message["content"])


@audit.command("list")
def list_events(limit: Limit = 50, cursor: Cursor = None, as_json: AsJson = False) -> None:
    """List audit events, newest first."""
    with opened() as library:
        _offer_more(emit(library.audit().page(limit, cursor), as_json, render.audit), as_json)

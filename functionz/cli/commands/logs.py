"""Commands that read what ran and what changed."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from functionz.cli import render, render_requests
from functionz.cli.backend import Behalf, opened
from functionz.cli.console import AsJson, emit, note, say
from functionz.errors import InvalidInput
from functionz.records.pages import Items, without_parsing
from functionz.values.json_form import Json

if TYPE_CHECKING:
    from functionz.client import RemoteItems
    from functionz.records.pages import Items

app = typer.Typer()
Limit = Annotated[int | None, typer.Option(help="How many to show. Default: 50.", show_default=False)]
Cursor = Annotated[str | None, typer.Option(help="Go on after an earlier page.")]
Format = Annotated[
    str | None, typer.Option(metavar="jsonl|csv", help="Write out all that match, in this form.")
]
When = Annotated[
    str | None, typer.Option(metavar="T", help="A time such as 2026-03-01T08:30Z, or an age such as 2h.")
]
_SHOWN = 50


def list_or_export(
    items: "Items[Any] | RemoteItems",
    format: str | None,
    limit: int | None,
    cursor: str | None,
    as_json: bool,
    show: Callable[[Json], None],
) -> None:
    if format is None:
        if isinstance(items, Items):
            items = without_parsing(items)
        page = emit(items.page(_SHOWN if limit is None else limit, cursor), as_json, show)
        if page["next"] and not as_json:
            note(f"There are more. Add --cursor {page['next']}")
    elif as_json or cursor or limit is not None:
        raise InvalidInput(
            "--format writes everything that matches, so it takes no --json, --limit or --cursor."
        )
    else:
        # UTF-8 and the same line ends, whatever the terminal's settings.
        sys.stdout.buffer.writelines(text.encode() for text in items.export(format))


@app.command()
def logs(
    name: Annotated[str | None, typer.Argument(metavar="[NAME[@N]]")] = None,
    since: When = None,
    until: When = None,
    status: Annotated[str | None, typer.Option(help="Such as failed or refused.")] = None,
    kind: Annotated[str | None, typer.Option(help="call, preview, probe, test or replay.")] = None,
    caller: Annotated[str | None, typer.Option(help="A token's name, or a login name.")] = None,
    on_behalf_of: Behalf = None,
    label: Annotated[str | None, typer.Option(help="A label of the version that ran.")] = None,
    text: Annotated[str | None, typer.Option(help="Whole words in the payloads, in any case.")] = None,
    parent: Annotated[
        str | None, typer.Option(metavar="ID", help="Only the calls made by this execution.")
    ] = None,
    request: Annotated[str | None, typer.Option(metavar="ID", help="Only those of this request.")] = None,
    format: Format = None,
    limit: Limit = None,
    cursor: Cursor = None,
    as_json: AsJson = False,
) -> None:
    """List executions, newest first."""
    with opened() as library:
        found = library.executions(
            function=name,
            status=status,
            kind=kind,
            parent_id=parent,
            since=since,
            until=until,
            caller=caller,
            on_behalf_of=on_behalf_of,
            label=label,
            text=text,
            request_id=request,
            excerpt=None if as_json or format else render.LISTED_CHARS,
        )
        list_or_export(found, format, limit, cursor, as_json, render.executions)


@app.command()
def requests(
    kind: Annotated[str | None, typer.Option(help="Such as request or agent.")] = None,
    limit: Limit = None,
    cursor: Cursor = None,
    as_json: AsJson = False,
) -> None:
    """List requests, newest first."""
    with opened() as library:
        list_or_export(library.requests(kind=kind), None, limit, cursor, as_json, render_requests.requests)


@app.command()
def usage(
    name: Annotated[str | None, typer.Argument()] = None,
    days: Annotated[int, typer.Option(help="How many days to go back.")] = 30,
    as_json: AsJson = False,
) -> None:
    """Show calls, failures and latency by day."""
    with opened() as library:
        emit(library.usage(name, days=days), as_json, render.usage)


@app.command()
def schedules(as_json: AsJson = False) -> None:
    """List the schedules, and when each is next due."""
    with opened() as library:
        emit({"items": library.schedules(), "next": None}, as_json, render.schedules)


@app.command()
def graph(as_json: AsJson = False) -> None:
    """List which function calls or triggers which."""
    with opened() as library:
        emit({"items": library.graph(), "next": None}, as_json, render.graph)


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
            emit({"items": library.prompts(id), "next": None}, as_json, prompts_text)
        else:
            emit(library.get_request(id), as_json, _trace)


def _trace(record: Json) -> None:
    say(f"{record['text']} ({record['status']})", "bold")
    for step in record["steps"]:
        say(render_requests.step_text(step))
    render_requests.transcript(record) if record.get("agent") else render_requests.request(record)
    if record["error"]:
        say(record["error"], "red")


def prompts_text(page: Json) -> None:
    for call in page["items"]:
        say(
            f"# Call {call['number']}, for {call['purpose']}: {call['model']}, {call['tokens']} tokens",
            "bold",
        )
        for message in [*call["messages"], {"role": "reply", "content": call["reply"]}]:
            say(f"[{message['role']}]", "dim")
            say(message["content"])

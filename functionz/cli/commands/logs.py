"""Commands that read what has run and been asked."""

from typing import Annotated

import typer

from functionz.cli.backend import open_library
from functionz.cli.console import TableRow, emit, local_time, print_code, print_table, say, value_text
from functionz.cli.options import AsJson, Cursor, ExportFormat, Limit, OnBehalfOf, ShowPrompts, TimeOrAge
from functionz.cli.pages import as_page, emit_page, emit_page_or_export
from functionz.cli.render.executions import LISTED_PAYLOAD_CHARS, print_executions
from functionz.cli.render.requests import (
    function_label,
    print_how_to_reply,
    print_prompts,
    print_question,
    print_request,
    step_text,
)
from functionz.values.display import shorten
from functionz.values.json_form import Document

app = typer.Typer()

_LISTED_REQUEST_CHARS = 80
_OBSERVATION_CHARS = 300


@app.command()
def logs(
    name: Annotated[str | None, typer.Argument(metavar="[NAME[@N]]")] = None,
    since: TimeOrAge = None,
    until: TimeOrAge = None,
    status: Annotated[str | None, typer.Option(help="Such as failed or refused.")] = None,
    kind: Annotated[str | None, typer.Option(help="call, preview, probe, test or replay.")] = None,
    caller: Annotated[str | None, typer.Option(help="A token's name, or a login name.")] = None,
    on_behalf_of: OnBehalfOf = None,
    label: Annotated[str | None, typer.Option(help="A label of the version that ran.")] = None,
    text: Annotated[str | None, typer.Option(help="Whole words in the payloads, in any case.")] = None,
    parent: Annotated[
        str | None, typer.Option(metavar="ID", help="Only the calls made by this execution.")
    ] = None,
    request: Annotated[str | None, typer.Option(metavar="ID", help="Only those of this request.")] = None,
    format: ExportFormat = None,
    limit: Limit = None,
    cursor: Cursor = None,
    as_json: AsJson = False,
) -> None:
    """List executions, newest first."""
    # A table shows only the start of each payload, so no more is fetched.
    is_table = not as_json and not format
    with open_library() as library:
        executions = library.executions(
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
            excerpt=LISTED_PAYLOAD_CHARS if is_table else None,
        )
        emit_page_or_export(executions, as_json, print_executions, format=format, limit=limit, cursor=cursor)


@app.command()
def requests(
    kind: Annotated[str | None, typer.Option(help="Such as request or agent.")] = None,
    limit: Limit = None,
    cursor: Cursor = None,
    as_json: AsJson = False,
) -> None:
    """List requests, newest first."""
    with open_library() as library:
        emit_page(library.requests(kind=kind), as_json, _print_requests, limit=limit, cursor=cursor)


def _print_requests(page: Document) -> None:
    print_table(
        ("Request", "Made", "By", "Status", "Outcome", "Function", "Text"),
        [_request_row(request) for request in page["items"]],
        if_empty="No request has been made.",
    )


def _request_row(request: Document) -> TableRow:
    return (
        request["id"],
        local_time(request["created_at"]),
        request["caller"],
        request["status"],
        request["outcome"] or "",
        function_label(request),
        shorten(request["text"], _LISTED_REQUEST_CHARS),
    )


@app.command()
def usage(
    name: Annotated[str | None, typer.Argument()] = None,
    days: Annotated[int, typer.Option(help="How many days to go back.")] = 30,
    as_json: AsJson = False,
) -> None:
    """Show calls, failures and latency by day."""
    with open_library() as library:
        emit(library.usage(name, days=days), as_json, _print_usage)


def _print_usage(usage: Document) -> None:
    rows = [_usage_row(day["day"], day) for day in usage["days"] if day["calls"]]
    if len(rows) > 1:
        rows.append(_usage_row("In all", usage["total"]))
    headings = ("Day (UTC)", "Calls", "Failures", "Median", "p95", "Active functions")
    print_table(headings, rows, if_empty="Nothing was called.")


def _usage_row(label: str, figures: Document) -> TableRow:
    median = _milliseconds_text(figures["median_ms"])
    p95 = _milliseconds_text(figures["p95_ms"])
    return label, figures["calls"], figures["failures"], median, p95, figures["functions"]


def _milliseconds_text(milliseconds: float | None) -> str:
    return f"{milliseconds:g} ms" if milliseconds else ""


@app.command()
def trace(
    request_id: Annotated[str, typer.Argument(metavar="REQUEST")],
    show_prompts: ShowPrompts = False,
    as_json: AsJson = False,
) -> None:
    """Show the steps and the answer of an earlier request."""
    with open_library() as library:
        if show_prompts:
            emit(as_page(library.prompts(request_id)), as_json, lambda page: print_prompts(page["items"]))
        else:
            emit(library.get_request(request_id), as_json, _print_trace)


def _print_trace(request: Document) -> None:
    say(f"{request['text']} ({request['status']})", "bold")
    for step in request["steps"]:
        say(step_text(step))
    if request.get("agent"):
        for number, turn in enumerate(request["transcript"], start=1):
            _print_round(number, turn)
    else:
        print_request(request)
    if request["question"]:
        print_question(request)
        print_how_to_reply(request)
    if request["error"]:
        say(request["error"], "red")


def _print_round(number: int, turn: Document) -> None:
    """Print one round of an agent's transcript."""
    say(f"\n# Round {number}", "bold")
    if turn["text"]:
        say(turn["text"])
    if turn["code"]:
        print_code(turn["code"])
    for call in turn["calls"]:
        if turn["code"]:
            # The calls that code makes have their arguments on record as text.
            arguments = call["arguments"]
        else:
            # Without the braces.
            arguments = value_text(call["arguments"])[1:-1]
        record_id = call["request_id"] or call["execution_id"] or "not run"
        observation = shorten(call["observation"] or "…", _OBSERVATION_CHARS)
        say(f"  [{record_id}] {call['name']}({arguments}) -> {observation}")
    if turn["observation"]:
        say(turn["observation"].rstrip(), "dim")

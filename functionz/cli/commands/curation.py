"""Commands that keep the library in shape, and that show how much it is reused."""

from typing import Annotated

import typer

from functionz.cli.backend import open_library
from functionz.cli.console import TableRow, emit, note, print_table, program, say
from functionz.cli.options import AsJson, TimeOrAge
from functionz.cli.pages import as_page
from functionz.cli.render.requests import function_label, note_step
from functionz.errors import FunctionzError
from functionz.values.json_form import Document

app = typer.Typer()


@app.command()
def describe(name: Annotated[str | None, typer.Argument()] = None, as_json: AsJson = False) -> None:
    """Have descriptions written, as drafts: for one function, or for all that have none."""
    with open_library() as library:
        requests = library.describe(name, on_step=note_step)
        page = emit(as_page(requests), as_json, _print_descriptions)
    failed = [request for request in page["items"] if request["error"]]
    if failed:
        first = failed[0]
        raise FunctionzError(f"{len(failed)} could not be described. {first['target']}: {first['error']}")


def _print_descriptions(page: Document) -> None:
    requests = page["items"]
    if not requests:
        note("Every function has a description or a draft.")
        return
    rows = [(function_label(request), request["result"]) for request in requests if request["function"]]
    print_table(("Draft", "Description"), rows)
    if rows:
        say(f"Approve each with: {program()} approve NAME")


@app.command()
def teach(
    name: str,
    text: Annotated[str | None, typer.Argument(help="A request that the function serves.")] = None,
    forget: Annotated[bool, typer.Option("--forget", help="Unlearn it instead.")] = False,
    as_json: AsJson = False,
) -> None:
    """Tell search which requests a function serves, and list those that it has learnt."""
    with open_library() as library:
        phrasings = library.teach(name, text, forget=forget)
        emit(as_page(phrasings), as_json, _print_phrasings)


def _print_phrasings(page: Document) -> None:
    rows = [[phrasing] for phrasing in page["items"]]
    print_table(["Learnt requests"], rows, if_empty="Search has learnt no request for it yet.")


@app.command()
def tidy(
    unused_since: Annotated[
        str, typer.Option(metavar="T", help="With no call since then, it is unused.")
    ] = "90d",
    as_json: AsJson = False,
) -> None:
    """Propose merging functions that behave alike, and retiring unused ones. Nothing is changed."""
    with open_library() as library:
        proposals = library.tidy(unused_since=unused_since)
        emit(as_page(proposals), as_json, _print_proposals)


def _print_proposals(page: Document) -> None:
    if not page["items"]:
        note("There is nothing to tidy.")
    for proposal in page["items"]:
        name = proposal["name"]
        replacement = proposal["into"]
        if replacement:
            say(f"Merge {name} into {replacement}", "bold")
        else:
            say(f"Retire {name}", "bold")
        say(f"  {proposal['reason']}")
        if proposal["dependents"]:
            say(f"  First make these call {replacement}: {', '.join(proposal['dependents'])}")
        say(f"  {program()} retire {name}")


@app.command()
def stats(
    since: TimeOrAge = None,
    by: Annotated[str, typer.Option(help="day, week or month.")] = "day",
    as_json: AsJson = False,
) -> None:
    """Show the reuse rate, and model calls and cost per request, over time."""
    with open_library() as library:
        emit(library.stats(since=since, by=by), as_json, _print_stats)


def _print_stats(stats: Document) -> None:
    rows = [_period_row(period["start"], period) for period in stats["periods"]]
    if len(rows) > 1:
        rows.append(_period_row("In all", stats["total"]))
    headings = (
        "From",
        "Requests",
        "Reused",
        "Generated",
        "Failed",
        "Reuse",
        "Calls each",
        "Tokens each",
        "Cost each",
    )
    print_table(headings, rows, if_empty="No request has been made.")


def _period_row(label: str, period: Document) -> TableRow:
    cost = period["cost_per_request"]
    return (
        label,
        period["requests"],
        period["reused"],
        period["generated"],
        period["failed"],
        f"{period['reuse_rate']:.0%}",
        f"{period['model_calls_per_request']:.1f}",
        f"{period['tokens_per_request']:.0f}",
        "unknown" if cost is None else f"${cost:.4f}",
    )

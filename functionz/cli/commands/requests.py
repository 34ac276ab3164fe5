"""Commands that grow the library, and that keep it in shape."""

import os
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer

from functionz import limits
from functionz.cli import render, render_requests
from functionz.cli.backend import (
    Arguments,
    Behalf,
    Encoding,
    ExampleFiles,
    Examples,
    Key,
    NoWait,
    Sheet,
    examples_of,
    opened,
    read_arguments,
    server_url,
)
from functionz.cli.commands.logs import When
from functionz.cli.console import AsJson, emit, note, program
from functionz.errors import FunctionzError, InvalidInput, Unconfined
from functionz.tables import decode
from functionz.values.display import brief
from functionz.values.json_form import Json, record_to_json
from functionz.values.literals import parse_literal

app = typer.Typer()


def _repeated(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=f"{help} Repeatable.")


def _show_step(step: object) -> None:
    note(render_requests.step_text(record_to_json(step)))


def _carry_out(ask: Callable[[Any], object], no_wait: bool, as_json: bool) -> None:
    def attempt(**settings: Any) -> Json:
        with opened(**settings) as library:
            return record_to_json(ask(library))

    record = attempt()
    if record["error_code"] == Unconfined.code and sys.stdin.isatty() and not server_url():
        note(record["error"], "yellow")
        if typer.confirm("Run the model's code unconfined, for this request only?", err=True):
            record = attempt(allow_unconfined=True)
    emit(record, as_json, render.queued if no_wait else render_requests.request)
    if record["model_calls"] and not (record["verified"] or record["tasks"] or as_json):
        note(f"See what the model wrote with: {program()} trace {record['id']} --prompts")
    if record["error"]:
        raise FunctionzError(record["error"], execution_id=record["execution_id"])


def _literal_or_text(text: str) -> Json:
    try:
        return parse_literal(text)
    except ValueError:
        return text


def _responses(pairs: list[str]) -> dict[str, str]:
    responses = {}
    for pair in pairs:
        # The last sign, since a URL's query holds some too.
        url, equals, path = pair.rpartition("=")
        if not equals:
            raise InvalidInput(f"Write --response as URL=FILE, not as {brief(pair)}.")
        try:
            with open(os.path.expanduser(path), "rb") as file:
                responses[url] = decode(file.read(4 * limits.EXAMPLES_BYTES))
        except (OSError, ValueError) as error:
            raise InvalidInput(
                f"The response in {path} cannot be read: {getattr(error, 'strerror', 'it is not text in UTF-8')}."
            ) from None
    return responses


@app.command()
def request(
    text: Annotated[str, typer.Argument(help="What is wanted, in words.")],
    example: Examples = None,
    example_files: ExampleFiles = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    args: Arguments = None,
    file: Annotated[list[str] | None, _repeated("PATH", "A file that the request is about.")] = None,
    network: Annotated[list[str] | None, _repeated("HOST", "A host that a new function may reach.")] = None,
    secret: Annotated[list[str] | None, _repeated("NAME", "A secret that a new function may use.")] = None,
    response: Annotated[list[str] | None, _repeated("URL=FILE", "What a URL answers, to test with.")] = None,
    no_wait: NoWait = False,
    key: Key = None,
    on_behalf_of: Behalf = None,
    as_json: AsJson = False,
) -> None:
    """Ask for a capability: reuse a function, or have one written and tested."""
    if (encoding or sheet) and not example_files:
        raise InvalidInput("--encoding and --sheet go with --examples. A function reads its --file itself.")
    given = {"files": file, "network": network, "secrets": secret, "responses": _responses(response or [])}
    arguments, how = (
        read_arguments(args),
        {"wait": not no_wait, "idempotency_key": key, "on_behalf_of": on_behalf_of, "on_step": _show_step},
    )
    examples = examples_of(example, example_files, encoding=encoding, sheet=sheet)
    _carry_out(lambda library: library.request(text, examples, arguments, **given, **how), no_wait, as_json)


@app.command()
def repair(
    name: str,
    execution: Annotated[str | None, typer.Option(metavar="ID", help="The call that went wrong.")] = None,
    expect: Annotated[str | None, typer.Option(metavar="VALUE", help="What it should have given.")] = None,
    example: Examples = None,
    example_files: ExampleFiles = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    note: Annotated[str | None, typer.Option(help="What should change, in words.")] = None,
    no_wait: NoWait = False,
    as_json: AsJson = False,
) -> None:
    """Have a draft written that gets a call right. By default, that is the last call that failed."""
    given = {"execution": execution, "note": note, "wait": not no_wait, "on_step": _show_step}
    expected = {} if expect is None else {"expect": _literal_or_text(expect)}

    def ask(library: Any) -> object:
        examples = examples_of(
            example, example_files, lambda: library.get(name), encoding=encoding, sheet=sheet
        )
        return library.repair(name, examples or None, **given, **expected)

    _carry_out(ask, no_wait, as_json)


@app.command()
def grow(
    person: Annotated[str, typer.Argument(help='Such as "a bookkeeper at a small firm".')],
    count: Annotated[int, typer.Option("--count", "-n", help="How many tasks.")] = 5,
    no_wait: NoWait = False,
    as_json: AsJson = False,
) -> None:
    """Invent a person's tasks and request each, within one budget."""
    _carry_out(
        lambda library: library.grow(person, count, wait=not no_wait, on_step=_show_step), no_wait, as_json
    )


@app.command()
def describe(name: Annotated[str | None, typer.Argument()] = None, as_json: AsJson = False) -> None:
    """Have descriptions written, as drafts: for one function, or for all that have none."""
    with opened() as library:
        page = emit(
            {"items": library.describe(name, on_step=_show_step), "next": None},
            as_json,
            render_requests.descriptions,
        )
    if failed := [record for record in page["items"] if record["error"]]:
        raise FunctionzError(
            f"{len(failed)} could not be described. {failed[0]['target']}: {failed[0]['error']}"
        )


@app.command()
def teach(
    name: str,
    text: Annotated[str | None, typer.Argument(help="A request that the function serves.")] = None,
    forget: Annotated[bool, typer.Option("--forget", help="Unlearn it instead.")] = False,
    as_json: AsJson = False,
) -> None:
    """Tell search which requests a function serves, and list those that it has learnt."""
    with opened() as library:
        emit(
            {"items": library.teach(name, text, forget=forget), "next": None},
            as_json,
            render_requests.phrasings,
        )


@app.command()
def tidy(
    unused_since: Annotated[
        str, typer.Option(metavar="T", help="With no call since then, it is unused.")
    ] = "90d",
    as_json: AsJson = False,
) -> None:
    """Propose merging functions that behave alike, and retiring unused ones. Nothing is changed."""
    with opened() as library:
        emit(
            {"items": library.tidy(unused_since=unused_since), "next": None},
            as_json,
            render_requests.proposals,
        )


@app.command()
def stats(
    since: When = None,
    by: Annotated[str, typer.Option(help="day, week or month.")] = "day",
    as_json: AsJson = False,
) -> None:
    """Show the reuse rate, and model calls and cost per request, over time."""
    with opened() as library:
        emit(library.stats(since=since, by=by), as_json, render_requests.stats)

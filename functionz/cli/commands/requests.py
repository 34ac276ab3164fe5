"""Commands that grow the library, by having functions reused, written or repaired."""

import os
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer

from functionz import limits
from functionz.cli.arguments import read_arguments, read_examples
from functionz.cli.backend import Backend, open_library, server_url
from functionz.cli.console import emit, note, program
from functionz.cli.options import (
    Arguments,
    AsJson,
    Encoding,
    ExampleFiles,
    Examples,
    IdempotencyKey,
    NoWait,
    OnBehalfOf,
    Sheet,
)
from functionz.cli.render.executions import print_queued
from functionz.cli.render.requests import note_step, print_request
from functionz.errors import FunctionzError, InvalidInput, Unconfined
from functionz.tables import decode
from functionz.values.display import brief
from functionz.values.json_form import Document, record_to_json
from functionz.values.literals import parse_literal

app = typer.Typer()

_RESPONSE_FILE_BYTES = 4 * limits.EXAMPLES_BYTES


def _repeatable(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=f"{help} Repeatable.")


@app.command()
def request(
    text: Annotated[str, typer.Argument(help="What is wanted, in words.")],
    typed_examples: Examples = None,
    example_files: ExampleFiles = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    args: Arguments = None,
    file: Annotated[list[str] | None, _repeatable("PATH", "A file that the request is about.")] = None,
    network: Annotated[list[str] | None, _repeatable("HOST", "A host that a new function may reach.")] = None,
    secret: Annotated[list[str] | None, _repeatable("NAME", "A secret that a new function may use.")] = None,
    response: Annotated[
        list[str] | None, _repeatable("URL=FILE", "What a URL answers, to test with.")
    ] = None,
    no_wait: NoWait = False,
    idempotency_key: IdempotencyKey = None,
    on_behalf_of: OnBehalfOf = None,
    as_json: AsJson = False,
) -> None:
    """Ask for a capability: reuse a function, or have one written and tested."""
    if (encoding or sheet) and not example_files:
        raise InvalidInput("--encoding and --sheet go with --examples. A function reads its --file itself.")
    responses = _read_responses(response or [])
    arguments = read_arguments(args)
    examples = read_examples(typed_examples, example_files, encoding=encoding, sheet=sheet)

    def submit(library: Backend) -> object:
        return library.request(
            text,
            examples,
            arguments,
            files=file,
            network=network,
            secrets=secret,
            responses=responses,
            wait=not no_wait,
            idempotency_key=idempotency_key,
            on_behalf_of=on_behalf_of,
            on_step=note_step,
        )

    _run_request(submit, no_wait=no_wait, as_json=as_json)


def _read_responses(pairs: list[str]) -> dict[str, str]:
    """Return, for each `URL=FILE`, the file's text under the URL."""
    responses = {}
    for pair in pairs:
        # Split at the last sign, since a URL's query holds some too.
        url, equals_sign, path = pair.rpartition("=")
        if not equals_sign:
            raise InvalidInput(f"Write --response as URL=FILE, not as {brief(pair)}.")
        try:
            with open(os.path.expanduser(path), "rb") as file:
                responses[url] = decode(file.read(_RESPONSE_FILE_BYTES))
        except (OSError, ValueError) as error:
            reason = error.strerror if isinstance(error, OSError) else "it is not text in UTF-8"
            raise InvalidInput(f"The response in {path} cannot be read: {reason}.") from None
    return responses


@app.command()
def repair(
    name: str,
    execution: Annotated[str | None, typer.Option(metavar="ID", help="The call that went wrong.")] = None,
    expect: Annotated[str | None, typer.Option(metavar="VALUE", help="What it should have given.")] = None,
    typed_examples: Examples = None,
    example_files: ExampleFiles = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    note: Annotated[str | None, typer.Option(help="What should change, in words.")] = None,
    no_wait: NoWait = False,
    as_json: AsJson = False,
) -> None:
    """Have a draft written that gets a call right. By default, that is the last call that failed."""
    options: dict[str, Any] = {
        "execution": execution,
        "note": note,
        "wait": not no_wait,
        "on_step": note_step,
    }
    # None is a result that can be expected, so an expectation that is not stated is left out.
    if expect is not None:
        options["expect"] = _literal_or_text(expect)

    def submit(library: Backend) -> object:
        examples = read_examples(
            typed_examples, example_files, lambda: library.get(name), encoding=encoding, sheet=sheet
        )
        return library.repair(name, examples or None, **options)

    _run_request(submit, no_wait=no_wait, as_json=as_json)


def _literal_or_text(text: str) -> object:
    try:
        return parse_literal(text)
    except ValueError:
        return text


@app.command()
def grow(
    person: Annotated[str, typer.Argument(help='Such as "a bookkeeper at a small firm".')],
    count: Annotated[int, typer.Option("--count", "-n", help="How many tasks.")] = 5,
    no_wait: NoWait = False,
    as_json: AsJson = False,
) -> None:
    """Invent a person's tasks and request each, within one budget."""

    def submit(library: Backend) -> object:
        return library.grow(person, count, wait=not no_wait, on_step=note_step)

    _run_request(submit, no_wait=no_wait, as_json=as_json)


def _run_request(submit: Callable[[Backend], object], *, no_wait: bool, as_json: bool) -> None:
    """Submit a request, print its answer, and raise if it has failed.

    On a machine that cannot confine the model's code, the person at the terminal may allow a second try without.
    """
    record = _submit_with_settings(submit)
    if record["error_code"] == Unconfined.code and sys.stdin.isatty() and not server_url():
        note(record["error"], "yellow")
        if typer.confirm("Run the model's code unconfined, for this request only?", err=True):
            record = _submit_with_settings(submit, allow_unconfined=True)

    emit(record, as_json, print_queued if no_wait else print_request)
    is_in_doubt = record["model_calls"] and not record["verified"] and not record["tasks"]
    if is_in_doubt and not as_json:
        note(f"See what the model wrote with: {program()} trace {record['id']} --prompts")
    if record["error"]:
        raise FunctionzError(record["error"], execution_id=record["execution_id"])


def _submit_with_settings(submit: Callable[[Backend], object], **settings: Any) -> Document:
    with open_library(**settings) as library:
        record: Document = record_to_json(submit(library))
    return record

"""Commands that grow the library, by having functions reused, written, corrected or repaired."""

import os
from functools import partial
from typing import Annotated, Any

import typer

from functionz import limits
from functionz.cli.arguments import read_arguments, read_examples
from functionz.cli.backend import Backend
from functionz.cli.conversation import Conversation
from functionz.cli.options import (
    Arguments,
    AsJson,
    Encoding,
    ExampleFiles,
    Examples,
    IdempotencyKey,
    NoWait,
    OnBehalfOf,
    OutFolder,
    Sheet,
)
from functionz.cli.render.requests import note_step
from functionz.errors import InvalidInput
from functionz.tables import decode
from functionz.values.display import brief
from functionz.values.literals import parse_literal

app = typer.Typer()

_RESPONSE_FILE_BYTES = 4 * limits.EXAMPLES_BYTES


def _repeatable(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=f"{help} Repeatable.")


Docs = Annotated[
    list[str] | None, _repeatable("FILE", "A text for the writer, such as an API's description.")
]


@app.command()
def request(
    text: Annotated[str, typer.Argument(help="What is wanted, in words.")],
    typed_examples: Examples = None,
    example_files: ExampleFiles = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    args: Arguments = None,
    function: Annotated[
        str | None, typer.Option(metavar="NAME", help="Change this function, in a new draft version.")
    ] = None,
    retry: Annotated[
        bool, typer.Option("--retry", help="Try even if this request has failed before.")
    ] = False,
    file: Annotated[list[str] | None, _repeatable("PATH", "A file that the request is about.")] = None,
    doc: Docs = None,
    out: OutFolder = None,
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

    def submit(library: Backend) -> object:
        get_function = partial(library.get, function) if function else None
        examples = read_examples(typed_examples, example_files, get_function, encoding=encoding, sheet=sheet)
        return library.request(
            text,
            examples,
            arguments,
            function=function,
            retry=retry,
            files=file,
            docs=doc,
            network=network,
            secrets=secret,
            responses=responses,
            wait=not no_wait,
            idempotency_key=idempotency_key,
            on_behalf_of=on_behalf_of,
            on_step=note_step,
        )

    Conversation(no_wait, as_json, out, file, on_behalf_of).run(submit)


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
def reply(
    request_id: Annotated[str, typer.Argument(metavar="ID", help="The request to reply to.")],
    text: Annotated[str | None, typer.Argument(help="What should be different, in words.")] = None,
    typed_examples: Examples = None,
    example_files: ExampleFiles = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    args: Arguments = None,
    yes: Annotated[bool, typer.Option("--yes", help="The results that were shown are right.")] = False,
    file: Annotated[list[str] | None, _repeatable("PATH", "One of the request's files, once more.")] = None,
    doc: Docs = None,
    out: OutFolder = None,
    no_wait: NoWait = False,
    idempotency_key: IdempotencyKey = None,
    on_behalf_of: OnBehalfOf = None,
    as_json: AsJson = False,
) -> None:
    """Answer a request's question, correct its answer, or give the arguments that it lacked."""
    arguments = read_arguments(args)
    examples = read_examples(typed_examples, example_files, encoding=encoding, sheet=sheet)

    def submit(library: Backend) -> object:
        return library.reply(
            request_id,
            text=text,
            examples=examples,
            arguments=arguments,
            yes=yes,
            files=file,
            docs=doc,
            wait=not no_wait,
            idempotency_key=idempotency_key,
            on_behalf_of=on_behalf_of,
            on_step=note_step,
        )

    Conversation(no_wait, as_json, out, file, on_behalf_of).run(submit)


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

    Conversation(no_wait, as_json).run(submit)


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

    Conversation(no_wait, as_json).run(submit)

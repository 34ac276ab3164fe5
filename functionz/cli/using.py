"""Commands that ask for, add, find and call functions."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from functionz import limits
from functionz.cli import render
from functionz.cli.backend import (
    Arguments,
    Examples,
    Files,
    Force,
    opened,
    read_arguments,
    refuse_files,
    server_url,
)
from functionz.cli.console import AsJson, emit, note, say, value_text
from functionz.errors import FunctionzError, InvalidArguments, InvalidInput, Unconfined
from functionz.spec.names import Reference
from functionz.spec.values import Json, brief, record_to_json

app = typer.Typer()


def _show_step(step: object) -> None:
    note(render.step_text(record_to_json(step)))


@app.command()
def request(
    text: Annotated[str, typer.Argument(help="What is wanted, in words.")],
    example: Examples = None,
    args: Arguments = None,
    file: Files = None,
    as_json: AsJson = False,
) -> None:
    """Ask for a capability: reuse a function, or have one written and tested."""
    refuse_files(file)

    def ask(**settings: Any) -> Json:
        with opened(**settings) as library:
            return record_to_json(
                library.request(text, example or [], read_arguments(args), on_step=_show_step)
            )

    record = ask()
    if record["error_code"] == Unconfined.code and sys.stdin.isatty() and not server_url():
        note(record["error"], "yellow")
        if typer.confirm("Run the model's code unconfined, for this request only?", err=True):
            record = ask(allow_unconfined=True)
    emit(record, as_json, render.request)
    if record["error"]:
        raise FunctionzError(record["error"], execution_id=record["execution_id"])


@app.command()
def add(
    path: Annotated[Path, typer.Argument(metavar="FILE", help="A Python file, or - for standard input.")],
    name: Annotated[str | None, typer.Option(help="Add one function only, under this name.")] = None,
    example: Examples = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Add the public functions of a file. The file is read, not run."""
    try:
        with sys.stdin.buffer if str(path) == "-" else path.open("rb") as stream:
            source = stream.read(limits.SOURCE_BYTES + 1)
    except OSError as error:
        raise InvalidInput(f"{path} cannot be read: {error.strerror}.") from None
    with opened() as library:
        changes = library.add_all(source, name=name, examples=example or None, force=force)
    if as_json:
        emit(changes[0] if len(changes) == 1 else {"items": changes, "next": None}, True, render.change)
    for change in () if as_json else changes:
        emit(change, False, render.change)


@app.command()
def search(
    text: str,
    limit: Annotated[int, typer.Option(help="How many to show.")] = 10,
    as_json: AsJson = False,
) -> None:
    """Find functions by meaning."""
    with opened() as library:
        emit({"items": library.search(text, limit), "next": None}, as_json, render.hits)


@app.command()
def call(
    name: Annotated[str, typer.Argument(help="NAME, or NAME@N for an approved version.")],
    pairs: Annotated[list[str] | None, typer.Argument(metavar="[KEY=VALUE]...")] = None,
    args: Arguments = None,
    preview: Annotated[bool, typer.Option("--preview", help="Run a draft that is not approved yet.")] = False,
    file: Files = None,
    out: Annotated[str | None, typer.Option(hidden=True)] = None,
    as_json: AsJson = False,
) -> None:
    """Run a function in the sandbox, and print its result."""
    from functionz.spec.arguments import from_text, parameter_schema

    refuse_files(file, out)
    arguments = read_arguments(args) or {}
    with opened() as library:
        schema: Json = {"properties": {}, "additionalProperties": False}
        # If there is no schema to be had, the call itself says why, and its refusal is recorded.
        with suppress(FunctionzError):
            if pairs:
                function = record_to_json(library.get(name))
                if preview and function["drafts"] and not Reference.parse(name).version:
                    function = record_to_json(library.get(f"{name}@{function['drafts'][-1]}"))
                schema = function["input_schema"]
        for pair in pairs or ():
            key, equals, text = pair.partition("=")
            if not equals or key in arguments:
                fault = "is given twice" if equals else "has no name"
                raise InvalidArguments(
                    f"The argument {brief(pair, 60)} {fault}. Write each once, as key=value."
                )
            arguments[key] = from_text(text, parameter_schema(schema, key))
        emit(library.run(name, arguments, preview=preview), as_json, _result)


def _result(run: Json) -> None:
    if run["output"]:
        note(run["output"].removesuffix("\n"))
    if not run["approved"]:
        note("This is a preview of a draft that is not approved.", "yellow")
    say(run["result"] if isinstance(run["result"], str) else value_text(run["result"]))

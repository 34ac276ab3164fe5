"""Commands that add, find and call functions."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from functionz import limits
from functionz.cli import render
from functionz.cli.backend import (
    Arguments,
    Behalf,
    Examples,
    Force,
    Key,
    NoWait,
    named,
    opened,
    read_arguments,
)
from functionz.cli.console import AsJson, emit, note, say, value_text
from functionz.cli.deciding import Out, save_files
from functionz.errors import FunctionzError, InvalidInput
from functionz.spec.names import Reference
from functionz.spec.values import Json, record_to_json

app = typer.Typer()


_SOURCE = typer.Argument(metavar="FILE", help="A Python file, or - for standard input.")


def _read_source(path: Path) -> bytes:
    try:
        with sys.stdin.buffer if str(path) == "-" else path.open("rb") as stream:
            return stream.read(limits.SOURCE_BYTES + 1)
    except OSError as error:
        raise InvalidInput(f"{path} cannot be read: {error.strerror}.") from None


@app.command()
def add(
    path: Annotated[Path | None, _SOURCE] = None,
    name: Annotated[str | None, typer.Option(help="Add one function only, under this name.")] = None,
    example: Examples = None,
    force: Force = False,
    pack: Annotated[str | None, typer.Option(help="In place of a file: starter.")] = None,
    workspace: Annotated[
        str | None, typer.Option(metavar="DIR", help="The folder for a pack's files.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Add the public functions of a file. The file is read, not run."""
    if (path is None) == (pack is None) or (workspace if path else name or example):
        raise InvalidInput(
            "Give a FILE, perhaps with --name or --example; or --pack, perhaps with --workspace."
        )
    source = _read_source(path) if path else b""
    with opened() as library:
        changes = (
            library.add_all(source, name=name, examples=example or None, force=force)
            if pack is None
            else library.add_pack(pack, workspace=workspace)
        )
    if as_json:
        emit(changes[0] if len(changes) == 1 else {"items": changes, "next": None}, True, render.change)
    for change in () if as_json else changes:
        emit(change, False, render.change)


@app.command()
def edit(
    name: Annotated[str, typer.Argument(metavar="NAME[@N]")],
    path: Annotated[Path, _SOURCE],
    example: Examples = None,
    as_json: AsJson = False,
) -> None:
    """Make a new draft from a version and a file. It keeps the version's options and examples."""
    source = _read_source(path)
    with opened() as library:
        emit(library.edit(name, source, examples=example or None), as_json, render.change)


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
    file: Annotated[
        list[str] | None, typer.Option(metavar="PARAM=PATH", help="Hand in a file. Repeatable.")
    ] = None,
    out: Out = None,
    no_wait: NoWait = False,
    key: Key = None,
    on_behalf_of: Behalf = None,
    as_json: AsJson = False,
) -> None:
    """Run a function in the sandbox, and print its result."""
    from functionz.spec.arguments import from_text, parameter_schema

    if no_wait and (preview or out):
        raise InvalidInput(
            "--no-wait goes with neither --preview nor --out. Later, use `execution ID --out DIR`."
        )
    files = named(file or [], "--file PARAM=PATH", ())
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
        for parameter, text in named(pairs or [], "key=value", arguments).items():
            arguments[parameter] = from_text(text, parameter_schema(schema, parameter))
        if no_wait:
            emit(
                library.submit(name, arguments, files=files, idempotency_key=key, on_behalf_of=on_behalf_of),
                as_json,
                render.queued,
            )
        else:
            run = emit(
                library.run(
                    name,
                    arguments,
                    files=files,
                    preview=preview,
                    idempotency_key=key,
                    on_behalf_of=on_behalf_of,
                ),
                as_json,
                _result,
            )
            save_files(library, run["execution_id"], run["files"], out)


def _result(run: Json) -> None:
    if run["output"]:
        note(run["output"].removesuffix("\n"))
    if not run["approved"]:
        note("This is a preview of a draft that is not approved.", "yellow")
    say(run["result"] if isinstance(run["result"], str) else value_text(run["result"]))

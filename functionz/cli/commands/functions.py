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
    Encoding,
    ExampleFiles,
    Examples,
    Force,
    Key,
    NoWait,
    Sheet,
    examples_of,
    named,
    opened,
    read_arguments,
)
from functionz.cli.commands.executions import Out, save_files
from functionz.cli.console import AsJson, emit, note, say, value_text
from functionz.definitions.names import Reference
from functionz.errors import FunctionzError, InvalidInput
from functionz.values.json_form import Json, record_to_json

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
    path: Annotated[
        Path | None, typer.Argument(help="A Python file, a folder, or - for standard input.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="Add one function only, under this name.")] = None,
    example: Examples = None,
    example_files: ExampleFiles = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    force: Force = False,
    pack: Annotated[str | None, typer.Option(help="In place of a file: starter.")] = None,
    workspace: Annotated[
        str | None, typer.Option(metavar="DIR", help="The folder for a pack's files.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Add the public functions of a file or a folder. It is read, not run."""
    is_folder, picks = path is not None and path.is_dir(), name or example or example_files
    if (path is None) == (pack is None) or (workspace and path) or (picks and (pack or is_folder)):
        raise InvalidInput(
            "Give a FILE, perhaps with --name or --example; a folder; or --pack, perhaps with --workspace."
        )
    source = _read_source(path) if path and (picks or str(path) == "-") else b""
    examples = examples_of(
        example, example_files, lambda: _defined(source, name), encoding=encoding, sheet=sheet
    )
    added: Json
    with opened() as library:
        if pack is not None:
            added = {"items": library.add_pack(pack, workspace=workspace)}
        elif picks:
            added = {"items": library.add_all(source, name=name, examples=examples or None, force=force)}
        else:
            added = library.add_files({"-": source} if str(path) == "-" else str(path), force=force)
    added = {"next": None, "skipped": []} | record_to_json(added)
    if as_json and len(added["items"]) == 1 and not is_folder:
        added = added["items"][0] | ({"skipped": added["skipped"]} if added["skipped"] else {})
    emit(added, as_json, render.added)


def _defined(source: bytes, name: str | None) -> object:
    from functionz.definitions.definition import define

    return define(source, {"name": name})


@app.command()
def edit(
    name: Annotated[str, typer.Argument(metavar="NAME[@N]")],
    path: Annotated[Path, _SOURCE],
    example: Examples = None,
    example_files: ExampleFiles = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    as_json: AsJson = False,
) -> None:
    """Make a new draft from a version and a file. It keeps the version's options and examples."""
    source = _read_source(path)
    with opened() as library:
        examples = examples_of(
            example,
            example_files,
            lambda: _defined(source, Reference.parse(name).name),
            encoding=encoding,
            sheet=sheet,
        )
        emit(library.edit(name, source, examples=examples or None), as_json, render.change)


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
    each: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Call once for each row of CSV, .xlsx, JSON or JSON Lines."),
    ] = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    format: Annotated[str | None, typer.Option(help="With --each: print the rows as csv or jsonl.")] = None,
    out: Out = None,
    no_wait: NoWait = False,
    key: Key = None,
    on_behalf_of: Behalf = None,
    as_json: AsJson = False,
) -> None:
    """Run a function in the sandbox, and print its result."""
    from functionz.definitions.arguments import from_text, parameter_schema
    from functionz.values.rows import by_parameter, read_arguments_by_row

    if no_wait and (preview or out):
        raise InvalidInput(
            "--no-wait goes with neither --preview nor --out. Later, use `execution ID --out DIR`."
        )
    if (each and out) or (format and (not each or as_json or format not in ("csv", "jsonl"))):
        raise InvalidInput(
            "--each does not go with --out. --format is csv or jsonl, and goes with --each alone."
        )
    if (encoding or sheet) and not each:
        raise InvalidInput("--encoding and --sheet go with --each. A function reads its --file itself.")
    files = named(file or [], "--file PARAM=PATH", ())
    arguments = read_arguments(args) or {}
    with opened() as library:
        schema: Json = {"properties": {}, "additionalProperties": False}
        # If there is no schema to be had, the call itself says why, and its refusal is recorded.
        with suppress(*(() if each else (FunctionzError,))):
            if pairs or each or str(args).startswith("@"):
                function = record_to_json(library.get(name))
                if preview and function["drafts"] and not Reference.parse(name).version:
                    function = record_to_json(library.get(f"{name}@{function['drafts'][-1]}"))
                schema = function["input_schema"]
        arguments = by_parameter(arguments, schema) if str(args).startswith("@") else arguments
        for parameter, text in named(pairs or [], "key=value", arguments).items():
            arguments[parameter] = from_text(text, parameter_schema(schema, parameter))

        def send(given: Json, once: str | None) -> Json:
            how: Json = {"files": files, "idempotency_key": once, "on_behalf_of": on_behalf_of}
            return record_to_json(
                library.submit(name, given, **how)
                if no_wait
                else library.run(name, given, preview=preview, **how)
            )

        if each:
            from functionz.cli.batch_calls import call_each, with_arguments

            rows = read_arguments_by_row(each, schema, [*arguments, *files], encoding, sheet)
            whole = with_arguments(rows, arguments, key)
            call_each(rows, lambda row: send(*whole(row)), format, as_json, no_wait)
        elif no_wait:
            emit(send(arguments, key), as_json, render.queued)
        else:
            run = emit(send(arguments, key), as_json, _result)
            save_files(library, run["execution_id"], run["files"], out)


def _result(run: Json) -> None:
    if run["output"]:
        note(run["output"].removesuffix("\n"))
    if not run["approved"]:
        note("This is a preview of a draft that is not approved.", "yellow")
    say(run["result"] if isinstance(run["result"], str) else value_text(run["result"]))

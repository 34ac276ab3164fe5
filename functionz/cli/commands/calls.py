"""The command that calls a function, once or for each row of a file."""

from collections.abc import Generator
from contextlib import suppress
from typing import Annotated

import typer

from functionz.cli.arguments import input_schema_of, read_arguments, read_pairs, with_pairs
from functionz.cli.backend import open_library, server_url
from functionz.cli.console import emit, note, result_text, say
from functionz.cli.options import (
    Arguments,
    AsJson,
    Encoding,
    IdempotencyKey,
    NoWait,
    OnBehalfOf,
    OutFolder,
    Sheet,
)
from functionz.cli.render.executions import print_queued
from functionz.cli.result_files import note_unsaved_files, save_files
from functionz.engine.row_calls import call_in_turn
from functionz.errors import FunctionzError, InvalidInput
from functionz.records.executions import MapItem
from functionz.values.json_form import Document, Json, Schema, record_to_json

app = typer.Typer()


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
    out: OutFolder = None,
    no_wait: NoWait = False,
    idempotency_key: IdempotencyKey = None,
    on_behalf_of: OnBehalfOf = None,
    as_json: AsJson = False,
) -> None:
    """Run a function in the sandbox, and print its result."""
    from functionz.values.rows import by_parameter, read_arguments_by_row

    if no_wait and (preview or out):
        raise InvalidInput(
            "--no-wait goes with neither --preview nor --out. Later, use `execution ID --out DIR`."
        )
    is_format_allowed = each and not as_json and format in ("csv", "jsonl")
    if (each and out) or (format and not is_format_allowed):
        raise InvalidInput(
            "--each does not go with --out. --format is csv or jsonl, and goes with --each alone."
        )
    if (encoding or sheet) and not each:
        raise InvalidInput("--encoding and --sheet go with --each. A function reads its --file itself.")

    files = read_pairs(file or [], "--file PARAM=PATH")
    arguments = read_arguments(args) or {}
    has_arguments_file = args is not None and args.startswith("@")

    with open_library() as library:
        schema: Schema = {"properties": {}, "additionalProperties": False}
        if each:
            schema = input_schema_of(library, name, preview)
        elif pairs or has_arguments_file:
            # If there is no schema to be had, the call itself says why, and its refusal is recorded.
            with suppress(FunctionzError):
                schema = input_schema_of(library, name, preview)
        if has_arguments_file:
            arguments = by_parameter(arguments, schema)
        arguments = with_pairs(arguments, pairs or [], schema)

        def send(call_arguments: dict[str, Json], call_key: str | None) -> Document:
            options: Document = {"files": files, "idempotency_key": call_key, "on_behalf_of": on_behalf_of}
            answer: object
            if no_wait:
                answer = library.submit(name, call_arguments, **options)
            else:
                answer = library.run(name, call_arguments, preview=preview, **options)
            document: Document = record_to_json(answer)
            return document

        def send_row(row: dict[str, Json], row_key: str | None) -> MapItem:
            answer = send(row, row_key)
            # A call answers with its result, and a queued call with its execution's record.
            return MapItem(answer["result"], None, None, answer.get("execution_id") or answer["id"])

        def call_each(rows: list[dict[str, Json]]) -> Generator[MapItem, None, None]:
            # A server gets the rows in several requests, and could not number equal rows across those.
            needs_own_keys = idempotency_key is not None and server_url()
            if files or preview or no_wait or needs_own_keys:
                yield from call_in_turn(rows, arguments, idempotency_key, send_row)
            else:
                yield from library.imap(
                    name, rows, arguments, idempotency_key=idempotency_key, on_behalf_of=on_behalf_of
                )

        if each:
            from functionz.cli.batch_calls import BatchCall

            rows = read_arguments_by_row(each, schema, [*arguments, *files], encoding=encoding, sheet=sheet)
            batch = BatchCall(rows, arguments, call_each)
            batch.run(format=format, as_json=as_json, is_queued=no_wait)
        elif no_wait:
            emit(send(arguments, idempotency_key), as_json, print_queued)
        else:
            run = emit(send(arguments, idempotency_key), as_json, _print_result)
            if out:
                save_files(library, run["execution_id"], run["files"], out)
            else:
                note_unsaved_files(run["execution_id"], run["files"])


def _print_result(run: Document) -> None:
    if run["output"]:
        note(run["output"].removesuffix("\n"))
    if not run["approved"]:
        note("This is a preview of a draft that is not approved.", "yellow")
    say(result_text(run["result"]))

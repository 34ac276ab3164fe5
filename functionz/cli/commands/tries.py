"""The command with which a reviewer runs a draft once with its grants."""

from typing import Annotated

import typer

from functionz.cli.arguments import input_schema_of, read_arguments, with_pairs
from functionz.cli.backend import open_library
from functionz.cli.console import emit, note, print_warnings, program, say, value_text
from functionz.cli.options import Arguments, AsJson, NameOrVersion
from functionz.cli.render.requests import function_label, note_step, print_request
from functionz.errors import FunctionzError
from functionz.values.display import shorten
from functionz.values.examples import Example
from functionz.values.json_form import Document

app = typer.Typer()

_BODY_CHARS = 600


@app.command("try")
def try_draft(
    name: NameOrVersion,
    pairs: Annotated[list[str] | None, typer.Argument(metavar="[KEY=VALUE]...")] = None,
    args: Arguments = None,
    keep: Annotated[bool, typer.Option("--keep", help="Keep the responses as the draft's test.")] = False,
    no_repair: Annotated[
        bool, typer.Option("--no-repair", help="Do not send a failure to the model.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Run a draft once with its grants, so that it really acts on the outside. Read its code first."""
    arguments = read_arguments(args)
    with open_library() as library:
        if pairs:
            arguments = with_pairs(arguments or {}, pairs, input_schema_of(library, name, preview=True))
        answer = library.try_draft(name, arguments, keep=keep, repair=not no_repair, on_step=note_step)
    tried = emit(answer, as_json, _print_try)
    if tried["error"]:
        raise FunctionzError(tried["error"])


def _print_try(tried: Document) -> None:
    call = Example(kwargs=tried["arguments"]).call_text(function_label(tried))
    say(f"Tried {call}, as execution {tried['execution_id']}.")
    for exchange in tried["exchanges"]:
        say(f"  {exchange['method']} {exchange['url']} -> {exchange['status']}")
        say(f"    {shorten(value_text(exchange['body']), _BODY_CHARS)}", "dim")
    print_warnings(tried["warnings"])
    if not tried["error"]:
        say(f"Result: {value_text(tried['result'])}", "bold green")
    if tried["kept_version"]:
        kept = f"{tried['function']}@{tried['kept_version']}"
        say(
            f"{kept} has this call as an example, with its responses. Approve it with: {program()} approve {kept}"
        )
    if tried["repair"]:
        _print_repair(tried["repair"])


def _print_repair(repair: Document) -> None:
    if repair["function"] is None:
        note(f"The failure went back to the writer, in vain: {repair['error']}", "yellow")
        return
    say("The failure went back to the writer, which has written this.")
    print_request(repair)

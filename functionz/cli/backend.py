"""Chooses between the local library and a server, and reads what several commands take."""

import os
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

from functionz import limits
from functionz.errors import InvalidArguments, InvalidInput
from functionz.values.display import brief
from functionz.values.json_form import Json, record_to_json
from functionz.values.literals import parse_literal
from functionz.values.sizes import check_json_text

if TYPE_CHECKING:
    from functionz.client import Client, RemoteItems
    from functionz.library import Library
    from functionz.records.pages import Items

Arguments = Annotated[
    str | None, typer.Option("--args", metavar="JSON", help='Arguments by name: {"width": 2}, or @FILE.')
]
Examples = Annotated[
    list[str] | None, typer.Option("--example", "-e", help="Such as '100 -> 212'. Repeatable.")
]
ExampleFiles = Annotated[
    list[str] | None,
    typer.Option("--examples", metavar="FILE", help="In JSON, JSON Lines, CSV or .xlsx. Repeatable."),
]
Encoding = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The encoding of a file of rows or examples, such as cp1251."),
]
Sheet = Annotated[str | None, typer.Option(metavar="NAME", help="The sheet to read from a workbook.")]
Behalf = Annotated[
    str | None, typer.Option("--on-behalf-of", metavar="WHO", help="Whom the caller acts for.")
]
Force = Annotated[
    bool, typer.Option("--force", help="Go ahead even if examples or dependent functions break.")
]
NoWait = Annotated[
    bool, typer.Option("--no-wait", help="Queue it for a server or a worker, and print its identifier.")
]
Key = Annotated[
    str | None, typer.Option("--idempotency-key", metavar="KEY", help="A repeat gets the first answer.")
]


def server_url() -> str:
    return os.environ.get("FUNCTIONZ_URL", "").strip()


def check_local(command: str) -> None:
    if server_url():
        raise InvalidInput(f"`{command}` works only on the library's own machine. Unset FUNCTIONZ_URL.")


@contextmanager
def opened(**settings: Any) -> "Iterator[Library | Client]":
    """Imported here, so that `--help` needs no database and a remote command no SQLAlchemy."""
    library: Library | Client
    if url := server_url():
        from functionz import client

        library = client.Client(url, os.environ.get("FUNCTIONZ_TOKEN", "").strip())
    else:
        import functionz

        runtime = os.environ.get("FUNCTIONZ_EMBEDDING_RUNTIME", "").strip() or "onnx"
        library = functionz.Library(embedding_runtime=runtime, **settings)
    with closing(library):
        yield library


def whole(items: "Items[Any] | RemoteItems") -> Json:
    """Every page of a list, as one."""
    result = record_to_json(items.page(limits.PAGE_ITEMS))
    while result["next"]:
        page = record_to_json(items.page(limits.PAGE_ITEMS, result["next"]))
        result = {"items": result["items"] + page["items"], "next": page["next"]}
    return result


def read_arguments(text: str | None) -> dict[str, Any] | None:
    if text is None:
        return None
    what = text[1:] if text.startswith("@") else "--args"
    if text.startswith("@"):
        from functionz.values.rows import read_text

        text = read_text(what)
        check_json_text(text, what)
    try:
        arguments = parse_literal(text.lstrip("\ufeff"))
    except ValueError as error:
        raise InvalidArguments(f"""{what} is not JSON ({error}). Write it as '{{"width": 2}}'.""") from None
    if not isinstance(arguments, dict):
        raise InvalidArguments(
            f"""--args takes arguments by name, as in '{{"width": 2}}', not {brief(arguments, 60)}."""
        )
    return arguments


def examples_of(
    typed: list[str] | None,
    files: list[str] | None,
    function: Callable[[], Json] | None = None,
    *,
    encoding: str | None = None,
    sheet: str | None = None,
) -> list[Any]:
    """`function` gives the one that they are for, whose schemas say what a table's cells are."""
    if not files:
        return typed or []
    from functionz.values.rows import read_example_file

    found = record_to_json(function()) if function else {"input_schema": None, "output_schema": {}}
    read = (
        read_example_file(path, found["input_schema"], found["output_schema"], encoding, sheet)
        for path in files
    )
    return [*(typed or ()), *(example for examples in read for example in examples)]


def named(pairs: list[str], form: str, taken: Collection[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals or name in found or name in taken:
            fault = "is given twice" if equals else "has no name"
            raise InvalidArguments(f"The argument {brief(pair, 60)} {fault}. Write each once, as {form}.")
        found[name] = text
    return found

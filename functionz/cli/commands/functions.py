"""Commands that add, edit, find and show functions, and show how they are connected."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from functionz import limits
from functionz.cli.arguments import read_examples
from functionz.cli.backend import open_library
from functionz.cli.console import emit, print_json, print_table
from functionz.cli.options import AsJson, Encoding, ExampleFiles, Examples, Force, NameOrVersion, Sheet
from functionz.cli.pages import as_page, read_all_pages, read_fields
from functionz.cli.render.functions import (
    print_added,
    print_change,
    print_version,
    summary_text,
    version_state,
)
from functionz.definitions.names import Reference
from functionz.errors import InvalidInput
from functionz.values.json_form import Document, record_to_json

app = typer.Typer()

_EDGE_VERBS = {"calls": "calls", "after": "triggers", "after_failure": "on failure, triggers"}
# What the table of functions is made from.
_LISTED_FIELDS = ("name", "version", "status", "active", "retired", "paused", "description")

_STANDARD_INPUT = "-"


@app.command()
def add(
    path: Annotated[
        Path | None, typer.Argument(help="A Python file, a folder, or - for standard input.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="Add one function only, under this name.")] = None,
    typed_examples: Examples = None,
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
    is_folder = path is not None and path.is_dir()
    is_standard_input = str(path) == _STANDARD_INPUT
    has_name_or_examples = bool(name or typed_examples or example_files)
    if path is None:
        is_valid = pack is not None and not (pack and has_name_or_examples)
    else:
        is_valid = pack is None and not workspace and not (is_folder and has_name_or_examples)
    if not is_valid:
        raise InvalidInput(
            "Give a FILE, perhaps with --name or --example; a folder; or --pack, perhaps with --workspace."
        )

    # In the other cases, `add_files` reads the file or the folder itself.
    source = b""
    if path and (has_name_or_examples or is_standard_input):
        source = _read_source(path)
    examples = read_examples(
        typed_examples, example_files, lambda: _define(source, name), encoding=encoding, sheet=sheet
    )

    answer: object
    with open_library() as library:
        if pack is not None:
            answer = {"items": library.add_pack(pack, workspace=workspace)}
        elif has_name_or_examples:
            answer = {"items": library.add_all(source, name=name, examples=examples or None, force=force)}
        elif is_standard_input:
            answer = library.add_files({_STANDARD_INPUT: source}, force=force)
        else:
            answer = library.add_files(str(path), force=force)

    report = {"next": None, "skipped": []} | record_to_json(answer)
    if as_json and len(report["items"]) == 1 and not is_folder:
        print_json(_sole_change(report))
    else:
        emit(report, as_json, print_added)


def _sole_change(report: Document) -> Document:
    """Return the one version that was added, which `--json` prints without a list around it."""
    change: Document = report["items"][0]
    if report["skipped"]:
        return change | {"skipped": report["skipped"]}
    return change


@app.command()
def edit(
    name: Annotated[str, typer.Argument(metavar="NAME[@N]")],
    path: Annotated[Path, typer.Argument(metavar="FILE", help="A Python file, or - for standard input.")],
    typed_examples: Examples = None,
    example_files: ExampleFiles = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    as_json: AsJson = False,
) -> None:
    """Make a new draft from a version and a file. It keeps the version's options and examples."""
    source = _read_source(path)
    with open_library() as library:
        examples = read_examples(
            typed_examples,
            example_files,
            lambda: _define(source, Reference.parse(name).name),
            encoding=encoding,
            sheet=sheet,
        )
        emit(library.edit(name, source, examples=examples or None), as_json, print_change)


def _read_source(path: Path) -> bytes:
    """Read a file or standard input, up to one byte past the limit, so that the library refuses a longer one."""
    try:
        stream = sys.stdin.buffer if str(path) == _STANDARD_INPUT else path.open("rb")
        with stream:
            return stream.read(limits.SOURCE_BYTES + 1)
    except OSError as error:
        raise InvalidInput(f"{path} cannot be read: {error.strerror}.") from None


def _define(source: bytes, name: str | None) -> object:
    """Return the definition of a function that is not stored yet, for its schemas."""
    from functionz.definitions.reader import define

    return define(source, {"name": name})


@app.command()
def search(
    text: str,
    limit: Annotated[int, typer.Option(help="How many to show.")] = 10,
    as_json: AsJson = False,
) -> None:
    """Find functions by meaning."""
    with open_library() as library:
        emit(as_page(library.search(text, limit)), as_json, _print_hits)


def _print_hits(page: Document) -> None:
    rows = []
    for hit in page["items"]:
        state = "active" if hit["approved"] else "draft"
        rows.append((hit["name"], f"{hit['score']:.2f}", state, summary_text(hit)))
    print_table(("Name", "Score", "State", "Description"), rows, if_empty="There is nothing to search yet.")


@app.command("list")
def list_functions(
    include_all: Annotated[
        bool, typer.Option("--all", help="Include retired and rejected functions.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """List the functions."""
    with open_library() as library:
        functions = library.functions(all=include_all)
        if as_json:
            print_json(read_all_pages(functions))
        else:
            emit(read_fields(functions, _LISTED_FIELDS), as_json, _print_functions)


def _print_functions(page: Document) -> None:
    rows = [
        (function["name"], function["version"], version_state(function), summary_text(function))
        for function in page["items"]
    ]
    print_table(
        ("Name", "Version", "State", "Description"),
        rows,
        if_empty="The library is empty. Start with `functionz request` or `functionz add`.",
    )


@app.command()
def show(name: NameOrVersion, as_json: AsJson = False) -> None:
    """Show a function's code, examples and origin."""
    with open_library() as library:
        emit(library.get(name), as_json, print_version)


@app.command()
def graph(as_json: AsJson = False) -> None:
    """List which function calls or triggers which."""
    with open_library() as library:
        emit(as_page(library.graph()), as_json, _print_graph)


def _print_graph(page: Document) -> None:
    rows = [(edge["source"], _EDGE_VERBS[edge["kind"]], edge["target"]) for edge in page["items"]]
    print_table(("Function", "", "Function"), rows, if_empty="No function calls or triggers another.")

"""Commands that move functions, and whole libraries, to and from files."""

from pathlib import Path
from typing import Annotated

import typer

from functionz.cli import render
from functionz.cli.backend import check_local, opened
from functionz.cli.console import AsJson, emit, note, program, say, table
from functionz.values.json_form import Json

app = typer.Typer()
db = typer.Typer(help="Move the library between databases.", no_args_is_help=True)
Folder = Annotated[Path, typer.Argument(metavar="DIR")]


def _count(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'s' * (number != 1)}"


@app.command()
def export(folder: Folder, as_json: AsJson = False) -> None:
    """Write a .py file for each function, as a package that runs without functionz."""

    def show(done: Json) -> None:
        functions = sum(name not in ("__init__.py", "_functionz.py", "_tables.py") for name in done["files"])
        say(f"Exported {_count(functions, 'version')} to {folder}.")
        for name in done["removed"]:
            say(f"Removed {name}, which is no longer in use.")
        render.skipped(done)

    with opened() as library:
        emit(library.export(folder), as_json, show)


@app.command("import")
def import_files(
    folder: Folder,
    force: Annotated[bool, typer.Option("--force", help="Run no example, and check no dependent.")] = False,
    as_json: AsJson = False,
) -> None:
    """Take in what `export` wrote, with any edits. Drafts stay drafts."""
    with opened() as library:
        emit(library.import_files(folder, force=force), as_json, render.added)


def _move(move: Json) -> None:
    rows = (
        (
            f["name"],
            ", ".join(map(str, f["versions"])),
            f["active_version"] or "none",
            ", ".join(map(str, f["drafts"])),
        )
        for f in move["functions"]
    )
    table(("FUNCTION", "NEW VERSIONS", "ACTIVE", "DRAFTS"), rows, "It holds no function of its user's.")
    versions = sum(len(function["versions"]) for function in move["functions"])
    secrets, logs = _count(len(move["secrets"]), "secret"), _count(move["logs"], "log")
    counts = f"{_count(versions, 'version')}, {secrets} and {logs}"
    say(f"Would import {counts}. Nothing was changed." if move["dry_run"] else f"Imported {counts}.")
    if move["mapped"]:
        say(f"Ours take the place of {len(move['mapped'])} of BabyAGI's own functions.")
    render.skipped(move)
    for warning in move["warnings"]:
        note(f"Warning: {warning['subject']}: {warning['reason']}", "yellow")
    if any(function["drafts"] for function in move["functions"]) and not move["dry_run"]:
        say(f"Read the drafts with: {program()} review")


@app.command("import-babyagi")
def import_babyagi(
    database: Annotated[Path, typer.Argument(metavar="DB", help="BabyAGI's funztionz.db, or its folder.")],
    key_file: Annotated[
        Path | None, typer.Option(metavar="F", help="Default: encryption_key.json beside it.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Report, and change nothing.")] = False,
    as_json: AsJson = False,
) -> None:
    """Carry over BabyAGI's functions, versions, secrets and logs. Its files are only read."""
    from functionz.babyagi.database_reader import read_key

    key = read_key(database, key_file)
    with opened() as library:
        emit(library.import_babyagi(database, key=key, dry_run=dry_run), as_json, _move)


def _contents(backup: Json) -> str:
    kinds = {
        "version": "fz_versions",
        "secret": "fz_secrets",
        "token": "fz_tokens",
        "execution": "fz_executions",
    }
    return ", ".join(_count(backup["rows"][table], kind) for kind, table in kinds.items())


@app.command()
def backup(
    file: Annotated[
        Path | None, typer.Argument(help="A new file, or a folder. Default: this folder.")
    ] = None,
    without_key: Annotated[
        bool, typer.Option("--without-key", help="Leave out the key to the secrets.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Write the whole library to one file. A server may be running."""
    from functionz.library import Library

    def show(done: Json) -> None:
        say(f"{done['file']} holds {_contents(done)}.")
        holds = "It holds the key to the secrets, so keep it safe."
        note(holds if done["has_key"] else "It does not hold the key, and cannot be restored without that.")
        for warning in done["warnings"]:
            note(warning, "yellow")

    check_local("backup")
    with Library() as library:
        emit(library.backup(file, with_key=not without_key), as_json, show)


@app.command()
def restore(
    file: Path,
    replace: Annotated[bool, typer.Option("--replace", help="Replace a library that is not empty.")] = False,
    as_json: AsJson = False,
) -> None:
    """Put a backup in place, on SQLite or PostgreSQL. A server may be running."""
    from functionz.library import Library

    def show(done: Json) -> None:
        say(f"Restored {_contents(done)}.")
        for warning in done["warnings"]:
            note(warning, "yellow")

    check_local("restore")
    with Library() as library:
        emit(library.restore(file, replace=replace), as_json, show)


@db.command("copy")
def copy(
    url: Annotated[str, typer.Argument(help="Such as postgresql://user@host/name.")], as_json: AsJson = False
) -> None:
    """Copy the library to an empty database. Stop its servers first."""
    from functionz.library import Library

    def show(done: Json) -> None:
        say(f"{done['database']} holds {_contents(done)}.")
        note(
            "Set FUNCTIONZ_DATABASE_URL to it. Every machine needs this library's key, in FUNCTIONZ_SECRET_KEY."
        )

    check_local("db copy")
    with Library() as library:
        emit(library.copy_to(url), as_json, show)

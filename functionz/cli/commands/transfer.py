"""Commands that move functions, and whole libraries, to and from files."""

import json
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from functionz.cli.backend import open_library, open_local_library
from functionz.cli.console import (
    TableRow,
    counted,
    emit,
    note,
    print_diff,
    print_table,
    print_warnings,
    program,
    say,
)
from functionz.cli.options import AsJson
from functionz.cli.render.functions import print_added, print_skipped
from functionz.values.json_form import Document

app = typer.Typer()
db_group = typer.Typer(help="Move the library between databases.", no_args_is_help=True)

Folder = Annotated[Path, typer.Argument(metavar="DIR")]

# Every other file of an export holds one version.
_SUPPORT_FILES = ("__init__.py", "_functionz.py", "_tables.py")
_PLAN_VERBS = {
    "add": "add",
    "update": "update",
    "draft": "add a draft of",
    "pin": "add the pinned version",
    "retire": "retire",
}


@app.command()
def export(
    folder: Folder,
    skills: Annotated[
        bool, typer.Option("--skills", help="Write DIR/NAME/SKILL.md for coding agents.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Write a .py file for each function, as a package that runs without functionz."""
    with open_library() as library:
        emit(
            library.export(folder, skills=skills),
            as_json,
            partial(_print_export, folder=folder, skills=skills),
        )


def _print_export(report: Document, folder: Path, skills: bool) -> None:
    if skills:
        exported = counted(sum(path.endswith("/SKILL.md") for path in report["files"]), "skill")
    else:
        exported = counted(len(report["files"].keys() - _SUPPORT_FILES), "version")
    say(f"Exported {exported} to {folder}.")
    for name in report["removed"]:
        say(f"Removed {name}, which is no longer in use.")
    print_skipped(report)


@app.command()
def openapi(as_json: AsJson = False) -> None:
    """Print an OpenAPI document with a typed operation for each function, to generate a client from."""
    with open_library() as library:
        emit(library.openapi(), as_json, lambda document: print(json.dumps(document, indent=2)))


@app.command("import")
def import_files(
    folder: Folder,
    force: Annotated[bool, typer.Option("--force", help="Run no example, and check no dependent.")] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the plan, and change and run nothing.")
    ] = False,
    prune: Annotated[
        bool, typer.Option("--prune", help="Retire the functions that the folder lacks.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Take in what `export` wrote, with any edits. Drafts stay drafts."""
    with open_library() as library:
        report = library.import_files(folder, force=force, dry_run=dry_run, prune=prune)
    emit(report, as_json, _print_plan if dry_run else _print_import)


def _print_import(report: Document) -> None:
    print_added(report)
    for step in report.get("plan", ()):
        if step["action"] == "retire":
            say(f"{step['name']} is retired.")


def _print_plan(report: Document) -> None:
    changes = [step for step in report["plan"] if step["action"] != "unchanged"]
    for step in changes:
        say(f"Would {_PLAN_VERBS[step['action']]} {step['name']}", "bold")
        print_diff(step["diff"])
    print_warnings(step["warning"] for step in report["plan"] if step["warning"])
    print_skipped(report)
    unchanged = len(report["plan"]) - len(changes)
    say(
        f"{counted(len(changes), 'change')}, and {counted(unchanged, 'function')} unchanged. Nothing was changed."
    )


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
    with open_library() as library:
        emit(library.import_babyagi(database, key=key, dry_run=dry_run), as_json, _print_babyagi_import)


def _print_babyagi_import(report: Document) -> None:
    functions = report["functions"]
    print_table(
        ("FUNCTION", "NEW VERSIONS", "ACTIVE", "DRAFTS"),
        [_imported_function_row(function) for function in functions],
        if_empty="It holds no function of its user's.",
    )

    version_count = sum(len(function["versions"]) for function in functions)
    versions = counted(version_count, "version")
    secrets = counted(len(report["secrets"]), "secret")
    logs = counted(report["logs"], "log")
    if report["dry_run"]:
        say(f"Would import {versions}, {secrets} and {logs}. Nothing was changed.")
    else:
        say(f"Imported {versions}, {secrets} and {logs}.")

    if report["mapped"]:
        say(f"Ours take the place of {len(report['mapped'])} of BabyAGI's own functions.")
    print_skipped(report)
    print_warnings(f"{warning['subject']}: {warning['reason']}" for warning in report["warnings"])
    has_drafts = any(function["drafts"] for function in functions)
    if has_drafts and not report["dry_run"]:
        say(f"Read the drafts with: {program()} review")


def _imported_function_row(function: Document) -> TableRow:
    versions = ", ".join(str(number) for number in function["versions"])
    drafts = ", ".join(str(number) for number in function["drafts"])
    return function["name"], versions, function["active_version"] or "none", drafts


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
    with open_local_library("backup") as library:
        emit(library.backup(file, with_key=not without_key), as_json, _print_backup)


def _print_backup(report: Document) -> None:
    say(f"{report['file']} holds {_contents_text(report)}.")
    if report["has_key"]:
        note("It holds the key to the secrets, so keep it safe.")
    else:
        note("It does not hold the key, and cannot be restored without that.")
    for warning in report["warnings"]:
        note(warning, "yellow")


@app.command()
def restore(
    file: Path,
    replace: Annotated[bool, typer.Option("--replace", help="Replace a library that is not empty.")] = False,
    as_json: AsJson = False,
) -> None:
    """Put a backup in place, on SQLite or PostgreSQL. A server may be running."""
    with open_local_library("restore") as library:
        emit(library.restore(file, replace=replace), as_json, _print_restoration)


def _print_restoration(report: Document) -> None:
    say(f"Restored {_contents_text(report)}.")
    for warning in report["warnings"]:
        note(warning, "yellow")


@db_group.command("copy")
def copy(
    url: Annotated[str, typer.Argument(help="Such as postgresql://user@host/name.")], as_json: AsJson = False
) -> None:
    """Copy the library to an empty database. Stop its servers first."""
    with open_local_library("db copy") as library:
        emit(library.copy_to(url), as_json, _print_copy)


def _print_copy(report: Document) -> None:
    say(f"{report['database']} holds {_contents_text(report)}.")
    note("Set FUNCTIONZ_DATABASE_URL to it. Every machine needs this library's key, in FUNCTIONZ_SECRET_KEY.")


def _contents_text(report: Document) -> str:
    """Return how much a backup or a copy holds, from its count of each table's rows."""
    row_counts = report["rows"]
    counts = [
        counted(row_counts["fz_versions"], "version"),
        counted(row_counts["fz_secrets"], "secret"),
        counted(row_counts["fz_tokens"], "token"),
        counted(row_counts["fz_executions"], "execution"),
    ]
    return ", ".join(counts)

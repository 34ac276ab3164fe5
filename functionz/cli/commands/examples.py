"""The command that runs functions' examples."""

import os
from pathlib import Path
from typing import Annotated

import typer

from functionz.cli.backend import open_library
from functionz.cli.console import emit, say
from functionz.cli.options import AsJson
from functionz.values.json_form import Document

app = typer.Typer()


@app.command("test")
def run_examples(
    target: Annotated[
        str | None,
        typer.Argument(metavar="[NAME[@N]|DIR]", help="Or a file. Default: every active function."),
    ] = None,
    junit: Annotated[
        Path | None, typer.Option("--junit", metavar="FILE", help="Also write JUnit XML.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Run examples, and exit with 1 if one fails. A folder is tested in a throwaway library."""
    answer: object
    if target and _is_path(target):
        from functionz.library import Library

        answer = Library.test_files(target)
    else:
        with open_library() as library:
            answer = library.test(target)
    report = emit(answer, as_json, _print_report)
    if junit:
        from functionz.cli.junit import write_junit

        write_junit(report, junit)
    if not report["ok"]:
        raise typer.Exit(1)


def _is_path(target: str) -> bool:
    return os.path.isdir(target) or os.sep in target or target.endswith(".py")


def _print_report(report: Document) -> None:
    reported = set()
    for run in report["items"]:
        if run["verdict"] == "failed":
            say(f"FAIL  {run['subject']}: {run['message']}", "red")
        elif run["verdict"] == "skipped" and run["subject"] not in reported:
            # All of a function's examples are skipped for the same reason.
            reported.add(run["subject"])
            say(f"skip  {run['subject']}: {run['message']}", "dim")
    counts = f"{report['passed']:,} passed, {report['failed']:,} failed, {report['skipped']:,} skipped."
    say(counts, "bold green" if report["ok"] else "bold red")

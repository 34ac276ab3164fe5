"""Commands that list and review versions, and decide which are active."""

from typing import Annotated

import typer

from functionz.cli.backend import open_library
from functionz.cli.console import (
    emit,
    local_time,
    note,
    print_diff,
    print_fields,
    print_table,
    program,
    say,
    value_text,
)
from functionz.cli.options import AsJson, AuditNote, Force, NameOrVersion
from functionz.cli.pages import read_all_pages
from functionz.cli.render.functions import (
    print_change,
    print_version,
    version_label,
    version_state,
)
from functionz.cli.render.requests import expected_text
from functionz.records.phrases import author_text
from functionz.records.statuses import ExecutionStatus
from functionz.values.json_form import Document

app = typer.Typer()

_TEST_OUTCOMES = {True: "pass", False: "FAIL", None: "not run"}


@app.command()
def versions(name: str, as_json: AsJson = False) -> None:
    """List a function's versions."""
    with open_library() as library:
        emit(read_all_pages(library.versions(name)), as_json, _print_versions)


def _print_versions(page: Document) -> None:
    rows = []
    for version in page["items"]:
        state = version_state(version)
        added_at = local_time(version["created_at"])
        rows.append((version["version"], state, added_at, version["created_by"], version["signature"]))
    print_table(("Version", "State", "Added", "By", "Signature"), rows)


@app.command()
def review(
    name: Annotated[str | None, typer.Argument(metavar="[NAME[@N]]")] = None, as_json: AsJson = False
) -> None:
    """Show the drafts and high-risk calls that wait; or one draft, with its diff, tests and warnings."""
    with open_library() as library:
        if name is not None:
            emit(library.review(name), as_json, _print_review)
            return
        emit(read_all_pages(library.drafts()), as_json, _print_waiting_drafts)
        if not as_json:
            waiting_calls = library.executions(status=ExecutionStatus.AWAITING_CONFIRMATION.value)
            _print_waiting_calls(read_all_pages(waiting_calls))


def _print_waiting_drafts(page: Document) -> None:
    if not page["items"]:
        note("No draft is waiting for review.")
    for draft in page["items"]:
        print_version(draft)
        label = version_label(draft)
        say(f"Approve with: {program()} approve {label}")
        say(f"Reject with:  {program()} reject {label} --note WHY")
        say()


def _print_waiting_calls(page: Document) -> None:
    for execution in page["items"]:
        deadline = local_time(execution["expires_at"])
        say(f"# A high-risk call by {execution['caller']}, waiting until {deadline}", "bold")
        say(f"{execution['function']}@{execution['version']} {value_text(execution['arguments'])}")
        print_fields([("Reached from", " -> ".join(execution["ancestry"] or ()))])
        say(f"Confirm with: {program()} confirm {execution['id']}")
        say(f"Decline with: {program()} cancel {execution['id']}")
        say()


def _print_review(review: Document) -> None:
    for member in review["members"]:
        _print_review_member(member)
    for label in review["dynamic"]:
        say(
            f"{label} can call any function that its caller may, and so put that one's grants to use.",
            "yellow",
        )
    for obstacle in review["obstacles"]:
        say(obstacle, "red")


def _print_review_member(member: Document) -> None:
    """Print one of the drafts that would be approved together, with its diff, tests and warnings."""
    print_version(member["version"])
    print_diff(member["diff"])
    for test in member["tests"]:
        outcome = _TEST_OUTCOMES[test["passed"]]
        author = author_text(test["written_by"], test["given_by"])
        say(f"  {outcome}  {test['call']} -> {expected_text(test)} (by {author})")
    for warning in member["warnings"]:
        location = f"Line {warning['line']}: " if warning["line"] else ""
        say(f"{location}{warning['message']}", "yellow")
    print_fields([("Affects", ", ".join(member["dependents"]))])
    say()


@app.command()
def approve(
    name: NameOrVersion, note: AuditNote = None, force: Force = False, as_json: AsJson = False
) -> None:
    """Approve a draft, with the drafts that it was written with, and make it active."""
    with open_library() as library:
        emit(library.approve(name, note=note, force=force), as_json, print_change)


@app.command()
def reject(name: NameOrVersion, note: AuditNote = None, as_json: AsJson = False) -> None:
    """Reject a draft."""
    with open_library() as library:
        emit(library.reject(name, note=note), as_json, print_change)


@app.command()
def activate(
    name: Annotated[str, typer.Argument(metavar="NAME@N")],
    note: AuditNote = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Make an approved version the active one, as in a rollback."""
    with open_library() as library:
        emit(library.activate(name, note=note, force=force), as_json, print_change)


@app.command()
def retire(name: str, note: AuditNote = None, as_json: AsJson = False) -> None:
    """Withdraw a function. Its history is kept."""
    with open_library() as library:
        emit(library.retire(name, note=note), as_json, _print_retirement)


def _print_retirement(function: Document) -> None:
    say(f"{function['name']} is retired.")

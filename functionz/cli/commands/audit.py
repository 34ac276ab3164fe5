"""Commands that prove, replay and erase what is on record."""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from functionz.cli.backend import open_library
from functionz.cli.console import (
    counted,
    emit,
    local_time,
    note,
    print_diff,
    print_fields,
    print_table,
    print_warnings,
    program,
    say,
    value_text,
)
from functionz.cli.options import AsJson, Cursor, ExportFormat, Limit, ShowPrompts, TimeOrAge
from functionz.cli.pages import emit_page_or_export
from functionz.cli.render.executions import print_execution
from functionz.cli.render.functions import print_version
from functionz.cli.render.requests import print_prompts
from functionz.errors import FunctionzError, InvalidInput, NeedsGrants
from functionz.tables import decode
from functionz.values.json_form import Document

app = typer.Typer()
audit_group = typer.Typer(
    help="Read who changed what, and check that the log is whole.", no_args_is_help=True
)

DryRun = Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")]
ExecutionId = Annotated[str, typer.Argument(metavar="EXECUTION")]

# A head is one short line, so no more of its file is read.
_HEAD_FILE_BYTES = 1024


@audit_group.command("list")
def list_events(
    actor: Annotated[str | None, typer.Option(help="Who did it.")] = None,
    action: Annotated[str | None, typer.Option(help="Such as approved or refused.")] = None,
    subject: Annotated[str | None, typer.Option(help="A function, version, token or secret.")] = None,
    since: TimeOrAge = None,
    until: TimeOrAge = None,
    format: ExportFormat = None,
    limit: Limit = None,
    cursor: Cursor = None,
    as_json: AsJson = False,
) -> None:
    """List audit events, newest first."""
    with open_library() as library:
        events = library.audit(actor=actor, action=action, subject=subject, since=since, until=until)
        emit_page_or_export(events, as_json, _print_events, format=format, limit=limit, cursor=cursor)


def _print_events(page: Document) -> None:
    rows = []
    for event in page["items"]:
        details = value_text(event["details"])
        rows.append((local_time(event["at"]), event["actor"], event["action"], event["subject"], details))
    print_table(("Time", "Actor", "Action", "Subject", "Details"), rows, if_empty="No event matches.")


@audit_group.command()
def verify(
    head: Annotated[str | None, typer.Option(help="The head that an earlier check printed.")] = None,
    head_file: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Check against the head in this file, then save the new one."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Check every record against the chain. Exits with 1, naming the first, if any was changed or removed."""
    if head is not None and head_file:
        raise InvalidInput("Give --head or --head-file, not both.")
    with open_library() as library:
        if head_file:
            head = _read_head(head_file)
        verification = emit(library.verify(head), as_json, _print_verification)
    if not verification["ok"]:
        first_problem = verification["problems"][0]
        raise FunctionzError(f"The log does not verify. {first_problem['message']}")
    if head_file:
        _write_head(head_file, verification["head"])


def _read_head(path: Path) -> str | None:
    try:
        with path.open("rb") as file:
            return decode(file.read(_HEAD_FILE_BYTES))
    except FileNotFoundError:
        note(f"{path} does not exist yet, so a cut tail would not show this time.", "yellow")
        return None
    except OSError as error:
        raise InvalidInput(f"{path} cannot be read: {error.strerror}.") from None
    except ValueError:
        raise InvalidInput(f"{path} cannot be read: it is not text.") from None


def _write_head(path: Path, head: str) -> None:
    """Replace the file in one step, so that a failure leaves the earlier head in it."""
    new_file = path.with_name(f"{path.name}.new")
    try:
        new_file.write_text(f"{head}\n")
        new_file.replace(path)
    except OSError as error:
        raise InvalidInput(f"The head cannot be saved in {path}: {error.strerror}.") from None


def _print_verification(verification: Document) -> None:
    for problem in verification["problems"]:
        say(problem["message"], "red")
    if not verification["ok"]:
        return
    counts = [
        counted(verification["events"], "event"),
        counted(verification["versions"], "version"),
        counted(verification["executions"], "execution"),
        counted(verification["requests"], "request"),
    ]
    say(f"The log verifies: {', '.join(counts)}.", "bold green")

    fields = [("Since", local_time(verification["began_at"]))]
    if verification["erased"]:
        fields.append(("Erased", counted(verification["erased"], "record")))
    if verification["pruned_before"]:
        fields.append(("Pruned", f"executions before {local_time(verification['pruned_before'])}"))
    # An older server does not send this.
    if verification.get("key_lost_at"):
        lost_at = local_time(verification["key_lost_at"])
        fields.append(("Key lost", f"{lost_at}. What it signed is proved only from then on"))
    fields.append(("Sealed late", "\n".join(verification["sealed_late"])))
    fields.append(("Head", verification["head"]))
    print_fields(fields)


@app.command()
def provenance(execution_id: ExecutionId, show_prompts: ShowPrompts = False, as_json: AsJson = False) -> None:
    """Show the exact code behind an execution, who approved it, and the request that it came from."""
    with open_library() as library:
        emit(library.provenance(execution_id), as_json, partial(_print_provenance, show_prompts=show_prompts))


def _print_provenance(provenance: Document, show_prompts: bool) -> None:
    print_execution(provenance["execution"])
    for version in provenance["versions"]:
        say()
        print_version(version)
    for name, source in provenance["sources"].items():
        say(f"\n# {name} (not stored)\n{source}")
    for origin in provenance["requests"]:
        _print_origin(origin, show_prompts)


def _print_origin(origin: Document, show_prompts: bool) -> None:
    """Print a request that wrote some of an execution's code, or that made the call."""
    request = origin["request"]
    if origin["wrote"]:
        role = f"wrote {', '.join(origin['wrote'])}"
    else:
        role = "made the call"
    say(f"\n# Request {request['id']}, which {role}", "bold")
    print_fields([("Asked by", request["caller"]), ("Text", request["text"]), ("Model", request["model"])])
    if show_prompts:
        print_prompts(origin["prompts"])
    elif origin["prompts"]:
        note(f"Add --prompts for its {counted(len(origin['prompts']), 'prompt')}.")


@app.command()
def replay(
    execution_id: ExecutionId,
    today: Annotated[bool, typer.Option("--today", help="Use the versions that are active now.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Run it even if it has grants or is high risk.")] = False,
    as_json: AsJson = False,
) -> None:
    """Run a recorded call again, on the versions that it had, and show the difference."""
    with open_library() as library:
        try:
            comparison = library.replay(execution_id, today=today, yes=yes)
        except NeedsGrants as error:
            can_ask = not yes and sys.stdin.isatty()
            if not can_ask or not typer.confirm(f"{error}\nRun it?", err=True):
                raise
            comparison = library.replay(execution_id, today=today, yes=True)
    emit(comparison, as_json, _print_replay)


def _print_replay(comparison: Document) -> None:
    execution = comparison["execution"]
    label = f"{execution['function']}@{execution['version']}"
    if comparison["same"]:
        say(f"{label} has the same outcome now: {execution['status']}.", "green")
    else:
        say(f"{label} has another outcome now: {execution['status']}.", "yellow")
    print_diff(comparison["diff"])
    for change in comparison["changes"]:
        say(change)
    note(f"The replay is on record: {program()} execution {execution['id']}")


@app.command()
def erase(
    match: Annotated[str, typer.Option(metavar="TEXT", help="Such as a person's email address.")],
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Erase the payloads of every record that holds a text. It cannot be undone."""
    with open_library() as library:
        emit(library.erase(match, dry_run=dry_run), as_json, _print_erasure)


def _print_erasure(erasure: Document) -> None:
    counts = {
        "execution": len(erasure["executions"]),
        "request": len(erasure["requests"]),
        "prompt": erasure["prompts"],
        "learnt request": erasure["phrasings"],
        "answer": erasure["answers"],
        "note": erasure["notes"],
        "state": len(erasure.get("states", ())),
    }
    erased = ", ".join(counted(count, noun) for noun, count in counts.items() if count)
    verb = "Would erase" if erasure["dry_run"] else "Erased"
    say(f"{verb} {erased or 'nothing'}.", "bold")
    print_fields(
        [
            ("Executions", "\n".join(erasure["executions"])),
            ("Requests", "\n".join(erasure["requests"])),
            ("State of", "\n".join(erasure.get("states", ()))),
        ]
    )

    if erasure["jobs"]:
        say(f"That cancels {counted(erasure['jobs'], 'waiting job')}.")
    if erasure["kept"]:
        say(
            "Versions cannot be changed, and these hold it. Replace them with versions that do not:", "yellow"
        )
        say("\n".join(f"  {place}" for place in erasure["kept"]))
    if erasure["running"]:
        running = ", ".join(erasure["running"])
        say(f"These hold it and have not ended. Erase again when they have: {running}", "yellow")
    print_warnings(erasure["warnings"])


@app.command()
def prune(
    before: Annotated[str, typer.Option(metavar="T", help="A time, or an age such as 90d.")],
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Remove old executions. The log still verifies."""
    with open_library() as library:
        emit(library.prune(before, dry_run=dry_run), as_json, _print_pruning)


def _print_pruning(pruning: Document) -> None:
    verb = "Would prune" if pruning["dry_run"] else "Pruned"
    say(f"{verb} {counted(pruning['executions'], 'execution')} from before {local_time(pruning['before'])}.")
    print_warnings(pruning.get("warnings", []))

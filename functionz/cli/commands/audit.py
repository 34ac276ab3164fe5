"""Commands that prove, replay and erase what is on record."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from functionz.cli import render
from functionz.cli.backend import opened
from functionz.cli.commands.logs import Cursor, Format, Limit, When, list_or_export, prompts_text
from functionz.cli.console import AsJson, diff, emit, fields, local_time, note, program, say
from functionz.errors import FunctionzError, InvalidInput, NeedsGrants
from functionz.values.json_form import Json

app = typer.Typer()
audit = typer.Typer(help="Read who changed what, and check that the log is whole.", no_args_is_help=True)
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")]
_HEAD_BYTES = 1024


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


@audit.command("list")
def list_events(
    actor: Annotated[str | None, typer.Option(help="Who did it.")] = None,
    action: Annotated[str | None, typer.Option(help="Such as approved or refused.")] = None,
    subject: Annotated[str | None, typer.Option(help="A function, version, token or secret.")] = None,
    since: When = None,
    until: When = None,
    format: Format = None,
    limit: Limit = None,
    cursor: Cursor = None,
    as_json: AsJson = False,
) -> None:
    """List audit events, newest first."""
    with opened() as library:
        found = library.audit(actor=actor, action=action, subject=subject, since=since, until=until)
        list_or_export(found, format, limit, cursor, as_json, render.audit)


def _read_head(path: Path) -> str | None:
    from functionz.tables import decode

    try:
        with path.open("rb") as file:
            return decode(file.read(_HEAD_BYTES))
    except FileNotFoundError:
        note(f"{path} does not exist yet, so a cut tail would not show this time.", "yellow")
        return None
    except (OSError, ValueError) as error:
        raise InvalidInput(
            f"{path} cannot be read: {getattr(error, 'strerror', 'it is not text')}."
        ) from None


def _write_head(path: Path, head: str) -> None:
    try:
        (draft := path.with_name(f"{path.name}.new")).write_text(f"{head}\n")
        draft.replace(path)
    except OSError as error:
        raise InvalidInput(f"The head cannot be saved in {path}: {error.strerror}.") from None


@audit.command()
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
    with opened() as library:
        found = emit(library.verify(_read_head(head_file) if head_file else head), as_json, _verification)
    if not found["ok"]:
        raise FunctionzError(f"The log does not verify. {found['problems'][0]['message']}")
    if head_file:
        _write_head(head_file, found["head"])


def _verification(found: Json) -> None:
    for problem in found["problems"]:
        say(problem["message"], "red")
    if found["ok"]:
        counts = (_counted(found[f"{noun}s"], noun) for noun in ("event", "version", "execution", "request"))
        say(f"The log verifies: {', '.join(counts)}.", "bold green")
        pruned = found["pruned_before"] and f"executions before {local_time(found['pruned_before'])}"
        erased = found["erased"] and _counted(found["erased"], "record")
        # An older server does not send this.
        lost_at = found.get("key_lost_at")
        key_lost = lost_at and f"{local_time(lost_at)}. What it signed is proved only from then on"
        fields(
            [
                ("Since", local_time(found["began_at"])),
                ("Erased", erased),
                ("Pruned", pruned),
                ("Key lost", key_lost),
                ("Sealed late", "\n".join(found["sealed_late"])),
                ("Head", found["head"]),
            ]
        )


@app.command()
def provenance(
    id: Annotated[str, typer.Argument(metavar="EXECUTION")],
    prompts: Annotated[
        bool, typer.Option("--prompts", help="Show what the model was asked and replied.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Show the exact code behind an execution, who approved it, and the request that it came from."""

    def show(found: Json) -> None:
        render.execution(found["execution"])
        for version in found["versions"]:
            say()
            render.function(version)
        for name, source in found["sources"].items():
            say(f"\n# {name} (not stored)\n{source}")
        for behind in found["requests"]:
            request, what = behind["request"], ", ".join(behind["wrote"])
            say(f"\n# Request {request['id']}, which {f'wrote {what}' if what else 'made the call'}", "bold")
            fields([("Asked by", request["caller"]), ("Text", request["text"]), ("Model", request["model"])])
            if prompts:
                prompts_text({"items": behind["prompts"]})
            elif behind["prompts"]:
                note(f"Add --prompts for its {_counted(len(behind['prompts']), 'prompt')}.")

    with opened() as library:
        emit(library.provenance(id), as_json, show)


@app.command()
def replay(
    id: Annotated[str, typer.Argument(metavar="EXECUTION")],
    today: Annotated[bool, typer.Option("--today", help="Use the versions that are active now.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Run it even if it has grants or is high risk.")] = False,
    as_json: AsJson = False,
) -> None:
    """Run a recorded call again, on the versions that it had, and show the difference."""
    with opened() as library:
        try:
            found = library.replay(id, today=today, yes=yes)
        except NeedsGrants as error:
            if yes or not sys.stdin.isatty() or not typer.confirm(f"{error}\nRun it?", err=True):
                raise
            found = library.replay(id, today=today, yes=True)
    emit(found, as_json, _replay)


def _replay(found: Json) -> None:
    again = found["execution"]
    how = "has the same outcome" if found["same"] else "has another outcome"
    say(
        f"{again['function']}@{again['version']} {how} now: {again['status']}.",
        "green" if found["same"] else "yellow",
    )
    diff(found["diff"])
    for change in found["changes"]:
        say(change)
    note(f"The replay is on record: {program()} execution {again['id']}")


@app.command()
def erase(
    match: Annotated[str, typer.Option(metavar="TEXT", help="Such as a person's email address.")],
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Erase the payloads of every record that holds a text. It cannot be undone."""
    with opened() as library:
        emit(library.erase(match, dry_run=dry_run), as_json, _erasure)


def _erasure(found: Json) -> None:
    counts = {"execution": len(found["executions"]), "request": len(found["requests"])}
    counts |= {"prompt": found["prompts"], "learnt request": found["phrasings"], "note": found["notes"]}
    listed = ", ".join(_counted(count, noun) for noun, count in counts.items() if count) or "nothing"
    say(f"{'Would erase' if found['dry_run'] else 'Erased'} {listed}.", "bold")
    fields([("Executions", "\n".join(found["executions"])), ("Requests", "\n".join(found["requests"]))])
    if found["jobs"]:
        say(f"That cancels {_counted(found['jobs'], 'waiting job')}.")
    if found["kept"]:
        say(
            "Versions cannot be changed, and these hold it. Replace them with versions that do not:", "yellow"
        )
        say("\n".join(f"  {place}" for place in found["kept"]))
    if found["running"]:
        say(
            f"These hold it and have not ended. Erase again when they have: {', '.join(found['running'])}",
            "yellow",
        )
    for warning in found["warnings"]:
        note(f"Warning: {warning}", "yellow")


@app.command()
def prune(
    before: Annotated[str, typer.Option(metavar="T", help="A time, or an age such as 90d.")],
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Remove old executions. The log still verifies."""

    def show(found: Json) -> None:
        verb = "Would prune" if found["dry_run"] else "Pruned"
        say(f"{verb} {_counted(found['executions'], 'execution')} from before {local_time(found['before'])}.")
        for warning in found.get("warnings", []):
            note(f"Warning: {warning}", "yellow")

    with opened() as library:
        emit(library.prune(before, dry_run=dry_run), as_json, show)

"""Commands for whoever runs the library: tokens, the server and the machine's state."""

import shlex
from typing import Annotated

import typer

from functionz.cli.backend import open_library
from functionz.cli.console import TableRow, emit, local_time, note, print_fields, print_table, say
from functionz.cli.options import AsJson
from functionz.cli.pages import read_all_pages
from functionz.records.phrases import revocation_text
from functionz.values.json_form import Document

app = typer.Typer()
token_group = typer.Typer(help="Manage the tokens that REST clients use.", no_args_is_help=True)

_MAX_PORT = 65535
_MAX_PROCESSES = 128


@token_group.command("create")
def create_token(
    name: str,
    role: Annotated[str, typer.Option(help="caller, author, reviewer, auditor or admin.")],
    allow: Annotated[
        list[str] | None, typer.Option(metavar="PATTERN", help="Only such names, as in 'crm.*'.")
    ] = None,
    deny: Annotated[list[str] | None, typer.Option(help="requests or previews.")] = None,
    expires: Annotated[str | None, typer.Option(metavar="T", help="A time, or a span such as 30d.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print a new token. It cannot be read again."""
    with open_library() as library:
        token = library.create_token(name, role, allow=allow or [], deny=deny or [], expires=expires)
    emit({"name": name, "token": token}, as_json, _print_new_token)


def _print_new_token(created: Document) -> None:
    print(created["token"])


@token_group.command("list")
def list_tokens(as_json: AsJson = False) -> None:
    """List the tokens, without their values."""
    with open_library() as library:
        emit(read_all_pages(library.tokens()), as_json, _print_tokens)


def _print_tokens(page: Document) -> None:
    print_table(
        ("Name", "Role", "Created", "Expires", "Limited to"),
        [_token_row(token) for token in page["items"]],
        if_empty="There are no tokens.",
    )


def _token_row(token: Document) -> TableRow:
    if token["revoked_at"]:
        expiry = f"revoked {local_time(token['revoked_at'])}"
    else:
        expiry = local_time(token["expires_at"]) or "never"
    denials = [f"no {denied}" for denied in token["deny"]]
    restrictions = ", ".join(token["allow"] + denials)
    return token["name"], token["role"], local_time(token["created_at"]), expiry, restrictions


@token_group.command("revoke")
def revoke_token(name: str, as_json: AsJson = False) -> None:
    """Revoke a token, from its next call on."""
    with open_library() as library:
        emit(library.revoke_token(name), as_json, _print_revocation)


def _print_revocation(token: Document) -> None:
    remedy = f"An admin can take them over: functionz adopt --from {shlex.quote(token['name'])}"
    say(revocation_text(token["name"], token.get("stopped", []), remedy))


@app.command()
def doctor(as_json: AsJson = False) -> None:
    """Say what the sandbox enforces here. Exits with 1 if it does not confine."""
    with open_library() as library:
        diagnosis = emit(library.doctor(), as_json, _print_diagnosis)
        if not diagnosis["confined"]:
            raise typer.Exit(1)


def _print_diagnosis(diagnosis: Document) -> None:
    _print_confinement(diagnosis)
    say()
    print_fields(
        [
            ("Home", diagnosis["home"]),
            ("Database", diagnosis["database"]),
            ("Model", diagnosis["model"]),
            ("Embedding", diagnosis["embedding_model"]),
            ("Python", diagnosis["python"]),
            ("Memory", _memory_text(diagnosis)),
            ("Background", f"{diagnosis['background_processes']} serve or worker processes are running"),
        ]
    )
    for line in diagnosis["notes"]:
        say(line)


def _memory_text(diagnosis: Document) -> str:
    # A server of an earlier release has no budget.
    megabytes = diagnosis.get("memory_budget_mb")
    return (
        f"{megabytes} MB for one process's workers (FUNCTIONZ_MEMORY_BUDGET_MB)" if megabytes else "no budget"
    )


def _print_confinement(diagnosis: Document) -> None:
    if diagnosis["confined"]:
        say(f"The sandbox is enforced by Landlock and seccomp ({diagnosis['confinement']}).", "bold green")
    else:
        problem = diagnosis["problem"] or "a check below failed"
        say(f"Functions are NOT confined here: {problem}.", "bold red")
        if diagnosis.get("drafts_use_wasm"):
            say(
                "Drafts that need only the standard library are confined on WebAssembly. Other drafts are refused."
            )
        elif diagnosis["drafts_allowed"]:
            say("Drafts run anyway.")
        else:
            say("Drafts are refused, unless the extra `wasm` is installed or FUNCTIONZ_ALLOW_UNCONFINED=1.")
    for action, is_denied in diagnosis["denied"].items():
        if is_denied:
            say(f"  denied   {action}")
        else:
            say(f"  ALLOWED  {action}", "red")


@app.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=_MAX_PORT, help="0 takes any free port.")] = 8000,
    root_path: Annotated[
        str, typer.Option(metavar="/PREFIX", help="The path under which a proxy serves it.")
    ] = "",
    processes: Annotated[
        int, typer.Option(min=1, max=_MAX_PROCESSES, metavar="N", help="How many processes share the port.")
    ] = 1,
) -> None:
    """Serve the dashboard, the REST API and MCP, and run background work."""
    from functionz.api import create_app, server, supervisor
    from functionz.library import Library

    with Library() as library:
        if processes == 1:
            server.serve(library, create_app(library, root_path=root_path), host, port, note)
        else:
            supervisor.serve(library, processes, host, port, root_path, note)


@app.command()
def worker(
    host: Annotated[str, typer.Option(help="With --port, the address to listen on.")] = "127.0.0.1",
    port: Annotated[
        int | None, typer.Option(min=0, max=_MAX_PORT, help="Serve /healthz and /metrics here.")
    ] = None,
) -> None:
    """Run queued calls, requests, triggers and schedules, without serving the API."""
    from functionz.api import server
    from functionz.library import Library

    with Library() as library:
        server.work(library, host, port, note)


@app.command()
def demo() -> None:
    """Tour add, call, approve and logs in a throwaway library. Nothing is downloaded."""
    from functionz.cli.demo import tour

    tour()

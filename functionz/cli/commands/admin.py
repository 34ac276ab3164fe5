"""Commands for whoever runs the library: tokens, the server and the machine's state."""

from typing import Annotated

import typer

from functionz.cli import render
from functionz.cli.backend import opened, whole
from functionz.cli.console import AsJson, emit, note, say
from functionz.records.phrases import revocation_text

app = typer.Typer()
token = typer.Typer(help="Manage the tokens that REST clients use.", no_args_is_help=True)


@token.command("create")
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
    with opened() as library:
        secret = library.create_token(name, role, allow=allow or [], deny=deny or [], expires=expires)
    emit({"name": name, "token": secret}, as_json, lambda created: print(created["token"]))


@token.command("list")
def list_tokens(as_json: AsJson = False) -> None:
    """List the tokens, without their values."""
    with opened() as library:
        emit(whole(library.tokens()), as_json, render.tokens)


@token.command("revoke")
def revoke_token(name: str, as_json: AsJson = False) -> None:
    """Revoke a token, from its next call on."""
    with opened() as library:
        emit(
            library.revoke_token(name),
            as_json,
            lambda revoked: say(revocation_text(revoked["name"], revoked.get("stopped", []))),
        )


@app.command()
def doctor(as_json: AsJson = False) -> None:
    """Say what the sandbox enforces here. Exits with 1 if it does not confine."""
    with opened() as library:
        if not emit(library.doctor(), as_json, render.diagnosis)["confined"]:
            raise typer.Exit(1)


@app.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
) -> None:
    """Serve the dashboard, the REST API and MCP, and run background work."""
    from functionz.api import create_app, server
    from functionz.library import Library

    with Library() as library:
        server.serve(library, create_app(library), host, port, note)


@app.command()
def worker(
    host: Annotated[str, typer.Option(help="With --port, the address to listen on.")] = "127.0.0.1",
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Serve /healthz and /metrics here.")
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

"""Commands for whoever runs the library: tokens, the server and the machine's state."""

import math
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Annotated

import typer

from functionz.cli import render
from functionz.cli.backend import opened, whole
from functionz.cli.console import AsJson, emit, note, say
from functionz.errors import Unavailable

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
            lambda revoked: say(f"The token {revoked['name']} is revoked."),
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
    import uvicorn

    from functionz.api import create_app
    from functionz.catalog.sessions import CODE_LIFETIME
    from functionz.library import Library
    from functionz.settings import Settings

    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise Unavailable(
            f"Cannot listen on {host}:{port}: {error.strerror}. Use --host or --port."
        ) from None
    with listener, Library() as library:
        # Without this, a client that keeps its connection waits 40 ms for each answer's second packet.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if not (found := library.doctor()).confined:
            note(f"Functions are NOT confined here: {found.problem}. See `functionz doctor`.", "bold red")
        if not library.tokens().page(1).items:
            note("REST needs a token. Make one with: functionz token create NAME --role caller", "")
        address, port = f"[{host}]" if ":" in host else host, listener.getsockname()[1]
        grace = math.ceil(Settings.load().shutdown_seconds)
        served = create_app(library)
        server = uvicorn.Server(uvicorn.Config(served, log_level="warning", timeout_graceful_shutdown=grace))
        served.state.stopping = lambda: server.should_exit
        with _until_signalled(), library.working(port=port):
            note(f"Serving http://{address}:{port}/api/v1 from {found.database}", "")
            code, minutes = library._parts.sessions.code_for(library._caller), CODE_LIFETIME.seconds // 60
            # The dashboard answers to any address, and only to the names that it is told.
            own = listener.getsockname()[0]
            own = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(own, f"[{own}]" if ":" in own else own)
            note(f"Sign in to the dashboard, once and within {minutes} minutes:", "")
            note(f"http://{own}:{port}/dashboard/sign-in?code={code}", "bold")
            server.run([listener])


@app.command()
def worker() -> None:
    """Run queued calls, requests, triggers and schedules, without serving HTTP."""
    from functionz.library import Library

    with Library() as library, _until_signalled(), library.working():
        note(f"Working for {library.doctor().database}", "")
        threading.Event().wait()


@contextmanager
def _until_signalled() -> Iterator[None]:
    """SIGTERM, like Ctrl-C, leaves the block in good order. uvicorn passes both on when it has stopped."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        yield


@app.command()
def demo() -> None:
    """Tour add, call, approve and logs in a throwaway library. Nothing is downloaded."""
    from functionz.cli.demo import tour

    tour()

"""Runs the server, with the library's background work, until it is told to stop."""

import math
import socket
import sys
from collections.abc import Callable
from typing import Any

import uvicorn

from functionz.catalog.sessions import CODE_LIFETIME
from functionz.errors import Unavailable
from functionz.library import Library
from functionz.signals import until_signalled


def _print(text: str, style: str) -> None:
    print(text, file=sys.stderr)


def serve(
    library: Library, app: Any, host: str, port: int, note: Callable[[str, str], None] = _print
) -> None:
    """`app` is what `create_app` gave. `note` is given each message with a style."""
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise Unavailable(
            f"Cannot listen on {host}:{port}: {error.strerror}. Use --host or --port."
        ) from None
    with listener:
        # Without this, a client that keeps its connection waits 40 ms for each answer's second packet.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if not (found := library.doctor()).confined:
            note(f"Functions are NOT confined here: {found.problem}. See `functionz doctor`.", "bold red")
        if not library.tokens().page(1).items:
            note("REST needs a token. Make one with: functionz token create NAME --role caller", "")
        address, port = f"[{host}]" if ":" in host else host, listener.getsockname()[1]
        grace = math.ceil(library._parts.settings.shutdown_seconds)
        server = uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=grace))
        app.state.stopping = lambda: server.should_exit
        with until_signalled(), library.working(port=port):
            note(f"Serving http://{address}:{port}/api/v1 from {found.database}", "")
            code, minutes = library._parts.sessions.code_for(library._caller), CODE_LIFETIME.seconds // 60
            # The dashboard answers to any address, and only to the names that it is told.
            own = listener.getsockname()[0]
            own = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(own, f"[{own}]" if ":" in own else own)
            note(f"Sign in to the dashboard, once and within {minutes} minutes:", "")
            note(f"http://{own}:{port}/dashboard/sign-in?code={code}", "bold")
            server.run([listener])

"""Stopping a process that runs until it is told to."""

import ctypes
import gc
import logging
import math
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import uvicorn

from functionz.access.sessions import CODE_LIFETIME
from functionz.api import log_setup
from functionz.api.app import create_operating_app
from functionz.errors import Unavailable
from functionz.library import Library, caller_of, runtime_of


@contextmanager
def until_signalled() -> Iterator[None]:
    """SIGTERM, like Ctrl-C, leaves the block in good order. uvicorn passes both on when it has stopped."""
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        yield


# Runs the server, with the library's background work, until it is told to stop.

_M_ARENA_MAX = -8

Note = Callable[[str, str], None]
"""Is given each message, with a style."""


def _print(text: str, style: str) -> None:
    print(text, file=sys.stderr)


def _log(text: str, style: str) -> None:
    logging.getLogger("functionz.server").log(
        logging.WARNING if "red" in style else logging.INFO, "notice: %s", text
    )


def _share_one_heap() -> None:
    """glibc gives threads heaps of their own, and each would in time grow to the most that any needs."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_ARENA_MAX, 1)


def _set_up(library: Library, note: Note) -> Note:
    _share_one_heap()
    log_setup.set_up(runtime_of(library).settings)
    note = _log if runtime_of(library).settings.log_format == "json" else note
    if not (found := library.doctor()).confined:
        note(f"Functions are NOT confined here: {found.problem}. See `functionz doctor`.", "bold red")
    return note


class _Server(uvicorn.Server):
    def __init__(self, app: Any, library: Library):
        super().__init__(uvicorn.Config(app, log_level="warning", log_config=None, access_log=False))
        self._queue = runtime_of(library).queue

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Calls are interrupted before uvicorn gives up on them, so that their callers are told."""
        if background := self._queue.server:
            self.config.timeout_graceful_shutdown = math.ceil(background.begin_to_stop())
        await super().shutdown(sockets)


@contextmanager
def _listening(
    library: Library, app: Any, host: str, port: int
) -> Iterator[tuple[Callable[[], None], str, int]]:
    """Gives what runs the server, and the address and port that it has."""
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
        server, port = _Server(app, library), listener.getsockname()[1]
        app.state.stopping = lambda: server.should_exit
        with until_signalled(), library.working(port=port):
            # What has been loaded by now stays, so the collector need not look at it again.
            gc.freeze()
            yield (lambda: server.run([listener])), listener.getsockname()[0], port


def _bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def serve(library: Library, app: Any, host: str, port: int, note: Note = _print) -> None:
    """`app` is what `create_app` gave."""
    note = _set_up(library, note)
    if not library.tokens().page(1).items:
        note("REST needs a token. Make one with: functionz token create NAME --role caller", "")
    with _listening(library, app, host, port) as (run, own, port):
        note(f"Serving http://{_bracketed(host)}:{port}/api/v1 from {runtime_of(library).database.label}", "")
        # Logs are collected, and read by more people than may sign in as admin.
        if note is not _log:
            code, minutes = (
                runtime_of(library).sessions.code_for(caller_of(library)),
                CODE_LIFETIME.seconds // 60,
            )
            # The dashboard answers to any address, and only to the names that it is told.
            own = _bracketed({"0.0.0.0": "127.0.0.1", "::": "::1"}.get(own, own))
            note(f"Sign in to the dashboard, once and within {minutes} minutes:", "")
            note(f"http://{own}:{port}/dashboard/sign-in?code={code}", "bold")
        run()


def work(library: Library, host: str, port: int | None, note: Note) -> None:
    """With a port, health and metrics are served there."""
    note, working = _set_up(library, note), f"Working for {runtime_of(library).database.label}"
    if port is None:
        with until_signalled(), library.working():
            note(working, "")
            threading.Event().wait()
    else:
        with _listening(library, create_operating_app(library), host, port) as (run, _, port):
            note(f"{working}, with http://{_bracketed(host)}:{port}/metrics", "")
            run()

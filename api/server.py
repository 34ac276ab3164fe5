"""Runs a server or a worker, with the library's background work, until it is told to stop."""

import asyncio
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
from functionz.jobs.queue import Queue
from functionz.library import Library, caller_of, runtime_of
from functionz.settings import Settings

# The parameter of glibc's `mallopt` that limits the number of heaps.
_M_ARENA_MAX = -8
# A signal to stop is noticed this soon.
_TICK_SECONDS = 0.5
# A busy thread lets a waiting one go on this soon. Python's default of 5 ms adds up over a request's reads.
_SWITCH_SECONDS = 0.001
_LOOPBACK_FOR_WILDCARD = {"0.0.0.0": "127.0.0.1", "::": "::1"}

Note = Callable[[str, str], None]
"""Shows the operator a message. It takes the text and a style, such as `bold red`."""


def _print_note(text: str, style: str) -> None:
    print(text, file=sys.stderr)


def _log_note(text: str, style: str) -> None:
    level = logging.WARNING if "red" in style else logging.INFO
    logging.getLogger("functionz.server").log(level, "notice: %s", text)


def serve(library: Library, app: Any, host: str, port: int, note: Note = _print_note) -> None:
    """Serve an application from `create_app`, and do the library's background work. Port 0 is any free port."""
    note = prepare(library, note)
    with bind(host, port) as listener, serving_on(listener, library, app) as server:
        announce(library, host, listener, app.state.prefix, note)
        server.run_on_listener()


def work(library: Library, host: str, port: int | None, note: Note) -> None:
    """Do the library's background work without serving the API. With a port, serve health and metrics there."""
    runtime = runtime_of(library)
    note = prepare(library, note)
    greeting = f"Working for {runtime.database.label}"
    if port is None:
        with until_signalled(), library.working():
            note(greeting, "")
            threading.Event().wait()
    else:
        app = create_operating_app(library)
        with bind(host, port) as listener, serving_on(listener, library, app) as server:
            note(f"{greeting}, with {_url(host, server.port)}/metrics", "")
            server.run_on_listener()


class _Server(uvicorn.Server):
    """A uvicorn server on a socket that is already bound, which stops together with the background work."""

    def __init__(self, app: Any, listener: socket.socket, queue: Queue):
        # The application reads the X-Forwarded headers itself, and must see the proxy's own address for that.
        config = uvicorn.Config(
            app, log_level="warning", log_config=None, access_log=False, proxy_headers=False
        )
        super().__init__(config)
        self._listener = listener
        self._queue = queue
        self.port = listener.getsockname()[1]

    def run_on_listener(self) -> None:
        """Answer requests until a signal arrives."""
        self.run([self._listener])

    async def main_loop(self) -> None:
        """Keep the Date header current until told to stop. uvicorn's own loop is a quarter of an idle server's work."""
        while not await self.on_tick(0):
            await asyncio.sleep(_TICK_SECONDS)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Stop the server. Calls are interrupted before uvicorn gives up on them, so their callers are told."""
        background = self._queue.server
        if background:
            grace_seconds = background.begin_to_stop()
            self.config.timeout_graceful_shutdown = math.ceil(grace_seconds)
        await super().shutdown(sockets)


def set_up_process(settings: Settings) -> None:
    """Set up this process's memory, threads and logging."""
    _share_one_heap()
    sys.setswitchinterval(_SWITCH_SECONDS)
    log_setup.set_up(settings)


def prepare(library: Library, note: Note) -> Note:
    """Set up the process, and warn if there is no sandbox. Return where further notes are to go."""
    settings = runtime_of(library).settings
    set_up_process(settings)
    if settings.log_format == "json":
        note = _log_note
    # `doctor` would import LiteLLM, which a server may never need.
    denied, problem = runtime_of(library).health.probe_sandbox()
    if problem or not all(denied.values()):
        note(f"Functions are NOT confined here: {problem}. See `functionz doctor`.", "bold red")
    return note


def _share_one_heap() -> None:
    """Keep glibc from giving threads heaps of their own. Each would in time grow to the most that any needs."""
    mallopt = getattr(ctypes.CDLL(None), "mallopt", None)
    if mallopt:
        mallopt(_M_ARENA_MAX, 1)


@contextmanager
def serving_on(listener: socket.socket, library: Library, app: Any) -> Iterator[_Server]:
    """Start the background work, and yield a server that is ready to run on a bound socket."""
    # Without this, a client that keeps its connection waits 40 ms for each answer's second packet.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    server = _Server(app, listener, runtime_of(library).queue)
    app.state.stopping = lambda: server.should_exit
    with until_signalled(), library.working(port=server.port):
        # What has been loaded by now stays, so the collector need not look at it again.
        gc.freeze()
        yield server


def bind(host: str, port: int, is_shared: bool = False) -> socket.socket:
    """Return a listening socket. With `is_shared`, other such sockets may have the same port."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, reuse_port=is_shared)
    except OSError as error:
        message = f"Cannot listen on {host}:{port}: {error.strerror}. Use --host or --port."
        raise Unavailable(message) from None


@contextmanager
def until_signalled() -> Iterator[None]:
    """Let SIGTERM, like Ctrl-C, leave the block in good order. uvicorn passes both on when it has stopped."""
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        yield


def announce(library: Library, host: str, listener: socket.socket, prefix: str, note: Note) -> None:
    """Tell the operator where the library is served, and how to sign in."""
    runtime = runtime_of(library)
    address, port = listener.getsockname()[:2]
    if not runtime.settings.oidc_issuer and not library.tokens().page(1).items:
        note("REST needs a token. Make one with: functionz token create NAME --role caller", "")
    note(f"Serving {_url(host, port)}/api/v1 from {runtime.database.label}", "")
    # Logs are collected, and read by more people than may sign in as admin.
    if note is _log_note:
        return
    code = runtime.sessions.code_for(caller_of(library))
    # The link holds an address, because the dashboard answers to any address but only to known host names.
    address = _LOOPBACK_FOR_WILDCARD.get(address, address)
    minutes = CODE_LIFETIME.seconds // 60
    note(f"Sign in to the dashboard, once and within {minutes} minutes:", "")
    note(f"{_url(address, port)}{prefix}/dashboard/sign-in?code={code}", "bold")


def _url(host: str, port: int) -> str:
    if ":" in host:
        return f"http://[{host}]:{port}"
    return f"http://{host}:{port}"

"""Stopping a process that runs until it is told to."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress


@contextmanager
def until_signalled() -> Iterator[None]:
    """SIGTERM, like Ctrl-C, leaves the block in good order. uvicorn passes both on when it has stopped."""
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        yield

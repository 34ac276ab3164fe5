"""Repeats a task at an interval, on a thread of its own."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from functionz.errors import Unavailable

_LOG = logging.getLogger("functionz.jobs")


@contextmanager
def repeating(name: str, task: Callable[[], None], seconds: float, stop: threading.Event) -> Iterator[None]:
    """Repeat the task until `stop` is set, which happens at the latest when the block ends."""
    thread = threading.Thread(
        target=_repeat, args=(name, task, seconds, stop), name=f"functionz-{name}", daemon=True
    )
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def _repeat(name: str, task: Callable[[], None], seconds: float, stop: threading.Event) -> None:
    last_outage = None
    while not stop.is_set():
        try:
            task()
            last_outage = None
        except Unavailable as error:
            # A lasting outage is logged once.
            if str(error) != last_outage:
                _LOG.warning("%s_postponed: %s", name, error)
            last_outage = str(error)
        except Exception:
            # Nothing else would do the task, so the thread must outlive any fault.
            _LOG.exception("%s_failed", name)
        stop.wait(seconds)

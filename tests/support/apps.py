"""The web application of a library."""

import functools

from functionz.api import create_app


@functools.lru_cache(maxsize=1)
def app_of(library):
    """One application serves all the clients of a test, because its first request takes a third of a second."""
    return create_app(library)

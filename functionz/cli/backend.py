"""Opens what a command works on: the local library, or the server at FUNCTIONZ_URL."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any, TypeAlias

from functionz.errors import InvalidInput

if TYPE_CHECKING:
    from functionz.client import Client
    from functionz.library import Library

Backend: TypeAlias = "Library | Client"
"""Both have the same methods. A library answers with records, and a client with their JSON."""


def server_url() -> str:
    """Return the address of the server to use, or an empty string for the local library."""
    return os.environ.get("FUNCTIONZ_URL", "").strip()


def access_token() -> str:
    """Return the token in FUNCTIONZ_TOKEN, or an empty string if there is none."""
    return os.environ.get("FUNCTIONZ_TOKEN", "").strip()


@contextmanager
def open_library(**settings: Any) -> Iterator[Backend]:
    """Open the server's library if FUNCTIONZ_URL is set, and otherwise the local one with `settings`."""
    # Imported here, so that `--help` needs neither, and a remote command no SQLAlchemy.
    library: Backend
    url = server_url()
    if url:
        from functionz.client import Client

        library = Client(url, access_token())
    else:
        from functionz.library import Library

        runtime = os.environ.get("FUNCTIONZ_EMBEDDING_RUNTIME", "").strip() or "onnx"
        library = Library(embedding_runtime=runtime, **settings)
    with closing(library):
        yield library


def open_local_library(command: str) -> "Library":
    """Open the local library for a command that no server offers. Raise InvalidInput if FUNCTIONZ_URL is set."""
    from functionz.library import Library

    if server_url():
        raise InvalidInput(f"`{command}` works only on the library's own machine. Unset FUNCTIONZ_URL.")
    return Library()

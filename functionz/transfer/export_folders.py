"""Opens the folder that an export is written to."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from functionz.errors import InvalidInput


@contextmanager
def export_folder(folder: str | os.PathLike[str]) -> Iterator[Path]:
    """Create the folder if it is absent, and yield it. Raises InvalidInput if it or a file in it cannot be written."""
    root = Path(folder)
    try:
        root.mkdir(parents=True, exist_ok=True)
        yield root
    except OSError as error:
        raise InvalidInput(f"{error.filename or root} cannot be written: {error.strerror}.") from None

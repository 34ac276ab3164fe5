"""Sets of functions that come with functionz. Each is a file here, which is read and never imported."""

import os
from importlib.resources import files
from pathlib import Path

from functionz.catalog import inputs
from functionz.errors import InvalidInput

PACKS = ("starter",)
_PLACEHOLDER = '"/path/of/the/workspace"'


def source_of(name: str, workspace: str | os.PathLike[str] | None, home: Path) -> str:
    """The folder is made if it is absent."""
    inputs.choice(name, PACKS, "pack")
    try:
        folder = Path(workspace or home / "workspace").expanduser().resolve()
        folder.mkdir(mode=0o700, exist_ok=True)
    except (OSError, ValueError, RuntimeError) as error:
        raise InvalidInput(f"The workspace cannot be made: {error}.") from None
    if folder == home.resolve():
        raise InvalidInput(
            "The workspace cannot be the library's own home, which holds its database and key."
        )
    return (files(__name__) / f"{name}.py").read_text("utf-8").replace(_PLACEHOLDER, repr(str(folder)))

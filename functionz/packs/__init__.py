"""Reads the sets of functions that come with functionz, and makes the workspace folder that they use.

Each pack is a file in this package, which is read as source and never imported.
"""

import os
from importlib.resources import files
from pathlib import Path

from functionz.errors import InvalidInput
from functionz.values import inputs

PACKS = ("starter", "babyagi")
_WORKSPACE_PLACEHOLDER = '"/path/of/the/workspace"'


def source_of(name: str, workspace: str | os.PathLike[str] | None, home: Path) -> str:
    """Return a pack's source. If the pack uses files, the workspace is made and its path is written in."""
    inputs.choice(name, PACKS, "pack")
    source = (files(__name__) / f"{name}.py").read_text("utf-8")
    if _WORKSPACE_PLACEHOLDER not in source:
        return source
    folder = ensure_workspace(home, workspace)
    return source.replace(_WORKSPACE_PLACEHOLDER, repr(str(folder)))


def default_workspace(home: Path) -> Path:
    """Return the path of the workspace in a library's home. The folder may not exist."""
    return (home / "workspace").resolve()


def ensure_workspace(home: Path, workspace: str | os.PathLike[str] | None = None) -> Path:
    """Return the path of the given workspace or of the default one, and make the folder if it is absent."""
    try:
        folder = Path(workspace or default_workspace(home)).expanduser().resolve()
        folder.mkdir(mode=0o700, exist_ok=True)
    except (OSError, ValueError, RuntimeError) as error:
        raise InvalidInput(f"The workspace cannot be made: {error}.") from None
    if folder == home.resolve():
        raise InvalidInput(
            "The workspace cannot be the library's own home, which holds its database and key."
        )
    return folder

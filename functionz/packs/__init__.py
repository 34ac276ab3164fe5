"""Sets of functions that come with functionz. Each is a file here, which is read and never imported."""

import os
from importlib.resources import files
from pathlib import Path

from functionz.errors import InvalidInput
from functionz.values import inputs

PACKS = ("starter", "babyagi")
_PLACEHOLDER = '"/path/of/the/workspace"'


def source_of(name: str, workspace: str | os.PathLike[str] | None, home: Path) -> str:
    inputs.choice(name, PACKS, "pack")
    source = (files(__name__) / f"{name}.py").read_text("utf-8")
    if _PLACEHOLDER not in source:
        return source
    return source.replace(_PLACEHOLDER, repr(str(workspace_of(home, workspace))))


def usual_workspace(home: Path) -> Path:
    return (home / "workspace").resolve()


def workspace_of(home: Path, workspace: str | os.PathLike[str] | None = None) -> Path:
    """The folder is made if it is absent."""
    try:
        folder = Path(workspace or usual_workspace(home)).expanduser().resolve()
        folder.mkdir(mode=0o700, exist_ok=True)
    except (OSError, ValueError, RuntimeError) as error:
        raise InvalidInput(f"The workspace cannot be made: {error}.") from None
    if folder == home.resolve():
        raise InvalidInput(
            "The workspace cannot be the library's own home, which holds its database and key."
        )
    return folder

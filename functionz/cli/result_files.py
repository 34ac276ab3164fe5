"""Saves the files that an execution has handed back."""

from pathlib import Path

from functionz.cli.backend import Backend
from functionz.cli.console import note, program
from functionz.errors import InvalidInput
from functionz.values.calls import is_file_name
from functionz.values.json_form import Document


def save_files(library: Backend, execution_id: str, files: list[Document], folder: Path) -> None:
    """Save the files into a folder. A file that is there already is kept, and the new one gets a number."""
    for file in files:
        name = file["name"]
        if not all(is_file_name(part) for part in name.split("/")):
            raise InvalidInput(f"The file name {name!r} would leave the folder, so it is not saved.")
        path = _unused_path(folder / name)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(library.get_file(execution_id, name))
        except OSError as error:
            raise InvalidInput(
                f"{path} cannot be written: {error.strerror}. Try again with: {_save_command(execution_id)}"
            ) from None
        note(f"Saved {path}")


def note_unsaved_files(execution_id: str, files: list[Document]) -> None:
    """Say how to save the files, if there are any."""
    if files:
        names = ", ".join(file["name"] for file in files)
        note(f"It handed back {names}. Save with: {_save_command(execution_id)}")


def _save_command(execution_id: str) -> str:
    return f"{program()} execution {execution_id} --out DIR"


def _unused_path(wanted: Path) -> Path:
    """Return the first of `report.csv`, `report-2.csv`, `report-3.csv` and so on that does not exist."""
    path = wanted
    number = 1
    while path.exists():
        number += 1
        path = wanted.with_stem(f"{wanted.stem}-{number}")
    return path

"""Writes exported skills to a folder. A client does this on its own machine."""

import os
import re
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from functionz.errors import Conflict, InvalidInput
from functionz.transfer.export_folders import export_folder
from functionz.values.display import brief

SKILL_MARK = "exported-by: functionz"
"""The line of metadata by which a later export knows that it may replace a skill."""

_SKILL_PATH = re.compile(r"[a-z0-9-]+/(SKILL\.md|scripts(/\w+)+\.(py|json))", re.ASCII)


def write_skills(folder: str | os.PathLike[str], files: Mapping[str, str]) -> list[str]:
    """Write the skills, remove those left from an earlier export, and return the names of the removed.

    A skill that no export wrote is never touched. Raises Conflict if such a skill is in the way.
    """
    for path in files:
        if not _SKILL_PATH.fullmatch(path):
            raise InvalidInput(f"{brief(path)} cannot be the path of a skill's file.")
    with export_folder(folder) as root:
        return _replace_skills(root, files)


def _replace_skills(root: Path, files: Mapping[str, str]) -> list[str]:
    wanted = {path.partition("/")[0] for path in files}
    exported_earlier = {skill.name for skill in root.iterdir() if _is_exported(skill)}
    for name in sorted(wanted - exported_earlier):
        if os.path.lexists(root / name):
            raise Conflict(
                f"{root / name} was not written by an export. Move it, or export to another folder."
            )

    for name in exported_earlier:
        _remove_own_files(root / name)
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(text.encode())
    return sorted(exported_earlier - wanted)


def _is_exported(skill: Path) -> bool:
    instructions = skill / "SKILL.md"
    if skill.is_symlink() or not instructions.is_file():
        return False
    return SKILL_MARK.encode() in map(bytes.strip, instructions.read_bytes().splitlines())


def _remove_own_files(skill: Path) -> None:
    """Remove a skill's instructions and scripts. Its folder stays if a user has put anything else there."""
    (skill / "SKILL.md").unlink()
    if (skill / "scripts").exists():
        shutil.rmtree(skill / "scripts")
    with suppress(OSError):
        skill.rmdir()

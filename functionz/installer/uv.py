"""Runs uv, from wheels alone, so that no package's own code runs outside the sandbox.

uv reads the operator's own settings, such as UV_INDEX_URL, UV_FIND_LINKS and uv.toml.
"""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from uv import find_uv_bin

from functionz.errors import InvalidInput

_COMMON = ("--python", sys.executable, "--no-python-downloads", "--only-binary", ":all:", "--color", "never")


def resolve(requirements: Sequence[str], refresh: bool) -> str:
    """Return every package that the requirements need on any platform, pinned, with the hashes of its files."""
    options = ["--universal", "--generate-hashes", "--no-header", "--no-annotate"]
    if refresh:
        options.append("--refresh")
    return _run(["compile", "-", *options], "\n".join(requirements), "The requirements cannot be resolved")


def install(lock_text: str, folder: Path) -> None:
    """Install just the locked packages into a folder. A file whose hash is not in the lock is refused."""
    # Workers cannot write bytecode, and a file that is linked to uv's cache could be changed through that.
    options = ["--require-hashes", "--no-deps", "--compile-bytecode", "--link-mode", "copy"]
    _run(
        ["install", "-r", "-", "--target", str(folder), *options],
        lock_text,
        "The packages cannot be installed",
    )


def _run(arguments: list[str], standard_input: str, failure: str) -> str:
    command = [find_uv_bin(), "pip", *arguments, *_COMMON]
    done = subprocess.run(command, input=standard_input, capture_output=True, encoding="utf-8", check=False)
    if done.returncode:
        raise InvalidInput(
            f"{failure}, from wheels alone. Nothing was changed. uv says:\n{done.stderr.strip()}"
        )
    return done.stdout

"""Settings from a file."""

import io
import os
import re

from dotenv.parser import parse_stream

from functionz import limits
from functionz.errors import InvalidInput
from functionz.settings import Settings
from functionz.spec.rows import read_text
from functionz.spec.values import brief

_PREFIX = "FUNCTIONZ_"


def load(path: str) -> None:
    """Into the environment, where a provider's own key is looked for too. An error never shows a value."""
    known = {f"{_PREFIX}{name.upper()}" for name in (*Settings.model_fields, "url", "token")}
    found = {}
    for line in parse_stream(io.StringIO(read_text(path, limits.MIB), newline=None)):
        written, name = line.original.string, (line.key or "").upper()
        where = (
            f"{path}, line {line.original.line + written[: -len(written.lstrip()) or None].count(chr(10))}"
        )
        if line.error or (name and (line.value is None or not re.fullmatch(r"\w+", name, re.ASCII))):
            raise InvalidInput(f"{where}: write a setting as NAME=value.")
        if name.startswith(_PREFIX) and name not in known:
            raise InvalidInput(f"{where}: there is no setting {brief(name)}.")
        if line.key and line.value is not None:
            found[name if name in known else line.key] = line.value
    os.environ.update({name: value for name, value in found.items() if not os.environ.get(name)})

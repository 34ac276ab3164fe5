"""Settings from a file."""

import io
import os
import re
from collections.abc import Mapping

from dotenv.parser import Binding, parse_stream
from dotenv.variables import Variable, parse_variables

from functionz import limits
from functionz.errors import InvalidInput
from functionz.settings import Settings
from functionz.values.display import brief
from functionz.values.rows import read_text

_PREFIX = "FUNCTIONZ_"


def load(path: str) -> None:
    """Put a file's settings into the environment, where a provider's own key is looked for too.

    Variables that are set already outrank the file. An error never shows a value.
    """
    known = {f"{_PREFIX}{name.upper()}" for name in (*Settings.model_fields, "url", "token")}
    outranking = {name for name, value in os.environ.items() if value}
    variables = dict(os.environ)
    for line in parse_stream(io.StringIO(read_text(path, limits.MIB), newline=None)):
        if line.key is None and not line.error:
            continue
        where = f"{path}, line {_line_number(line)}"
        name = line.key or ""
        if line.value is None or not re.fullmatch(r"\w+", name, re.ASCII):
            raise InvalidInput(f"{where}: write a setting as NAME=value.")
        if name.upper() in known:
            name = name.upper()
        elif name.upper().startswith(_PREFIX):
            raise InvalidInput(f"{where}: there is no setting {brief(name.upper())}.")
        if name in outranking:
            continue
        if line.original.string.partition("=")[2].lstrip().startswith("'"):
            # As in a shell, single quotes keep a value as it is written.
            variables[name] = line.value
        else:
            variables[name] = _expanded(line.value, variables, where)
    try:
        os.environ.update(variables)
    except UnicodeEncodeError:
        raise InvalidInput(f"{path} holds characters that this locale lacks. Set LC_ALL=C.UTF-8.") from None


def _line_number(line: Binding) -> int:
    """Return the line on which a setting starts. The parser counts from the blank lines before it."""
    written = line.original.string
    blank = written.removesuffix(written.lstrip())
    return line.original.line + blank.count("\n")


def _expanded(value: str, variables: Mapping[str, str], where: str) -> str:
    """Replace each `${NAME}` and `${NAME:-default}`. An empty variable counts as unset, as for settings."""
    filled = {name: text for name, text in variables.items() if text}
    parts = []
    for atom in parse_variables(value):
        if isinstance(atom, Variable) and atom.default is None and atom.name not in filled:
            raise InvalidInput(
                f"{where}: ${{{atom.name}}} is not set. Set it, write ${{{atom.name}:-default}}, "
                "or put the value in single quotes to keep it as it is."
            )
        parts.append(atom.resolve(filled))
    return "".join(parts)

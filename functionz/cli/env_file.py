"""Reads the settings in the file that `--env-file` names."""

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
# The commands themselves read FUNCTIONZ_URL and FUNCTIONZ_TOKEN, so `Settings` has no fields for them.
_SETTING_NAMES = {f"{_PREFIX}{name.upper()}" for name in (*Settings.model_fields, "url", "token")}


def load(path: str) -> None:
    """Put a file's settings into the environment, where a provider's own key is looked for too.

    Variables that are set already outrank the file. An error never shows a value.
    """
    already_set = {name for name, value in os.environ.items() if value}
    variables = dict(os.environ)
    text = read_text(path, limits.MIB)
    for line in parse_stream(io.StringIO(text, newline=None)):
        is_blank_or_comment = line.key is None and not line.error
        if is_blank_or_comment:
            continue
        location = f"{path}, line {_line_number(line)}"
        if line.value is None or line.key is None or not re.fullmatch(r"\w+", line.key, re.ASCII):
            raise InvalidInput(f"{location}: write a setting as NAME=value.")
        name = _variable_name(line.key, location)
        if name in already_set:
            continue
        if _is_single_quoted(line):
            # As in a shell, single quotes keep a value as it is written.
            variables[name] = line.value
        else:
            variables[name] = _expanded(line.value, variables, location)
    try:
        os.environ.update(variables)
    except UnicodeEncodeError:
        raise InvalidInput(f"{path} holds characters that this locale lacks. Set LC_ALL=C.UTF-8.") from None


def _variable_name(written_name: str, location: str) -> str:
    """Return the name of one of our settings in upper case, and any other name as it is written."""
    upper_case = written_name.upper()
    if upper_case in _SETTING_NAMES:
        return upper_case
    if upper_case.startswith(_PREFIX):
        raise InvalidInput(f"{location}: there is no setting {brief(upper_case)}.")
    return written_name


def _is_single_quoted(line: Binding) -> bool:
    _, _, written_value = line.original.string.partition("=")
    return written_value.lstrip().startswith("'")


def _line_number(line: Binding) -> int:
    """Return the line on which a setting starts. The parser counts from the blank lines before it."""
    written = line.original.string
    blank = written.removesuffix(written.lstrip())
    return line.original.line + blank.count("\n")


def _expanded(value: str, variables: Mapping[str, str], location: str) -> str:
    """Replace each `${NAME}` and `${NAME:-default}`. An empty variable counts as unset, as for settings."""
    filled = {name: text for name, text in variables.items() if text}
    parts = []
    for atom in parse_variables(value):
        if isinstance(atom, Variable) and atom.default is None and atom.name not in filled:
            raise InvalidInput(
                f"{location}: ${{{atom.name}}} is not set. Set it, write ${{{atom.name}:-default}}, "
                "or put the value in single quotes to keep it as it is."
            )
        parts.append(atom.resolve(filled))
    return "".join(parts)

"""Reads the registration of a function that a running program has decorated with `register_function`."""

import ast
import inspect
from collections.abc import Callable, Mapping
from typing import Any

from functionz.access.secrets import Vault
from functionz.babyagi.registration import Registration
from functionz.babyagi.translation import INJECTED_NAMES
from functionz.definitions import source_text
from functionz.definitions.babyagi_option import Declared
from functionz.definitions.live_functions import capture, captured_environment_variables
from functionz.errors import InvalidSource
from functionz.values.masks import Masker


def read_live_function(
    function: Callable[..., Any], declared: Declared, options: Mapping[str, Any], vault: Vault
) -> Registration:
    """Return the function's code, with the imports, constants and helpers that it uses and does not declare.

    Raises InvalidSource if that would put a secret or an environment variable's value into stored source.
    """
    provided_names = {*INJECTED_NAMES, *declared.key_dependencies, *declared.dependencies, *declared.modules}
    source, _ = capture(function, provided_names)
    name = inspect.unwrap(function).__name__

    lines = _lines_of_last_definition(source, name)
    code = "\n".join(source.split("\n")[lines.start - 1 : lines.stop - 1])
    context = source_text.without_lines(source, lines)
    context = _with_secrets_looked_up(context, vault)

    exposed = _exposed_value(function, context, vault)
    if exposed:
        raise InvalidSource(
            f"{name} uses a constant that holds the value of {exposed}, and stored source is read by every caller. "
            'Store the value with add_key_wrapper first, or read it in the function as globals()["name"].'
        )
    return Registration(name, code, declared, context, options)


def _lines_of_last_definition(source: str, name: str) -> range:
    last_first = reversed(source_text.parse(source).body)
    definition = next(statement for statement in last_first if getattr(statement, "name", "") == name)
    return source_text.line_range(definition)


def _with_secrets_looked_up(context: str, vault: Vault) -> str:
    """Replace each literal that is a stored secret's value with a look-up of that secret."""
    names_by_value = {value: name for name, value in vault.values.items()}
    edits = []
    for node in ast.walk(source_text.parse(context)):
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node.value in names_by_value:
            edits.append((node, f"globals()[{names_by_value[node.value]!r}]"))
    return source_text.replaced(context, edits)


def _exposed_value(function: Callable[..., Any], context: str, vault: Vault) -> str | None:
    """Return a phrase for the first private value that the context holds, or None if it holds none."""
    variables = captured_environment_variables(function, context)
    if variables:
        return f"the variable {variables[0]}"
    if Masker(vault.values).text(context) != context:
        return "a secret"
    return None

"""Prints the settings with which an MCP client starts `functionz mcp` on the library that this shell opens."""

import json
import os
import re
import sys

from functionz.cli.backend import server_url
from functionz.cli.console import note
from functionz.settings import Settings

_PLACEHOLDER = "FILL_IN"
# These may hold a key or a password, and a client's settings are often shared or committed.
_SENSITIVE = re.compile(r"_(KEY|TOKEN|OPTIONS)$")
_PASSWORD_IN_URL = re.compile(r"(?<=:)[^:/@]+(?=@)|(?<=password=)[^&]+")


def print_client_config(is_author: bool) -> None:
    """Print an `mcpServers` entry with every FUNCTIONZ_ variable that is set, but for keys and passwords."""
    variables = {name: value for name, value in os.environ.items() if name.startswith("FUNCTIONZ_") and value}
    if not server_url():
        settings = Settings.load()
        variables["FUNCTIONZ_HOME"] = str(settings.home)
        if "/" in settings.model and not settings.model.startswith("local"):
            variables.setdefault("FUNCTIONZ_MODEL_API_KEY", _PLACEHOLDER)
    environment = {name: _without_secret(name, value) for name, value in sorted(variables.items())}

    arguments = ["-m", "functionz", "mcp"]
    if is_author:
        arguments.append("--author")
    # A client may start it in a folder that has a package of the same name, which -P keeps from being imported.
    server = {"command": sys.executable, "args": ["-P", *arguments], "env": environment}
    print(json.dumps({"mcpServers": {"functionz": server}}, indent=2))
    to_fill_in = [name for name, value in environment.items() if _PLACEHOLDER in value]
    if to_fill_in:
        note(f"Replace {_PLACEHOLDER} in {', '.join(to_fill_in)}.", "yellow")


def _without_secret(name: str, value: str) -> str:
    if _SENSITIVE.search(name):
        return _PLACEHOLDER
    return _PASSWORD_IN_URL.sub(_PLACEHOLDER, value)

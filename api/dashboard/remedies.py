"""Rewords the library's remedies, which name commands, for someone who has only a browser.

Remedies that need the server's machine stay as they are: installing packages, a lost key, and a full disk.
"""

import re

from functionz.errors import ExecutionError, FunctionzError

_REWORDINGS = {
    r" See `functionz (versions|teach)[^`]*`\.": "",
    r"See `functionz doctor`\.": "The server's operator can find the cause.",
    r"Find one with `functionz search`, or ask with `functionz request`": "Search the library, or ask for one",
    r"`functionz audit verify` prints one": "Verifying shows one",
    r"Only `functionz connect` changes it": "Only connecting to that server again changes it",
    r"`functionz activate \S+` makes this one so": "The function's page can activate this one",
    r"Approve it with `functionz approve \S+`": "Approve it",
    r": functionz confirm \w+": ".",
    r"An admin sets it: functionz secret set \w+": "An admin sets it on the page Secrets.",
    r"take them over: functionz adopt \S+": "adopt them on the page Automations.",
    r"Its triggers run after: functionz resume \S+": "Its triggers run once it is resumed.",
    r" \(--(force|retry|yes|file|expect)\)": "",
}


def reworded(message: str) -> str:
    """Return one of the library's own messages without the commands that it names."""
    for pattern, replacement in _REWORDINGS.items():
        message = re.sub(pattern, replacement, message)
    return message


def error_text(error: FunctionzError | str, code: str | None = None) -> str:
    """Return an error, or a recorded one with its code, for a page. What a function has raised is not changed."""
    if isinstance(error, FunctionzError):
        code = error.code
    return str(error) if code == ExecutionError.code else reworded(str(error))

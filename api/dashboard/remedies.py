"""Rewords the library's remedies, which name commands, for someone who has only a browser.

Where a remedy needs the server's machine, the reader is sent to its operator. Only the command that installs
packages stays as it is, so that it can be passed on.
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
    r"(needs approval again): functionz review \S+": r"\1.",
    r"It stays until: functionz retire \S+": "It stays until it is retired.",
    r"To run it: functionz activate \S+": "The function's page can activate it.",
    r"`functionz connect` adds it": "Connecting that server adds it",
    r"`functionz add` takes ordinary Python": "The form Add ordinary Python takes such files",
    r"was written by `functionz export`\. Use `functionz add`": "is from an export. Use the form Add ordinary Python",
    r"`functionz token create [^`]*` makes one": "An admin makes one",
    r" \(--(force|retry|yes|file|expect|allow)\)": "",
    # A model
    r"To use it: export FUNCTIONZ_MODEL=": "To use it, ask the operator to set FUNCTIONZ_MODEL to ",
    r": export FUNCTIONZ_WRITER=": ". Ask the operator to set FUNCTIONZ_WRITER to ",
    # A lost key
    r"Put it in secret\.key": "Ask the operator to put it in secret.key",
    r"Add that key (after the library's own|to it, or if)": r"Ask the operator to add that key \1",
    r"does\. Unset the variable": "does. Ask the operator to unset the variable",
    r"see `functionz secret forget-key`": "the operator can declare it lost",
    # A full disk
    r"Free some space on it": "Ask the operator to free some space on it",
    r"remove old executions with `functionz prune [^`]*`": "ask an admin to prune old executions",
    r"Reading and `functionz backup` to another disk still work": "Reading still works",
    r"`functionz doctor` has the (cause|remedy)": r"The page Server has the \1",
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

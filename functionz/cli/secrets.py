"""Commands for secrets. A value never appears among a command's arguments, where others could see it."""

import sys

import typer

from functionz import limits
from functionz.cli.backend import opened, whole
from functionz.cli.console import AsJson, emit, local_time, say, table
from functionz.errors import InvalidInput
from functionz.spec.values import Json

app = typer.Typer(help="Manage the secrets that functions declare.", no_args_is_help=True)


def _read_value(name: str) -> str:
    if sys.stdin.isatty():
        return str(typer.prompt(f"The value of {name}", hide_input=True, err=True))
    data = sys.stdin.buffer.read(4 * limits.SECRET_CHARS + 8)
    try:
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeError:
        raise InvalidInput(
            "The value is not UTF-8 text. Encode binary data, for instance in base64."
        ) from None
    # The newline that `echo` and editors add is no part of it.
    return text.rstrip("\r\n")


@app.command("set")
def set_secret(name: str, as_json: AsJson = False) -> None:
    """Set a secret, from a hidden prompt or from standard input."""
    with opened() as library:
        emit(
            library.set_secret(name, _read_value(name)),
            as_json,
            lambda secret: say(f"The secret {name} is set."),
        )


@app.command("list")
def list_secrets(as_json: AsJson = False) -> None:
    """List the secrets, without their values."""

    def show(page: Json) -> None:
        rows = ((secret["name"], local_time(secret["set_at"]), secret["set_by"]) for secret in page["items"])
        table(("Name", "Set", "By"), rows, "There are no secrets.")

    with opened() as library:
        emit(whole(library.secrets()), as_json, show)


@app.command("delete")
def delete_secret(name: str) -> None:
    """Delete a secret."""
    with opened() as library:
        library.delete_secret(name)
    say(f"The secret {name} is deleted.")


@app.command()
def rotate(as_json: AsJson = False) -> None:
    """Encrypt everything anew, under a new key."""
    with opened() as library:
        count = library.rotate_key()
    emit(
        {"reencrypted": count},
        as_json,
        lambda _: say(f"The new key is in use, for {count} value{'s' * (count != 1)}."),
    )

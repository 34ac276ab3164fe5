"""Commands for secrets. A value never appears among a command's arguments, where others could see it."""

import sys
from typing import Annotated

import typer

from functionz import limits
from functionz.cli.backend import check_local, opened, whole
from functionz.cli.console import AsJson, emit, fields, local_time, say, table
from functionz.errors import InvalidInput
from functionz.values.json_form import Json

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


@app.command("forget-key")
def forget_key(
    yes: Annotated[bool, typer.Option("--yes", help="Go ahead. It cannot be undone.")] = False,
    as_json: AsJson = False,
) -> None:
    """Go on without a key that is lost for good. Without --yes, only say what would be lost."""
    from functionz.library import Library

    check_local("secret forget-key")
    with Library() as library:
        emit(library.forget_key(dry_run=not yes), as_json, _key_loss)
    if not yes:
        raise InvalidInput(
            "Nothing was changed. If the key is in no backup and on no other machine, add --yes."
        )


def _key_loss(loss: Json) -> None:
    if loss["dry_run"]:
        say("Going on without the lost key would give up the following.", "bold")
    else:
        say("The library goes on without the lost key, and has given up the following.", "bold")
    fields(
        [
            ("Secrets", ", ".join(loss["secrets"]) or "none"),
            ("Calls", "\n".join(loss["executions"]) or "none"),
            ("Requests", "\n".join(loss["requests"]) or "none"),
            ("Proof", f"of the records in {loss['links']:,} links of the audit chain"),
        ]
    )
    if not loss["dry_run"]:
        say("Set those secrets again, give every machine this one's key, and take a backup.")

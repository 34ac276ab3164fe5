"""Commands for secrets. A value never appears among a command's arguments, where others could see it."""

import codecs
import sys
from typing import Annotated

import typer

from functionz import limits
from functionz.cli.backend import open_library, open_local_library
from functionz.cli.console import emit, local_time, plural, print_fields, print_table, say
from functionz.cli.options import AsJson
from functionz.cli.pages import read_all_pages
from functionz.errors import InvalidInput
from functionz.records.phrases import secret_text
from functionz.values.json_form import Document

secret_group = typer.Typer(help="Manage the secrets that functions declare.", no_args_is_help=True)

# Four bytes for each character, and room for a byte order mark and a line end.
_VALUE_BYTES = 4 * limits.SECRET_CHARS + 8


@secret_group.command("set")
def set_secret(
    name: str,
    allow: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="Only such functions may be granted it. '*' lifts the limit."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Set a secret, from a hidden prompt or from standard input."""
    with open_library() as library:
        secret = library.set_secret(name, _read_value(name), allow=allow or None)
        emit(secret, as_json, _print_secret)


def _print_secret(secret: Document) -> None:
    say(secret_text(secret["name"], secret.get("allow", [])))


def _read_value(name: str) -> str:
    if sys.stdin.isatty():
        return str(typer.prompt(f"The value of {name}", hide_input=True, err=True))
    data = sys.stdin.buffer.read(_VALUE_BYTES)
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeError:
        raise InvalidInput(
            "The value is not UTF-8 text. Encode binary data, for instance in base64."
        ) from None
    # The newline that `echo` and editors add is no part of it.
    return text.rstrip("\r\n")


@secret_group.command("list")
def list_secrets(as_json: AsJson = False) -> None:
    """List the secrets, without their values."""
    with open_library() as library:
        emit(read_all_pages(library.secrets()), as_json, _print_secrets)


def _print_secrets(page: Document) -> None:
    rows = []
    for secret in page["items"]:
        patterns = ", ".join(secret.get("allow", []))
        rows.append((secret["name"], local_time(secret["set_at"]), secret["set_by"], patterns))
    print_table(("Name", "Set", "By", "Limited to"), rows, if_empty="There are no secrets.")


@secret_group.command("delete")
def delete_secret(name: str) -> None:
    """Delete a secret."""
    with open_library() as library:
        library.delete_secret(name)
    say(f"The secret {name} is deleted.")


@secret_group.command()
def rotate(as_json: AsJson = False) -> None:
    """Encrypt everything anew, under a new key."""
    with open_library() as library:
        count = library.rotate_key()
    emit({"reencrypted": count}, as_json, _print_rotation)


def _print_rotation(rotation: Document) -> None:
    count = rotation["reencrypted"]
    say(f"The new key is in use, for {count} {plural(count, 'value')}.")


@secret_group.command("forget-key")
def forget_key(
    yes: Annotated[bool, typer.Option("--yes", help="Go ahead. It cannot be undone.")] = False,
    as_json: AsJson = False,
) -> None:
    """Go on without a key that is lost for good. Without --yes, only say what would be lost."""
    with open_local_library("secret forget-key") as library:
        emit(library.forget_key(dry_run=not yes), as_json, _print_key_loss)
    if not yes:
        raise InvalidInput(
            "Nothing was changed. If the key is in no backup and on no other machine, add --yes."
        )


def _print_key_loss(loss: Document) -> None:
    if loss["dry_run"]:
        say("Going on without the lost key would give up the following.", "bold")
    else:
        say("The library goes on without the lost key, and has given up the following.", "bold")
    print_fields(
        [
            ("Secrets", ", ".join(loss["secrets"]) or "none"),
            ("Calls", "\n".join(loss["executions"]) or "none"),
            ("Requests", "\n".join(loss["requests"]) or "none"),
            ("Proof", f"of the records in {loss['links']:,} links of the audit chain"),
        ]
    )
    if not loss["dry_run"]:
        say("Set those secrets again, give every machine this one's key, and take a backup.")

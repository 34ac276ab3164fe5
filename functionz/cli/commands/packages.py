"""The operator's commands for functions' packages. They work on this machine alone, and no route offers them."""

from pathlib import Path
from typing import Annotated

import typer

from functionz.cli.backend import open_local_library
from functionz.cli.console import TableRow, emit, note, print_table, say
from functionz.cli.options import AsJson
from functionz.cli.pages import as_page
from functionz.errors import InvalidInput, NotFound
from functionz.values.display import brief
from functionz.values.json_form import Document

packages_group = typer.Typer(help="Install the packages that functions need.", no_args_is_help=True)


@packages_group.command()
def install(
    targets: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME[@N]|REQUIREMENT|./DIR]...", help="Default: all that the active functions need."
        ),
    ] = None,
    upgrade: Annotated[
        bool, typer.Option("--upgrade", help="Resolve again, although there is a lock.")
    ] = False,
    lock: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Build from what `packages lock` has printed.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Build a locked environment, from wheels alone. A running server uses it from its next call on."""
    from functionz.installer.builds import Installer
    from functionz.installer.targets import requirement_sets
    from functionz.library import caller_of, runtime_of

    if lock and (targets or upgrade):
        raise InvalidInput("--lock says exactly what to install, so it goes with nothing else.")
    results = []
    with open_local_library("packages install") as library:
        runtime = runtime_of(library)
        installer = Installer(runtime.database, runtime.environments, caller_of(library))
        if lock:
            results.append(installer.install_lock(_read_lock(lock)))
        else:
            for requirements in requirement_sets(runtime.database, caller_of(library), targets or []):
                note(f"Installing {', '.join(requirements)}.")
                results.append(installer.install(requirements, upgrade))
    items = [{"lock": installed, "changed": changed} for installed, changed in results]
    emit(as_page(items), as_json, _print_installed)


def _read_lock(file: Path) -> str:
    from functionz.definitions.source_text import decoded

    try:
        return decoded(file.read_bytes())
    except OSError as error:
        raise InvalidInput(f"{file} cannot be read: {error.strerror}.") from None


def _print_installed(page: Document) -> None:
    if not page["items"]:
        say("No function needs anything to be installed.")
    for item in page["items"]:
        lock = item["lock"]
        state = "is built" if item["changed"] else "was built already"
        say(f"The environment {lock['digest']} {state}: {_packages_text(lock)}")


def _packages_text(lock: Document) -> str:
    return ", ".join(f"{name} {version}" for name, version in lock["packages"].items())


@packages_group.command("list")
def list_locks(as_json: AsJson = False) -> None:
    """List the locks, whether each is built on this machine, and which functions run in it."""
    with open_local_library("packages list") as library:
        emit(as_page(library.environments()), as_json, _print_environments)


def _print_environments(page: Document) -> None:
    print_table(
        ("Lock", "Built here", "Requirements", "Used by", "Packages"),
        [_environment_row(environment) for environment in page["items"]],
        if_empty="Nothing has been installed. Every function runs in the server's own environment.",
    )


def _environment_row(environment: Document) -> TableRow:
    lock = environment["lock"]
    is_built = "yes" if environment["is_built"] else "no"
    requirements = " ".join(lock["requirements"])
    return lock["digest"], is_built, requirements, ", ".join(environment["used_by"]), _packages_text(lock)


@packages_group.command("lock")
def print_lock(digest: str) -> None:
    """Print a lock, from which `packages install --lock` builds the same environment for another library."""
    from functionz.library import runtime_of
    from functionz.store import locks

    with open_local_library("packages lock") as library, runtime_of(library).database.connect() as connection:
        text = locks.text_of(connection, digest) if digest.isalnum() else None
    if text is None:
        raise NotFound(f"There is no lock {brief(digest)}. See `functionz packages list`.")
    print(text, end="")

"""Acts on a library as some caller, and reads what it has recorded."""

import subprocess
from contextlib import closing

import pytest
import sqlalchemy as sa

from functionz.errors import AwaitingConfirmation
from functionz.settings import Settings
from functionz.store.database import Database
from functionz.store.urls import database_url


def acting_as(library, role, **rights):
    return library.as_token(library.create_token(f"{role}-{len(list(library.tokens()))}", role, **rights))


def last(library, function=None):
    return next(iter(library.executions(function)))


def history(library, **filters):
    """Oldest first."""
    return [(run.function, run.status) for run in library.executions(**filters)][::-1]


def dump_of(home):
    """Everything that a SQLite library has on disk, but for its key."""
    files = list(home.glob("functionz.db*"))
    assert files, "There is no SQLite database to search."
    # By another process: closing a file here would drop the locks that SQLite holds on it.
    return subprocess.run(["cat", *files], capture_output=True, check=True).stdout


def sql(statement, **values):
    """Go behind the library's back."""
    with closing(Database(database_url(Settings.load()))) as database, database.connect() as connection:
        result = connection.execute(sa.text(statement), values)
        return result.all() if result.returns_rows else None


def waiting_call(library, name, arguments=None):
    """The identifier of a high-risk call."""
    with pytest.raises(AwaitingConfirmation) as raised:
        library.call(name, arguments)
    return raised.value.execution_id


def bearer(lib, role):
    return {"Authorization": f"Bearer {lib.create_token(role, role)}"}


def states(lib, name):
    return [(version.version, version.status, version.active) for version in lib.versions(name)]

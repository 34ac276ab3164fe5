"""Reads and checks the URL of a library's database."""

import os
from pathlib import Path

import sqlalchemy as sa

from functionz.errors import InvalidInput
from functionz.settings import Settings

_POSTGRESQL_PORT = 5432
# libpq's parameters, unless the URL has them. A peer that acknowledges nothing is given up after 30 seconds.
_POSTGRESQL_TIMEOUTS = {
    "connect_timeout": "10",
    "keepalives_idle": "15",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "30000",
}


def database_url(settings: Settings) -> sa.URL:
    """Return the URL of the library's database. Raises InvalidInput unless it is SQLite's or PostgreSQL's."""
    if not settings.database_url:
        return sa.URL.create("sqlite", database=str(settings.home / "functionz.db"))
    try:
        url = sa.make_url(settings.database_url)
    except (sa.exc.ArgumentError, ValueError):
        # It is refused below, with the message for an unknown kind of database.
        url = sa.URL.create("unreadable")
    if url.drivername in ("postgres", "postgresql", "postgresql+psycopg"):
        return _postgresql_url(url)
    if url.drivername == "sqlite" and url.database and url.database != ":memory:":
        return url.set(database=str(Path(url.database).expanduser().absolute()))
    raise InvalidInput(
        "A database URL, such as FUNCTIONZ_DATABASE_URL, must be sqlite:///<file> or postgresql://<user>@<host>/<name>."
    )


def _postgresql_url(url: sa.URL) -> sa.URL:
    if "@" in f"{url.host}{url.database}":
        raise InvalidInput("The database URL has a second @. In a password, write it as %40.")
    if not str(url.query.get("port", 0)).isdecimal():
        raise InvalidInput("The port in the database URL must be one number.")
    timeouts = {name: value for name, value in _POSTGRESQL_TIMEOUTS.items() if name not in url.query}
    url = url.update_query_dict(timeouts)
    # Without an encoding, a database that was made under the C locale gives bytes for text.
    return url.set(drivername="postgresql+psycopg").update_query_dict({"client_encoding": "utf8"})


def postgresql_port(url: sa.URL) -> int:
    """Return the port that a URL leads to, also where it names none."""
    if url.port:
        return int(url.port)
    default_port = os.environ.get("PGPORT", _POSTGRESQL_PORT)
    return int(str(url.query.get("port", default_port)))

"""Reads a BabyAGI database and its key file, and tolerates damaged rows. Only a copy of the database is opened."""

import datetime as dt
import hashlib
import json
import os
import shutil
import sqlite3
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from functionz import limits
from functionz.errors import InvalidInput
from functionz.records.transfer import Remark
from functionz.tables import decode
from functionz.values.json_form import Json, NoJsonForm, to_json

Source = str | os.PathLike[str] | bytes
"""The path of a database or of its folder, or the bytes of the file."""

_Row = defaultdict[str, Any]

# The spelling is BabyAGI's.
_DATABASE_FILE = "funztionz.db"
_KEY_FILE = "encryption_key.json"
_JOURNAL_SUFFIXES = ("-wal", "-journal")
_REQUIRED_TABLES = ("functions", "function_versions")

# A value outside these bounds is taken for damage.
_PLAUSIBLE_YEARS = range(1971, 2200)
_MAX_DURATION_SECONDS = 1e9


@dataclass(frozen=True, slots=True, kw_only=True)
class OldVersion:
    """One version of a function, as BabyAGI stored it."""

    digest: str
    """Identifies the row, so that a second import recognises it."""
    number: int
    code: str
    is_active: bool
    created_at: dt.datetime | None
    metadata: Json
    imports: list[Json]
    dependencies: list[str]
    triggers: Json


@dataclass(frozen=True, slots=True, kw_only=True)
class OldLog:
    """One row of BabyAGI's logs."""

    id: int
    digest: str
    """Identifies the row, so that a second import recognises it."""
    function: str
    message: str
    started_at: dt.datetime | None
    params: Json
    output: Json
    seconds: float | None
    log_type: str
    parent_id: int | None
    triggered_by_id: int | None


class OldDatabase:
    """Reads the tables of an open BabyAGI database."""

    def __init__(self, connection: sqlite3.Connection):
        self._connection = connection
        self.faults: list[Remark] = []
        """The rows that refer to something missing, as `functions` has found them."""

    def as_bytes(self) -> bytes:
        """Return the whole database as the bytes of one file."""
        return self._connection.serialize()

    def modules(self) -> set[str]:
        """Return the name of every module that any function imports."""
        return {str(row["name"]) for row in self._rows("imports")}

    def functions(self) -> dict[str, list[OldVersion]]:
        """Return each function's versions, in the order in which they were written."""
        names = {row["id"]: str(row["name"]) for row in self._rows("functions")}
        imports = {row["id"]: {"name": str(row["name"]), "lib": row["lib"]} for row in self._rows("imports")}
        dependency_links = self._links_by_version("function_dependency", "dependency_id")
        import_links = self._links_by_version("function_version_imports", "import_id")

        functions: dict[str, list[OldVersion]] = {name: [] for name in names.values()}
        for row in self._rows("function_versions"):
            name = names.get(row["function_id"])
            if name is None:
                reason = "Its function is no longer in the database."
                self.faults.append(Remark(f"version row {row['id']}", reason))
                continue

            number = _version_number(row["version"])
            dependency_ids = dependency_links[row["id"]]
            import_ids = import_links[row["id"]]
            if set(dependency_ids) - names.keys() or set(import_ids) - imports.keys():
                reason = "A dependency or an import of it is no longer there."
                self.faults.append(Remark(f"{name}@{number}", reason))

            triggers = _json_value(row["triggers"])
            version = OldVersion(
                digest=_digest(name, row["id"], row["created_date"], row["code"], triggers),
                number=int(number),
                code=row["code"] if isinstance(row["code"], str) else "",
                is_active=bool(row["is_active"]),
                created_at=_utc_time(row["created_date"], default_zone=dt.UTC),
                metadata=_json_value(row["function_metadata"]),
                imports=[imports[import_id] for import_id in import_ids if import_id in imports],
                dependencies=[names[function_id] for function_id in dependency_ids if function_id in names],
                triggers=triggers,
            )
            functions[name].append(version)
        return functions

    def secrets(self, key: str | None) -> dict[str, str | None]:
        """Return each secret's value by its name, with None for a value that the key does not open."""
        return {str(row["name"]): _decrypt(row["_encrypted_value"], key) for row in self._rows("secret_keys")}

    def logs(self) -> Iterator[OldLog]:
        """Yield the logs in the order in which they were written. Their times are read in this machine's zone."""
        for row in self._rows("logs"):
            yield OldLog(
                id=row["id"],
                digest=_digest(row["id"], row["function_name"], row["timestamp"]),
                function=str(row["function_name"]),
                message=str(row["message"]),
                started_at=_utc_time(row["timestamp"], default_zone=None),
                params=_json_value(row["params"]),
                output=_json_value(row["output"]),
                seconds=_duration(row["time_spent"]),
                log_type=str(row["log_type"]),
                parent_id=row["parent_log_id"],
                triggered_by_id=row["triggered_by_log_id"],
            )

    def _links_by_version(self, table: str, column: str) -> defaultdict[object, list[object]]:
        """Return the values of a link table's column, grouped by the version that each row belongs to."""
        links: defaultdict[object, list[object]] = defaultdict(list)
        for row in self._rows(table):
            links[row["function_version_id"]].append(row[column])
        return links

    def _rows(self, table: str) -> Iterator[_Row]:
        """Yield a table's rows. A column that an older BabyAGI lacks is NULL, and a table that it lacks is empty."""
        exists = self._connection.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [table]).fetchone()
        if not exists and table not in _REQUIRED_TABLES:
            return
        cursor = self._connection.execute(f"SELECT * FROM {table} ORDER BY rowid")
        columns = [description[0] for description in cursor.description]
        for values in cursor:
            yield defaultdict(lambda: None, zip(columns, values, strict=True))


@contextmanager
def open_database(source: Source) -> Iterator[OldDatabase]:
    """Open a temporary copy of the database. Raise InvalidInput if it cannot be read, then or within the block.

    The original is left alone, because even a reader would make files beside it, or roll its journal back.
    """
    label = "The database" if isinstance(source, bytes) else str(_database_path(source))
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, _DATABASE_FILE)
        try:
            if isinstance(source, bytes):
                copy.write_bytes(source)
            else:
                _copy_with_journals(_database_path(source), copy)
            with closing(sqlite3.connect(copy)) as connection:
                connection.text_factory = lambda data: data.decode(errors="replace")
                # A view could run for ever, whereas a table is only as long as the file.
                if connection.execute("SELECT 1 FROM sqlite_master WHERE type = 'view'").fetchone():
                    raise sqlite3.DatabaseError("it has views")
                yield OldDatabase(connection)
        except OSError as error:
            raise InvalidInput(f"{label} cannot be read: {error.strerror or error}.") from None
        except sqlite3.DatabaseError as error:
            raise InvalidInput(
                f"{label} is not a database of BabyAGI's, which calls it {_DATABASE_FILE}: {error}."
            ) from None


def database_bytes(source: Source) -> bytes:
    """Return the database as one file, with what its journal holds, to send to a server."""
    with open_database(source) as database:
        return database.as_bytes()


def read_key(source: Source, key_file: str | os.PathLike[str] | None) -> str | None:
    """Return BabyAGI's encryption key from `key_file`, or else from the file beside the database, if there is one."""
    default_file = _key_file_beside(source)
    path = key_file or default_file
    if path is None:
        return None
    try:
        with open(path, "rb") as file:
            text = decode(file.read(limits.SECRET_CHARS)).strip()
        if text.startswith("{"):
            return str(json.loads(text)["key"]).strip()
        return text
    except OSError as error:
        raise InvalidInput(f"{path} cannot be read: {error.strerror}.") from None
    except (ValueError, KeyError):
        raise InvalidInput(f'{path} is not BabyAGI\'s key file, which holds {{"key": "…"}}.') from None


def _database_path(source: str | os.PathLike[str]) -> Path:
    if os.path.isdir(source):
        return Path(source, _DATABASE_FILE)
    return Path(source)


def _key_file_beside(source: Source) -> Path | None:
    if isinstance(source, bytes):
        return None
    path = _database_path(source).with_name(_KEY_FILE)
    return path if path.exists() else None


def _copy_with_journals(original: Path, copy: Path) -> None:
    journals = [suffix for suffix in _JOURNAL_SUFFIXES if os.path.exists(f"{original}{suffix}")]
    shutil.copyfile(original, copy)
    for suffix in journals:
        shutil.copyfile(f"{original}{suffix}", f"{copy}{suffix}")


def _json_value(stored: object) -> Json:
    """Read a JSON column. SQLite gives a number as one, and anything else as JSON text, in which NaN may occur."""
    if not isinstance(stored, str):
        return to_json(stored)
    try:
        return to_json(json.loads(stored))
    except (ValueError, RecursionError, NoJsonForm):
        return stored


def _version_number(stored: object) -> float:
    """Return the stored number, or 1 if it is unusable. Half of the range is left free for later versions."""
    if isinstance(stored, int | float) and stored in range(1, limits.VERSION_NUMBER // 2):
        return stored
    return 1


def _utc_time(stored: object, default_zone: dt.tzinfo | None) -> dt.datetime | None:
    """Return a stored time in UTC, or None if it is unreadable. With no zone at all, it is this machine's time."""
    try:
        moment = dt.datetime.fromisoformat(str(stored))
        if moment.year not in _PLAUSIBLE_YEARS:
            return None
        return moment.replace(tzinfo=moment.tzinfo or default_zone).astimezone(dt.UTC)
    except (ValueError, OverflowError, OSError):
        return None


def _duration(stored: object) -> float | None:
    if isinstance(stored, int | float) and 0 <= stored < _MAX_DURATION_SECONDS:
        return stored
    return None


def _decrypt(ciphertext: bytes, key: str | None) -> str | None:
    from cryptography.fernet import Fernet, InvalidToken

    if not key:
        return None
    try:
        return Fernet(key).decrypt(ciphertext).decode()
    except (InvalidToken, ValueError, TypeError):
        return None


def _digest(*parts: object) -> str:
    text = repr(("babyagi", *parts))
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()

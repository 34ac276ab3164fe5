"""Reads the database that BabyAGI wrote, with whatever is wrong in it. Only a copy is opened."""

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
from functionz.tables import decode
from functionz.values.json_form import Json, NoJsonForm, to_json

Source = str | os.PathLike[str] | bytes
DATABASE, KEY_FILE = "funztionz.db", "encryption_key.json"


@dataclass(frozen=True, slots=True)
class OldVersion:
    digest: str
    number: int
    code: str
    active: bool
    created_at: dt.datetime | None
    metadata: Json
    imports: list[Json]
    dependencies: list[str]
    triggers: Json


@dataclass(frozen=True, slots=True)
class OldLog:
    id: int
    digest: str
    function: str
    message: str
    began: dt.datetime | None
    params: Json
    output: Json
    seconds: float | None
    kind: str
    parent: int | None
    triggered_by: int | None


def _value(stored: object) -> Json:
    """A number comes back from SQLite as one, and anything else as JSON text, in which NaN may occur."""
    try:
        return to_json(json.loads(stored) if isinstance(stored, str) else stored)
    except (ValueError, RecursionError, NoJsonForm):
        return stored


def _moment(stored: object, zone: dt.tzinfo | None) -> dt.datetime | None:
    try:
        if not 1970 < (moment := dt.datetime.fromisoformat(str(stored))).year < 2200:
            return None
        return moment.replace(tzinfo=moment.tzinfo or zone).astimezone(dt.UTC)
    except (ValueError, OverflowError, OSError):
        return None


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(("babyagi", *parts)).encode(errors="backslashreplace")).hexdigest()


class OldDatabase:
    def __init__(self, connection: sqlite3.Connection):
        self._connection = connection
        self.faults: list[tuple[str, str]] = []
        """Rows that belong to nothing, each with the reason."""

    def _rows(self, table: str) -> Iterator[defaultdict[str, Any]]:
        """A column that an older BabyAGI lacks is NULL, and a table that it lacks is empty."""
        present = self._connection.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [table]).fetchone()
        if not present and table not in ("functions", "function_versions"):
            return iter(())
        cursor = self._connection.execute(f"SELECT * FROM {table} ORDER BY rowid")
        names = [column[0] for column in cursor.description]
        return (defaultdict(lambda: None, zip(names, row, strict=True)) for row in cursor)

    def as_bytes(self) -> bytes:
        return self._connection.serialize()

    def modules(self) -> set[str]:
        return {str(row["name"]) for row in self._rows("imports")}

    def functions(self) -> dict[str, list[OldVersion]]:
        """Each one's versions, in the order in which they were written."""
        names = {row["id"]: str(row["name"]) for row in self._rows("functions")}
        imports = {row["id"]: {"name": str(row["name"]), "lib": row["lib"]} for row in self._rows("imports")}
        links: dict[tuple[str, object], list[Any]] = defaultdict(list)
        for table, kind in (("function_dependency", "dependency"), ("function_version_imports", "import")):
            for row in self._rows(table):
                links[kind, row["function_version_id"]].append(row[f"{kind}_id"])
        found: dict[str, list[OldVersion]] = {name: [] for name in names.values()}
        for row in self._rows("function_versions"):
            if (name := names.get(row["function_id"])) is None:
                self.faults.append((f"version row {row['id']}", "Its function is no longer in the database."))
                continue
            number = row["version"] if row["version"] in range(1, limits.VERSION_NUMBER // 2) else 1
            needed, imported = links["dependency", row["id"]], links["import", row["id"]]
            if not (names.keys() >= set(needed) and imports.keys() >= set(imported)):
                self.faults.append(
                    (f"{name}@{number}", "A dependency or an import of it is no longer there.")
                )
            version = OldVersion(
                _digest(name, row["id"], row["created_date"], row["code"], _value(row["triggers"])),
                int(number),
                row["code"] if isinstance(row["code"], str) else "",
                bool(row["is_active"]),
                _moment(row["created_date"], dt.UTC),
                _value(row["function_metadata"]),
                [imports[key] for key in imported if key in imports],
                [names[key] for key in needed if key in names],
                _value(row["triggers"]),
            )
            found[name].append(version)
        return found

    def secrets(self, key: str | None) -> dict[str, str | None]:
        """None for a value that the key does not open."""
        from cryptography.fernet import Fernet, InvalidToken

        def opened(ciphertext: bytes) -> str | None:
            try:
                return Fernet(key).decrypt(ciphertext).decode() if key else None
            except (InvalidToken, ValueError, TypeError):
                return None

        return {str(row["name"]): opened(row["_encrypted_value"]) for row in self._rows("secret_keys")}

    def logs(self) -> Iterator[OldLog]:
        """Their times are taken to be in this machine's zone."""
        for row in self._rows("logs"):
            seconds = row["time_spent"]
            yield OldLog(
                row["id"],
                _digest(row["id"], row["function_name"], row["timestamp"]),
                str(row["function_name"]),
                str(row["message"]),
                _moment(row["timestamp"], None),
                _value(row["params"]),
                _value(row["output"]),
                seconds if isinstance(seconds, int | float) and 0 <= seconds < 1e9 else None,
                str(row["log_type"]),
                row["parent_log_id"],
                row["triggered_by_log_id"],
            )


def database_file(source: str | os.PathLike[str]) -> Path:
    return Path(source, DATABASE) if os.path.isdir(source) else Path(source)


@contextmanager
def opened(source: Source) -> Iterator[OldDatabase]:
    """Even a reader would make files beside a database, or roll its journal back."""
    label = "The database" if isinstance(source, bytes) else str(database_file(source))
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, DATABASE)
        try:
            if isinstance(source, bytes):
                copy.write_bytes(source)
            else:
                for suffix in ("", *(s for s in ("-wal", "-journal") if os.path.exists(label + s))):
                    shutil.copyfile(label + suffix, f"{copy}{suffix}")
            with closing(sqlite3.connect(copy)) as connection:
                connection.text_factory = lambda data: data.decode(errors="replace")
                # A view could run for ever, where a table is only as long as the file.
                if connection.execute("SELECT 1 FROM sqlite_master WHERE type = 'view'").fetchone():
                    raise sqlite3.DatabaseError("it has views")
                yield OldDatabase(connection)
        except OSError as error:
            raise InvalidInput(f"{label} cannot be read: {error.strerror or error}.") from None
        except sqlite3.DatabaseError as error:
            raise InvalidInput(
                f"{label} is not a database of BabyAGI's, which calls it {DATABASE}: {error}."
            ) from None


def read_key(source: Source, key_file: str | os.PathLike[str] | None) -> str | None:
    """From the file that is named, or else from the one beside the database, if that is there."""
    beside = None if isinstance(source, bytes) else database_file(source).with_name(KEY_FILE)
    if (path := key_file or (beside if beside and beside.exists() else None)) is None:
        return None
    try:
        with open(path, "rb") as file:
            written = decode(file.read(limits.SECRET_CHARS)).strip()
        return str(json.loads(written)["key"] if written.startswith("{") else written).strip()
    except OSError as error:
        raise InvalidInput(f"{path} cannot be read: {error.strerror}.") from None
    except (ValueError, KeyError):
        raise InvalidInput(f'{path} is not BabyAGI\'s key file, which holds {{"key": "…"}}.') from None


def contents(source: Source) -> bytes:
    """As one file, with what its journal holds, to send to a server."""
    with opened(source) as old:
        return old.as_bytes()

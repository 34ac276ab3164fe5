"""Runs the statements that are on the path of every call. SQLAlchemy compiles each once, and the driver runs it.

Going through a SQLAlchemy `Connection` would cost several times what the database does.
"""

import datetime as dt
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import sqlalchemy as sa

from functionz.store.tables import JsonText, UtcDateTime
from functionz.values.json_form import text_of

Row = Mapping[str, Any]
"""A statement's values, by the name of their column or parameter."""

_Converter = Callable[[Any], Any]

# A statement is compiled for each set of columns, and a row leaves out the columns that are NULL.
_CACHE_SIZE = 512


@dataclass(frozen=True, slots=True)
class _Compiled:
    """A statement's SQL text, and how a row becomes its parameters."""

    sql: str
    names: list[str]
    """The parameters, in the order in which the SQL takes them."""
    constants: dict[str, Any]
    """The values of those parameters that are in no row."""
    converters: list[tuple[int, _Converter]]
    """What converts a value for the driver, by the position of its parameter."""

    def driver_values(self, row: Row) -> list[Any]:
        """Return one row's parameters."""
        if self.constants:
            row = {**self.constants, **row}
        values = list(map(row.__getitem__, self.names))
        for position, convert in self.converters:
            value = values[position]
            if value is not None:
                values[position] = convert(value)
        return values

    def driver_rows(self, rows: Sequence[Row]) -> Iterator[tuple[Any, ...]]:
        """Return what `driver_values` gives for each row. For many rows, it is faster to go column by column."""
        columns = []
        for name in self.names:
            if name in self.constants:
                columns.append([self.constants[name]] * len(rows))
            else:
                columns.append(list(map(itemgetter(name), rows)))
        for position, convert in self.converters:
            columns[position] = _converted(columns[position], convert)
        return zip(*columns, strict=True)


class CompiledStatement:
    """A SQLAlchemy statement that runs on the driver's own connection."""

    def __init__(self, statement: Any):
        self._statement = statement
        self._compile_cached = functools.lru_cache(_CACHE_SIZE)(self._compile)

    def run(self, driver_connection: Any, dialect_name: str, rows: Sequence[Row]) -> Any:
        """Run the statement for each row, and return the cursor. Every row must have the names that the first has."""
        compiled = self._compile_cached(dialect_name, *rows[0])
        if len(rows) == 1:
            return driver_connection.execute(compiled.sql, compiled.driver_values(rows[0]))
        cursor = driver_connection.cursor()
        cursor.executemany(compiled.sql, compiled.driver_rows(rows))
        return cursor

    def _compile(self, dialect_name: str, *row_names: str) -> _Compiled:
        dialect = _positional_dialect(dialect_name)
        compiled = self._statement.compile(dialect=dialect, column_keys=list(row_names))
        names = list(compiled.positiontup or compiled.params)
        constants = {}
        converters = []
        for position, name in enumerate(names):
            bind = compiled.binds[name]
            if name not in row_names:
                constants[name] = bind.value
            convert = _converter(bind.type, dialect)
            if convert:
                converters.append((position, convert))
        return _Compiled(str(compiled), names, constants, converters)


def _converted(column: list[Any], convert: _Converter) -> list[Any]:
    """Convert the values other than None. An object that stands in consecutive rows is converted once."""
    converted = []
    previous = None
    driver_value = None
    for value in column:
        if value is not previous:
            driver_value = None if value is None else convert(value)
            previous = value
        converted.append(driver_value)
    return converted


def _converter(column_type: Any, dialect: sa.Dialect) -> _Converter | None:
    """Return what converts a value other than None for the driver.

    Our own types are converted to what SQLAlchemy would give, without its layers of functions.
    """
    if isinstance(column_type, JsonText):
        return text_of
    if isinstance(column_type, UtcDateTime) and dialect.name == "sqlite":
        return _sqlite_time
    if isinstance(column_type, sa.Boolean) and dialect.name == "sqlite":
        return int
    convert: _Converter | None = column_type.dialect_impl(dialect).bind_processor(dialect)
    return convert


def _sqlite_time(moment: dt.datetime) -> str:
    return moment.astimezone(dt.UTC).isoformat(" ", "microseconds").removesuffix("+00:00")


@functools.cache
def _positional_dialect(name: str) -> sa.Dialect:
    """Return a dialect whose SQL takes its parameters by position."""
    if name == "sqlite":
        url = "sqlite://"
        paramstyle = "qmark"
    else:
        url = "postgresql+psycopg://"
        paramstyle = "format"
    make_dialect: Callable[..., sa.Dialect] = sa.make_url(url).get_dialect()
    return make_dialect(paramstyle=paramstyle)

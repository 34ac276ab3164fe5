"""Runs the statements that are on the path of every call. SQLAlchemy compiles each once, and the driver runs it.

Going through a SQLAlchemy `Connection` would cost several times what the database does.
"""

import datetime as dt
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from operator import itemgetter
from typing import Any

import sqlalchemy as sa

from functionz.store.tables import JsonText, UtcDateTime
from functionz.values.json_form import dumps

Row = Mapping[str, Any]
"""A statement's values, by the name of their column or parameter."""

_Converter = Callable[[Any], Any]
_Parameter = tuple[str, Any, _Converter | None]
"""A parameter's name, its value if the row gives none, and what converts a value for the driver."""

# A statement is compiled for each set of columns, and a row leaves out the columns that are NULL.
_CACHE_SIZE = 512


class CompiledStatement:
    """A SQLAlchemy statement that runs on the driver's own connection."""

    def __init__(self, statement: Any):
        self._statement = statement
        self._compile_cached = functools.lru_cache(_CACHE_SIZE)(self._compile)

    def run(self, driver_connection: Any, dialect_name: str, rows: Sequence[Row]) -> Any:
        """Run the statement for each row, and return the cursor. Every row must have the names that the first has."""
        sql, parameters = self._compile_cached(dialect_name, tuple(rows[0]))
        cursor = driver_connection.cursor()
        if len(rows) == 1:
            cursor.execute(sql, _driver_values(parameters, rows[0]))
        else:
            cursor.executemany(sql, _driver_rows(parameters, rows))
        return cursor

    def _compile(self, dialect_name: str, column_names: tuple[str, ...]) -> tuple[str, list[_Parameter]]:
        """Return the SQL text, and its parameters in the order in which it takes them."""
        dialect = _positional_dialect(dialect_name)
        compiled = self._statement.compile(dialect=dialect, column_keys=list(column_names))
        parameters = []
        for name in compiled.positiontup or compiled.params:
            bind = compiled.binds[name]
            parameters.append((name, bind.value, _converter(bind.type, dialect)))
        return str(compiled), parameters


def _driver_values(parameters: list[_Parameter], row: Row) -> list[Any]:
    values = []
    for name, default, convert in parameters:
        value = row.get(name, default)
        if convert and value is not None:
            value = convert(value)
        values.append(value)
    return values


def _driver_rows(parameters: list[_Parameter], rows: Sequence[Row]) -> Iterator[tuple[Any, ...]]:
    """Return what `_driver_values` gives for each row. For many rows, it is faster to go column by column."""
    columns = []
    for name, default, convert in parameters:
        column = list(map(itemgetter(name), rows)) if name in rows[0] else [default] * len(rows)
        if convert:
            column = _converted(column, convert)
        columns.append(column)
    return zip(*columns, strict=True)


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
        return dumps
    if isinstance(column_type, UtcDateTime) and dialect.name == "sqlite":
        return _sqlite_time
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

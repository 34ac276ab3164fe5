"""Statements on the path of every call. SQLAlchemy writes each once, and the driver runs it.

Going through a `Connection` would cost several times what the database does.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import sqlalchemy as sa

Row = Mapping[str, Any]


class Direct:
    def __init__(self, statement: Any):
        self._statement = statement
        self._compiled = functools.lru_cache(512)(self._compile)

    def _compile(self, dialect: str, names: tuple[str, ...]) -> tuple[str, Callable[[Row], Any]]:
        driver = _dialect(dialect)
        compiled = self._statement.compile(dialect=driver, column_keys=list(names))
        binds = {name: compiled.binds[name] for name in compiled.positiontup or compiled.params}
        steps = [
            (name, bind.value, bind.type.dialect_impl(driver).bind_processor(driver))
            for name in compiled.positiontup or binds
            for bind in [binds[name]]
        ]

        def values(row: Row) -> list[Any]:
            return [
                process(value) if process and value is not None else value
                for name, fixed, process in steps
                for value in [row.get(name, fixed)]
            ]

        return str(compiled), values

    def run(self, driver: Any, dialect: str, rows: Sequence[Row]) -> Any:
        """On the driver's connection. Every row has the names that the first has. Gives the cursor."""
        text, values = self._compiled(dialect, tuple(rows[0]))
        cursor = driver.cursor()
        if len(rows) == 1:
            cursor.execute(text, values(rows[0]))
        else:
            cursor.executemany(text, list(map(values, rows)))
        return cursor


@functools.cache
def _dialect(name: str) -> sa.Dialect:
    """With parameters by position."""
    url, style = ("sqlite://", "qmark") if name == "sqlite" else ("postgresql+psycopg://", "format")
    return sa.make_url(url).get_dialect()(paramstyle=style)  # type: ignore[call-arg]

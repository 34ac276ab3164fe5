"""Lays out a result that is made of rows as a table, for a page or for a spreadsheet."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

from functionz.records import log_export
from functionz.values.json_form import Json

_MOST_COLUMNS = 200
_SHORT_LIST_ITEMS = 20


@dataclass(frozen=True, slots=True)
class Table:
    """A result's rows. Each is a dictionary, so a row that lacks some columns costs nothing for them."""

    titles: list[str]
    rows: list[dict[str, Json]]

    def csv_lines(self) -> Iterator[str]:
        """Yield the titles and each row as lines of CSV."""
        yield log_export.table_row(self.titles)
        for row in self.rows:
            yield log_export.table_row(row.get(title) for title in self.titles)


def as_table(value: Json) -> Table | None:
    """Return a list of objects, a list of lists, or a long list or object as a table. Otherwise return None."""
    if isinstance(value, dict) and len(value) > _SHORT_LIST_ITEMS:
        return Table(["key", "value"], [{"key": key, "value": item} for key, item in value.items()])
    if not isinstance(value, list) or len(value) < 2:
        return None
    rows = [_as_row(item) for item in value]
    item_types = set(map(type, value))
    if item_types not in ({dict}, {list}):
        if len(value) <= _SHORT_LIST_ITEMS:
            return None
        rows = [{"value": item} for item in value]
    titles = list(dict.fromkeys(chain.from_iterable(rows)))
    if not 0 < len(titles) <= _MOST_COLUMNS:
        return None
    return Table(titles, rows)


def _as_row(item: Json) -> dict[str, Json]:
    if isinstance(item, list):
        return {str(number): cell for number, cell in enumerate(item, 1)}
    return item if isinstance(item, dict) else {}

"""Lists in the form that REST gives them: a page of `items`, and the cursor of the `next` page."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from functionz import limits
from functionz.cli.console import Renderer, emit, note
from functionz.errors import InvalidInput
from functionz.values.json_form import Document, record_to_json

if TYPE_CHECKING:
    from functionz.client import RemoteItems
    from functionz.records.pages import Items

_PagedList: TypeAlias = "Items[Any] | RemoteItems"
_DEFAULT_LIMIT = 50


def as_page(items: object) -> Document:
    """Return a list that is already whole as a page with none after it."""
    return {"items": items, "next": None}


def read_all_pages(items: _PagedList) -> Document:
    """Read a list to its end, and return it as one page."""
    page = record_to_json(items.page(limits.PAGE_ITEMS))
    all_items = page["items"]
    while page["next"]:
        page = record_to_json(items.page(limits.PAGE_ITEMS, page["next"]))
        all_items += page["items"]
    return as_page(all_items)


def read_fields(items: _PagedList, names: Sequence[str]) -> Document:
    """Do as `read_all_pages` does, for a reader of only these fields. It spares converting the others to JSON."""
    from functionz.records.pages import Items

    if not isinstance(items, Items):
        return read_all_pages(items)
    return as_page([{name: getattr(item, name) for name in names} for item in items])


def emit_page(
    items: _PagedList, as_json: bool, render: Renderer, *, limit: int | None, cursor: str | None
) -> None:
    """Print one page of a list, and tell a person how to get the next."""
    # Imported here, because `--help` can do without it.
    from functionz.records.pages import Items, without_parsing

    if isinstance(items, Items):
        items = without_parsing(items)
    if limit is None:
        limit = _DEFAULT_LIMIT
    page = emit(items.page(limit, cursor), as_json, render)
    if page["next"] and not as_json:
        note(f"There are more. Add --cursor {page['next']}")


def emit_page_or_export(
    items: _PagedList,
    as_json: bool,
    render: Renderer,
    *,
    format: str | None,
    limit: int | None,
    cursor: str | None,
) -> None:
    """Print one page of a list, or with a `format` write out all of it."""
    if format is None:
        emit_page(items, as_json, render, limit=limit, cursor=cursor)
        return
    if as_json or cursor or limit is not None:
        raise InvalidInput(
            "--format writes everything that matches, so it takes no --json, --limit or --cursor."
        )
    # As bytes, so that it is UTF-8 with the same line ends, whatever the terminal's settings.
    sys.stdout.buffer.writelines(text.encode() for text in items.export(format))

"""Finds executions by fields and words that have no index of their own.

Sealing files each execution under its terms, so that a call pays for none of this. Those not sealed yet are few,
and are read one by one.
"""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence

import sqlalchemy as sa

from functionz import limits
from functionz.records.executions import Execution
from functionz.records.pages import Batch
from functionz.store import executions
from functionz.store.compiled_statements import Direct
from functionz.store.database import Connection, run_directly
from functionz.store.executions import Filter
from functionz.store.tables import executions as records
from functionz.store.tables import terms
from functionz.values.text_search import folded, texts

_t, _e = terms.c, records.c
_UNSPACED = "\u0e00-\u0eff\u2e80-\u9fff\uf900-\ufaff"
# In a script that is written without spaces, each character stands for a word.
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_FIELDS = ("function", "caller", "token_id", "on_behalf_of", "status", "kind", "request_id")
# Nearly every execution has these, so they would narrow nothing.
_USUAL = {("status", "succeeded"), ("kind", "call")}
_INDEXED = {"function", "status", "token_id"}
# Two common values may never meet. To learn that from their own terms, one of them would be read to its end.
_WITH_FUNCTION = ("status", "caller", "token_id")
# An execution with more different words, or with a longer payload, is filed under `_WORDY` instead, and is read
# for every search.
_WORDS = 1000
FILED_CHARS = 256 * limits.KIB
_WORDY = 0
_WORDS_LOOKED_UP = 8
_COUNTED = 200
_ADD = Direct(
    sa.text(
        f"INSERT INTO {terms.name} (term, execution_id) VALUES (:term, :execution_id) ON CONFLICT DO NOTHING"
    )
)


def _term(field: str, value: object) -> int:
    digest = hashlib.blake2b(f"{field} {value}".encode(errors="surrogatepass"), digest_size=6).digest()
    return int.from_bytes(digest) + 1


def words(text: str) -> set[str]:
    return set(_WORD.findall(text))


def _text_of(execution: Execution) -> str:
    """What a search for text looks through."""
    names = [*(execution.files_in or ()), *(file.name for file in execution.files)]
    return folded(
        "\n".join(texts([execution.arguments, execution.result, execution.error, execution.output, names]))
    )


def holds(execution: Execution, text: str) -> bool:
    """Whether the folded text is in it, beginning and ending where words do."""
    whole = _text_of(execution)
    return text in whole and words(text) <= words(whole)


def _of_fields(fields: Mapping[str, object], labels: Iterable[str]) -> set[int]:
    """Each value alone, some with the function, and all with a status other than success."""
    given = {(name, fields[name]) for name in _FIELDS if fields.get(name) is not None}
    named = (given - _USUAL) | {("label", label) for label in labels}
    function, version, status = (fields.get(name) for name in ("function", "version", "status"))
    if function and version:
        named.add(("version", f"{function}@{version}"))
    if ("status", status) in named:
        named |= {(f"{status} {name}", value) for name, value in named if name not in ("status", "function")}
    if function:
        named |= {(f"{function} {name}", value) for name, value in given if name in _WITH_FUNCTION}
    return {_term(*pair) for pair in named}


def of(execution: Execution, labels: Iterable[str]) -> list[dict[str, object]]:
    """The rows that file an execution."""
    filed = _of_fields({name: getattr(execution, name) for name in (*_FIELDS, "version")}, labels)
    found = None if executions.is_unparsed(execution) else words(_text_of(execution))
    if found is None or len(found) > _WORDS:
        filed.add(_WORDY)
    else:
        filed |= {_term("word", word) for word in found}
    return [{"term": term, "execution_id": execution.id} for term in filed]


def add(connection: Connection, rows: Sequence[dict[str, object]]) -> None:
    """One may be there already, if a record's seal was tampered with. That must not stop the sealing."""
    run_directly(connection, _ADD, rows)


def remove(connection: Connection, rows: Sequence[dict[str, object]]) -> None:
    """Remove executions from the index, by the rows that `of` gives for them with their payloads parsed."""
    if rows:
        # One with a long payload was filed without its words.
        wordy = [{"term": _WORDY, "execution_id": key} for key in {row["execution_id"] for row in rows}]
        named = (_t.term == sa.bindparam("term"), _t.execution_id == sa.bindparam("execution_id"))
        connection.execute(terms.delete().where(*named), [*rows, *wordy])


def page(connection: Connection, wanted: Filter, before: str | None, limit: int) -> Batch[Execution]:
    """Newest first, and within one snapshot. It holds every match, and may hold others too."""
    fields = _of_fields(wanted.equal, [wanted.label] if wanted.label else [])
    narrowing = wanted.equal.keys() - {name for name, value in _USUAL if wanted.equal.get(name) == value}
    simple = narrowing <= _INDEXED and len(wanted.equal.keys() & _INDEXED) <= 1
    if (simple and not (wanted.label or wanted.text)) or narrowing & {"id", "parent_id"}:
        return executions.page(connection, wanted, before, limit)
    # Within `coalesce`, a column's own index cannot be preferred to the much smaller one of unsealed rows.
    equal = (sa.func.coalesce(_e[name], None) == value for name, value in wanted.equal.items())
    queries = [sa.select(_e.id).where(_e.seal.is_(None), *equal)]
    within = wanted.range(_t.execution_id, before)
    if wanted.text:
        longest = sorted(words(wanted.text), key=len, reverse=True)[:_WORDS_LOOKED_UP]
        queries += [_filed(connection, fields | {_term("word", word) for word in longest}, within)]
        fields.add(_WORDY)
    keys: set[str] = set()
    for query in (*queries, _filed(connection, fields, within)):
        key = query.selected_columns[0]
        keys.update(
            connection.scalars(query.where(*wanted.range(key, before)).order_by(key.desc()).limit(limit))
        )
    newest = sorted(keys, reverse=True)[:limit]
    return executions.listed(connection, [_e.id.in_(newest)], limit, wanted.excerpt)


def _filed(connection: Connection, wanted: set[int], within: list[sa.ColumnElement[bool]]) -> sa.Select[str]:
    """The executions that have all the terms, found by way of the rarest."""

    def frequency(term: int) -> tuple[int, str]:
        """Of two that reach the count, the rarer reaches further back."""
        newest = sa.select(_t.execution_id).where(_t.term == term, *within).order_by(_t.execution_id.desc())
        key = newest.limit(_COUNTED).subquery().c.execution_id
        count, oldest = connection.execute(sa.select(sa.func.count(key), sa.func.min(key))).one()
        return count, oldest or ""

    rarest, *others = sorted(wanted, key=frequency) if len(wanted) > 1 else wanted
    query = sa.select(_t.execution_id).where(_t.term == rarest)
    for term in others:
        also = terms.alias()
        query = query.where(sa.exists().where(also.c.term == term, also.c.execution_id == _t.execution_id))
    return query

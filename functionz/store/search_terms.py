"""Finds executions by fields and words that have no index of their own, through an inverted index.

A term is a number that stands for a field's value or for a word. Sealing indexes each execution under its terms,
so that a call pays for none of this. Those not sealed yet are few, and are read one by one.
"""

import functools
import hashlib
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import attrgetter, itemgetter
from typing import Any, TypedDict

import sqlalchemy as sa

from functionz import limits
from functionz.records.executions import Execution
from functionz.records.pages import Batch
from functionz.records.statuses import ExecutionStatus
from functionz.store import blocks, executions, tables
from functionz.store.compiled_statements import CompiledStatement
from functionz.store.database import Connection, run_compiled
from functionz.store.executions import Filter
from functionz.store.tables import terms
from functionz.values.text_search import folded, texts

# In a script that is written without spaces, each character stands for a word.
_UNSPACED_SCRIPTS = "\u0e00-\u0eff\u2e80-\u9fff\uf900-\ufaff"
_WORD = re.compile(rf"[{_UNSPACED_SCRIPTS}]|[^\W_{_UNSPACED_SCRIPTS}]+")

_TERM_FIELDS = ("function", "caller", "token_id", "on_behalf_of", "status", "kind", "request_id")
_INDEXED_FIELDS = (*_TERM_FIELDS, "version")
_indexed_values = attrgetter(*_INDEXED_FIELDS)
# Nearly every execution has these, so they would narrow nothing.
_USUAL_VALUES = {("status", ExecutionStatus.SUCCEEDED), ("kind", "call")}
# The table of executions has an index for each of these. Those of the second set leave very few rows.
_FIELDS_WITH_INDEX = {"function", "status", "token_id"}
_SELECTIVE_FIELDS = {"id", "parent_id"}
# These also get a term together with the function. Two common values may never meet, and to learn that from
# their own terms, one of them would be read to its end.
_PAIRED_WITH_FUNCTION = ("status", "caller", "token_id")

# An execution with a longer payload, or with more different words, is indexed under `_TOO_LONG_TERM` in place of
# its words, and is read for every search.
MAX_INDEXED_CHARS = 256 * limits.KIB
_MAX_INDEXED_WORDS = 1000
_TOO_LONG_TERM = 0

_TERM_BYTES = 6
_MAX_WORDS_LOOKED_UP = 8
# A term's frequency is estimated from this many of its newest rows.
_FREQUENCY_SAMPLE = 200
_INSERT = CompiledStatement(
    sa.text(
        f"INSERT INTO {terms.name} (term, execution_id) VALUES (:term, :execution_id) ON CONFLICT DO NOTHING"
    )
)
_DELETE = CompiledStatement(
    terms.delete().where(
        terms.c.term == sa.bindparam("term"), terms.c.execution_id == sa.bindparam("execution_id")
    )
)


class TermRow(TypedDict):
    """One row of the index, which says that an execution has a term."""

    term: int
    execution_id: str


# Terms


def words(text: str) -> set[str]:
    """Return the different words of a text."""
    return set(_WORD.findall(text))


def holds(execution: Execution, text: str) -> bool:
    """Return whether the folded text is in the execution, beginning and ending where words do."""
    searchable = _searchable_text(execution)
    return text in searchable and words(text) <= words(searchable)


def _searchable_text(execution: Execution) -> str:
    return folded("\n".join(_pieces_of_text(execution)))


def _pieces_of_text(execution: Execution) -> list[str]:
    file_names = list(execution.files_in or ())
    file_names += [file.name for file in execution.files]
    return texts([execution.arguments, execution.result, execution.error, execution.output, file_names])


def _term(field: str, value: object) -> int:
    text = f"{field} {value}".encode(errors="surrogatepass")
    digest = hashlib.blake2b(text, digest_size=_TERM_BYTES).digest()
    # Never 0, which is `_TOO_LONG_TERM`.
    return int.from_bytes(digest) + 1


def _word_term(word: str) -> int:
    return _term("word", word)


def _field_terms(fields: Mapping[str, object], labels: Iterable[str]) -> set[int]:
    """Return a term for each value alone, for some with the function, and for all with a status other than success."""
    function = fields.get("function")
    version = fields.get("version")
    status = fields.get("status")

    given = {(name, fields[name]) for name in _TERM_FIELDS if fields.get(name) is not None}
    pairs = given - _USUAL_VALUES
    pairs |= {("label", label) for label in labels}
    if function and version:
        pairs.add(("version", f"{function}@{version}"))
    if ("status", status) in pairs:
        pairs |= {(f"{status} {name}", value) for name, value in pairs if name not in ("status", "function")}
    if function:
        pairs |= {(f"{function} {name}", value) for name, value in given if name in _PAIRED_WITH_FUNCTION}
    return {_term(name, value) for name, value in pairs}


def _indexed_words(execution: Execution) -> set[str] | None:
    """Return the words to index an execution under, or None if it is too long for that."""
    if executions.is_unparsed(execution):
        return None
    # The rows of a block repeat much, and splitting at spaces is far quicker than finding words.
    text = folded("\n".join(set(_pieces_of_text(execution))))
    text_words = words(" ".join(set(text.split())))
    if len(text_words) > _MAX_INDEXED_WORDS * blocks.size_of(execution):
        return None
    return text_words


# Indexing


def rows_for(
    ended: Iterable[Execution], labels_of: Callable[[str, int | None], Iterable[str]]
) -> list[TermRow]:
    """Return the rows that index executions. `labels_of` gives the labels of a function's version."""

    # Executions that end together have most of their fields in common, and many of their words.
    @functools.cache
    def field_terms(values: tuple[Any, ...]) -> set[int]:
        fields = dict(zip(_INDEXED_FIELDS, values, strict=True))
        return _field_terms(fields, labels_of(fields["function"], fields["version"]))

    word_term = functools.cache(_word_term)
    rows: list[TermRow] = []
    for execution in ended:
        text_words = _indexed_words(execution)
        text_terms = {_TOO_LONG_TERM} if text_words is None else set(map(word_term, text_words))
        for term in field_terms(_indexed_values(execution)) | text_terms:
            rows.append({"term": term, "execution_id": execution.id})
    return rows


def add(connection: Connection, rows: Sequence[TermRow]) -> None:
    """Add rows to the index.

    One may be there already, if a record's seal was tampered with. That must not stop the sealing.
    """
    # In the index's own order, each of its pages is visited once.
    run_compiled(connection, _INSERT, sorted(rows, key=itemgetter("term")))


def remove(connection: Connection, rows: Sequence[TermRow]) -> None:
    """Remove executions from the index, by the rows that `rows_for` gives for them with their payloads parsed."""
    if not rows:
        return
    # An execution with a long payload was indexed without its words.
    execution_ids = {row["execution_id"] for row in rows}
    too_long_rows = [
        TermRow(term=_TOO_LONG_TERM, execution_id=execution_id) for execution_id in execution_ids
    ]
    run_compiled(connection, _DELETE, [*rows, *too_long_rows])


# Searching


def page(connection: Connection, wanted: Filter, before: str | None, limit: int) -> Batch[Execution]:
    """Return a page that holds every match, newest first, and may hold others too. Call it within a snapshot."""
    if _has_own_index(wanted):
        return executions.page(connection, wanted, before, limit)

    candidate_ids: set[str] = set()
    for query in _candidate_queries(connection, wanted, before):
        id_column = query.selected_columns[0]
        newest = query.where(*wanted.id_range(id_column, before)).order_by(id_column.desc()).limit(limit)
        candidate_ids.update(connection.scalars(newest))
    newest_ids = sorted(candidate_ids, reverse=True)[:limit]
    is_candidate = tables.executions.c.id.in_(newest_ids)
    return executions.newest_matching(connection, [is_candidate], wanted, before, limit)


def _has_own_index(wanted: Filter) -> bool:
    """Return whether one index of the table of executions serves the filter, so that no terms are needed."""
    usual_fields = {name for name, value in _USUAL_VALUES if wanted.equal.get(name) == value}
    narrowing_fields = wanted.equal.keys() - usual_fields
    if narrowing_fields & _SELECTIVE_FIELDS:
        return True
    if wanted.label or wanted.text:
        return False
    return narrowing_fields <= _FIELDS_WITH_INDEX and len(wanted.equal.keys() & _FIELDS_WITH_INDEX) <= 1


def _candidate_queries(connection: Connection, wanted: Filter, before: str | None) -> list[sa.Select[str]]:
    """Return queries that between them give the identifier of every match."""
    field_terms = _field_terms(wanted.equal, [wanted.label] if wanted.label else [])
    unsealed = _select_unsealed(wanted)
    id_range = wanted.id_range(terms.c.execution_id, before)
    if not wanted.text:
        return [unsealed, _select_with_terms(connection, field_terms, id_range)]
    longest_words = sorted(words(wanted.text), key=len, reverse=True)[:_MAX_WORDS_LOOKED_UP]
    word_terms = set(map(_word_term, longest_words))
    with_the_words = _select_with_terms(connection, field_terms | word_terms, id_range)
    field_terms.add(_TOO_LONG_TERM)
    too_long_to_index = _select_with_terms(connection, field_terms, id_range)
    return [unsealed, with_the_words, too_long_to_index]


def _select_unsealed(wanted: Filter) -> sa.Select[str]:
    columns = tables.executions.c
    # Within `coalesce`, a column's own index cannot be preferred to the much smaller one of unsealed rows.
    conditions = [sa.func.coalesce(columns[name], None) == value for name, value in wanted.equal.items()]
    return sa.select(columns.id).where(columns.seal.is_(None), *conditions)


def _select_with_terms(
    connection: Connection, wanted_terms: set[int], id_range: list[sa.ColumnElement[bool]]
) -> sa.Select[str]:
    """Return a query for the executions that have all the terms, which finds them by way of the rarest."""
    by_rarity = list(wanted_terms)
    if len(by_rarity) > 1:
        by_rarity.sort(key=lambda term: _frequency(connection, term, id_range))
    rarest, *others = by_rarity
    query = sa.select(terms.c.execution_id).where(terms.c.term == rarest)
    for term in others:
        other = terms.alias()
        has_term = sa.exists().where(other.c.term == term, other.c.execution_id == terms.c.execution_id)
        query = query.where(has_term)
    return query


def _frequency(connection: Connection, term: int, id_range: list[sa.ColumnElement[bool]]) -> tuple[int, str]:
    """Return a key that sorts rarer terms first. Of two that fill the sample, the rarer reaches further back."""
    sample = (
        sa.select(terms.c.execution_id)
        .where(terms.c.term == term, *id_range)
        .order_by(terms.c.execution_id.desc())
        .limit(_FREQUENCY_SAMPLE)
        .subquery()
    )
    query = sa.select(sa.func.count(sample.c.execution_id), sa.func.min(sample.c.execution_id))
    count, oldest_id = connection.execute(query).one()
    return count, oldest_id or ""

"""Finds the functions that are nearest in meaning to a text.

A function's vector blends those of its own text and of its phrasings, the requests that it has served. Each
text's vector is cached in SQL under the text's hash, and the functions' vectors are scanned in memory.
"""

import hashlib
import threading
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from functionz import limits
from functionz.access.callers import Caller
from functionz.errors import DiskFull
from functionz.llm.downloads import Report
from functionz.records.functions import Hit
from functionz.search.embedder import Vectors, embed
from functionz.search.keywords import KeywordIndex, spaced
from functionz.store import embeddings, phrasings, versions
from functionz.store.database import EPOCH, Connection, Database, revision
from functionz.store.versions import Listing
from functionz.values import inputs
from functionz.values.display import printable

_BEFORE_ANY_REVISION = -1
# Functions that are looked up, embedded and saved together: an interrupted first search loses no more.
_BATCH_SIZE = 500
# A function's own name and description count as this many of the requests that it has served.
_OWN_TEXT_WEIGHT = 2
# Sorting this many times the limit is nearly always enough to fill it.
_SHORTLIST_FACTOR = 4
_SCORE_DECIMALS = 4
_SPARE_ROWS = 16
# Vectors are stored as little-endian 32-bit floats.
_STORED_FLOAT = np.dtype("<f4")


def own_text(listing: Listing) -> str:
    """Return the text that is embedded for a function itself: its name and its summary."""
    return f"{spaced(listing.name)}: {listing.summary}"


def text_hash(text: str) -> str:
    """Return the hash under which a text's vector is stored."""
    return hashlib.sha256(printable(text).encode()).hexdigest()


def hashes_in_use(connection: Connection) -> set[str]:
    """Return the hashes of all the texts whose vectors search may need."""
    hashes: set[str] = set()
    for texts in phrasings.changed_since(connection, _BEFORE_ANY_REVISION).values():
        hashes.update(map(text_hash, texts))
    for listing in versions.changed_since(connection, _BEFORE_ANY_REVISION):
        hashes.add(text_hash(own_text(listing)))
    return hashes


class Index:
    """The search index of one library, which several threads may use at once.

    Each function has a row, which is its position in the list of listings and in the matrix of vectors. A
    search first catches up with whatever has changed in the database.
    """

    def __init__(self, database: Database, model: str, runtime: str | None = None):
        self._database = database
        self._model = model
        self._runtime = runtime
        self._lock = threading.Lock()
        self._reset()

    def _reset(self) -> None:
        self._revision = _BEFORE_ANY_REVISION
        self._listings: list[Listing] = []
        self._row_by_name: dict[str, int] = {}
        self._stale_rows: dict[int, list[str]] = {}
        """The rows whose vectors are out of date, with the phrasings of each."""
        self._keywords = KeywordIndex()
        self._matrix: Vectors = np.zeros((0, 0), np.float32)

    def search(self, caller: Caller, text: str, limit: int, report: Report, drafts: bool = True) -> list[Hit]:
        """Return the nearest functions that the caller may see, best first. Without `drafts`, only active ones."""
        text = inputs.words(text, "text to search for")
        limit = inputs.count(limit, limits.PAGE_ITEMS)
        hits = []
        for listing, score in self._nearest(caller, text, limit, report, includes_drafts=drafts):
            # Shared words can lift a cosine above 1.
            shown_score = round(min(score, 1.0), _SCORE_DECIMALS)
            hits.append(Hit(listing.name, shown_score, listing.number, listing.active, listing.summary))
        return hits

    def nominate(
        self, caller: Caller, text: str, limit: int, all_up_to: int, report: Report
    ) -> list[Listing]:
        """Return the nearest functions or, in a library of at most `all_up_to`, all of them with no model loaded."""
        with self._lock:
            self._refresh()
            if len(self._listings) <= all_up_to:
                return [listing for listing in self._listings if listing.live and caller.sees(listing.name)]
        nearest = self._nearest(caller, text, limit, report, includes_drafts=True)
        return [listing for listing, _ in nearest]

    def _nearest(
        self, caller: Caller, text: str, limit: int, report: Report, includes_drafts: bool
    ) -> list[tuple[Listing, float]]:
        with self._lock:
            self._refresh()
            if not any(listing.live for listing in self._listings):
                return []
            scores = self._scores(text, report)
            shortlist_size = min(_SHORTLIST_FACTOR * limit, len(scores))
            found = self._visible_among_best(scores, shortlist_size, caller, includes_drafts)
            if len(found) < limit:
                # Too many of the best are hidden from this caller, so every function is sorted.
                found = self._visible_among_best(scores, len(scores), caller, includes_drafts)
            return found[:limit]

    def _scores(self, text: str, report: Report) -> Vectors:
        """Return each row's cosine with the text, plus a bonus for the words that they share."""
        query = self._embed([text], report)[0]
        self._update_stale_rows(len(query), report)
        # Not `@`: the threads of BLAS and of torch spin while idle, and would take the cores from each other.
        scores: Vectors = np.einsum("ij,j", self._matrix[: len(self._listings)], query)
        self._keywords.boost(scores, text)
        return scores

    def _visible_among_best(
        self, scores: Vectors, count: int, caller: Caller, includes_drafts: bool
    ) -> list[tuple[Listing, float]]:
        """Return those of the `count` best rows that the caller may be shown, best first."""
        best_rows = np.argpartition(-scores, count - 1)[:count]
        ranked_rows = best_rows[np.argsort(-scores[best_rows])]
        visible = []
        for row in ranked_rows:
            listing = self._listings[row]
            is_eligible = listing.live if includes_drafts else listing.active
            if is_eligible and caller.sees(listing.name):
                visible.append((listing, float(scores[row])))
        return visible

    def _refresh(self) -> None:
        """Read the listings that have changed, and mark their rows as stale. Nothing is embedded yet."""
        with self._database.snapshot() as connection:
            current_revision = revision(connection)
            if current_revision == self._revision:
                return
            # A new epoch means that the database's contents were replaced, as by a restore.
            if current_revision // EPOCH != self._revision // EPOCH:
                self._reset()
            changed_listings = versions.changed_since(connection, self._revision)
            phrasings_by_name = phrasings.changed_since(connection, self._revision)

        for listing in changed_listings:
            row = self._row_by_name.get(listing.name)
            if row is not None:
                self._listings[row] = listing
            elif listing.live:
                row = len(self._listings)
                self._row_by_name[listing.name] = row
                self._listings.append(listing)
            else:
                continue
            self._stale_rows[row] = phrasings_by_name.get(listing.name, [])
        self._revision = current_revision

    def _update_stale_rows(self, dimensions: int, report: Report) -> None:
        if len(self._matrix) < len(self._listings):
            self._grow_matrix(dimensions)
        stale_rows = sorted(self._stale_rows)
        for start in range(0, len(stale_rows), _BATCH_SIZE):
            batch = stale_rows[start : start + _BATCH_SIZE]
            texts = []
            for row in batch:
                texts.append(own_text(self._listings[row]))
                texts.extend(self._stale_rows[row])
            vectors = iter(self._vectors_of(texts, dimensions, report))
            for row in batch:
                self._update_row(row, vectors)

    def _update_row(self, row: int, vectors: Iterator[Vectors]) -> None:
        """Index a stale row. It takes from `vectors` the one for its own text, and then one for each phrasing."""
        row_phrasings = self._stale_rows[row]
        own_vector = next(vectors)
        phrasing_vectors = [next(vectors) for _ in row_phrasings]
        blend = _OWN_TEXT_WEIGHT * own_vector + sum(phrasing_vectors)
        self._matrix[row] = blend / np.linalg.norm(blend)
        self._keywords.put(row, own_text(self._listings[row]), row_phrasings)
        del self._stale_rows[row]

    def _grow_matrix(self, dimensions: int) -> None:
        # With room to spare, so that adding a function does not copy every vector.
        row_count = len(self._listings) + len(self._listings) // 4 + _SPARE_ROWS
        grown = np.zeros((row_count, dimensions), np.float32)
        old_row_count, old_dimensions = self._matrix.shape
        grown[:old_row_count, :old_dimensions] = self._matrix
        self._matrix = grown

    def _vectors_of(self, texts: list[str], dimensions: int, report: Report) -> Vectors:
        """Return each text's vector from the database, and embed and store those that it lacks."""
        hashes = [text_hash(text) for text in texts]
        with self._database.connect() as connection:
            stored = embeddings.load(connection, self._model, hashes)

        # A vector of another size is damaged, or from another model that was kept in the same folder.
        expected_bytes = dimensions * _STORED_FLOAT.itemsize
        missing = {}
        for digest, text in zip(hashes, texts, strict=True):
            if len(stored.get(digest, b"")) != expected_bytes:
                missing[digest] = text
        if missing:
            stored |= self._embed_and_store(missing, report)

        packed = b"".join(stored[digest] for digest in hashes)
        return np.frombuffer(packed, _STORED_FLOAT).reshape(len(hashes), dimensions)

    def _embed_and_store(self, text_by_hash: dict[str, str], report: Report) -> dict[str, bytes]:
        vectors = self._embed(list(text_by_hash.values()), report).astype(_STORED_FLOAT)
        packed = {digest: vector.tobytes() for digest, vector in zip(text_by_hash, vectors, strict=True)}
        # They are only a cache, so a search works on a full disk.
        with suppress(DiskFull), self._database.write() as connection:
            embeddings.save(connection, self._model, packed)
        return packed

    def _embed(self, texts: list[str], report: Report) -> Vectors:
        return embed(self._model, texts, report, runtime=self._runtime)

"""The texts that search embeds, and the hashes under which their vectors are kept."""

import functools
import hashlib
import threading
from contextlib import suppress

import numpy as np

from functionz import limits
from functionz.access.callers import Caller
from functionz.errors import DiskFull
from functionz.llm.downloads import Report
from functionz.records.functions import Hit
from functionz.search.embedder import Vectors, embed
from functionz.search.keywords import Words, spaced
from functionz.store import embeddings, phrasings, versions
from functionz.store.database import EPOCH, Connection, Database, revision
from functionz.store.versions import Listing
from functionz.values import inputs
from functionz.values.display import printable


def own_text(listing: Listing) -> str:
    return f"{spaced(listing.name)}: {listing.summary}"


def text_hash(text: str) -> str:
    return hashlib.sha256(printable(text).encode()).hexdigest()


def hashes_in_use(connection: Connection) -> set[str]:
    learnt = (text for texts in phrasings.changed_since(connection, -1).values() for text in texts)
    return set(map(text_hash, (*map(own_text, versions.changed_since(connection, -1)), *learnt)))


# Vectors of the functions in use, kept in SQL and scanned in memory.

# Functions that are looked up, embedded and saved together: an interrupted first search loses no more.
_BATCH = 500
# A function's own name and description count as this many of the requests that it has served.
_OWN_WEIGHT = 2


class Index:
    def __init__(self, database: Database, model: str, runtime: str | None = None):
        self._embed = functools.partial(embed, model, runtime=runtime)
        self._database = database
        self._model = model
        self._lock = threading.Lock()
        self._forget()

    def _forget(self) -> None:
        self._revision = -1
        self._listings: list[Listing] = []
        self._rows: dict[str, int] = {}
        self._stale: dict[int, list[str]] = {}
        """The rows whose vectors are out of date, with the requests that each has served."""
        self._words = Words()
        self._matrix: Vectors = np.zeros((0, 0), np.float32)

    def search(self, caller: Caller, text: str, limit: int, report: Report, drafts: bool = True) -> list[Hit]:
        text, limit = inputs.words(text, "text to search for"), inputs.count(limit, limits.PAGE_ITEMS)
        return [
            Hit(listing.name, round(min(score, 1.0), 4), listing.number, listing.active, listing.summary)
            for listing, score in self._nearest(caller, text, limit, report, drafts)
        ]

    def nominate(
        self, caller: Caller, text: str, limit: int, all_up_to: int, report: Report
    ) -> list[Listing]:
        """The nearest functions or, in a library of at most `all_up_to`, all of them with no model loaded."""
        with self._lock:
            self._refresh()
            if len(self._listings) <= all_up_to:
                return [listing for listing in self._listings if listing.live and caller.sees(listing.name)]
        return [listing for listing, _ in self._nearest(caller, text, limit, report)]

    def _nearest(
        self, caller: Caller, text: str, limit: int, report: Report, drafts: bool = True
    ) -> list[tuple[Listing, float]]:
        with self._lock:
            self._refresh()
            if not any(listing.live for listing in self._listings):
                return []
            query = self._embed([text], report)[0]
            self._embed_stale(len(query), report)
            # Not `@`: the threads of BLAS and of torch spin while idle, and would take the cores from each other.
            scores = np.einsum("ij,j", self._matrix[: len(self._listings)], query)
            self._words.add_to(scores, text)
            # Sorting a few times the limit is nearly always enough; hidden functions may call for more.
            for size in (min(4 * limit, len(scores)), len(scores)):
                best = np.argpartition(-scores, size - 1)[:size]
                ranked = (
                    (self._listings[row], float(scores[row])) for row in best[np.argsort(-scores[best])]
                )
                found = [
                    (listing, score)
                    for listing, score in ranked
                    if (listing.live if drafts else listing.active) and caller.sees(listing.name)
                ]
                if len(found) >= limit:
                    break
            return found[:limit]

    def _refresh(self) -> None:
        with self._database.snapshot() as connection:
            current = revision(connection)
            if current == self._revision:
                return
            if current // EPOCH != self._revision // EPOCH:
                self._forget()
            changed = versions.changed_since(connection, self._revision)
            learnt = phrasings.changed_since(connection, self._revision)
        for listing in changed:
            if listing.live or listing.name in self._rows:
                row = self._rows.setdefault(listing.name, len(self._listings))
                self._listings[row : row + 1] = [listing]
                self._stale[row] = learnt.get(listing.name, [])
        self._revision = current

    def _embed_stale(self, width: int, report: Report) -> None:
        if len(self._matrix) < len(self._listings):
            # With room to spare, so that adding a function does not copy every vector.
            grown = np.zeros((len(self._listings) * 5 // 4 + 16, width), np.float32)
            grown[: len(self._matrix), : self._matrix.shape[1]] = self._matrix
            self._matrix = grown
        stale = sorted(self._stale)
        for start in range(0, len(stale), _BATCH):
            rows = stale[start : start + _BATCH]
            texts = [[own_text(self._listings[row]), *self._stale[row]] for row in rows]
            vectors = iter(self._vectors([text for some in texts for text in some], width, report))
            for row, (own, *learnt) in zip(rows, texts, strict=True):
                total = _OWN_WEIGHT * next(vectors) + sum(next(vectors) for _ in learnt)
                self._matrix[row] = total / np.linalg.norm(total)
                self._words.put(row, own, learnt)
                del self._stale[row]

    def _vectors(self, texts: list[str], width: int, report: Report) -> Vectors:
        keys = list(map(text_hash, texts))
        with self._database.connect() as connection:
            known = embeddings.load(connection, self._model, keys)
        # A row of another size is damaged, or from another model that was kept in the same folder.
        lacking = {
            key: text for key, text in zip(keys, texts, strict=True) if len(known.get(key, b"")) != 4 * width
        }
        if lacking:
            vectors = self._embed(list(lacking.values()), report).astype("<f4")
            fresh = {key: vector.tobytes() for key, vector in zip(lacking, vectors, strict=True)}
            # They are only a cache, so a search works on a full disk.
            with suppress(DiskFull), self._database.write() as connection:
                embeddings.save(connection, self._model, fresh)
            known |= fresh
        return np.frombuffer(b"".join(known[key] for key in keys), "<f4").reshape(len(keys), width)

"""Scores functions by exact words, which find what an embedding blurs: a product's name, a code, a rare term."""

import math
import re
from collections.abc import Iterable

import numpy as np

from functionz.search.embedder import Vectors

# Between the words of `getHTTPStatus`.
_CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
# A word that only one function has adds this much to a cosine.
_UNIQUE_WORD_BONUS = 0.045
# A word counts for less in a request that a function has served than in its own name and description.
_OWN_WORD_WEIGHT = 1.0
_PHRASING_WORD_WEIGHT = 0.5
# Cutting words short joins their forms, in any language that inflects their ends.
_STEM_CHARS = 6
# In a shorter word, such as "gas", a final s is seldom a plural.
_MIN_PLURAL_CHARS = 4
# Rarity is measured as if the library were at least this large. In a smaller one, even "the" is rare.
_MIN_LIBRARY_SIZE = 100
# A word that more functions have says nearly nothing, and would be slow to count.
_MAX_FUNCTIONS_PER_WORD = 500


def spaced(name: str) -> str:
    """Return a name with spaces between its words, whether case, underscores or dots set them apart."""
    return _CAMEL_CASE_BOUNDARY.sub(" ", name).replace("_", " ").replace(".", " ")


class KeywordIndex:
    """An inverted index from word stems to functions, which it knows by their rows in the vector index."""

    def __init__(self) -> None:
        self._row_weights_by_stem: dict[str, dict[int, float]] = {}
        self._stems_by_row: dict[int, tuple[str, ...]] = {}

    def put(self, row: int, own_text: str, phrasings: Iterable[str]) -> None:
        """Index a function's own text and the requests that it has served, in place of what its row held."""
        for stem in self._stems_by_row.get(row, ()):
            del self._row_weights_by_stem[stem][row]
        weights = dict.fromkeys(_stems(" ".join(phrasings)), _PHRASING_WORD_WEIGHT)
        weights |= dict.fromkeys(_stems(own_text), _OWN_WORD_WEIGHT)
        for stem, weight in weights.items():
            self._row_weights_by_stem.setdefault(stem, {})[row] = weight
        self._stems_by_row[row] = tuple(weights)

    def boost(self, scores: Vectors, query: str) -> None:
        """Add to each row's score for the words that it shares with the query. Rarer words add more."""
        library_size = len(scores) + 1
        for stem in _stems(query):
            row_weights = self._row_weights_by_stem.get(stem)
            if not row_weights or len(row_weights) > _MAX_FUNCTIONS_PER_WORD:
                continue
            # The inverse document frequency, scaled to at most 1.
            frequency_term = math.log(library_size / len(row_weights))
            rarity = frequency_term / math.log(max(library_size, _MIN_LIBRARY_SIZE))
            weights = np.fromiter(row_weights.values(), np.float32)
            scores[list(row_weights)] += _UNIQUE_WORD_BONUS * rarity * weights


def _stems(text: str) -> set[str]:
    words = re.findall(r"\w+", spaced(text).casefold())
    return set(map(_stem, words))


def _stem(word: str) -> str:
    if len(word) > _STEM_CHARS:
        return word[:_STEM_CHARS]
    if len(word) >= _MIN_PLURAL_CHARS:
        return word.removesuffix("s")
    return word

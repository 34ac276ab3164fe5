"""Exact words, which find what an embedding blurs: a product's name, a code, a rare term."""

import math
import re
from collections.abc import Iterable

import numpy as np

from functionz.search.embedder import Vectors

_CAMEL_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
# A word that only one function has adds this much to a cosine.
_WEIGHT = 0.045
_LEARNT_WEIGHT = 0.5
# Cutting words short joins their forms, in any language that inflects their ends.
_STEM = 6
# In a smaller library even "the" is rare.
_SMALLEST = 100
# A word that more functions have says nearly nothing, and would be slow to count.
_COMMONEST = 500


def spaced(name: str) -> str:
    return _CAMEL_HUMP.sub(" ", name).replace("_", " ").replace(".", " ")


def _stems(text: str) -> set[str]:
    words = re.findall(r"\w+", spaced(text).casefold())
    return {
        word[:_STEM] if len(word) > _STEM else word.removesuffix("s") if len(word) > 3 else word
        for word in words
    }


class Words:
    def __init__(self) -> None:
        self._rows_with: dict[str, dict[int, float]] = {}
        self._stems_of: dict[int, tuple[str, ...]] = {}

    def put(self, row: int, own: str, learnt: Iterable[str]) -> None:
        for stem in self._stems_of.get(row, ()):
            del self._rows_with[stem][row]
        weights = dict.fromkeys(_stems(" ".join(learnt)), _LEARNT_WEIGHT) | dict.fromkeys(_stems(own), 1.0)
        for stem, weight in weights.items():
            self._rows_with.setdefault(stem, {})[row] = weight
        self._stems_of[row] = tuple(weights)

    def add_to(self, scores: Vectors, query: str) -> None:
        size = len(scores) + 1
        for stem in _stems(query):
            if 0 < len(rows := self._rows_with.get(stem, {})) <= _COMMONEST:
                rarity = math.log(size / len(rows)) / math.log(max(size, _SMALLEST))
                scores[list(rows)] += _WEIGHT * rarity * np.fromiter(rows.values(), np.float32)

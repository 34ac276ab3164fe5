"""The rule that decides whether a stored function which passes the examples is reused, asked about or passed over.

Evidence is counted in bits, so that its parts add up. The constants were fitted on MBPP and on the twins together.
docs/benchmarks.md has the method and the results.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

CLEAR_SURPRISE = 14.0
"""In a library of a few functions, examples that are this surprising need no help from the words."""

_REUSE_BITS = 5.0
_DOUBT_BITS = -3.0
# A rival that is this far behind is a lucky pass, and no second reading of the request.
_RIVAL_BITS = 4.0
# However odd the results, a function for a special case may give them too, as a sum of distinct items does.
_MAX_SURPRISE = 18.0
# A rewording need not be close to its function, but it is usually closer to that than to any other. So it is the
# lead over the other functions that counts.
_BITS_PER_LEAD = 40.0
_MAX_LEAD = 0.2
# Unrelated functions reach this similarity. A lead below it shows only that the library is small.
_UNRELATED_SIMILARITY = 0.4
# Another function that fits better speaks against this one only if it is truly close to the words.
_CLOSE_SIMILARITY = 0.5
# One yes and one no cannot tell "even" from "prime", so such examples need nearly the function's own words.
_COIN_TOSS_SURPRISE = 2.5
_OWN_WORDS_SIMILARITY = 0.7


class Decision(Enum):
    """What becomes of a stored function that passes the examples."""

    REUSE = auto()
    DOUBT = auto()
    NO = auto()


@dataclass(frozen=True, slots=True)
class Support:
    """What speaks for a stored function that passes the examples."""

    surprise: float
    """How unlikely a pass by luck is, in bits. See `luck.surprise`."""
    tried: int
    """How many functions were tried. Each is another chance for luck."""
    similarity: float = 0.0
    """How close the request's words are to the function, as search scores it."""
    best_other_similarity: float = 0.0
    """The same for the closest function that does not pass."""

    @property
    def lead(self) -> float:
        """Return how much better the words fit it than any other function. It is negative if they fit worse."""
        other_is_close = self.best_other_similarity >= _CLOSE_SIMILARITY
        if other_is_close and self.similarity < self.best_other_similarity:
            return self.similarity - self.best_other_similarity
        return max(0.0, self.similarity - max(self.best_other_similarity, _UNRELATED_SIMILARITY))

    @property
    def bits(self) -> float:
        """Return the weight of all of it."""
        from_examples = min(self.surprise, _MAX_SURPRISE) - math.log2(self.tried)
        from_words = _BITS_PER_LEAD * min(self.lead, _MAX_LEAD)
        return from_examples + from_words


def decide(best: Support, rivals: Sequence[Support]) -> Decision:
    """Decide on the best supported function. `rivals` pass the examples too, and behave differently elsewhere."""
    if best.bits < _DOUBT_BITS:
        return Decision.NO
    if best.bits < _REUSE_BITS or best.surprise == 0:
        return Decision.DOUBT
    if best.surprise < _COIN_TOSS_SURPRISE and best.similarity < _OWN_WORDS_SIMILARITY:
        return Decision.DOUBT
    if any(rival.bits > best.bits - _RIVAL_BITS for rival in rivals):
        return Decision.DOUBT
    return Decision.REUSE


def explain(support: Support) -> str:
    """Say in words what the support is made of."""
    odds = 2 ** min(support.surprise, _MAX_SURPRISE)
    if odds < 2:
        luck = "Many functions would give these results"
    else:
        luck = f"Another function would give these results about 1 time in {float(f'{odds:.1g}'):,.0f}"
    tried = "1 was tried" if support.tried == 1 else f"{support.tried} were tried"
    if support.lead > 0:
        words = " The words fit it better than any other."
    elif support.lead < 0:
        words = " The words fit another function better."
    elif support.similarity:
        words = " The words do not single it out."
    else:
        words = ""
    return f"{luck}, and {tried}.{words}"

"""Chooses among candidates: those that behave alike vote together, and the model's tests vote too."""

from collections.abc import Sequence
from dataclasses import replace

from functionz.growth.checks.candidate_tests import Candidate, with_tests
from functionz.growth.checks.comparison import alike, inputs_for
from functionz.growth.context import RequestContext
from functionz.values.examples import Example

# In tries. One test cannot outvote two tries that agree, and two tests can.
_TEST_WEIGHT = 0.9


def _score(written: Candidate) -> float:
    return written.votes + _TEST_WEIGHT * written.tests_passed


class Poll:
    def __init__(self, context: RequestContext):
        self._context = context
        self._cast: list[tuple[Candidate, bool]] = []
        self._groups: list[Candidate] = []
        self.tests: Sequence[Example] | None = None
        """None until the model has been asked for some."""

    def __len__(self) -> int:
        return len(self._cast)

    def add(self, written: Candidate, independent: bool = True) -> None:
        """Code that was written with sight of other passing code seconds nothing."""
        self._cast.append((written, independent))
        written = with_tests(self._context, written, self.tests or ())
        for place, first in enumerate(self._groups):
            if self._agree(first, written):
                self._groups[place] = replace(first, votes=first.votes + independent)
                return
        self._groups.append(written)

    def set_tests(self, tests: Sequence[Example]) -> None:
        """Count again, since the tests' inputs may tell candidates apart."""
        cast, self._cast, self._groups, self.tests = self._cast, [], [], tests
        for vote in cast:
            self.add(*vote)

    def _agree(self, a: Candidate, b: Candidate) -> bool:
        bench, known = self._context.bench, [*a.need.examples, *a.need.inputs, *(self.tests or ())]
        # A made-up argument has no response. And on inputs that nobody meant, right answers may differ.
        varied = a.trial.definition.harmless
        inputs = inputs_for(bench, a.trial, b.trial, known, signed=False) if varied else known
        return alike(bench, a.trial, b.trial, inputs) and alike(bench, b.trial, a.trial, inputs)

    @property
    def leader(self) -> Candidate:
        """Among equals the earliest, which is the model's best guess."""
        return replace(max(self._groups, key=_score), rivals=len(self._groups) - 1)

    @property
    def is_clear(self) -> bool:
        scores = sorted(map(_score, self._groups))
        return len(scores) == 1 or scores[-1] > scores[-2]

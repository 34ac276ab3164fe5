"""Chooses among candidates: those that behave alike vote together, and the model's tests vote too."""

from collections.abc import Sequence
from dataclasses import replace

from functionz.growth.bench import Bench
from functionz.growth.checks.candidate_tests import run_model_tests
from functionz.growth.checks.candidates import Candidate
from functionz.growth.checks.comparison import can_stand_in, comparison_inputs
from functionz.growth.context import RequestContext
from functionz.values.examples import Example

# A try has one vote. One test cannot outvote two tries that agree, and two tests can.
_VOTES_PER_TEST = 0.9
# Of two tries at a change, the one that leaves more of the older examples true is the more careful.
_VOTES_PER_OVERRULED_EXAMPLE = -0.01


class Poll:
    """Groups the candidates for one function by their behaviour, and says which group leads."""

    def __init__(self, context: RequestContext):
        self._context = context
        # Each candidate as it was added, and whether it was independent.
        self._ballots: list[tuple[Candidate, bool]] = []
        # The first candidate with each behaviour. It holds the votes of its whole group.
        self._representatives: list[Candidate] = []
        self.tests: Sequence[Example] | None = None
        """The model's tests, or None until it has been asked for some."""

    @property
    def candidate_count(self) -> int:
        """Return how many candidates have been added."""
        return len(self._ballots)

    @property
    def has_candidates(self) -> bool:
        """Return whether any candidate has been added, and so whether there is a leader."""
        return bool(self._ballots)

    @property
    def leader(self) -> Candidate:
        """Return the candidate with the best score. Of equals it is the earliest, the model's best guess."""
        best = max(self._representatives, key=_score)
        others = [other for other in self._representatives if other is not best]
        return replace(best, rivals=[other.trial for other in others if not _is_refuted(other, best)])

    @property
    def has_clear_leader(self) -> bool:
        """Return whether no other behaviour has as good a score as the leader's."""
        best_score, *other_scores = sorted(map(_score, self._representatives), reverse=True)
        return all(score < best_score for score in other_scores)

    def add(self, candidate: Candidate, *, is_independent: bool = True) -> None:
        """Count a candidate's vote for the group that behaves like it, or begin a new group with it.

        Code that was written after seeing another candidate is not independent, and adds no vote to a group.
        """
        self._ballots.append((candidate, is_independent))
        candidate = run_model_tests(self._context, candidate, self.tests or ())
        for index, representative in enumerate(self._representatives):
            if behave_alike(self._context.bench, representative, candidate):
                if is_independent:
                    self._representatives[index] = replace(representative, votes=representative.votes + 1)
                return
        self._representatives.append(candidate)

    def recount_with_tests(self, tests: Sequence[Example]) -> None:
        """Take the model's tests and group the candidates again, since the tests' inputs may tell them apart."""
        ballots = self._ballots
        self._ballots = []
        self._representatives = []
        self.tests = tests
        for candidate, is_independent in ballots:
            self.add(candidate, is_independent=is_independent)


def behave_alike(bench: Bench, first: Candidate, second: Candidate) -> bool:
    """Return whether two candidates give the same results, on the known inputs and on others like them."""
    requirements = first.requirements
    tests = [attempt.example for attempt in first.test_attempts]
    inputs = [*requirements.examples, *requirements.older_examples, *requirements.real_inputs, *tests]
    # Code with grants would find no mock response for a made-up argument.
    if first.definition.harmless:
        # On negative numbers that nobody meant, right answers may differ.
        inputs = comparison_inputs(bench, first.trial, second.trial, inputs, signed=False)
    if not can_stand_in(bench, original=first.trial, substitute=second.trial, inputs=inputs):
        return False
    return can_stand_in(bench, original=second.trial, substitute=first.trial, inputs=inputs)


def _score(candidate: Candidate) -> float:
    for_tests = _VOTES_PER_TEST * candidate.passed_test_count
    for_older_examples = _VOTES_PER_OVERRULED_EXAMPLE * len(candidate.contradicted)
    return candidate.votes + for_tests + for_older_examples


def _is_refuted(rival: Candidate, leader: Candidate) -> bool:
    """Return whether the rival fails a test that the leader passes, so that their difference is decided."""
    return rival.passed_test_count < leader.passed_test_count and not leader.failed_tests

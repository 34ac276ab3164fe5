"""Describes new code that has passed its checks, and how much speaks for it."""

from dataclasses import dataclass, field, replace

from functionz.catalog.dependencies import Trial
from functionz.definitions.definition import Definition
from functionz.engine.attempts import Attempt
from functionz.growth.checks.evidence import echoes_an_argument, is_ample, is_strong
from functionz.growth.requirements import Requirements
from functionz.records.requests import Evidence
from functionz.values.examples import Example


@dataclass(frozen=True, slots=True)
class Candidate:
    """Holds code that passes the requester's examples, with how it did on the model's tests and in the vote."""

    requirements: Requirements
    trial: Trial
    """The code, with the unstored helpers and the drafts that it runs with."""
    example_attempts: list[Attempt]
    """Its runs on the requester's examples, all of which passed. There are none if the code may not be run."""
    test_attempts: list[Attempt] = field(default_factory=list)
    """Its runs on the model's tests, some of which may have failed."""
    votes: int = 1
    """How many independent tries behave like it, itself included."""
    rivals: int = 0
    """How many other behaviours there were among the tries."""

    @property
    def definition(self) -> Definition:
        """Return the code's definition."""
        return self.trial.definition

    @property
    def passed_examples(self) -> list[Example]:
        """Return the examples and tests that it passes. These become the stored version's examples."""
        examples = [attempt.example for attempt in self.example_attempts]
        for attempt in self.test_attempts:
            if attempt.passed:
                # A test's number may be only nearly right, so the code's own result is kept.
                examples.append(replace(attempt.example, result=attempt.actual))
        return examples

    @property
    def failed_tests(self) -> list[Attempt]:
        """Return its runs on the model's tests that failed."""
        return [attempt for attempt in self.test_attempts if not attempt.passed]

    @property
    def passed_test_count(self) -> int:
        """Return how many of the model's tests it passes."""
        return len(self.test_attempts) - len(self.failed_tests)

    @property
    def evidence(self) -> Evidence:
        """Return the strongest kind of evidence that there is for it."""
        if self.example_attempts:
            return "examples"
        if self.passed_test_count:
            return "model_tests"
        if self.votes > 1:
            return "agreement"
        return "none"

    @property
    def is_settled(self) -> bool:
        """Return whether so much speaks for it that further tries would add nothing."""
        examples = [attempt.example for attempt in self.example_attempts]
        # Nobody has stated the result for a real input, so only a second try can confirm it.
        has_real_inputs = bool(self.requirements.real_inputs)
        if is_ample(examples) and not has_real_inputs:
            return True
        if self.votes > 1:
            return is_strong(examples) or self._passes_half_of_informative_tests()
        return len(self.test_attempts) > 1 and not self.failed_tests and not has_real_inputs

    @property
    def is_verified(self) -> bool:
        """Return whether it is settled by more than agreement.

        Tries share a model's blind spots, so it takes a result that was stated apart from the code.
        """
        return self.is_settled and self.evidence != "agreement"

    @property
    def is_contested(self) -> bool:
        """Return whether no example speaks for it, while another try and every informative test speak against it."""
        if self.example_attempts or not self.rivals:
            return False
        tests = self._informative_tests()
        return bool(tests) and not any(attempt.passed for attempt in tests)

    def summary(self) -> str:
        """Return a line for the trace that says what it passes, and how many tries agree."""
        scores = []
        if self.example_attempts:
            scores.append(f"{_passed_out_of_all(self.example_attempts)} given examples")
        if self.test_attempts:
            scores.append(f"{_passed_out_of_all(self.test_attempts)} tests by the model")

        if scores:
            summary = f"{self.definition.name} passes {' and '.join(scores)}."
        else:
            summary = f"{self.definition.name} has no examples or tests."
        if self.votes > 1:
            summary += f" {self.votes} independent tries behave alike."
        return summary

    def _informative_tests(self) -> list[Attempt]:
        """Return its runs on the tests that a function which does nothing would not pass."""
        return [attempt for attempt in self.test_attempts if not echoes_an_argument(attempt.example)]

    def _passes_half_of_informative_tests(self) -> bool:
        tests = self._informative_tests()
        return 2 * sum(attempt.passed for attempt in tests) >= len(tests)


def _passed_out_of_all(attempts: list[Attempt]) -> str:
    return f"{sum(attempt.passed for attempt in attempts)} of {len(attempts)}"

"""Describes new code that has passed its checks, and how much speaks for it."""

from dataclasses import dataclass, field, replace

from functionz.catalog.dependencies import Trial
from functionz.definitions.definition import Definition
from functionz.engine.attempts import Attempt
from functionz.growth.bench import Subject
from functionz.growth.checks.evidence import (
    echoes_an_argument,
    is_ample,
    is_page_long,
    is_strong,
    is_too_few_for_a_hard_task,
)
from functionz.growth.checks.hard_coded_answers import ignored_argument
from functionz.growth.checks.invented_fields import invented_field
from functionz.growth.requirements import Requirements
from functionz.records.requests import Evidence
from functionz.values.display import brief
from functionz.values.examples import THE_MODEL, Example
from functionz.values.json_form import Json


@dataclass(frozen=True, slots=True)
class Fault:
    """Why some code is no candidate."""

    text: str
    """A sentence, worded for the model that will try again."""
    passed_count: int = 0
    """How many examples the code passed before it failed."""
    holds_code: bool = True
    """Whether a function could be read from the model's reply at all."""
    lacks_package: bool = False


@dataclass(frozen=True, slots=True)
class Candidate:
    """Holds code that passes the requester's examples, with how it did on the model's tests and in the vote."""

    requirements: Requirements
    trial: Trial
    """The code, with the unstored helpers and the drafts that it runs with."""
    example_attempts: list[Attempt]
    """Its runs on the examples, all of which passed. There are none if the code may not be run."""
    test_attempts: list[Attempt] = field(default_factory=list)
    """Its runs on the model's tests, some of which may have failed."""
    overruled_attempts: list[Attempt] = field(default_factory=list)
    """Its runs on the older examples that it does not pass."""
    votes: int = 1
    """How many independent tries behave like it, itself included."""
    failed_tries: int = 0
    """How many tries at the same function failed."""
    rivals: list[Subject] = field(default_factory=list)
    """Other code that passes the examples too, and yet behaves differently."""
    reservation: str | None = None
    """A doubt that follows from how it was written, whatever it passes."""
    disputed: list[Example] = field(default_factory=list)
    """The inputs that the reservation is about, which a question shows first."""
    offered_arguments: dict[str, Json] | None = None
    """The values that its writer has read from the request's words, if it was asked for them."""

    @property
    def definition(self) -> Definition:
        """Return the code's definition."""
        return self.trial.definition

    @property
    def can_run(self) -> bool:
        """Return whether it could be run at all before it is approved."""
        return self.definition.testable and not self.requirements.lacks_files

    @property
    def passed_examples(self) -> list[Example]:
        """Return the examples and tests that it passes. These become the stored version's examples."""
        examples = [attempt.example for attempt in self.example_attempts]
        for attempt in self.test_attempts:
            if attempt.passed:
                # A test's number may be only nearly right, so the code's own result is kept.
                examples.append(replace(attempt.as_example(), given_by=THE_MODEL))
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
    def contradicted(self) -> list[Attempt]:
        """Return its runs on the older examples that a person gave and that it does not pass."""
        return [attempt for attempt in self.overruled_attempts if not attempt.example.is_guess]

    @property
    def evidence(self) -> Evidence:
        """Return the strongest kind of evidence that there is for it."""
        if self._given_examples():
            return "examples"
        if self.passed_test_count or self.example_attempts:
            return "model_tests"
        if self.votes > 1:
            return "agreement"
        return "none"

    @property
    def is_settled(self) -> bool:
        """Return whether so much speaks for it that further tries would add nothing."""
        requirements = self.requirements
        if requirements.is_confirmed and not self.contradicted:
            return True
        examples = [attempt.example for attempt in self.example_attempts]
        if self.votes > 1:
            return is_strong(examples) or self._passes_half_of_informative_tests()
        # Nobody has stated the result for a real input, so only a second try can confirm it. The same goes for a
        # change of an older result, and for a text with more rules than a few examples can show.
        if requirements.real_inputs or self.contradicted or self._change_is_unshown():
            return False
        if is_ample(examples) and not is_page_long(requirements.text):
            return True
        return len(self.test_attempts) > 1 and not self.failed_tests

    @property
    def is_verified(self) -> bool:
        """Return whether nothing casts doubt on it."""
        return self.doubt is None

    @property
    def doubt(self) -> str | None:
        """Return why it is not verified, or None if it is.

        It is verified if it passes every example, no check stands against it, and some evidence is independent of
        its writer. Agreement is not that, since tries share a model's blind spots.
        """
        name = self.definition.entry
        if not self.can_run:
            return "It could not be run, so nothing has checked its results."
        if self.failed_tests:
            return f"It fails a test by the model: {self.failed_tests[0].describe(name)}."
        if self.contradicted:
            return f"It changes an older example: {self.contradicted[0].describe(name)}."
        if self.reservation:
            return self.reservation
        if self.rivals:
            return "Other code passes the same examples, and gives other results elsewhere."
        if self._change_is_unshown():
            return "No example shows the change that was asked for."
        if self.evidence in ("agreement", "none"):
            return "No example or test states one of its results."
        if not self.is_settled:
            return "No second try agrees with it, and its examples are too few to stand alone."
        return None if self.requirements.is_confirmed else self._gap_in_evidence()

    def _gap_in_evidence(self) -> str | None:
        """Return what its examples and tests leave open, although it passes them all."""
        examples = self.passed_examples
        if not is_strong(examples):
            return "Much other code would pass its examples and tests too."
        # The model's tests do not make up for that, since a model that finds a task hard misreads it in them too.
        if is_too_few_for_a_hard_task(self.requirements.examples, self.failed_tries):
            return f"{self.failed_tries} tries at it failed, and a single example is too little for so hard a task."
        parameter = ignored_argument(self.definition, examples)
        if parameter:
            return f"It never reads its parameter {parameter}."
        if self.evidence == "model_tests":
            field_name = invented_field(examples, self.requirements)
            if field_name is not None:
                return f"Its tests use the field {brief(field_name)}, which the model has made up."
        return None

    @property
    def is_contested(self) -> bool:
        """Return whether every informative test speaks against it, and another try or the weakness of its examples."""
        tests = self._informative_tests()
        fails_all = bool(tests) and not any(attempt.passed for attempt in tests)
        # The model is asked for tests only where there are no examples, or weak ones.
        return fails_all and bool(self.rivals or self.example_attempts)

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

    def _given_examples(self) -> list[Example]:
        return [attempt.example for attempt in self.example_attempts if not attempt.example.is_guess]

    def _change_is_unshown(self) -> bool:
        """Return whether a change was asked for in words alone. The older examples say nothing about that."""
        return bool(self.requirements.changes) and not self.requirements.shows_change

    def _informative_tests(self) -> list[Attempt]:
        """Return its runs on the tests that a function which does nothing would not pass."""
        return [attempt for attempt in self.test_attempts if not echoes_an_argument(attempt.example)]

    def _passes_half_of_informative_tests(self) -> bool:
        tests = self._informative_tests()
        return 2 * sum(attempt.passed for attempt in tests) >= len(tests)


def _passed_out_of_all(attempts: list[Attempt]) -> str:
    return f"{sum(attempt.passed for attempt in attempts)} of {len(attempts)}"

"""Takes what the `tools` writer ends with: new code, a stored function, or a question. The library judges each."""

from dataclasses import replace

from functionz import limits
from functionz.catalog.dependencies import Resolver, Trial
from functionz.catalog.lookup import look_up
from functionz.definitions.names import Reference
from functionz.errors import InvalidInput, RequestFailed
from functionz.growth.checks.candidate_tests import verify
from functionz.growth.checks.candidates import Candidate, Fault
from functionz.growth.context import RequestContext
from functionz.growth.questions.choice import examples_to_ask_about, question_naming
from functionz.growth.requirements import Requirements
from functionz.growth.reuse.matches import Match
from functionz.growth.reuse.model_judgement import judged_match, may_be_judged
from functionz.growth.revisions import requirements_for_extension
from functionz.growth.writers.submissions import IndependentTests, examine_submission, has_only_named_grants
from functionz.records.requests import Question
from functionz.store.versions import StoredVersion
from functionz.values import inputs
from functionz.values.examples import Example, read_examples
from functionz.values.json_form import Json

_MAX_FAULTS = 5
_ACCEPTED = "It is accepted."
_WRITER_HAS_GUESSED = "Its writer had to guess what is wanted for some inputs."
_BENT_TO_A_TEST = (
    "Its writer and the model's tests disagreed at first, and the code was changed to pass them."
)


class HandIn:
    """Holds how one writing ends. A method that raises InvalidInput sends the writer back to work."""

    def __init__(self, context: RequestContext, requirements: Requirements):
        self._context = context
        self._requirements = requirements
        self._tests = IndependentTests(context)
        self._faults: list[str] = []
        self._tests_shown: list[Example] = []
        self._accepted: Candidate | Match | None = None
        self.best_so_far: Candidate | None = None
        """Code that passes the examples, and that the writer has been asked to look at again."""

    @property
    def is_over(self) -> bool:
        """Whether something has been accepted or asked, or too many tries have failed."""
        has_question = self._context.request.question is not None
        return self._accepted is not None or has_question or len(self._faults) >= _MAX_FAULTS

    def result(self) -> Candidate | Match:
        """Return what the writing has come to. Raises RequestFailed if that is a question, or nothing."""
        if self._accepted:
            return self._accepted
        if self._context.request.question:
            raise RequestFailed("The writer cannot go on without an answer.")
        if self.best_so_far:
            return self.best_so_far
        if self._faults:
            last_fault = self._faults[-1].rstrip(".")
            raise RequestFailed(f"No code passed in {len(self._faults)} tries. The last fault: {last_fault}.")
        raise RequestFailed(f"The model handed in no code in {limits.WRITER_ROUNDS} rounds.")

    def requirements_for_experiment(self) -> Requirements:
        """Return requirements under which any code can be run, with the request's grants and responses."""
        return replace(self._requirements, base=None, name=None, replaces=None)

    # New code

    def save(self, code: str, arguments: dict[str, Json] | None, revises: str | None, unsure: Json) -> str:
        """Accept code that meets the requirements. The first time that a test fails, the writer is told instead."""
        guesses = read_examples(unsure)[: limits.QUESTION_EXAMPLES]
        requirements = self._requirements
        if revises and requirements.replaces is None:
            requirements = requirements_for_extension(self._context, self._revisable(revises), requirements)

        candidate = self._tested(examine_submission(self._context, requirements, code))
        candidate = replace(candidate, offered_arguments=arguments or {})
        if guesses:
            candidate = replace(candidate, reservation=_WRITER_HAS_GUESSED, disputed=list(guesses))
        elif self._tests_shown:
            candidate = replace(candidate, reservation=_BENT_TO_A_TEST, disputed=self._tests_shown)

        if candidate.failed_tests and not self._tests_shown:
            self.best_so_far = candidate
            raise self._show_failed_tests(
                candidate,
                "Mend the code if it is wrong. If the tests are, save it again as it is, and the requester is asked.",
            )
        self._context.add_step("test", candidate.summary())
        self._accepted = candidate
        return _ACCEPTED

    def _revisable(self, name: str) -> StoredVersion:
        """Return the version that the writer wants to revise. Its next one must not inherit rights or triggers."""
        context = self._context
        version = self._live_version(name)
        if not has_only_named_grants(version.definition, context.request) or version.definition.triggers:
            raise InvalidInput(
                f"{version.name} has grants or triggers, so only a person can have it changed."
            )
        if not version.active and version.created_by != context.caller.name:
            raise InvalidInput(f"{version.reference} is someone else's draft. Write a new function.")
        return version

    def _tested(self, candidate_or_fault: Candidate | Fault) -> Candidate:
        if isinstance(candidate_or_fault, Fault):
            self._faults.append(candidate_or_fault.text)
            raise InvalidInput(candidate_or_fault.text)
        return self._tests.run_on(candidate_or_fault)

    def _show_failed_tests(self, candidate: Candidate, advice: str) -> InvalidInput:
        self._tests_shown = [attempt.example for attempt in candidate.failed_tests]
        failures = [attempt.describe(candidate.definition.entry) for attempt in candidate.failed_tests]
        heading = "It passes the examples, but fails these tests by another model, which may be wrong."
        return InvalidInput("\n".join([heading, *failures, advice]))

    # A stored function

    def use(self, name: str, arguments: dict[str, Json] | None) -> str:
        """Accept a stored function that the examples and tests bear out. If they leave doubt, ask the requester."""
        context = self._context
        version = self._live_version(name)
        with context.services.database.snapshot() as connection:
            closure = Resolver(connection).stored(version).closure()
        if all(node.definition.harmless for node in closure):
            self._use_if_verified(version)
        elif may_be_judged(version.definition, context.request):
            self._accepted = judged_match(version)
        else:
            raise InvalidInput(f"{version.name} does not fit the request's hosts or examples.")
        if self._accepted:
            context.request.offered_arguments = arguments or {}
        return _ACCEPTED if self._accepted else "The requester is asked whether it serves."

    def _use_if_verified(self, version: StoredVersion) -> None:
        context = self._context
        if context.request.network:
            raise InvalidInput(f"{version.name} does not use the network, which the request needs.")
        trial = Trial(version.definition, drafts=version.origin.tested_with)
        candidate = self._tested(verify(context, self._requirements, trial))
        if candidate.failed_tests and not self._tests_shown:
            raise self._show_failed_tests(
                candidate,
                "Write a new function if this one is wrong. If the tests are, call use_function again.",
            )

        if candidate.is_verified:
            reason = f"The writer chose {version.name}, and {candidate.summary()}"
            context.add_step("try", reason)
            attempts = [*candidate.example_attempts, *candidate.test_attempts]
            self._accepted = Match(version, attempts, candidate.evidence, reason=reason)
            return
        examples = examples_to_ask_about(context, candidate)
        if not examples:
            raise InvalidInput(f"Nothing can show that {version.name} serves. {candidate.doubt}")
        context.request.question = question_naming(version, examples)

    def _live_version(self, name: str) -> StoredVersion:
        with self._context.services.database.connect() as connection:
            version = look_up(connection, self._context.caller, Reference.parse(name))
        if not version.live:
            raise InvalidInput(f"{version.reference} is not in use.")
        return version

    # A question

    def ask(self, question: str, examples: Json) -> str:
        """End the writing with a question for the requester."""
        shown = [replace(example, given_by=None) for example in read_examples(examples)]
        self._context.request.question = Question(
            text=inputs.words(question, "question"),
            examples=shown[: limits.QUESTION_EXAMPLES],
            function=self._requirements.name or "f",
        )
        return "The requester is asked."

"""Has the model write one function, again and again until enough speaks for one candidate."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from functionz.catalog.dependencies import Trial
from functionz.definitions.definition import Definition
from functionz.errors import BadReply, BudgetExceeded, InvalidInput, ModelUnavailable, RequestFailed
from functionz.growth.checks.candidate_tests import verify
from functionz.growth.checks.candidates import Candidate
from functionz.growth.checks.evidence import is_strong
from functionz.growth.checks.hard_coded_answers import has_hard_coded_answers
from functionz.growth.context import RequestContext
from functionz.growth.prompt_templates import render, with_correction
from functionz.growth.replies import read_tests
from functionz.growth.requirements import Requirements
from functionz.growth.reuse.matches import Match, match_by_examples
from functionz.growth.writers.reply_definitions import definition_from_reply
from functionz.growth.writers.vote import Poll
from functionz.llm.client import Message, Reply
from functionz.sandbox import packages
from functionz.store.versions import StoredVersion
from functionz.values.examples import Example

_TRIES = 8
# Without examples or a file, later tries have nothing to pass, and merely add votes.
_TRIES_WITHOUT_EXAMPLES = 5
# When so many agree against the tests, a further try would only agree too.
_ENOUGH_VOTES = 3
_SHOWN_EXAMPLES = 4
_KEPT_TESTS = 5
_MIN_TESTS_FOR_REUSE = 2
_CODE_TOKENS = 600
_TESTS_TOKENS = 250
_CHARS_PER_TOKEN = 3
# The first try is the model's best guess. Later ones must be able to differ from it.
_LATER_TEMPERATURE = 0.8


class Writer:
    """Writes one function. Each try that meets the requirements becomes a candidate, and the candidates vote."""

    def __init__(
        self,
        context: RequestContext,
        requirements: Requirements,
        nominees: Sequence[StoredVersion] = (),
        helpers: Mapping[str, Definition] | None = None,
        drafts: Mapping[str, int] | None = None,
    ):
        """`helpers` were written earlier in this request, and `drafts` are pending ones that the code may use."""
        self._context = context
        self._requirements = requirements
        self._nominees = nominees
        self._helpers = dict(helpers or {})
        self._drafts = dict(drafts or {})
        self._poll = Poll(context)
        self._faults: list[str] = []
        self._has_received_code = False
        self._shown_examples = requirements.examples[:_SHOWN_EXAMPLES]
        self._original_prompt = render(
            "fix" if requirements.base else "write",
            need=requirements,
            examples=self._shown_examples,
            packages=packages.well_known(),
        )

    def write(self) -> Candidate | Match:
        """Return the best code that passes the requester's examples, or a nominee that passes the model's tests.

        Raises RequestFailed if no try passes, or if nothing speaks for the best one and a test speaks against it.
        """
        try:
            winner = self._try_until_settled()
            if winner is None and self._poll.has_candidates:
                winner = self._seek_more_evidence()
            if winner:
                return winner
        except (BudgetExceeded, ModelUnavailable) as error:
            if not self._poll.has_candidates:
                raise
            self._context.add_step("write", f"{error} The best candidate so far is taken.")
        return self._take_best_so_far()

    # Choosing a winner

    def _try_until_settled(self) -> Candidate | Match | None:
        """Return a winner as soon as there is one, or None when further tries are pointless or used up."""
        if self._requirements.examples or self._requirements.real_inputs:
            tries = _TRIES
        else:
            tries = _TRIES_WITHOUT_EXAMPLES

        prompt = self._original_prompt
        for try_index in range(tries):
            reply = self._ask_for_code(prompt, try_index)
            candidate_or_fault = self._check_reply(reply)
            if isinstance(candidate_or_fault, str):
                self._faults.append(candidate_or_fault)
                prompt = self._prompt_after_fault(reply.text, candidate_or_fault)
                continue

            candidate = candidate_or_fault
            if not candidate.definition.testable:
                self._context.add_step(
                    "test", "It was not run: it needs grants, and no response was supplied."
                )
                return candidate
            self._poll.add(candidate)
            winner = self._winner_so_far()
            if winner:
                return winner
            if self._tries_agree_against_tests():
                break
            prompt = self._original_prompt
        return None

    def _winner_so_far(self) -> Candidate | Match | None:
        if self._poll.candidate_count > 1:
            match = self._consult_model_tests()
            if match:
                return match
        leader = self._poll.leader
        if leader.is_settled and self._poll.has_clear_leader:
            return self._accept(leader)
        return None

    def _tries_agree_against_tests(self) -> bool:
        leader = self._poll.leader
        return leader.votes >= _ENOUGH_VOTES and bool(leader.failed_tests) and self._poll.has_clear_leader

    def _seek_more_evidence(self) -> Match | None:
        """Use what is left after the tries: the model's tests, and then a try that sees a failed one.

        Returns a nominee if the tests single one out. Whatever else it learns goes into the poll.
        """
        match = self._consult_model_tests()
        if match:
            return match
        leader = self._poll.leader
        if leader.failed_tests and not leader.is_settled:
            self._retry_with_failed_test(leader)
        return None

    def _take_best_so_far(self) -> Candidate:
        if not self._poll.has_candidates:
            tries = len(self._faults)
            last_fault = self._faults[-1].rstrip(".")
            if not self._has_received_code:
                raise BadReply(f"The model wrote no usable code in {tries} tries. {last_fault}.")
            raise RequestFailed(f"No code passed its tests in {tries} tries. The last fault: {last_fault}.")

        leader = self._poll.leader
        if leader.evidence == "none" and leader.failed_tests:
            fault = leader.failed_tests[0].describe(leader.definition.entry).rstrip(".")
            raise RequestFailed(f"The model's code and its own tests disagree: {fault}.")
        return self._accept(leader)

    def _accept(self, candidate: Candidate) -> Candidate:
        self._context.add_step("test", candidate.summary())
        return candidate

    # One try

    def _ask_for_code(self, prompt: list[Message], try_index: int) -> Reply:
        name = self._requirements.name or "a function"
        if try_index == 0:
            self._context.add_step("write", f"Writing {name}.")
            temperature = 0.0
        else:
            self._context.add_step("write", f"Writing {name}, try {try_index + 1}.")
            temperature = _LATER_TEMPERATURE

        max_tokens = _CODE_TOKENS
        if self._requirements.base:
            # A repair repeats the whole function.
            max_tokens += len(self._requirements.base.source) // _CHARS_PER_TOKEN
        return self._context.ask("code", prompt, max_tokens, temperature)

    def _check_reply(self, reply: Reply) -> Candidate | str:
        """Return the reply's code as a candidate, or its fault, which also goes into the trace."""
        candidate_or_fault: Candidate | str
        try:
            definition = definition_from_reply(self._context, self._requirements, reply.text, self._helpers)
        except (ValueError, InvalidInput) as error:
            candidate_or_fault = str(error)
            if reply.cut_short:
                candidate_or_fault += " The reply was too long, and was cut off."
        else:
            self._has_received_code = True
            trial = Trial(definition, self._helpers, self._drafts)
            candidate_or_fault = verify(self._context, self._requirements, trial)
        if isinstance(candidate_or_fault, str):
            self._context.add_step("test", f"Failed: {candidate_or_fault}")
        return candidate_or_fault

    def _prompt_after_fault(self, reply: str, fault: str) -> list[Message]:
        """Return the next prompt. The first, third and fifth fault and so on are shown to the model."""
        # Once being told of a fault has changed nothing, fresh tries are the better use of calls.
        has_repeated_a_fault = len(set(self._faults)) < len(self._faults)
        if has_repeated_a_fault or len(self._faults) % 2 == 0:
            return self._original_prompt
        return self._correction_prompt(reply=reply, fault=fault)

    def _correction_prompt(self, *, reply: str, fault: str) -> list[Message]:
        return with_correction(
            self._original_prompt, reply=reply, problem=fault, instruction="Write the function again."
        )

    # The model's tests

    def _consult_model_tests(self) -> Match | None:
        """Where the requester's examples say little, ask once for tests and let them vote.

        Returns a nominee if the leader fails a test, and the tests single that nominee out.
        """
        requirements = self._requirements
        if self._poll.tests is not None or is_strong(requirements.examples):
            return None
        # The model cannot know what a file holds, or what a host answers.
        if requirements.real_inputs or requirements.options:
            return None

        tests = self._ask_for_tests(self._poll.leader.definition)
        self._poll.recount_with_tests(tests)
        if len(tests) < _MIN_TESTS_FOR_REUSE or not self._poll.leader.failed_tests:
            return None

        match = match_by_examples(self._context, self._nominees, [*requirements.examples, *tests])
        if not isinstance(match, Match):
            return None
        self._context.add_step("try", f"{match.version.name} passes the model's {len(tests)} tests.")
        return replace(match, evidence="examples" if requirements.examples else "model_tests")

    def _ask_for_tests(self, definition: Definition) -> list[Example]:
        """Ask for tests from the words and the parameters alone. Even the name would pass on a misreading."""
        self._context.add_step("test", f"Asking for tests of {definition.name}.")
        prompt = render(
            "tests", need=self._requirements, examples=self._shown_examples, parameters=definition.required
        )
        try:
            _, tests = self._context.ask_and_parse(
                "tests", prompt, max_tokens=_TESTS_TOKENS, parse=read_tests
            )
        except BadReply as error:
            self._context.add_step("test", str(error))
            return []
        tests = [_with_positional_arguments(test, definition.required) for test in tests]
        given_calls = {example.key for example in self._requirements.examples}
        new_tests = [test for test in tests if test.key not in given_calls]
        return new_tests[:_KEPT_TESTS]

    def _retry_with_failed_test(self, leader: Candidate) -> None:
        """Show the model a test that its code fails. It bends right code to a wrong test, so this comes last."""
        definition = leader.definition
        prompt = self._correction_prompt(
            reply=f"```python\n{definition.source}```",
            fault=leader.failed_tests[0].describe(definition.entry),
        )
        tries_so_far = self._poll.candidate_count + len(self._faults)
        candidate = self._check_reply(self._ask_for_code(prompt, tries_so_far))
        if isinstance(candidate, Candidate) and not has_hard_coded_answers(
            candidate.definition, self._poll.tests or ()
        ):
            self._poll.add(candidate, is_independent=False)


def _with_positional_arguments(test: Example, parameters: list[str]) -> Example:
    """Return the test with its arguments by position, since other code has other names for the same parameters."""
    remaining = parameters[len(test.args) :]
    if test.kwargs.keys() != set(remaining):
        return test
    moved = [test.kwargs[name] for name in remaining]
    return Example([*test.args, *moved], {}, test.result)

"""Has the model write one function, again and again until enough speaks for one candidate."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from functionz.definitions.definition import Definition
from functionz.errors import BadReply, BudgetExceeded, MissingImport, ModelUnavailable, RequestFailed
from functionz.growth.checks.candidates import Candidate, Fault
from functionz.growth.checks.evidence import is_strong, is_too_few_for_a_hard_task
from functionz.growth.checks.hard_coded_answers import has_hard_coded_answers
from functionz.growth.context import CUT_OFF, RequestContext
from functionz.growth.readings import beginnings_of_docs
from functionz.growth.requirements import Requirements
from functionz.growth.reuse.matches import Match, match_by_tests
from functionz.growth.writers.code_prompts import CodePrompt, code_prompts
from functionz.growth.writers.completions import examine_reply
from functionz.growth.writers.model_tests import ask_for_tests
from functionz.growth.writers.progress import Progress
from functionz.growth.writers.vote import Poll
from functionz.llm.replies import Reply
from functionz.store.versions import StoredVersion

_TRIES = 8
# Without examples or a file, later tries have nothing to pass, and merely add votes.
_TRIES_WITHOUT_EXAMPLES = 5
# When so many agree against the tests, a further try would only agree too.
_ENOUGH_VOTES = 3
_MIN_TESTS_FOR_REUSE = 2
_CODE_TOKENS = 600
_CHARS_PER_TOKEN = 3
# The first try is the model's best guess. Later ones must be able to differ from it.
_LATER_TEMPERATURE = 0.8


class Undecided(RequestFailed):
    """Nothing speaks for the best candidate, and a test speaks against it."""

    def __init__(self, message: str, candidate: Candidate):
        super().__init__(message)
        self.candidate = candidate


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
        self._progress = Progress()
        self._try_count = 0
        self._has_received_code = False
        packages = context.services.preparation.offered_modules()
        self._prompts = code_prompts(requirements, beginnings_of_docs(context), packages)
        self._sent_prompts: list[CodePrompt] = []

    def write(self) -> Candidate | Match:
        """Return the best code that passes the requester's examples, or a nominee that passes the model's tests.

        Raises RequestFailed if no try passes, or if nothing speaks for the best one and a test speaks against it.
        Raises MissingImport as soon as a try needs a package that is not installed, unless an earlier one passed.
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
        requirements = self._requirements
        self._take_up_earlier_tries()
        if self._poll.has_candidates and self._poll.leader.is_settled:
            return self._accept(self._poll.leader)
        has_something_to_pass = requirements.examples or requirements.real_inputs
        tries = _TRIES if has_something_to_pass else _TRIES_WITHOUT_EXAMPLES

        prompt = self._prompts[0]
        while self._try_count < tries and not self._progress.has_stalled:
            reply = self._ask_for_code(prompt)
            candidate = self._check_reply(reply, prompt)
            if candidate is None:
                prompt = self._prompt_after_fault(prompt, reply.text)
                continue
            if not candidate.can_run:
                self._context.add_step("test", _why_not_run(candidate))
                return candidate
            self._poll.add(candidate)
            winner = self._winner_so_far()
            if winner:
                return winner
            if self._tries_agree_against_tests():
                break
            # The way of asking that has worked once is the likelier to work again.
            prompt = next(fresh for fresh in self._prompts if fresh.core == prompt.core)
        return None

    def _take_up_earlier_tries(self) -> None:
        for reply_text in self._requirements.earlier_tries:
            candidate = self._examine(reply_text, self._prompts[0])
            if isinstance(candidate, Candidate) and candidate.can_run:
                self._poll.add(candidate)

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
            tries = self._try_count
            last_fault = self._progress.faults[-1].rstrip(".")
            if not self._has_received_code:
                raise BadReply(f"The model wrote no usable code in {tries} tries. {last_fault}.")
            raise RequestFailed(f"No code passed its tests in {tries} tries. The last fault: {last_fault}.")

        leader = self._poll.leader
        if leader.evidence == "none" and leader.failed_tests:
            fault = leader.failed_tests[0].describe(leader.definition.entry).rstrip(".")
            raise Undecided(f"The model's code and its own tests disagree: {fault}.", leader)
        return self._accept(leader)

    def _accept(self, candidate: Candidate) -> Candidate:
        self._context.add_step("test", candidate.summary())
        return replace(candidate, failed_tries=len(self._progress.faults))

    # One try

    def _ask_for_code(self, prompt: CodePrompt) -> Reply:
        self._try_count += 1
        name = self._requirements.name or "a function"
        if self._try_count == 1:
            self._context.add_step("write", f"Writing {name}.")
            temperature = 0.0
        else:
            self._context.add_step("write", f"Writing {name}, try {self._try_count}.")
            temperature = _LATER_TEMPERATURE

        max_tokens = _CODE_TOKENS
        if self._requirements.base:
            # A repair repeats the whole function.
            max_tokens += len(self._requirements.base.source) // _CHARS_PER_TOKEN
        was_sent = prompt in self._sent_prompts
        self._sent_prompts.append(prompt)
        # Many a provider's model ignores the temperature, and would only give the same reply again.
        if was_sent and self._context.services.model.is_at_provider:
            prompt = prompt.for_another_try(self._try_count)
        return self._context.ask("code", prompt.messages, max_tokens, temperature)

    def _check_reply(self, reply: Reply, prompt: CodePrompt) -> Candidate | None:
        """Return the reply's code as a candidate. If it is none, its fault is counted and goes into the trace."""
        candidate_or_fault: Candidate | Fault
        if reply.cut_short:
            # Code that lacks its end may still pass the examples.
            candidate_or_fault = Fault(CUT_OFF, holds_code=False)
        else:
            candidate_or_fault = self._examine(reply.text, prompt)
        if isinstance(candidate_or_fault, Candidate):
            return candidate_or_fault
        self._has_received_code |= candidate_or_fault.holds_code
        fault = candidate_or_fault.text
        self._progress.add_failure(fault, candidate_or_fault.passed_count)
        self._context.add_step("test", f"Failed: {fault}")
        if candidate_or_fault.lacks_package and not self._poll.has_candidates:
            # A model that has been told what is installed, and imports something else, does so again.
            raise MissingImport(f"{fault}\nOr reply to this request that the function must do without it.")
        return None

    def _examine(self, reply: str, prompt: CodePrompt) -> Candidate | Fault:
        return examine_reply(
            self._context, self._requirements, reply, prompt.core, self._helpers, self._drafts
        )

    def _prompt_after_fault(self, last_prompt: CodePrompt, reply: str) -> CodePrompt:
        """Return the next prompt. Every other fault is shown to the model, and then the way of asking changes."""
        faults = self._progress.faults
        # Once being told of a fault has changed nothing, fresh tries are the better use of calls.
        if self._progress.has_repeated_a_fault or len(faults) % 2 == 0:
            return self._prompts[len(faults) // 2 % len(self._prompts)]
        fresh = next(prompt for prompt in self._prompts if prompt.core == last_prompt.core)
        return fresh.with_fault(reply=reply, fault=faults[-1])

    # The model's tests

    def _consult_model_tests(self) -> Match | None:
        """Where the requester's examples say little, ask once for tests and let them vote.

        Returns a nominee if the leader fails a test, and the tests single that nominee out.
        """
        requirements = self._requirements
        is_hard = is_too_few_for_a_hard_task(requirements.examples, len(self._progress.faults))
        if self._poll.tests is not None or (is_strong(requirements.examples) and not is_hard):
            return None
        # The model cannot know what a file holds or what a host answers, and its guesses must not outvote a change
        # that a person has asked for.
        if requirements.real_inputs or requirements.options or requirements.changes:
            return None

        tests = ask_for_tests(self._context, requirements, self._poll.leader.definition)
        self._poll.recount_with_tests(tests)
        if len(tests) < _MIN_TESTS_FOR_REUSE or not self._poll.leader.failed_tests:
            return None
        return match_by_tests(self._context, self._nominees, requirements, tests)

    def _retry_with_failed_test(self, leader: Candidate) -> None:
        """Show the model a test that its code fails. It bends right code to a wrong test, so this comes last."""
        definition = leader.definition
        prompt = self._prompts[-1].with_fault(
            reply=f"```python\n{definition.source}```",
            fault=leader.failed_tests[0].describe(definition.entry),
        )
        candidate = self._check_reply(self._ask_for_code(prompt), prompt)
        if candidate and not has_hard_coded_answers(candidate.definition, self._poll.tests or ()):
            self._poll.add(candidate, is_independent=False)


def _why_not_run(candidate: Candidate) -> str:
    if candidate.requirements.lacks_files:
        return "It was not run: the request's files were not kept, and were not handed in again."
    return "It was not run: it needs grants, and no response was supplied."

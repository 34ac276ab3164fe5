"""Has the model write one function, again and again until enough speaks for one candidate."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from functionz.catalog.dependencies import Trial
from functionz.definitions.definition import Definition
from functionz.errors import BadReply, BudgetExceeded, InvalidInput, ModelUnavailable, RequestFailed
from functionz.growth.checks.candidate_tests import Candidate, Requirements, verify
from functionz.growth.checks.evidence import is_strong
from functionz.growth.checks.hard_coded_answers import memorises
from functionz.growth.context import RequestContext
from functionz.growth.prompt_templates import render, with_repair
from functionz.growth.replies import read_tests
from functionz.growth.reuse import matches
from functionz.growth.reuse.matches import Match
from functionz.growth.writers.candidates import read_candidate
from functionz.growth.writers.vote import Poll
from functionz.llm.client import Message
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
_CODE_TOKENS = 600
# The first try is the model's best guess. Later ones must be able to differ from it.
_LATER_TEMPERATURE = 0.8
_AGAIN = "Write the function again."


def _by_position(test: Example, parameters: list[str]) -> Example:
    """Other candidates, and stored functions, have other names for the same parameters."""
    rest = parameters[len(test.args) :]
    if test.kwargs.keys() != set(rest):
        return test
    return Example([*test.args, *(test.kwargs[name] for name in rest)], {}, test.result)


class Writer:
    """`siblings` were written earlier in this request, and `drafts` are pending ones that it may use."""

    def __init__(
        self,
        context: RequestContext,
        need: Requirements,
        nominees: Sequence[StoredVersion] = (),
        siblings: Mapping[str, Definition] | None = None,
        drafts: Mapping[str, int] | None = None,
    ):
        self._context = context
        self._need = need
        self._nominees = nominees
        self._siblings = dict(siblings or {})
        self._drafts = dict(drafts or {})
        self._poll = Poll(context)
        self._problems: list[str] = []
        self._got_code = False
        self._shown = need.examples[:_SHOWN_EXAMPLES]
        self._opening = render(
            "fix" if need.base else "write", need=need, examples=self._shown, packages=packages.well_known()
        )

    def write(self) -> Candidate | Match:
        """The best code that passes the requester's examples, or a nominee that behaves like it."""
        try:
            if settled := self._canvass():
                return settled
        except (BudgetExceeded, ModelUnavailable) as error:
            if not self._poll:
                raise
            self._context.add_step("write", f"{error} The best candidate so far is taken.")
        if not self._poll:
            tries, last = len(self._problems), self._problems[-1].rstrip(".")
            if not self._got_code:
                raise BadReply(f"The model wrote no usable code in {tries} tries. {last}.")
            raise RequestFailed(f"No code passed its tests in {tries} tries. The last fault: {last}.")
        leader = self._poll.leader
        if leader.evidence == "none" and leader.disputed:
            fault = leader.disputed[0].describe(leader.trial.definition.entry).rstrip(".")
            raise RequestFailed(f"The model's code and its own tests disagree: {fault}.")
        return self._accept(leader)

    def _canvass(self) -> Candidate | Match | None:
        need, poll, prompt = self._need, self._poll, self._opening
        for turn in range(_TRIES if need.examples or need.inputs else _TRIES_WITHOUT_EXAMPLES):
            reply, verdict = self._try(prompt, turn)
            prompt = self._opening
            if isinstance(verdict, str):
                # Once being told of a fault has changed nothing, fresh tries are the better use of calls.
                self._problems.append(verdict)
                if len(set(self._problems)) == len(self._problems) and len(self._problems) % 2:
                    prompt = with_repair(self._opening, reply, verdict, _AGAIN)
                continue
            if not verdict.trial.definition.testable:
                self._context.add_step(
                    "test", "It was not run: it needs grants, and no response was supplied."
                )
                return verdict
            poll.add(verdict)
            if settled := self._settle():
                return settled
            if poll.leader.votes >= _ENOUGH_VOTES and poll.leader.disputed and poll.is_clear:
                break
        if poll and (match := self._consult_tests()):
            return match
        if poll and poll.leader.disputed and not poll.leader.settled:
            self._show_failing_test()
        return None

    def _settle(self) -> Candidate | Match | None:
        poll = self._poll
        if len(poll) > 1 and (match := self._consult_tests()):
            return match
        return self._accept(poll.leader) if poll.leader.settled and poll.is_clear else None

    def _consult_tests(self) -> Match | None:
        """Where the requester's examples say little, let the model's tests vote. They may single out a nominee."""
        need, poll, context = self._need, self._poll, self._context
        if poll.tests is not None or is_strong(need.examples) or need.inputs or need.options:
            return None
        tests = self._ask_for_tests(poll.leader.trial.definition)
        poll.set_tests(tests)
        if len(tests) < 2 or not poll.leader.disputed:
            return None
        found = matches.by_examples(context, self._nominees, [*need.examples, *tests])
        if isinstance(found, str):
            return None
        context.add_step("try", f"{found.version.name} passes the model's {len(tests)} tests.")
        return replace(found, evidence="examples" if need.examples else "model_tests")

    def _ask_for_tests(self, definition: Definition) -> list[Example]:
        """The tests' writer sees the words and the parameters. Even the name would pass on a misreading."""
        self._context.add_step("test", f"Asking for tests of {definition.name}.")
        prompt = render("tests", need=self._need, examples=self._shown, parameters=definition.required)
        try:
            tests = self._context.ask_for("tests", prompt, 250, read_tests)[1]
        except BadReply as error:
            self._context.add_step("test", str(error))
            return []
        tests = [_by_position(test, definition.required) for test in tests]
        known = {example.key for example in self._need.examples}
        return [test for test in tests if test.key not in known][:_KEPT_TESTS]

    def _show_failing_test(self) -> None:
        """A model bends right code to a wrong test that it is shown, so this is the last resort."""
        definition, failed = self._poll.leader.trial.definition, self._poll.leader.disputed[0]
        prompt = with_repair(
            self._opening, f"```python\n{definition.source}```", failed.describe(definition.entry), _AGAIN
        )
        verdict = self._try(prompt, len(self._poll) + len(self._problems))[1]
        if isinstance(verdict, Candidate) and not memorises(verdict.trial.definition, self._poll.tests or ()):
            self._poll.add(verdict, independent=False)

    def _try(self, prompt: list[Message], turn: int) -> tuple[str, Candidate | str]:
        context, again = self._context, f", try {turn + 1}" if turn else ""
        context.add_step("write", f"Writing {self._need.name or 'a function'}{again}.")
        reply = context.ask(
            "code",
            prompt,
            _CODE_TOKENS + len(self._need.base.source if self._need.base else "") // 3,
            _LATER_TEMPERATURE if turn else 0.0,
        )
        verdict: Candidate | str
        try:
            definition = read_candidate(context, self._need, reply.text, self._siblings)
        except (ValueError, InvalidInput) as error:
            verdict = str(error) + " The reply was too long, and was cut off." * reply.cut_short
        else:
            self._got_code = True
            verdict = verify(context, self._need, Trial(definition, self._siblings, self._drafts))
        if isinstance(verdict, str):
            context.add_step("test", f"Failed: {verdict}")
        return reply.text, verdict

    def _accept(self, written: Candidate) -> Candidate:
        self._context.add_step("test", written.summary())
        return written

"""Has the model write one function, again and again until it passes or the tries run out."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from functionz.catalog.closure import Trial
from functionz.errors import BadReply, InvalidInput, RequestFailed
from functionz.growth import naming
from functionz.growth.prompting import render, with_repair
from functionz.growth.replies import read_code, read_tests
from functionz.growth.reuse import Match, twin_of
from functionz.growth.verifying import Need, Written, verify
from functionz.growth.work import Work
from functionz.models.client import Message
from functionz.spec.definition import Definition, define
from functionz.spec.examples import same
from functionz.spec.names import local_name
from functionz.spec.slicing import rename
from functionz.store.versions import StoredVersion

_TRIES = 4
_SHOWN_EXAMPLES = 4
_KEPT_TESTS = 5
_CODE_TOKENS = 600
# The first try is the model's best guess. Later ones must be able to differ from it.
_LATER_TEMPERATURE = 0.7


class Disputed(RequestFailed):
    """The model's code runs, but fails every test that the model wrote. Either may be wrong."""


def _described(need: Need) -> dict[str, object]:
    examples, parameters = need.examples[:_SHOWN_EXAMPLES], list(need.arguments or ())
    return {"text": need.text, "examples": examples, "heading": need.heading, "parameters": parameters}


def with_tests(work: Work, need: Need) -> Need:
    """Add tests that the model writes from the words alone, without sight of any code."""
    work.say("test", f"Asking for tests of {need.name or 'the request'}.")
    try:
        name, tests = work.ask_for("tests", render("tests", **_described(need)), 250, read_tests)
    except BadReply as error:
        work.say("test", str(error))
        return need
    known = [example.inputs for example in need.examples]
    tests = [test for test in tests if not any(same(test.inputs, inputs) for inputs in known)]
    return replace(need, name=need.name or name, tests=tests[:_KEPT_TESTS])


def _opening(need: Need) -> list[Message]:
    # The shape of a call is shown, but never a test's expected value: the two must be able to disagree.
    shows_shape = need.tests and not (need.examples or need.arguments)
    call = need.tests[0].call_text(need.name or "") if shows_shape else None
    return render("write", **_described(need), uses=list(need.uses.values()), call=call)


class Writer:
    """`siblings` were written earlier in this request, and `drafts` are pending ones that it may use."""

    def __init__(self, work: Work, need: Need, siblings: Mapping[str, Definition], drafts: Mapping[str, int]):
        self._work = work
        self._need = need
        self._siblings = dict(siblings)
        self._drafts = dict(drafts)
        self._got_code = False

    def write(self, nominees: Sequence[StoredVersion]) -> Written | Match:
        """Code that passes or, where only the model's tests object to it, a nominee that behaves like it."""
        prompt = opening = _opening(self._need)
        doubted: list[Written] = []
        problems: list[str] = []
        independent = True
        for turn in range(_TRIES):
            reply, verdict = self._try(prompt, turn)
            if isinstance(verdict, str):
                # A repair that changed nothing is not worth repeating.
                problem, afresh = verdict, verdict in problems
            elif settled := self._settle(verdict, doubted if independent else [], nominees):
                return settled
            else:
                doubted.append(verdict)
                problem = verdict.disputed[0].describe(verdict.trial.definition.entry)
                # A model bends right code to a wrong test that it is shown, so that is the last resort.
                independent = afresh = turn < _TRIES - 2
            problems.append(problem)
            self._work.say("test", f"Failed: {problem}")
            prompt = opening if afresh else with_repair(opening, reply, problem, "Write the function again.")
        if self._need.examples and doubted:
            return self._accept(min(doubted, key=lambda written: len(written.disputed)))
        last = problems[-1].rstrip(".")
        if not self._got_code:
            raise BadReply(f"The model wrote no usable code in {_TRIES} tries. {last}.")
        if any(not attempt.error for written in doubted for attempt in written.tests):
            raise Disputed(f"The model's code and its own tests disagree: {last}.")
        raise RequestFailed(f"No code passed its tests in {_TRIES} tries. The last fault: {last}.")

    def _try(self, prompt: list[Message], turn: int) -> tuple[str, Written | str]:
        work, again = self._work, f", try {turn + 1}" if turn else ""
        work.say("write", f"Writing {self._need.name or 'a function'}{again}.")
        reply = work.ask("code", prompt, _CODE_TOKENS, _LATER_TEMPERATURE if turn else 0.0)
        try:
            definition = self._read(reply.text)
        except (ValueError, InvalidInput) as error:
            return reply.text, str(error) + " The reply was too long, and was cut off." * reply.cut_short
        self._got_code = True
        return reply.text, verify(work, self._need, Trial(definition, self._siblings, self._drafts))

    def _read(self, reply: str) -> Definition:
        need = self._need
        renamed = {planned: used.name for planned, used in need.uses.items()}
        existing = {*renamed, *renamed.values()}
        entry, source = read_code(reply, need.name, existing)
        wanted = naming.telling_name(need.name if need.heading and need.name else entry, need.text)
        with self._work.means.database.connect() as connection:
            name = naming.free_name(connection, self._work.caller, wanted, {*self._siblings, *existing})
        source = rename(source, {**renamed, entry: local_name(name)})
        description = define(source, {"name": name}).description or need.text
        return define(source, {"name": name, "description": description})

    def _settle(
        self, written: Written, earlier: list[Written], nominees: Sequence[StoredVersion]
    ) -> Written | Match | None:
        """Two independent tries that agree are believed over the model's tests that they both fail."""
        seconded = any(written.agrees_with(other) for other in earlier)
        if not written.disputed or (seconded and written.passed):
            return self._accept(written)
        return twin_of(self._work, written.trial, [], nominees) if seconded else None

    def _accept(self, written: Written) -> Written:
        self._work.say("test", written.summary())
        return written

"""Has the model write one function, and tests it until it passes or the tries run out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from functionz.catalog.closure import Trial
from functionz.engine.checks import Attempt
from functionz.errors import BadReply, InvalidInput, RequestFailed
from functionz.growth import naming
from functionz.growth.memorised import memorises
from functionz.growth.prompting import render, with_repair
from functionz.growth.replies import read_code, read_tests
from functionz.growth.reuse import Match, twin_of
from functionz.growth.samples import sample_inputs
from functionz.growth.work import Work
from functionz.spec.arguments import Validator
from functionz.spec.definition import Definition, define
from functionz.spec.examples import Example, same
from functionz.spec.names import local_name
from functionz.spec.slicing import rename
from functionz.spec.values import Json
from functionz.store.versions import StoredVersion

_TRIES = 4
_SHOWN_EXAMPLES = 4
_KEPT_TESTS = 5
_CODE_TOKENS = 600
# The first try is the model's best guess. Later ones must be able to differ from it.
_LATER_TEMPERATURE = 0.7


@dataclass(frozen=True, slots=True)
class Need:
    """One function that is wanted."""

    text: str
    examples: Sequence[Example] = ()
    """The requester's. They outrank the model's tests."""
    arguments: Mapping[str, Json] | None = None
    name: str | None = None
    heading: str | None = None
    uses: Mapping[str, Definition] = field(default_factory=dict)
    """The functions that it should call, under the names that the plan gave them."""
    tests: Sequence[Example] = ()


@dataclass(frozen=True, slots=True)
class Written:
    trial: Trial
    examples: list[Attempt]
    tests: list[Attempt]

    @property
    def passed(self) -> list[Example]:
        return [attempt.example for attempt in (*self.examples, *self.tests) if attempt.passed]

    @property
    def disputed(self) -> list[Attempt]:
        return [attempt for attempt in self.tests if not attempt.passed]


def _described(need: Need) -> dict[str, object]:
    examples = need.examples[:_SHOWN_EXAMPLES]
    return {
        "text": need.text,
        "examples": examples,
        "heading": need.heading,
        "parameters": list(need.arguments or ()),
    }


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


class Writer:
    """`siblings` were written earlier in this request, and `drafts` are pending ones that it may use."""

    def __init__(self, work: Work, need: Need, siblings: Mapping[str, Definition], drafts: Mapping[str, int]):
        self._work = work
        self._need = need
        self._siblings = dict(siblings)
        self._drafts = dict(drafts)

    def write(self, nominees: Sequence[StoredVersion]) -> Written | Match:
        """Code that passes or, where only the model's tests object to it, a nominee that behaves like it."""
        need, work = self._need, self._work
        # The shape of a call is shown, but never a test's expected value: the two must be able to disagree.
        call = (
            need.tests[0].call_text(need.name or "")
            if need.tests and not (need.examples or need.arguments)
            else None
        )
        prompt = opening = render("write", **_described(need), uses=list(need.uses.values()), call=call)
        doubted: list[Written] = []
        problems: list[str] = []
        readable, independent = False, True
        for turn in range(_TRIES):
            work.say(
                "write", f"Writing {need.name or 'a function'}" + (f", try {turn + 1}." if turn else ".")
            )
            reply = work.ask("code", prompt, _CODE_TOKENS, _LATER_TEMPERATURE if turn else 0.0)
            try:
                definition = self._read(reply.text)
            except (ValueError, InvalidInput) as error:
                verdict: Written | str = (
                    f"{error}{' The reply was too long, and was cut off.' * reply.cut_short}"
                )
            else:
                readable, verdict = True, self._verify(definition)
            if isinstance(verdict, str):
                # A repair that changed nothing is not worth repeating.
                problem, afresh = verdict, verdict in problems
            else:
                if settled := self._settle(verdict, doubted if independent else [], nominees):
                    return settled
                doubted.append(verdict)
                # A model bends right code to a wrong test that it is shown, so that is the last resort.
                problem, afresh = (
                    verdict.disputed[0].describe(verdict.trial.definition.entry),
                    turn < _TRIES - 2,
                )
                independent = afresh
            work.say("test", f"Failed: {problem}")
            prompt = (
                opening
                if afresh
                else with_repair(opening, reply.text, problem, "Write the whole function again.")
            )
            problems.append(problem)
        if need.examples and doubted:
            return self._accept(min(doubted, key=lambda written: len(written.disputed)))
        if not readable:
            raise BadReply(f"The model wrote no usable code in {_TRIES} tries. {problems[-1]}")
        last = problems[-1].rstrip(".")
        raise RequestFailed(f"No code passed its tests in {_TRIES} tries. The last fault: {last}.")

    def _settle(
        self, written: Written, earlier: list[Written], nominees: Sequence[StoredVersion]
    ) -> Written | Match | None:
        """Two independent tries that agree are believed over the model's tests that they both fail."""
        seconded = any(_agree(written, other) for other in earlier)
        if not written.disputed or (seconded and written.passed):
            return self._accept(written)
        return twin_of(self._work, written.trial, [], nominees) if seconded else None

    def _read(self, reply: str) -> Definition:
        need = self._need
        existing = {*need.uses, *(used.name for used in need.uses.values())}
        entry, source = read_code(reply, need.name, existing)
        wanted = naming.telling_name(need.name if need.heading and need.name else entry, need.text)
        with self._work.means.database.connect() as connection:
            name = naming.free_name(connection, self._work.caller, wanted, {*self._siblings, *existing})
        source = rename(
            source, {entry: local_name(name), **{old: used.name for old, used in need.uses.items()}}
        )
        definition = define(source, {"name": name})
        return (
            definition if definition.description else define(source, {"name": name, "description": need.text})
        )

    def _verify(self, definition: Definition) -> Written | str:
        """The results, or what is wrong whatever the model's own tests say."""
        need, trial = self._need, Trial(definition, self._siblings, self._drafts)
        if memorises(definition, [*need.examples, *need.tests]):
            return "It only returns fixed answers. Compute the result from the parameters."
        if need.arguments:
            try:
                Validator(definition).check(dict(need.arguments))
            except InvalidInput as error:
                return str(error)
        examples = []
        for example in need.examples:
            examples.append(self._work.attempt(trial, example, "test"))
            if not examples[-1].passed:
                return examples[-1].describe(definition.entry) + _rounding_hint(examples[-1])
        if not need.examples and not need.tests and (fault := self._fails_to_run(trial)):
            return fault
        return Written(trial, examples, [self._work.attempt(trial, test, "test") for test in need.tests])

    def _fails_to_run(self, trial: Trial) -> str | None:
        """With nothing to compare its results to, it must at least return something for some input."""
        given = [Example(kwargs=dict(self._need.arguments))] if self._need.arguments else []
        for example in sample_inputs(trial.definition, given)[:3]:
            tried = self._work.attempt(trial, example, "test")
            if tried.actual is not None:
                return None
        return str(tried.error or "It returns nothing.")

    def _accept(self, written: Written) -> Written:
        counts = [
            f"{sum(attempt.passed for attempt in attempts)} of {len(attempts)} {whose}"
            for attempts, whose in (
                (written.examples, "given examples"),
                (written.tests, "tests by the model"),
            )
            if attempts
        ]
        verdict = f"passes {' and '.join(counts)}" if counts else "runs, but nothing checks its results"
        overruled = " The other tests were set aside as wrong." * bool(written.disputed)
        self._work.say("test", f"{written.trial.definition.name} {verdict}.{overruled}")
        return written


def _agree(one: Written, other: Written) -> bool:
    return all(
        ours.passed or (not ours.error and not theirs.error and same(ours.actual, theirs.actual))
        for ours, theirs in zip(one.tests, other.tests, strict=True)
    )


def _rounding_hint(attempt: Attempt) -> str:
    actual, expected = attempt.actual, attempt.example.result
    if isinstance(actual, float) and isinstance(expected, int | float):
        for places in range(7):
            if round(actual, places) == expected:
                return f". Use round(result, {places})."
    return ""

"""A simulated requester, who answers at most one question, and a tally of requests before and after that."""

import statistics
import sys
from dataclasses import dataclass

import harness

from functionz.errors import FunctionzError


class Solution:
    """A task's own solution, which runs in the sandbox."""

    def __init__(self, code, entry):
        added = harness.judge().add(code, name=entry, force=True, timeout=5)
        self._reference = f"{added.name}@{added.version}"
        self._parameters = list(added.input_schema["properties"])

    def example(self, args, kwargs=None):
        """The call with its true result, or None if the solution has no result for it."""
        arguments = dict(zip(self._parameters, args, strict=False)) | (kwargs or {})
        try:
            result = harness.judge().call(self._reference, arguments)
        except FunctionzError:
            return None
        return {"args": args, "kwargs": kwargs or {}, "result": result}


def reply(lib, request, solution, unshown):
    """Answer the request's question, if it has one, and return the request as it then stands.

    The answers come from the solution. Where that has none, the requester offers the first unshown example instead.
    """
    if request.question is None:
        return request
    answers = []
    if solution:
        answers = [solution.example(asked.args, asked.kwargs) for asked in request.question.examples]
    answers = [answer for answer in answers if answer] or unshown[:1]
    if not answers:
        return request
    return lib.reply(request.id, examples=answers, on_step=harness.quiet)


def is_right(request, examples):
    """Whether the request's function passes all of the examples. Its helpers are joined to its source."""
    if request.function is None:
        return False
    source = "\n\n".join(function.code for function in request.functions)
    return harness.passes(source, request.function, examples[:100])


@dataclass
class Outcome:
    offered: bool
    verified: bool
    right: bool
    asked: bool
    calls: int
    seconds: float

    @classmethod
    def of(cls, request, examples):
        return cls(
            offered=request.function is not None,
            verified=request.verified,
            right=is_right(request, examples),
            asked=request.question is not None,
            calls=request.model_calls,
            seconds=(request.finished_at - request.created_at).total_seconds(),
        )


class Tally:
    """The outcomes of a benchmark's tasks, before and after the reply."""

    def __init__(self):
        self.before = []
        self.after = []
        self.model = None

    def serve(self, lib, label, text, shown, examples, solution=None):
        """Make one task's request, reply to it, and return the first request."""
        request = lib.request(text, examples[:shown], {}, on_step=harness.quiet)
        final = reply(lib, request, solution, examples[shown:])
        self.model = self.model or request.model
        self.before.append(Outcome.of(request, examples))
        self.after.append(Outcome.of(final, examples) if final is not request else self.before[-1])
        after = self.after[-1] if final is not request else ""
        print(label, self.before[-1], after, file=sys.stderr, flush=True)
        return request

    def right(self, outcomes):
        return sum(outcome.right for outcome in outcomes)

    def verified(self, outcomes):
        return [outcome for outcome in outcomes if outcome.verified]

    def report(self):
        count = len(self.before)
        calls = statistics.mean(outcome.calls for outcome in self.before)
        asked = sum(outcome.asked for outcome in self.before)
        print(
            f"Model: {self.model}. Model calls a request: {calls:.1f}. Questions: {harness.share(asked, count)}."
        )
        print(f"{'':<18}{'Right':<18}{'Offered':<18}{'Verified':<18}Right, of verified")
        for when, outcomes in (("Before a reply", self.before), ("After it", self.after)):
            verified = self.verified(outcomes)
            cells = [
                harness.share(self.right(outcomes), count),
                harness.share(sum(outcome.offered for outcome in outcomes), count),
                harness.share(len(verified), count),
                harness.share(self.right(verified), len(verified)),
            ]
            print(f"{when:<18}" + "".join(f"{cell:<18}" for cell in cells))
        failures = [outcome for outcome in self.before if not outcome.offered]
        if failures:
            seconds = statistics.median(outcome.seconds for outcome in failures)
            calls = statistics.median(outcome.calls for outcome in failures)
            print(
                f"The median failure takes {calls:g} calls and {seconds:.0f} s. Replies on file take no time."
            )

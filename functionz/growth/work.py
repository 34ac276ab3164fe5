"""One request in progress: its trace, its budget, and its ways to the model and to the sandbox."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from functionz.catalog.access import Caller
from functionz.engine.checks import Attempt, attempt
from functionz.engine.engine import Context, Engine, Target
from functionz.errors import BadReply, BudgetExceeded, Conflict, Forbidden
from functionz.growth.prompting import with_repair
from functionz.models.client import Message, ModelClient, Reply
from functionz.models.local import Endpoint
from functionz.search.index import Index
from functionz.settings import Settings
from functionz.spec.examples import Example
from functionz.spec.values import Schema
from functionz.store import requests
from functionz.store.database import Database
from functionz.store.executions import Kind
from functionz.store.requests import ModelCall, Request, Step

T = TypeVar("T")

# Examples are small. A function that needs longer for one is looping, or is the wrong function.
_EXAMPLE_SECONDS = 5.0
_READ_TRIES = 2


@dataclass(frozen=True, slots=True)
class Means:
    settings: Settings
    database: Database
    engine: Engine
    index: Index
    model: ModelClient


class Work:
    def __init__(self, means: Means, caller: Caller, request: Request, on_step: Callable[[Step], None]):
        self.means = means
        self.caller = caller
        self.request = request
        self._on_step = on_step
        self._began = time.monotonic()
        self._deadline = self._began + means.settings.request_seconds
        self._endpoint: Endpoint | None = None
        self._known_cost = 0.0

    def say(self, step: str, message: str) -> None:
        self.request.steps.append(Step(step, message, round(time.monotonic() - self._began, 2)))
        self._on_step(self.request.steps[-1])

    def report_loading(self, message: str) -> None:
        self.say("model", message)

    def seconds_left(self) -> float:
        if (left := self._deadline - time.monotonic()) <= 0:
            raise _spent("seconds", self.means.settings.request_seconds, "SECONDS")
        return left

    def uncounted(self, load: Callable[[], T]) -> T:
        """Do what may involve a download, without its time counting against the request."""
        began = time.monotonic()
        try:
            return load()
        finally:
            self._deadline += time.monotonic() - began

    def attempt(self, target: Target, example: Example, kind: Kind) -> Attempt:
        context = Context(kind, self.request.id, min(_EXAMPLE_SECONDS, self.seconds_left()))
        try:
            return attempt(self.means.engine, self.caller, target, example, context)
        except (Conflict, Forbidden) as error:
            # A candidate that may not run, such as a draft in a cycle, is no reason for the request to fail.
            return Attempt(example, error=error)

    def ask(
        self,
        purpose: str,
        messages: list[Message],
        max_tokens: int,
        temperature: float = 0.0,
        shape: Schema | None = None,
    ) -> Reply:
        request, settings, model = self.request, self.means.settings, self.means.model
        if request.model_calls >= settings.request_model_calls:
            raise _spent("model calls", settings.request_model_calls, "MODEL_CALLS")
        if request.tokens >= settings.request_tokens:
            raise _spent("tokens", settings.request_tokens, "TOKENS")
        if self._known_cost > settings.request_cost:
            raise _spent("US dollars", settings.request_cost, "COST")
        if self._endpoint is None:
            self._endpoint = self.uncounted(lambda: model.connect(self.report_loading))
            request.model = self._endpoint.name
        self.seconds_left()
        request.model_calls += 1
        reply = model.complete(
            self._endpoint,
            messages,
            max_tokens=max_tokens,
            temperature=temperature,
            deadline=self._deadline,
            shape=shape,
        )
        request.tokens += reply.tokens
        self._known_cost += reply.cost or 0
        request.cost = None if reply.cost is None or request.cost is None else self._known_cost
        call = ModelCall(
            request.model_calls, purpose, self._endpoint.name, messages, reply.text, reply.tokens, reply.cost
        )
        requests.add_model_call(self.means.database, request.id, call)
        return reply

    def ask_for(
        self,
        purpose: str,
        messages: list[Message],
        max_tokens: int,
        read: Callable[[str], T],
        shape: Schema | None = None,
    ) -> T:
        """Ask until `read` accepts a reply. The ValueError with which it refuses goes back to the model."""
        prompt, problem = messages, ""
        for _ in range(_READ_TRIES):
            reply = self.ask(purpose, prompt, max_tokens, shape=shape).text
            try:
                return read(reply)
            except ValueError as error:
                problem = str(error)
                prompt = with_repair(messages, reply, problem, "Reply again, in the form that was asked for.")
        raise BadReply(f"The model gave no usable {purpose} in {_READ_TRIES} tries. {problem}")


def _spent(what: str, amount: float, setting: str) -> BudgetExceeded:
    return BudgetExceeded(
        f"The request used up its budget of {amount:g} {what} (FUNCTIONZ_REQUEST_{setting})."
    )

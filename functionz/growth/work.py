"""One request in progress: its trace, its budget, and its ways to the model and to the sandbox."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from functionz.catalog.access import Caller
from functionz.engine.calls import Context, Target
from functionz.engine.checks import Attempt, attempt
from functionz.engine.engine import Engine
from functionz.errors import BadReply, Cancelled, Conflict, Forbidden, Interrupted
from functionz.growth.prompting import with_repair
from functionz.models.budget import Budget, spent
from functionz.models.client import Message, ModelClient, Reply
from functionz.models.local import Endpoint
from functionz.search.index import Index
from functionz.settings import Settings
from functionz.spec.examples import Example
from functionz.spec.values import Schema
from functionz.store import requests, work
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
        # A request that begins again after a crash has already spent something.
        self._budget = Budget(means.settings, request.model_calls, request.tokens, request.cost)

    def say(self, step: str, message: str) -> None:
        """Add a step to the trace, where whoever follows the request sees it at once."""
        seconds = round(time.monotonic() - self._began, 2)
        self.request.steps.append(Step(step, self.means.engine.masker().text(message), seconds))
        with self.means.database.write() as connection:
            requests.update(connection, self.request)
        self._on_step(self.request.steps[-1])

    def report_loading(self, message: str) -> None:
        self.say("model", message)

    def seconds_left(self) -> float:
        """Raises if the request is not to go on."""
        if self.means.engine.stopping:
            raise Interrupted("The server stopped before the request had finished.")
        with self.means.database.connect() as connection:
            if who := work.read(connection, "request", self.request.id, "cancelled_by"):
                raise Cancelled(f"{who} cancelled the request.")
        if (left := self._deadline - time.monotonic()) <= 0:
            raise spent("seconds", self.means.settings.request_seconds, "SECONDS")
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
        request, budget, model = self.request, self._budget, self.means.model
        budget.check()
        if self._endpoint is None:
            self._endpoint = self.uncounted(lambda: model.connect(self.report_loading))
            request.model = self._endpoint.name
        self.seconds_left()
        masker = self.means.engine.masker()
        messages = [{**message, "content": masker.text(message["content"])} for message in messages]
        request.model_calls = budget.calls = budget.calls + 1
        reply = model.complete(
            self._endpoint,
            messages,
            max_tokens=max_tokens,
            temperature=temperature,
            deadline=self._deadline,
            shape=shape,
        )
        budget.add(reply.tokens, reply.cost)
        request.tokens, request.cost = budget.tokens, budget.cost
        call = ModelCall(
            budget.calls,
            purpose,
            self._endpoint.name,
            messages,
            masker.text(reply.text),
            reply.tokens,
            reply.cost,
        )
        with self.means.database.write() as connection:
            requests.add_model_call(connection, request.id, call)
            requests.update(connection, request)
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

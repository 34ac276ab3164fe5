"""One request in progress: its trace, its budget, and its ways to the model and to the sandbox."""

import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from functionz.access.callers import Caller
from functionz.engine.engine import Engine
from functionz.engine.preparation import Preparation
from functionz.errors import BadReply, Cancelled, Interrupted, Unavailable
from functionz.growth.bench import Bench
from functionz.growth.prompt_templates import with_repair
from functionz.llm.budget import Budget, spent
from functionz.llm.client import Message, ModelClient, Reply
from functionz.llm.embedded_model import Endpoint
from functionz.records.requests import ModelCall, Request, Step
from functionz.search.vector_index import Index
from functionz.settings import Settings
from functionz.store import requests, unfinished
from functionz.store.database import Database
from functionz.values.json_form import Json, Schema, dumps

T = TypeVar("T")

_CHEAP = ("arguments", "judgement", "description", "tasks")
_READ_TRIES = 2
_LOOK_SECONDS = 0.25


@dataclass(frozen=True, slots=True)
class Services:
    settings: Settings
    database: Database
    engine: Engine
    preparation: Preparation
    index: Index
    model: ModelClient
    shutdown: threading.Event
    """Set when a stopping server interrupts whatever is still running."""


@dataclass(slots=True)
class Allowance:
    """What a request may spend. The requests that `grow` makes share one."""

    budget: Budget
    deadline: float
    request_id: str
    """Cancelling this request ends all that share the allowance."""
    seconds: float | None = None
    """Where the request has asked for less than the setting gives."""

    def limit(self, tokens: int | None, seconds: float | None) -> None:
        self.budget.most_tokens = tokens
        if seconds and (deadline := time.monotonic() + seconds) < self.deadline:
            self.deadline, self.seconds = deadline, seconds


def _with_calls(text: str, calls: list[Json] | None) -> str:
    return f"{text}\n{dumps(calls)}".strip() if calls else text


class RequestContext:
    def __init__(
        self,
        services: Services,
        caller: Caller,
        request: Request,
        on_step: Callable[[Step], None],
        files: Mapping[str, bytes] | None = None,
        allowance: Allowance | None = None,
    ):
        self.services = services
        self.caller = caller
        self.request = request
        self.bench = Bench(services.engine, caller, request.id, self.seconds_left, files)
        self._on_step = on_step
        self._began = time.monotonic()
        self._endpoints: dict[ModelClient, Endpoint] = {}
        # A request that begins again after a crash has already spent something.
        budget = Budget(services.settings, request.model_calls, request.tokens, request.cost)
        self.allowance = allowance or Allowance(
            budget, self._began + services.settings.request_seconds, request.id
        )

    def add_step(self, step: str, message: str, execution_id: str | None = None) -> None:
        """Add a step to the trace, where whoever follows the request sees it at once."""
        seconds = round(time.monotonic() - self._began, 2)
        self.request.steps.append(Step(step, message, seconds, execution_id))
        with self.services.database.write() as connection:
            requests.update(connection, self.request)
        self._on_step(self.request.steps[-1])

    def report_loading(self, message: str) -> None:
        self.add_step("model", message)

    def check_not_cancelled(self) -> None:
        if self.services.shutdown.is_set():
            raise Interrupted("The server stopped before the request had finished.")
        with self.services.database.connect() as connection:
            for key in {self.request.id, self.allowance.request_id}:
                if who := unfinished.read(connection, "request", key, "cancelled_by"):
                    raise Cancelled(f"{who} cancelled the request.")

    def seconds_left(self) -> float:
        """Raises if the request is not to go on."""
        self.check_not_cancelled()
        if (left := self.allowance.deadline - time.monotonic()) <= 0:
            own = self.allowance.seconds
            raise spent("seconds", own or self.services.settings.request_seconds, None if own else "SECONDS")
        return left

    def uncounted(self, load: Callable[[], T]) -> T:
        """Do what may involve a download, without its time counting against the request."""
        began = time.monotonic()
        try:
            return load()
        finally:
            self.allowance.deadline += time.monotonic() - began

    def _while_wanted(self, wait: Callable[[], T]) -> T:
        """A model's call cannot be broken off. If the request is cancelled, its reply goes to nobody."""
        outcome: Future[T] = Future()

        def run() -> None:
            try:
                outcome.set_result(wait())
            except BaseException as error:
                outcome.set_exception(error)

        (
            thread := threading.Thread(
                target=copy_context().run, args=[run], name="functionz-model", daemon=True
            )
        ).start()
        while thread.is_alive():
            thread.join(_LOOK_SECONDS)
            with suppress(Unavailable):
                if not outcome.done():
                    self.check_not_cancelled()
        return outcome.result()

    def ask(
        self,
        purpose: str,
        messages: list[Message],
        max_tokens: int,
        temperature: float = 0.0,
        shape: Schema | None = None,
        tools: list[Json] | None = None,
    ) -> Reply:
        request, budget = self.request, self.allowance.budget
        model = self.services.model.cheap if purpose in _CHEAP else self.services.model
        budget.check()
        if model not in self._endpoints:
            self._endpoints[model] = self.uncounted(lambda: model.connect(self.report_loading))
        endpoint = self._endpoints[model]
        if purpose not in _CHEAP or request.model is None:
            request.model = endpoint.name
        self.seconds_left()
        request.model_calls += 1
        budget.calls += 1
        complete = partial(
            model.complete,
            endpoint,
            messages,
            max_tokens=max_tokens,
            temperature=temperature,
            deadline=self.allowance.deadline,
            shape=shape,
            tools=tools,
        )
        reply = self._while_wanted(complete)
        budget.add(reply.tokens, reply.cost)
        request.spend(0, reply.tokens, reply.cost)
        call = ModelCall(
            request.model_calls,
            purpose,
            endpoint.name,
            [
                {"role": m["role"], "content": _with_calls(m["content"], m.get("tool_calls"))}
                for m in messages
            ],
            _with_calls(reply.text, reply.calls),
            reply.tokens,
            reply.cost,
        )
        with self.services.database.write() as connection:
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
        temperature: float = 0.0,
    ) -> T:
        """Ask until `read` accepts a reply. The ValueError with which it refuses goes back to the model."""
        prompt, problem = messages, ""
        for _ in range(_READ_TRIES):
            reply = self.ask(purpose, prompt, max_tokens, temperature, shape).text
            try:
                return read(reply)
            except ValueError as error:
                problem = str(error)
                prompt = with_repair(messages, reply, problem, "Reply again, in the form that was asked for.")
        raise BadReply(f"The model gave no usable {purpose} in {_READ_TRIES} tries. {problem}")

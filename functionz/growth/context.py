"""Holds one request in progress: its trace, its budget, and its access to the model and to the sandbox."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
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
from functionz.growth.prompt_templates import with_correction
from functionz.growth.requirements import Requirements
from functionz.llm.budget import Budget, spent
from functionz.llm.client import ModelClient
from functionz.llm.endpoints import Endpoint
from functionz.llm.replies import Message, Reply
from functionz.records.requests import ModelCall, Request, Step
from functionz.sandbox.sharing import announce_wait
from functionz.search.vector_index import Index
from functionz.settings import Settings
from functionz.store import requests, unfinished
from functionz.store.database import Database
from functionz.values.examples import Example
from functionz.values.json_form import Document, Json, Schema, dumps

T = TypeVar("T")

CUT_OFF = "The reply was too long, and was cut off."

_CHEAP_MODEL_PURPOSES = ("arguments", "judgement", "description", "tasks")
_PARSE_TRIES = 2
_CANCELLATION_POLL_SECONDS = 0.25


@dataclass(frozen=True, slots=True)
class Services:
    """Gathers the parts of a library that its requests use."""

    settings: Settings
    database: Database
    engine: Engine
    preparation: Preparation
    index: Index
    model: ModelClient
    shutdown: threading.Event
    """Set when a stopping server interrupts whatever is still running."""
    write_with_tools: "Callable[[RequestContext, Requirements], object]"
    """The `tools` writer, which gives a `Candidate` or a `Match`. It stands above this package."""


@dataclass(slots=True)
class Allowance:
    """Holds what a request may spend. The requests that an agent or `grow` makes share their parent's."""

    budget: Budget
    deadline: float
    """On the clock of `time.monotonic`."""
    request_id: str
    """Cancelling this request ends all that share the allowance."""
    requested_seconds: float | None = None
    """The time limit, if the request has asked for less than the setting gives."""

    def limit(self, tokens: int | None, seconds: float | None) -> None:
        """Apply a request's own limits, which can only be lower than those of the settings."""
        self.budget.token_limit = tokens
        if not seconds:
            return
        deadline = time.monotonic() + seconds
        if deadline < self.deadline:
            self.deadline = deadline
            self.requested_seconds = seconds


class RequestContext:
    """Gives each step of a running request its trace, its budget, the model and the sandbox.

    `request` is replaced by a copy when its function is saved, so read it again after that.
    """

    def __init__(
        self,
        services: Services,
        caller: Caller,
        request: Request,
        on_step: Callable[[Step], None],
        files: Mapping[str, bytes] | None = None,
        allowance: Allowance | None = None,
        docs: Mapping[str, str] | None = None,
    ):
        self.services = services
        self.caller = caller
        self.request = request
        self.bench = Bench(services.engine, caller, request.id, self.seconds_left, files)
        self.docs = dict(docs or request.doc_excerpts)
        """The texts of the documents for the writer, by name."""
        self._on_step = on_step
        self._replies_at_zero: dict[str, Reply] = {}
        self._started_at = time.monotonic()
        self._endpoints: dict[ModelClient, Endpoint] = {}
        if allowance is None:
            # A request that begins again after a crash has already spent something.
            budget = Budget(services.settings, request.model_calls, request.tokens, request.cost)
            deadline = self._started_at + services.settings.request_seconds
            allowance = Allowance(budget, deadline, request.id)
        self.allowance = allowance

    @property
    def lacks_files(self) -> bool:
        """Whether the request is about files that are not at hand, as a reply is that does not hand them in again."""
        return bool(self.request.files) and not self.bench.files

    def names_a_file(self, example: Example) -> bool:
        """Return whether one of the example's arguments stands for one of the request's files."""
        return any(file.name in example.inputs for file in self.request.files)

    # The trace

    def add_step(self, step: str, message: str, execution_id: str | None = None) -> None:
        """Add a step to the trace, where whoever follows the request sees it at once."""
        seconds = round(time.monotonic() - self._started_at, 2)
        self.request.steps.append(Step(step, message, seconds, execution_id))
        with self.services.database.write() as connection:
            requests.update(connection, self.request)
        self._on_step(self.request.steps[-1])

    def report_loading(self, message: str) -> None:
        """Add a notice to the trace that a model is being downloaded or loaded."""
        self.add_step("model", message)

    # Time and cancellation

    def check_not_cancelled(self) -> None:
        """Raise Interrupted if the server is stopping, or Cancelled if this request or its parent is cancelled."""
        if self.services.shutdown.is_set():
            raise Interrupted("The server stopped before the request had finished.")
        with self.services.database.connect() as connection:
            for request_id in {self.request.id, self.allowance.request_id}:
                cancelled_by = unfinished.read(connection, "request", request_id, "cancelled_by")
                if cancelled_by:
                    raise Cancelled(f"{cancelled_by} cancelled the request.")

    def seconds_left(self) -> float:
        """Return the time until the deadline. Raises if it has passed, or if the request is cancelled."""
        self.check_not_cancelled()
        remaining = self.allowance.deadline - time.monotonic()
        if remaining > 0:
            return remaining
        if self.allowance.requested_seconds:
            raise spent("seconds", self.allowance.requested_seconds, None)
        raise spent("seconds", self.services.settings.request_seconds, "SECONDS")

    def check_may_continue(self) -> None:
        """Raise if the request is cancelled or out of time."""
        self.seconds_left()

    def without_counting_time(self, load: Callable[[], T]) -> T:
        """Call something that may download a model, without its time counting against the request."""
        started_at = time.monotonic()
        try:
            return load()
        finally:
            self.allowance.deadline += time.monotonic() - started_at

    # The model

    def uses_tools_writer(self) -> bool:
        """Return whether the `tools` writer is chosen, and the model can call tools."""
        is_chosen = self.services.settings.writer == "tools"
        return is_chosen and self.without_counting_time(self.services.model.takes_tools)

    def ask(
        self,
        purpose: str,
        messages: list[Message],
        max_tokens: int,
        temperature: float = 0.0,
        shape: Schema | None = None,
        tools: list[Document] | None = None,
    ) -> Reply:
        """Make one model call within the budget, record it, and return the reply.

        `purpose` labels the call in the trace, and decides whether the cheap model gets it. At temperature 0, a
        prompt that has been answered in this request is not sent again. Raises ModelRefused for a refusal.
        """
        prompt_key = dumps([purpose, messages, shape, tools])
        if temperature == 0 and prompt_key in self._replies_at_zero:
            return self._replies_at_zero[prompt_key]

        is_cheap = purpose in _CHEAP_MODEL_PURPOSES
        model = self.services.model.cheap if is_cheap else self.services.model
        budget = self.allowance.budget
        budget.check()
        endpoint = self._connect(model)
        # The request names the model that did its main work.
        if not is_cheap or self.request.model is None:
            self.request.model = endpoint.name
        self.check_may_continue()

        # A call counts even if it fails.
        self.request.model_calls += 1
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
        reply = self._wait_unless_cancelled(complete)
        budget.add(reply.tokens, reply.cost)
        self.request.spend(0, reply.tokens, reply.cost)
        self._record_model_call(purpose, endpoint, messages, reply)
        reply.check_not_refused()
        if temperature == 0:
            self._replies_at_zero[prompt_key] = reply
        return reply

    def ask_and_parse(
        self,
        purpose: str,
        messages: list[Message],
        *,
        max_tokens: int,
        parse: Callable[[str], T],
        shape: Schema | None = None,
        temperature: float = 0.0,
        reads_lines: bool = False,
    ) -> T:
        """Ask the model, and return what `parse` makes of the reply.

        If `parse` raises ValueError, the model is shown the message and asked again. Raises BadReply if no
        try gives a usable reply. One that was cut off is never usable, except that `reads_lines` says that each
        of its finished lines stands by itself.
        """
        prompt = messages
        problem = ""
        for _ in range(_PARSE_TRIES):
            reply = self.ask(purpose, prompt, max_tokens, temperature, shape)
            try:
                return parse(_finished_text(reply, reads_lines))
            except ValueError as error:
                problem = str(error)
                prompt = with_correction(
                    messages,
                    reply=reply.text,
                    problem=problem,
                    instruction="Reply again, in the form that was asked for.",
                )
        raise BadReply(f"The model gave no usable {purpose} in {_PARSE_TRIES} tries. {problem}")

    def _connect(self, model: ModelClient) -> Endpoint:
        if model not in self._endpoints:
            self._endpoints[model] = self.without_counting_time(lambda: model.connect(self.report_loading))
        return self._endpoints[model]

    def _wait_unless_cancelled(self, complete: Callable[[], Reply]) -> Reply:
        """Make a model call in another thread, and raise if the request is cancelled meanwhile.

        The call cannot be broken off. After a cancellation it runs on, and its reply goes to nobody.
        """
        outcome: Future[Reply] = Future()

        def run() -> None:
            try:
                outcome.set_result(complete())
            except BaseException as error:
                outcome.set_exception(error)

        announce_wait()
        thread = threading.Thread(target=copy_context().run, args=[run], name="functionz-model", daemon=True)
        thread.start()
        while thread.is_alive():
            thread.join(_CANCELLATION_POLL_SECONDS)
            with suppress(Unavailable):
                if not outcome.done():
                    self.check_not_cancelled()
        return outcome.result()

    def _record_model_call(
        self, purpose: str, endpoint: Endpoint, messages: list[Message], reply: Reply
    ) -> None:
        recorded_messages = []
        for message in messages:
            content = _text_with_tool_calls(message["content"] or "", message.get("tool_calls"))
            recorded_messages.append({"role": message["role"], "content": content})
        call = ModelCall(
            number=self.request.model_calls,
            purpose=f"{purpose}, cut off" if reply.cut_short else purpose,
            model=endpoint.name,
            messages=recorded_messages,
            reply=_text_with_tool_calls(reply.text, reply.calls),
            tokens=reply.tokens,
            cost=reply.cost,
        )
        with self.services.database.write() as connection:
            requests.add_model_call(connection, self.request.id, call)
            requests.update(connection, self.request)


def _finished_text(reply: Reply, reads_lines: bool) -> str:
    if not reply.cut_short:
        return reply.text
    finished_lines, _, _ = reply.text.rpartition("\n")
    if not reads_lines or not finished_lines.strip():
        raise ValueError(CUT_OFF)
    return finished_lines


def _text_with_tool_calls(text: str, tool_calls: Sequence[Json] | None) -> str:
    if not tool_calls:
        return text
    return f"{text}\n{dumps(tool_calls)}".strip()

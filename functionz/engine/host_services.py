"""Answers what a running function asks of the host: a connection, the model, or a call of another function.

A worker says what it wants and never who it is. The host checks each wish against the run's own grants.
"""

import socket
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from functionz import limits
from functionz.definitions.grants import Destination
from functionz.engine.runnable import Runnable
from functionz.engine.runs import Run, Target, caused_by
from functionz.errors import BadReply, Crashed, Forbidden, FunctionzError, ModelUnavailable, TooLarge
from functionz.llm.budget import Budget
from functionz.records.executions import HttpExchange
from functionz.sandbox import network
from functionz.sandbox.answers import OUT_OF_PROTOCOL
from functionz.sandbox.program import Program
from functionz.sandbox.sharing import announce_wait
from functionz.sandbox.tunnels import ProxyError
from functionz.settings import Settings
from functionz.store import processes
from functionz.store.database import Database
from functionz.values.calls import Call
from functionz.values.display import printable, shorten
from functionz.values.json_form import Json

if TYPE_CHECKING:
    from functionz.llm.client import ModelClient
    from functionz.sandbox.forwarding import Forwarder
    from functionz.sandbox.stand_in import StandIn

CallNested = Callable[[Run, Target | Runnable, Call], Json]
"""Makes a call for a running function, and returns the reply for its worker."""
ServeFunc = Callable[[Run, Callable[[str], None], str, list[Json], dict[str, Json]], Json]
"""Serves a worker's `func` message. It gets the run, a way to add a note to it, and the method with its arguments."""

_MOST_NOTES = 20
_NOTE_CHARS = 400
_CONNECT_SECONDS = 30
_REPLY_TOKENS = 1000


class HostServices:
    """Serves one run. Closing it puts notes on what it saw into the run's record."""

    def __init__(
        self,
        run: Run,
        settings: Settings,
        database: Database,
        model: "Callable[[], ModelClient]",
        call_nested: CallNested,
        serve_func: ServeFunc,
    ):
        self._run = run
        self._database = database
        self._model = model
        self._call_nested = call_nested
        self._serve_func = serve_func
        self._grants = run.runnable.node.definition.grants
        self._budget = Budget(settings)
        self._notes: list[str] = []
        self._stand_in: StandIn | None = None
        self._forwarder: Forwarder | None = None

    def mock_the_network(self, program: Program) -> Program:
        """Lead every connection to the function's mock responses. Return the program that trusts them."""
        from functionz.sandbox.stand_in import StandIn

        self._stand_in = StandIn()
        return replace(program, certificates=str(self._stand_in.certificate), warm=False)

    def record_the_network(self, program: Program, exchanges: list[HttpExchange]) -> Program:
        """Lead every connection through the host to its destination. Return the program that trusts the host."""
        from functionz.sandbox.forwarding import Forwarder

        self._forwarder = Forwarder(exchanges, program.certificates, self._run.masker, self._note)
        return self.mock_the_network(program)

    def close(self) -> None:
        """Stop the stand-in for the network, and put the notes into the record."""
        if self._stand_in:
            self._stand_in.close()
        notes = list(self._notes)
        budget = self._budget
        if budget.calls:
            cost = f", ${budget.cost:.4f}" if budget.cost else ""
            notes.append(f"Model calls: {budget.calls}, with {budget.tokens} tokens{cost}.")
        self._run.record.notes = notes

    def answer(self, message: dict[str, Any]) -> tuple[Json, socket.socket | None]:
        """Return the reply to a worker's message, and the connection to pass to it if it asked for one.

        An error becomes a reply, which the function can catch.
        """
        run = self._run
        session = run.options.session
        if session and "dynamic" in message and isinstance(message.get("args", []), list):
            # The calls that an agent's code makes are the agent's own, and take none of the step's time.
            call = Call(message.get("arguments"), message.get("args", []))
            with run.clock.paused():
                return session.call(message["dynamic"], call), None
        try:
            match message:
                case {"connect": str(host), "port": int(port), "seconds": seconds}:
                    announce_wait()
                    return self._connect(host, port, seconds)
                case {"ask": str(prompt)}:
                    announce_wait()
                    return {"result": self._ask_model(prompt), "schema": {}}, None
                case {"dynamic": name, "arguments": arguments}:
                    args = message["args"] if isinstance(message.get("args"), list) else ()
                    return self._call_nested(run, name, Call(arguments, args)), None
                case {"func": str(method), "args": list(args), "kwargs": dict(kwargs)}:
                    with caused_by(run.record):
                        result = self._serve_func(run, self._note, method, args, kwargs)
                    return {"result": result, "schema": {}}, None
                case {"hosted": int(number), "args": list(args), "kwargs": kwargs}:
                    dependency = run.runnable.hosted(number)
                    if dependency:
                        return self._call_nested(run, dependency, Call(kwargs, args)), None
        except FunctionzError as error:
            # If it is the function's own time that ran out, this raises, and the function cannot catch that.
            run.clock()
            return {"error": str(error), "code": error.code, "execution_id": error.execution_id}, None
        raise Crashed(OUT_OF_PROTOCOL)

    def _note(self, text: str) -> None:
        if len(self._notes) < _MOST_NOTES:
            self._notes.append(shorten(self._run.masker.text(text), _NOTE_CHARS))

    def _connect(self, host: str, port: int, seconds: object) -> tuple[Json, socket.socket | None]:
        """Open a connection that the grants allow. A failure is replied as the OSError that the worker raises."""
        with self._database.connect() as connection:
            own_ports = network.OwnPorts(processes.ports(connection), self._database.port)
        timeout: float = _CONNECT_SECONDS
        if isinstance(seconds, int | float) and seconds > 0:
            timeout = min(seconds, timeout)
        allowed = [Destination.parse(text) for text in self._grants.network]
        try:
            if self._stand_in and not self._forwarder:
                name = network.check_name(allowed, host, port, own_ports)
                return {}, self._stand_in.connect_to_mock(
                    name, port, self._run.runnable.responses, self._note
                )
            timeout = min(timeout, self._run.clock())
            upstream = network.connect(allowed, host, port, timeout, own_ports)
            if self._stand_in and self._forwarder:
                respond = partial(self._forwarder.respond, upstream)
                return {}, self._stand_in.connect(
                    host.lower().rstrip("."), port, respond, on_end=upstream.close
                )
            return {}, upstream
        except (PermissionError, ProxyError) as error:
            self._note(f"{error.strerror}.".replace("the", "The", 1))
            return {"errno": error.errno, "error": error.strerror}, None
        except OSError as error:
            return {"errno": error.errno, "error": error.strerror or str(error)}, None
        except (ValueError, OverflowError) as error:
            return {"errno": socket.EAI_NONAME, "error": str(error)}, None

    def _ask_model(self, prompt: str) -> str:
        """Return the model's reply to `functionz.ask`. Secrets are masked in the prompt."""
        if not self._grants.model:
            raise Forbidden("The function may not use the model. Declare that with the option model=True.")
        if len(prompt) > limits.PROMPT_CHARS:
            raise TooLarge(f"The prompt is longer than {limits.PROMPT_CHARS} characters.")
        model = self._model()
        if not model.enabled:
            raise ModelUnavailable("There is no model to ask, because FUNCTIONZ_MODEL is none.")
        self._budget.check()
        clock = self._run.clock
        with clock.paused():
            endpoint = model.connect(lambda message: None)
        messages = [{"role": "user", "content": printable(self._run.masker.text(prompt))}]
        self._budget.calls += 1
        deadline = time.monotonic() + clock()
        reply = model.complete(endpoint, messages, max_tokens=_REPLY_TOKENS, temperature=0, deadline=deadline)
        self._budget.add(reply.tokens, reply.cost)
        reply.check_not_refused()
        if reply.cut_short:
            raise BadReply("The model's reply was cut off. Ask for a shorter one.")
        if not reply.text.strip():
            raise BadReply("The model's reply was empty.")
        return reply.text

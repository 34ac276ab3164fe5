"""What the host does for a running function, beside calling others. Each is checked against its grants."""

import socket
import time
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from functionz import limits
from functionz.definitions.grants import Destination, Grants
from functionz.definitions.mock_responses import Responses
from functionz.engine.clock import Clock
from functionz.errors import Forbidden, ModelUnavailable, TooLarge
from functionz.llm.budget import Budget
from functionz.sandbox import network
from functionz.sandbox.program import Program
from functionz.settings import Settings
from functionz.store import processes
from functionz.store.database import Database
from functionz.values.display import printable, shorten
from functionz.values.json_form import Json
from functionz.values.masks import Masker

if TYPE_CHECKING:
    from functionz.llm.client import ModelClient
    from functionz.sandbox.mock_server import StandIn

_NOTES = 20
_CONNECT_SECONDS = 30
_REPLY_TOKENS = 1000


class HostServices:
    """For one execution. `notes` go into its record."""

    def __init__(self, database: Database, settings: Settings, grants: Grants, clock: Clock, masker: Masker):
        self._database = database
        self._grants = grants
        self._clock = clock
        self._masker = masker
        self._budget = Budget(settings)
        self._refusals: list[str] = []
        self._stand_in: StandIn | None = None

    def stand_in(self, program: Program, responses: Responses) -> Program:
        """From here on, every connection leads to the responses. Gives the program that trusts them."""
        from functionz.sandbox.mock_server import StandIn

        self._stand_in = StandIn(responses, self.note)
        return replace(program, certificates=str(self._stand_in.certificate), warm=False)

    def close(self) -> None:
        if self._stand_in:
            self._stand_in.close()

    def note(self, text: str) -> None:
        if len(self._refusals) < _NOTES:
            self._refusals.append(shorten(self._masker.text(text), 400))

    @property
    def notes(self) -> list[str]:
        budget = self._budget
        cost = f", ${budget.cost:.4f}" if budget.cost else ""
        used = [f"Model calls: {budget.calls}, with {budget.tokens} tokens{cost}."] if budget.calls else []
        return [*self._refusals, *used]

    def connect(self, host: str, port: int, seconds: object) -> tuple[Json, socket.socket | None]:
        with self._database.connect() as connection:
            own = network.OwnPorts(processes.ports(connection), self._database.port)
        asked = seconds if isinstance(seconds, int | float) and seconds > 0 else _CONNECT_SECONDS
        rules = [Destination.parse(text) for text in self._grants.network]
        try:
            if self._stand_in:
                return {}, self._stand_in.connect(network.check_name(rules, host, port, own), port)
            return {}, network.connect(rules, host, port, min(asked, _CONNECT_SECONDS, self._clock()), own)
        except PermissionError as error:
            self.note(f"{error.strerror}.".replace("the", "The", 1))
            return {"errno": error.errno, "error": error.strerror}, None
        except OSError as error:
            return {"errno": error.errno, "error": error.strerror or str(error)}, None
        except (ValueError, OverflowError) as error:
            return {"errno": socket.EAI_NONAME, "error": str(error)}, None

    def ask(self, model: "Callable[[], ModelClient]", prompt: str) -> str:
        if not self._grants.model:
            raise Forbidden("The function may not use the model. Declare that with the option model=True.")
        if len(prompt) > limits.PROMPT_CHARS:
            raise TooLarge(f"The prompt is longer than {limits.PROMPT_CHARS} characters.")
        if not model().enabled:
            raise ModelUnavailable("There is no model to ask, because FUNCTIONZ_MODEL is none.")
        self._budget.check()
        with self._clock.paused():
            endpoint = model().connect(lambda message: None)
        messages = [{"role": "user", "content": printable(self._masker.text(prompt))}]
        self._budget.calls += 1
        deadline = time.monotonic() + self._clock()
        reply = model().complete(
            endpoint, messages, max_tokens=_REPLY_TOKENS, temperature=0, deadline=deadline
        )
        self._budget.add(reply.tokens, reply.cost)
        return reply.text

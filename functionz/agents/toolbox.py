"""The functions that one agent has been offered, and every call that it makes of them."""

import json
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial

from functionz.agents import fixed
from functionz.agents.confirming import Pauses
from functionz.agents.offering import Offering
from functionz.agents.schemas import one_line
from functionz.catalog import tokens
from functionz.catalog.functions import look_up
from functionz.engine.calls import Call, Context
from functionz.errors import AwaitingConfirmation, Forbidden, FunctionzError, RequestFailed, Unauthenticated
from functionz.growth import asking
from functionz.growth.growth import carry_out_within
from functionz.growth.work import Work
from functionz.spec.definition import Definition
from functionz.spec.names import Reference
from functionz.spec.values import Json, shorten
from functionz.store import versions
from functionz.store.requests import Request
from functionz.store.transcripts import ToolCall

# Past this many, those that were found first are no longer shown. They can still be called.
_SHOWN = 24
_FOUND = 10
_AT_ONCE = 8
_OBSERVED_CHARS = 4000
_BY_AN_AGENT = "An agent asked for this, so a model wrote the examples too."


def observed(text: str) -> str:
    """What the model is told of something long. The execution has it whole."""
    over = len(text) - _OBSERVED_CHARS
    return text if over <= 0 else f"{text[:_OBSERVED_CHARS]}… [{over:,} more characters]"


class Toolbox:
    def __init__(self, work: Work, offering: Offering, spell: Callable[[str], str]):
        """`spell` gives the name by which the model knows a function."""
        self._work = work
        self._offering = offering
        self._spell = spell
        self._drafts: dict[str, int] = {}
        self.offered: dict[str, Definition] = {}
        self.pauses = Pauses(work)
        self._only = work.request.agent.only if work.request.agent else None
        self.fixed = fixed.fixed_for(work.caller, fixed.AGENTS_CALL) if self._only is None else []

    def offer_nearest(self, text: str, limit: int) -> None:
        """A small library is offered whole, with no search."""
        caller = self._work.caller
        if self._only is not None:
            self._offer(self._offering.named(caller, self._only))
            return
        first = self._offering.all(caller).page(limit)
        nearest = partial(self._offering.nearest, caller, text, limit)
        self._offer(self._work.uncounted(nearest) if first.next else first.items)

    def _offer(self, definitions: Iterable[Definition]) -> list[Definition]:
        """A transcript is kept, so a function that keeps no payloads is not for an agent."""
        usable = [one for one in definitions if one.keep_payloads and one.name not in fixed.FIXED]
        for definition in usable:
            self.offered.pop(definition.name, None)
            self.offered[definition.name] = definition
        return usable

    @property
    def shown(self) -> list[Definition]:
        return list(self.offered.values())[-len(self._only or range(_SHOWN)) :]

    def check_may_go_on(self) -> float:
        """Gives the seconds that are left."""
        tokens.Tokens(self._work.means.database).confirm(self._work.caller)
        return self._work.seconds_left()

    def perform(self, planned: Sequence[tuple[ToolCall, str, Call]]) -> list[Json | FunctionzError]:
        """Make the calls, each of a fixed tool or a function, and note each one's outcome. Functions run at once."""
        seconds = self.check_may_go_on()
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            pending: list[Callable[[], Json]] = []
            for record, name, call in planned:
                use = self._use_fixed if name in fixed.FIXED else self._run
                attempt = partial(self._attempt, record, partial(use, record, name, call, seconds))
                # These two change what is offered and what is spent, and so take turns.
                alone = name in (fixed.SEARCH.name, fixed.REQUEST.name)
                pending.append(attempt if alone else pool.submit(copy_context().run, attempt).result)
            outcomes = [outcome() for outcome in pending]
        waits = [place for place, outcome in enumerate(outcomes) if isinstance(outcome, AwaitingConfirmation)]
        for place, result in zip(waits, self.pauses.await_yes([planned[n][0] for n in waits]), strict=True):
            outcomes[place] = self._attempt(planned[place][0], result)
        if revoked := next((outcome for outcome in outcomes if isinstance(outcome, Unauthenticated)), None):
            raise revoked
        self._work.check_wanted()
        return outcomes

    def _attempt(self, record: ToolCall, act: Callable[[], Json]) -> Json | FunctionzError:
        try:
            outcome = act()
            record.observation, record.failed = observed(json.dumps(outcome, ensure_ascii=False)), False
        except FunctionzError as error:
            outcome, record.execution_id = error, error.execution_id
            record.observation, record.failed = observed(f"Error: {error}"), True
        return outcome

    def _run(self, record: ToolCall, name: str, call: Call, seconds: float) -> Json:
        """Only the drafts that its own requests were answered with are previewed."""
        work, bare = self._work, name.partition("@")[0]
        with work.means.database.connect() as connection:
            if (
                bare.isprintable()
                and work.caller.sees(bare)
                and versions.withholds_payloads(connection, bare)
            ):
                raise Forbidden(f"{bare} keeps no payloads, and an agent keeps a transcript.")
        draft = self._drafts.get(bare) if name in (bare, f"{bare}@{self._drafts.get(bare)}") else None
        context = Context("preview" if draft else "call", work.request.id, seconds, watcher=self.pauses)
        ran = work.means.engine.run(work.caller, Reference(bare, draft) if draft else name, call, context)
        record.execution_id = ran.execution_id
        if not ran.approved:
            work.request.approved = False
        return ran.result

    def _use_fixed(self, record: ToolCall, name: str, call: Call, seconds: float) -> Json:
        work, given = self._work, fixed.checked(fixed.FIXED[name], call.arguments, call.args)
        if name == fixed.CALL.name:
            target = self._offering.function_for(work.caller, given["name"], list(self._drafts))
            return self._run(record, target, Call(given["arguments"]), seconds)
        if name == fixed.SEARCH.name:
            nearest = partial(
                self._offering.nearest, work.caller, given["query"], min(given["limit"], _FOUND)
            )
            return [one_line(found, self._spell) for found in self._offer(work.uncounted(nearest))]
        return self._request(record, **given)

    def take_up(self, made: Request) -> Definition:
        """Offer the function that a request of this chat was answered with."""
        with self._work.means.database.connect() as connection:
            version = look_up(connection, self._work.caller, Reference(str(made.function), made.version))
        if version.live:
            self._offer([version.definition])
        if version.status == "draft":
            self._drafts[version.name] = version.number
        return version.definition

    def _request(self, record: ToolCall, text: str, examples: Json, arguments: Json) -> Json:
        work = self._work
        asked = asking.for_capability(work.caller, text, examples, arguments or {}, {}, responses=None)
        asked.note = _BY_AN_AGENT
        made = carry_out_within(work, asked)
        record.request_id, record.execution_id = made.id, made.execution_id
        work.request.spend(made.model_calls, made.tokens, made.cost)
        if made.function is None:
            raise RequestFailed(shorten(made.error or "No function was found or written.", 600))
        told = {"function": one_line(self.take_up(made), self._spell), "approved": made.approved}
        if made.execution_id:
            work.request.approved &= made.approved
            told |= {"error": made.error} if made.error else {"result": made.result}
        return told

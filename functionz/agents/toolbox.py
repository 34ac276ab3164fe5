"""The functions that one agent has been offered, and every call that it makes of them."""

import json
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial

from functionz.access.tokens import Tokens
from functionz.agents import builtin_tools
from functionz.agents.confirmations import Pauses
from functionz.agents.tool_catalog import ToolCatalog
from functionz.agents.tool_schemas import one_line
from functionz.catalog.history import History
from functionz.catalog.lookup import look_up
from functionz.definitions.definition import Definition
from functionz.definitions.names import Reference
from functionz.engine.modes import Mode
from functionz.engine.runs import RunOptions
from functionz.errors import AwaitingConfirmation, Forbidden, FunctionzError, RequestFailed, Unauthenticated
from functionz.growth.context import RequestContext
from functionz.jobs.recovery import Recovery
from functionz.records.requests import Request, ToolCall
from functionz.records.statuses import VersionStatus
from functionz.store import versions
from functionz.values.calls import Call
from functionz.values.display import shorten
from functionz.values.json_form import Json

# Past this many, those that were found first are no longer shown. They can still be called.
_SHOWN = 24
_FOUND = 10
_AT_ONCE = 8
_OBSERVED_CHARS = 4000


@dataclass(frozen=True, slots=True, kw_only=True)
class AgentServices:
    """What an agent needs beyond what every request has."""

    tool_catalog: ToolCatalog
    history: History
    tokens: Tokens
    recovery: Recovery
    request_capability: Callable[[RequestContext, str, Json, Json], Request]
    """Runs a request for the agent, given its words, examples and arguments."""


def observed(text: str) -> str:
    """What the model is told of something long. The execution has it whole."""
    over = len(text) - _OBSERVED_CHARS
    return text if over <= 0 else f"{text[:_OBSERVED_CHARS]}… [{over:,} more characters]"


class Toolbox:
    def __init__(self, context: RequestContext, agent_services: AgentServices, spell: Callable[[str], str]):
        """`spell` gives the name by which the model knows a function."""
        self._context = context
        self._agent_services = agent_services
        self._tool_catalog = agent_services.tool_catalog
        self._spell = spell
        self._drafts: dict[str, int] = {}
        self.offered: dict[str, Definition] = {}
        self.pauses = Pauses(context, agent_services.recovery)
        self._only = context.request.agent.only if context.request.agent else None
        self.fixed = (
            builtin_tools.fixed_for(context.caller, builtin_tools.AGENTS_CALL) if self._only is None else []
        )

    def offer_nearest(self, text: str, limit: int) -> None:
        """A small library is offered whole, with no search."""
        caller = self._context.caller
        if self._only is not None:
            self._offer(self._tool_catalog.named(caller, self._only))
            return
        first = self._tool_catalog.all(caller).page(limit)
        nearest = partial(self._tool_catalog.nearest, caller, text, limit)
        self._offer(self._context.uncounted(nearest) if first.next else first.items)

    def _offer(self, definitions: Iterable[Definition]) -> list[Definition]:
        """A transcript is kept, so a function that keeps no payloads is not for an agent."""
        usable = [one for one in definitions if one.keep_payloads and one.name not in builtin_tools.FIXED]
        for definition in usable:
            self.offered.pop(definition.name, None)
            self.offered[definition.name] = definition
        return usable

    @property
    def shown(self) -> list[Definition]:
        return list(self.offered.values())[-len(self._only or range(_SHOWN)) :]

    def check_may_go_on(self) -> float:
        """Gives the seconds that are left."""
        self._agent_services.tokens.confirm(self._context.caller)
        return self._context.seconds_left()

    def perform(self, planned: Sequence[tuple[ToolCall, str, Call]]) -> list[Json | FunctionzError]:
        """Make the calls, each of a fixed tool or a function, and note each one's outcome. Functions run at once."""
        seconds = self.check_may_go_on()
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            pending: list[Callable[[], Json]] = []
            for record, name, call in planned:
                use = self._use_fixed if name in builtin_tools.FIXED else self._run
                attempt = partial(self._attempt, record, partial(use, record, name, call, seconds))
                # These two change what is offered and what is spent, and so take turns.
                alone = name in (builtin_tools.SEARCH.name, builtin_tools.REQUEST.name)
                pending.append(attempt if alone else pool.submit(copy_context().run, attempt).result)
            outcomes = [outcome() for outcome in pending]
        waits = [place for place, outcome in enumerate(outcomes) if isinstance(outcome, AwaitingConfirmation)]
        for place, result in zip(waits, self.pauses.await_yes([planned[n][0] for n in waits]), strict=True):
            outcomes[place] = self._attempt(planned[place][0], result)
        if revoked := next((outcome for outcome in outcomes if isinstance(outcome, Unauthenticated)), None):
            raise revoked
        self._context.check_not_cancelled()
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
        context, bare = self._context, name.partition("@")[0]
        with context.services.database.connect() as connection:
            if (
                bare.isprintable()
                and context.caller.sees(bare)
                and versions.withholds_payloads(connection, bare)
            ):
                raise Forbidden(f"{bare} keeps no payloads, and an agent keeps a transcript.")
        draft = self._drafts.get(bare) if name in (bare, f"{bare}@{self._drafts.get(bare)}") else None
        options = RunOptions(
            Mode.PREVIEW if draft else Mode.CALL, context.request.id, seconds, watcher=self.pauses
        )
        ran = context.services.engine.run(
            context.caller, Reference(bare, draft) if draft else name, call, options
        )
        record.execution_id = ran.execution_id
        if not ran.approved:
            context.request.approved = False
        return ran.result

    def _use_fixed(self, record: ToolCall, name: str, call: Call, seconds: float) -> Json:
        context, given = (
            self._context,
            builtin_tools.checked(builtin_tools.FIXED[name], call.arguments, call.args),
        )
        if name == builtin_tools.CALL.name:
            target = self._tool_catalog.function_for(context.caller, given["name"], list(self._drafts))
            return self._run(record, target, Call(given["arguments"]), seconds)
        if name == builtin_tools.SEARCH.name:
            nearest = partial(
                self._tool_catalog.nearest, context.caller, given["query"], min(given["limit"], _FOUND)
            )
            return [one_line(found, self._spell) for found in self._offer(context.uncounted(nearest))]
        return self._request(record, **given)

    def take_up(self, made: Request) -> Definition:
        """Offer the function that a request of this chat was answered with."""
        with self._context.services.database.connect() as connection:
            version = look_up(connection, self._context.caller, Reference(str(made.function), made.version))
        if version.live:
            self._offer([version.definition])
        if version.status == VersionStatus.DRAFT:
            self._drafts[version.name] = version.number
        return version.definition

    def _request(self, record: ToolCall, text: str, examples: Json, arguments: Json) -> Json:
        context = self._context
        made = self._agent_services.request_capability(context, text, examples, arguments)
        record.request_id, record.execution_id = made.id, made.execution_id
        context.request.spend(made.model_calls, made.tokens, made.cost)
        if made.function is None:
            raise RequestFailed(shorten(made.error or "No function was found or written.", 600))
        told = {"function": one_line(self.take_up(made), self._spell), "approved": made.approved}
        if made.execution_id:
            context.request.approved &= made.approved
            told |= {"error": made.error} if made.error else {"result": made.result}
        return told

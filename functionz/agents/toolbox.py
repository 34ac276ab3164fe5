"""Keeps the functions that one agent has been offered, and makes every call that it asks for."""

import json
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial

from functionz.access.tokens import Tokens
from functionz.access.visibility import shown_execution
from functionz.agents import builtin_tools
from functionz.agents.confirmations import Pauses
from functionz.agents.tool_catalog import ToolCatalog
from functionz.agents.tool_schemas import prompt_line
from functionz.catalog.history import History
from functionz.catalog.lookup import look_up
from functionz.definitions.definition import Definition
from functionz.definitions.names import Reference
from functionz.engine.modes import Mode
from functionz.engine.runs import RunOptions
from functionz.errors import AwaitingConfirmation, Forbidden, FunctionzError, RequestFailed, Unauthenticated
from functionz.growth.context import RequestContext
from functionz.jobs import results
from functionz.jobs.recovery import Recovery
from functionz.records.executions import Execution
from functionz.records.requests import Request, ToolCall
from functionz.records.statuses import VersionStatus
from functionz.store import versions
from functionz.values.calls import Call
from functionz.values.display import shorten
from functionz.values.json_form import Json

# Past this many, the functions that were offered first are no longer shown. They can still be called.
_SHOWN_FUNCTIONS = 24
_SEARCH_RESULTS = 10
_PARALLEL_CALLS = 8
_OBSERVATION_CHARS = 4000
_REQUEST_ERROR_CHARS = 600
# These change what is offered and what is spent, so they run one at a time.
_SERIAL_TOOLS = (builtin_tools.SEARCH.name, builtin_tools.REQUEST.name)


@dataclass(frozen=True, slots=True, kw_only=True)
class AgentServices:
    """What an agent needs beyond what every request has."""

    tool_catalog: ToolCatalog
    history: History
    tokens: Tokens
    recovery: Recovery
    request_capability: Callable[[RequestContext, str, Json, Json], Request]
    """Runs a request for the agent, given its words, examples and arguments."""


@dataclass(frozen=True, slots=True)
class PlannedCall:
    """A call that the model has asked for, and that has not been made yet."""

    record: ToolCall
    """Its entry in the transcript, which is completed with the outcome."""
    name: str
    """The name of a built-in tool, or the library's name for a function."""
    call: Call


def as_observation(text: str) -> str:
    """Return as much of a result or an output as the model is told. The execution has it whole."""
    excess = len(text) - _OBSERVATION_CHARS
    if excess <= 0:
        return text
    return f"{text[:_OBSERVATION_CHARS]}… [{excess:,} more characters]"


class Toolbox:
    """Holds one agent's tools, and calls them with the agent's rights.

    Attributes:
        offered: The functions that the agent has been told of, by name, with the latest last.
        builtins: The built-in tools that it has. An agent that is held to some functions has none.
        pauses: What stops its clock while a call waits for a confirmation.
    """

    def __init__(
        self, context: RequestContext, agent_services: AgentServices, name_for_model: Callable[[str], str]
    ):
        """`name_for_model` gives the name by which the model knows a function."""
        self._context = context
        self._agent_services = agent_services
        self._tool_catalog = agent_services.tool_catalog
        self._name_for_model = name_for_model
        # For each function that a request of this chat was answered with as a draft, that draft's number.
        self._drafts: dict[str, int] = {}
        self._only_functions = context.request.agent.only if context.request.agent else None
        self.offered: dict[str, Definition] = {}
        self.pauses = Pauses(context, agent_services.recovery)
        self.builtins: list[Definition] = []
        if self._only_functions is None:
            self.builtins = builtin_tools.available_to(context.caller)

    # What is offered

    @property
    def shown(self) -> list[Definition]:
        """The offered functions that the next prompt holds."""
        count = len(self._only_functions) if self._only_functions else _SHOWN_FUNCTIONS
        return list(self.offered.values())[-count:]

    def prompt_line(self, definition: Definition) -> str:
        """Return the line that describes a function to the model, under the name that the model knows."""
        return prompt_line(definition, self._name_for_model(definition.name))

    def offer_nearest(self, text: str, limit: int) -> None:
        """Offer the functions that are nearest to a text. A small library is offered whole, with no search."""
        caller = self._context.caller
        if self._only_functions is not None:
            self._offer(self._tool_catalog.named(caller, self._only_functions))
            return
        first_page = self._tool_catalog.all(caller).page(limit)
        if first_page.next:
            self._offer(self._find_nearest(text, limit))
        else:
            self._offer(first_page.items)

    def offer_answer_of(self, request: Request) -> Definition:
        """Offer and return the function that a request of this chat was answered with, even if it is a draft."""
        with self._context.services.database.connect() as connection:
            reference = Reference(str(request.function), request.version)
            version = look_up(connection, self._context.caller, reference)
        if version.live:
            self._offer([version.definition])
        if version.status == VersionStatus.DRAFT:
            self._drafts[version.name] = version.number
        return version.definition

    def _find_nearest(self, text: str, limit: int) -> list[Definition]:
        # The first search may have to download the embedding model.
        return self._context.without_counting_time(
            partial(self._tool_catalog.nearest, self._context.caller, text, limit)
        )

    def _offer(self, definitions: Iterable[Definition]) -> list[Definition]:
        """Offer those of the functions that an agent can use, and return them."""
        usable = []
        for definition in definitions:
            # A transcript is kept, so a function that keeps no payloads is not for an agent.
            if definition.keep_payloads and definition.name not in builtin_tools.FIXED:
                usable.append(definition)
                # One that was offered before moves to the end, so that it is shown again.
                self.offered.pop(definition.name, None)
                self.offered[definition.name] = definition
        return usable

    # Making calls

    def check_may_go_on(self) -> float:
        """Raise unless the agent's token is still valid and it has time left. Return the seconds that are left."""
        self._agent_services.tokens.confirm(self._context.caller)
        return self._context.seconds_left()

    def perform(self, planned_calls: Sequence[PlannedCall]) -> list[Json | FunctionzError]:
        """Make the calls, wait for the confirmations that they need, and return each one's result or error.

        Each outcome is also written into the call's record. Only what ends the agent is raised.
        """
        seconds = self.check_may_go_on()
        outcomes = self._call_in_parallel(planned_calls, seconds)

        waiting = [
            index for index, outcome in enumerate(outcomes) if isinstance(outcome, AwaitingConfirmation)
        ]
        waiting_records = [planned_calls[index].record for index in waiting]
        try:
            executions = self.pauses.wait_for_decisions(waiting_records)
        except FunctionzError:
            self._record_those_that_ended(waiting_records)
            raise
        for index, execution in zip(waiting, executions, strict=True):
            outcomes[index] = _record_outcome(planned_calls[index].record, partial(_result_of, execution))

        for outcome in outcomes:
            if isinstance(outcome, Unauthenticated):
                raise outcome
        self._context.check_not_cancelled()
        return outcomes

    def _record_those_that_ended(self, records: Sequence[ToolCall]) -> None:
        """Complete the records of an agent that was stopped during a pause. A call may have run by then."""
        for record in records:
            execution = self._agent_services.recovery.wait_for_execution(str(record.execution_id), 0)
            if execution.finished_at:
                shown = shown_execution(self._context.caller, execution)
                _record_outcome(record, partial(_result_of, shown))

    def _call_in_parallel(
        self, planned_calls: Sequence[PlannedCall], seconds: float
    ) -> list[Json | FunctionzError]:
        """Start the functions in a pool, and meanwhile run the serial tools in this thread, in their order."""
        with ThreadPoolExecutor(_PARALLEL_CALLS) as pool:
            outcome_getters: list[Callable[[], Json | FunctionzError]] = []
            for planned in planned_calls:
                attempt = partial(_record_outcome, planned.record, partial(self._call, planned, seconds))
                if planned.name in _SERIAL_TOOLS:
                    outcome_getters.append(attempt)
                else:
                    future = pool.submit(copy_context().run, attempt)
                    outcome_getters.append(future.result)
            return [get_outcome() for get_outcome in outcome_getters]

    def _call(self, planned: PlannedCall, seconds: float) -> Json:
        if planned.name in builtin_tools.FIXED:
            return self._call_builtin(planned, seconds)
        return self._call_function(planned, seconds)

    def _call_function(self, planned: PlannedCall, seconds: float) -> Json:
        """Run a function. Of drafts, only those that the agent's own requests were answered with are previewed."""
        context = self._context
        name = planned.name.partition("@")[0]
        self._check_keeps_payloads(name)

        draft_number = self._drafts.get(name)
        target: Reference | str
        if draft_number and planned.name in (name, f"{name}@{draft_number}"):
            target = Reference(name, draft_number)
            mode = Mode.PREVIEW
        else:
            target = planned.name
            mode = Mode.CALL
        options = RunOptions(mode, request_id=context.request.id, seconds=seconds, watcher=self.pauses)
        run = context.services.engine.run(context.caller, target, planned.call, options)

        planned.record.execution_id = run.execution_id
        if not run.approved:
            context.request.approved = False
        return run.result

    def _check_keeps_payloads(self, name: str) -> None:
        with self._context.services.database.connect() as connection:
            is_visible = name.isprintable() and self._context.caller.sees(name)
            if is_visible and versions.withholds_payloads(connection, name):
                raise Forbidden(f"{name} keeps no payloads, and an agent keeps a transcript.")

    def _call_builtin(self, planned: PlannedCall, seconds: float) -> Json:
        tool = builtin_tools.FIXED[planned.name]
        given = builtin_tools.checked(tool, planned.call.arguments, planned.call.args)
        if tool is builtin_tools.CALL:
            name = self._tool_catalog.function_for(self._context.caller, given["name"], list(self._drafts))
            return self._call_function(PlannedCall(planned.record, name, Call(given["arguments"])), seconds)
        if tool is builtin_tools.SEARCH:
            nearest = self._find_nearest(given["query"], min(given["limit"], _SEARCH_RESULTS))
            return [self.prompt_line(definition) for definition in self._offer(nearest)]
        return self._request_capability(planned.record, given["text"], given["examples"], given["arguments"])

    def _request_capability(self, record: ToolCall, text: str, examples: Json, arguments: Json) -> Json:
        """Run a request at the agent's expense, offer its function, and return what the model is told of it."""
        context = self._context
        request = self._agent_services.request_capability(context, text, examples, arguments)
        record.request_id = request.id
        record.execution_id = request.execution_id
        context.request.spend(request.model_calls, request.tokens, request.cost)
        if request.function is None:
            reason = request.error or "No function was found or written."
            raise RequestFailed(shorten(reason, _REQUEST_ERROR_CHARS))

        definition = self.offer_answer_of(request)
        report: dict[str, Json] = {"function": self.prompt_line(definition), "approved": request.approved}
        if request.execution_id:
            if not request.approved:
                context.request.approved = False
            if request.error:
                report["error"] = request.error
            else:
                report["result"] = request.result
        return report


def _record_outcome(record: ToolCall, get_result: Callable[[], Json]) -> Json | FunctionzError:
    """Return a call's result or its error, and write into its record what the model is told of that."""
    try:
        result = get_result()
    except FunctionzError as error:
        record.execution_id = error.execution_id
        record.observation = as_observation(f"Error: {error}")
        record.failed = True
        return error
    record.observation = as_observation(json.dumps(result, ensure_ascii=False))
    record.failed = False
    return result


def _result_of(execution: Execution) -> Json:
    """Return the result of an execution that has ended, or raise its error."""
    return results.stored_result(execution).result

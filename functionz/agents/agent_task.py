"""An agent's assignment: do a task with the library's functions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from functionz.agents import builtin_tools
from functionz.agents.dialogue import Assignment, PromptLimits, prompt_text
from functionz.agents.tool_schemas import tool_name, with_real_names
from functionz.agents.toolbox import AgentServices, PlannedCall, Toolbox
from functionz.definitions.definition import Definition
from functionz.growth.context import RequestContext
from functionz.growth.prompt_templates import render_from
from functionz.llm.replies import Message
from functionz.records.requests import ToolCall
from functionz.values.calls import Call
from functionz.values.display import brief

# How much of the task, and of the task before it, the first search for functions reads.
_SEARCHED_TASK_CHARS = 1000
_SEARCHED_EARLIER_TASK_CHARS = 300
# The embedded model has a small context. A provider's model is held back by what a request may spend.
_EMBEDDED_LIMITS = PromptLimits(functions=8, history_chars=4000, reply_tokens=400)
_PROVIDER_LIMITS = PromptLimits(functions=10, history_chars=24_000, reply_tokens=500)


@dataclass(frozen=True, slots=True)
class Exchange:
    """An earlier task of the chat, with its answer or its error as text."""

    task: str
    answer: str


class AgentTask(Assignment):
    """Offers the model the functions that are nearest to its task, and has a `Toolbox` call them."""

    purpose = "agent"

    def __init__(
        self,
        context: RequestContext,
        agent_services: AgentServices,
        earlier: list[Exchange],
        name_for_model: Callable[[str], str],
    ):
        """Offer the first functions. `earlier` holds the chat so far, the oldest exchange first."""
        self._context = context
        self.toolbox = Toolbox(context, agent_services, name_for_model)
        self.limits = _EMBEDDED_LIMITS if context.services.model.is_embedded else _PROVIDER_LIMITS

        # The earlier tasks share a quarter of the history's length, and so do their answers.
        width = self.limits.history_chars // 4 // max(1, len(earlier))
        self._earlier = [
            (prompt_text(exchange.task, width), prompt_text(exchange.answer, width)) for exchange in earlier
        ]

        query = context.request.text[:_SEARCHED_TASK_CHARS]
        if earlier:
            query += " " + earlier[-1].task[:_SEARCHED_EARLIER_TASK_CHARS]
        self.toolbox.offer_nearest(query, self.limits.functions)

    def opening(self, style: str, left_out: int) -> list[Message]:
        """Return the task, after the instructions for the dialogue's style and the chat so far."""
        return render_from(
            __package__,
            style,
            functions=[self.toolbox.prompt_line(definition) for definition in self.toolbox.shown],
            earlier=self._earlier,
            searches=bool(self.toolbox.builtins),
            task=self._context.request.text,
            left_out=left_out,
        )

    def tools(self) -> dict[str, Definition]:
        """Return the built-in tools, and then the functions, sorted."""
        builtins = {tool.name: tool for tool in self.toolbox.builtins}
        functions = {tool_name(definition.name): definition for definition in self.toolbox.shown}
        return builtins | dict(sorted(functions.items()))

    def check_may_go_on(self) -> None:
        """Raise unless the agent's token is still valid and it has time left."""
        self.toolbox.check_may_go_on()

    def perform(self, calls: Sequence[ToolCall]) -> None:
        """Make the calls, at once where that is possible."""
        targets = self._targets_by_name()
        planned_calls = []
        for call in calls:
            if call.name not in targets:
                hint = " search_functions finds more." if self.toolbox.builtins else ""
                call.observation = f"Error: there is no tool {brief(call.name)}.{hint}"
                call.failed = True
            elif not call.failed:
                target = targets[call.name]
                arguments = call.arguments
                if target in self.toolbox.offered:
                    arguments = with_real_names(self.toolbox.offered[target], arguments)
                planned_calls.append(PlannedCall(call, target, Call(arguments)))
        self.toolbox.perform(planned_calls)

    def _targets_by_name(self) -> dict[str, str]:
        """Return, for each name that the model may call, the built-in tool or the function that it means."""
        targets: dict[str, str] = {}
        if self.toolbox.builtins:
            targets |= {name: name for name in builtin_tools.FIXED}
        targets |= {name: name for name in self.toolbox.offered}
        targets |= {tool_name(name): name for name in self.toolbox.offered}
        return targets

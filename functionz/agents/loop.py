"""The agent's one loop: ask the model, do what it says, and tell it what came of that."""

import json
from contextlib import closing

from functionz.agents.code_mode import CodeDialogue
from functionz.agents.dialogue import Answer, Dialogue
from functionz.agents.tool_mode import ToolDialogue, WrittenToolDialogue
from functionz.agents.toolbox import AgentServices
from functionz.errors import BudgetExceeded
from functionz.growth.context import RequestContext
from functionz.records.requests import Round
from functionz.values.display import shorten

_EARLIER = 8
_SAID_CHARS = 300


def run_agent(context: RequestContext, agent_services: AgentServices) -> None:
    request, orders = context.request, context.request.agent
    assert orders is not None
    history = agent_services.history
    chat = history.chat(context.caller, orders.follows, _EARLIER)
    earlier = [
        (one.text, one.error or (one.result if isinstance(one.result, str) else json.dumps(one.result)))
        for one in chat
    ]
    asked = (call.request_id for one in chat for turn in one.transcript for call in turn.calls)
    grown = [history.request(context.caller, key) for key in asked if key]
    context.caller, request.approved = context.caller.as_caller(), True
    context.allowance.limit(orders.tokens, orders.seconds)
    native = orders.mode == "tools" and context.uncounted(context.services.model.takes_tools)
    kind = CodeDialogue if orders.mode == "code" else ToolDialogue if native else WrittenToolDialogue
    with closing(kind(context, agent_services, earlier)) as dialogue:
        for made in grown:
            if made.function and context.caller.sees(made.function):
                dialogue.toolbox.take_up(made)
        context.add_step("search", f"Offering {', '.join(dialogue.toolbox.offered) or 'no function'}.")
        for _ in range(orders.rounds):
            if answer := _round(context, dialogue):
                request.result = answer.value
                return context.add_step(
                    "answer", "Answering." if request.approved else "Answering, from a preview."
                )
    context.check_not_cancelled()
    raise BudgetExceeded(
        f"The agent had no answer after {orders.rounds} rounds. Give it more, or a smaller task."
    )


def _round(context: RequestContext, dialogue: Dialogue) -> Answer | None:
    dialogue.toolbox.check_may_go_on()
    turn = dialogue.ask(dialogue.messages())
    if isinstance(turn, Answer):
        context.request.transcript.append(
            Round(turn.value if isinstance(turn.value, str) else json.dumps(turn.value))
        )
        return turn
    # On record before anything runs, so that a crash never has it run twice.
    context.request.transcript.append(turn)
    if turn.code is None and not turn.calls:
        context.add_step("observe", str(turn.observation))
        return None
    calls = (f"{call.name}({json.dumps(call.arguments, ensure_ascii=False)[1:-1]})" for call in turn.calls)
    context.add_step("run" if turn.code else "call", shorten(turn.code or ", ".join(calls), 2000).strip())
    answer = dialogue.act(turn)
    seen = turn.observation if turn.code else "; ".join(str(call.observation) for call in turn.calls)
    if seen:
        context.add_step("observe", shorten(seen.strip(), _SAID_CHARS))
    return answer

"""The agent's loop: ask the model, do what it says, and tell it what came of that."""

import json
from contextlib import closing

from functionz.agents.agent_task import AgentTask, Exchange
from functionz.agents.code_mode import CodeDialogue
from functionz.agents.dialogue import Answer, Dialogue
from functionz.agents.tool_mode import ToolDialogue, WrittenToolDialogue
from functionz.agents.toolbox import AgentServices
from functionz.catalog.history import History
from functionz.errors import BudgetExceeded
from functionz.growth.context import RequestContext
from functionz.records.requests import Request, Round, ToolCall
from functionz.values.display import shorten
from functionz.values.json_form import Json

# How many of a chat's earlier tasks the model is reminded of.
_EARLIER_TASKS = 8
# How much a step, which a person reads, shows of what is run and of what came of it.
_ACTION_CHARS = 2000
_OBSERVATION_CHARS = 300


def run_agent(context: RequestContext, agent_services: AgentServices) -> None:
    """Run an agent's request until the model answers, and put the answer into the request's `result`.

    Raises:
        BudgetExceeded: The rounds, the tokens or the time ran out first.
    """
    request = context.request
    orders = request.agent
    assert orders is not None
    chat = agent_services.history.chat(context.caller, orders.follows, _EARLIER_TASKS)
    earlier = [_exchange_of(earlier_request) for earlier_request in chat]
    capability_requests = _capability_requests(context, agent_services.history, chat)

    # Whoever started it, an agent has no more than a caller's rights.
    context.caller = context.caller.as_caller()
    # This holds until a draft is previewed.
    request.approved = True
    context.allowance.limit(orders.tokens, orders.seconds)

    dialogue_class = _dialogue_class(context, orders.mode)
    task = AgentTask(context, agent_services, earlier, dialogue_class.name_for_model)
    with closing(dialogue_class(context, task)) as dialogue:
        for capability_request in capability_requests:
            if capability_request.function and context.caller.sees(capability_request.function):
                task.toolbox.offer_answer_of(capability_request)
        offered = ", ".join(task.toolbox.offered) or "no function"
        context.add_step("search", f"Offering {offered}.")

        for _ in range(orders.rounds):
            answer = run_round(context, dialogue)
            if answer is not None:
                request.result = answer.value
                context.add_step("answer", "Answering." if request.approved else "Answering, from a preview.")
                return
    context.check_not_cancelled()
    raise BudgetExceeded(
        f"The agent had no answer after {orders.rounds} rounds. Give it more, or a smaller task."
    )


def _exchange_of(request: Request) -> Exchange:
    return Exchange(task=request.text, answer=request.error or _answer_text(request.result))


def _answer_text(value: Json) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _capability_requests(context: RequestContext, history: History, chat: list[Request]) -> list[Request]:
    """Return the requests that the chat's earlier runs made through `request_capability`."""
    calls: list[ToolCall] = []
    for earlier_request in chat:
        for turn in earlier_request.transcript:
            calls += turn.calls
    return [history.request(context.caller, call.request_id) for call in calls if call.request_id]


def _dialogue_class(context: RequestContext, mode: str) -> type[CodeDialogue | ToolDialogue]:
    if mode == "code":
        return CodeDialogue
    if mode == "tools" and context.without_counting_time(context.services.model.takes_tools):
        return ToolDialogue
    return WrittenToolDialogue


def run_round(context: RequestContext, dialogue: Dialogue) -> Answer | None:
    """Ask the model once, and carry out its reply. Return the answer if there is one by then."""
    dialogue.assignment.check_may_go_on()
    turn = dialogue.ask(dialogue.messages())
    if isinstance(turn, Answer):
        context.request.transcript.append(Round(_answer_text(turn.value)))
        return turn

    context.request.transcript.append(turn)
    if turn.code is None and not turn.calls:
        # The reply was of no use, and its observation says why.
        context.add_step("observe", str(turn.observation))
        return None

    # This step puts the round on record before anything runs, so that a crash never has it run twice.
    _add_action_step(context, turn)
    answer = dialogue.act(turn)
    _add_observation_step(context, turn)
    return answer


def _add_action_step(context: RequestContext, turn: Round) -> None:
    if turn.code:
        step = "run"
        action = turn.code
    else:
        step = "call"
        action = ", ".join(_call_text(call) for call in turn.calls)
    context.add_step(step, shorten(action, _ACTION_CHARS).strip())


def _call_text(call: ToolCall) -> str:
    arguments = json.dumps(call.arguments, ensure_ascii=False)
    without_braces = arguments[1:-1]
    return f"{call.name}({without_braces})"


def _add_observation_step(context: RequestContext, turn: Round) -> None:
    if turn.code:
        observation = turn.observation
    else:
        observation = "; ".join(str(call.observation) for call in turn.calls)
    if observation:
        context.add_step("observe", shorten(observation.strip(), _OBSERVATION_CHARS))

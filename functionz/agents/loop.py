"""The agent's one loop: ask the model, do what it says, and tell it what came of that."""

import json
from contextlib import closing

from functionz.agents.calling import Calling, WrittenCalling
from functionz.agents.coding import Coding
from functionz.agents.dialogue import Answer, Dialogue
from functionz.agents.offering import Offering
from functionz.catalog.history import History
from functionz.errors import BudgetExceeded
from functionz.growth.work import Work
from functionz.spec.values import shorten
from functionz.store.transcripts import Round

_EARLIER = 8
_SAID_CHARS = 300


def act(work: Work, offering: Offering, history: History) -> None:
    request, orders = work.request, work.request.agent
    assert orders is not None
    chat = history.chat(work.caller, orders.follows, _EARLIER)
    earlier = [
        (one.text, one.error or (one.result if isinstance(one.result, str) else json.dumps(one.result)))
        for one in chat
    ]
    asked = (call.request_id for one in chat for turn in one.transcript for call in turn.calls)
    grown = [history.request(work.caller, key) for key in asked if key]
    work.caller, request.approved = work.caller.as_caller(), True
    work.allowance.limit(orders.tokens, orders.seconds)
    native = orders.mode == "tools" and work.uncounted(work.means.model.takes_tools)
    kind = Coding if orders.mode == "code" else Calling if native else WrittenCalling
    with closing(kind(work, offering, earlier)) as dialogue:
        for made in grown:
            if made.function and work.caller.sees(made.function):
                dialogue.toolbox.take_up(made)
        work.say("search", f"Offering {', '.join(dialogue.toolbox.offered) or 'no function'}.")
        for _ in range(orders.rounds):
            if answer := _round(work, dialogue):
                request.result = answer.value
                return work.say("answer", "Answering." if request.approved else "Answering, from a preview.")
    work.check_wanted()
    raise BudgetExceeded(
        f"The agent had no answer after {orders.rounds} rounds. Give it more, or a smaller task."
    )


def _round(work: Work, dialogue: Dialogue) -> Answer | None:
    dialogue.toolbox.check_may_go_on()
    turn = dialogue.ask(dialogue.messages())
    if isinstance(turn, Answer):
        work.request.transcript.append(
            Round(turn.value if isinstance(turn.value, str) else json.dumps(turn.value))
        )
        return turn
    # On record before anything runs, so that a crash never has it run twice.
    work.request.transcript.append(turn)
    if turn.code is None and not turn.calls:
        work.say("observe", str(turn.observation))
        return None
    calls = (f"{call.name}({json.dumps(call.arguments, ensure_ascii=False)[1:-1]})" for call in turn.calls)
    work.say("run" if turn.code else "call", shorten(turn.code or ", ".join(calls), 2000).strip())
    answer = dialogue.act(turn)
    seen = turn.observation if turn.code else "; ".join(str(call.observation) for call in turn.calls)
    if seen:
        work.say("observe", shorten(seen.strip(), _SAID_CHARS))
    return answer

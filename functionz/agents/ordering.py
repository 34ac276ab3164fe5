"""Checks what an agent is told to do, and makes a request of it."""

import math
from typing import cast, get_args

from functionz import limits
from functionz.catalog import inputs
from functionz.catalog.access import Caller
from functionz.catalog.history import History
from functionz.errors import InvalidInput
from functionz.growth.asking import new_request
from functionz.spec.values import brief
from functionz.store.requests import Request
from functionz.store.transcripts import Mode, Orders


def for_agent(
    caller: Caller,
    history: History,
    task: object,
    mode: str,
    rounds: object,
    tokens: object,
    seconds: object,
    follows: str | None,
) -> Request:
    inputs.choice(mode, get_args(Mode), "mode")
    caller.require("preview" if mode == "code" else "call")
    if not (seconds is None or (isinstance(seconds, int | float) and 0 < seconds < math.inf)):
        raise InvalidInput(f"An agent's seconds must be a number above 0, not {brief(seconds)}.")
    if follows is not None and history.request(caller, follows).kind != "agent":
        raise InvalidInput(f"Request {follows} is not an agent's, so it cannot be followed.")
    orders = Orders(
        cast(Mode, mode),
        inputs.count(rounds, limits.MAX_AGENT_ROUNDS, "An agent's rounds"),
        None if tokens is None else inputs.count(tokens, what="An agent's tokens"),
        seconds,
        follows,
    )
    return new_request(caller, inputs.words(task, "task"), [], kind="agent", agent=orders)

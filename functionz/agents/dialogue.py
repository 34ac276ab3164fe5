"""What the two modes share: the prompt, the history and its shortening."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

from functionz.agents.tool_schemas import one_line
from functionz.agents.toolbox import AgentServices, Toolbox
from functionz.growth.context import RequestContext
from functionz.growth.prompt_templates import render_from
from functionz.llm.client import Message, Reply
from functionz.records.requests import Round
from functionz.values.display import printable, shorten
from functionz.values.json_form import Json, dumps

_OLD_CHARS = 200
_AFTER_A_FAULT = 0.8


@dataclass(frozen=True, slots=True)
class Answer:
    value: Json


@dataclass(frozen=True, slots=True)
class Room:
    """What a model is given at once."""

    functions: int
    history_chars: int
    reply_tokens: int


# The embedded model has 4,096 tokens in all. A provider's is held back by what a request may spend.
_EMBEDDED, _PROVIDER = Room(8, 4000, 400), Room(10, 24_000, 500)


def cut(text: str | None, width: int | None) -> str:
    return printable(shorten(text or "", width) if width else text or "")


class Dialogue(ABC):
    prompt: ClassVar[str]

    def __init__(
        self, context: RequestContext, agent_services: AgentServices, earlier: list[tuple[str, str]]
    ):
        """`earlier` holds the tasks and answers of the chat so far."""
        self.context = context
        self.toolbox = Toolbox(context, agent_services, self.spell)
        self._room = _EMBEDDED if context.services.model.is_embedded else _PROVIDER
        share = self._room.history_chars // 4 // max(1, len(earlier))
        self._earlier = [(cut(task, share), cut(answer, share)) for task, answer in earlier]
        about = " ".join([context.request.text[:1000], *(task[:300] for task, _ in earlier[-1:])])
        self.toolbox.offer_nearest(about, self._room.functions)

    @staticmethod
    def spell(function: str) -> str:
        return function

    @abstractmethod
    def ask(self, messages: list[Message]) -> Round | Answer: ...

    @abstractmethod
    def act(self, turn: Round) -> Answer | None: ...

    def close(self) -> None:
        return None

    def retell(self, turn: Round, width: int | None) -> Iterator[Message]:
        """A round as messages, with each text cut to `width`."""
        yield {"role": "assistant", "content": cut(turn.text, width) or "(nothing)"}
        yield {"role": "user", "content": cut(turn.observation, width)}

    def complete(self, messages: list[Message], **how: Any) -> Reply:
        # At zero, a small model answers an error with the very reply that caused it.
        failed = any(turn.failed for turn in self.context.request.transcript[-1:])
        return self.context.ask("agent", messages, self._room.reply_tokens, _AFTER_A_FAULT * failed, **how)

    @staticmethod
    def answer_in(text: str, cut_short: bool) -> Round | Answer:
        if cut_short or not text:
            return Round(
                text,
                failed=True,
                observation=f"Error: your reply was {'too long' if cut_short else 'empty'}.",
            )
        return Answer(text)

    def messages(self) -> list[Message]:
        """Of a long history, the older rounds are cut short, and then the oldest are left out."""
        rounds, room = self.context.request.transcript, self._room.history_chars
        told = [list(self.retell(turn, None)) for turn in rounds]
        for place, turn in enumerate(rounds):
            if len(dumps(told)) > room:
                width = _OLD_CHARS if turn is not rounds[-1] else room // 2 // max(1, len(turn.calls))
                told[place] = list(self.retell(turn, width))
        while len(told) > 1 and len(dumps(told)) > room:
            del told[0]
        opening = render_from(
            __package__,
            self.prompt,
            functions=[one_line(definition, self.spell) for definition in self.toolbox.shown],
            earlier=self._earlier,
            searches=bool(self.toolbox.fixed),
            task=self.context.request.text,
            left_out=len(rounds) - len(told),
        )
        messages = [*opening, *(message for messages in told for message in messages)]
        if told and self.context.services.model.is_embedded:
            # It attends to the end of a prompt.
            messages[-1]["content"] += f"\nThe task is still: {cut(self.context.request.text, 300)}"
        return messages

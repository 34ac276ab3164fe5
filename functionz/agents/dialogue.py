"""What an agent's modes share: the prompt, the history of rounds, and how both are cut to fit the model."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

from functionz.agents.toolbox import AgentServices, Toolbox
from functionz.growth.context import RequestContext
from functionz.growth.prompt_templates import render_from
from functionz.llm.client import Message, Reply
from functionz.records.requests import Round
from functionz.values.display import printable, shorten
from functionz.values.json_form import Json, Schema, dumps

# What is left of each text of an older round, once the history is too long.
_OLD_ROUND_CHARS = 200
# How much of the task, and of the task before it, the first search for functions reads.
_SEARCHED_TASK_CHARS = 1000
_SEARCHED_EARLIER_TASK_CHARS = 300
_REMINDER_CHARS = 300
# At zero, a small model answers an error with the very reply that caused it.
_TEMPERATURE_AFTER_FAILURE = 0.8


@dataclass(frozen=True, slots=True)
class Answer:
    """The model's final answer to its task."""

    value: Json


@dataclass(frozen=True, slots=True)
class Exchange:
    """An earlier task of the chat, with its answer or its error as text."""

    task: str
    answer: str


@dataclass(frozen=True, slots=True)
class _PromptLimits:
    functions: int
    """How many functions are offered at the start."""
    history_chars: int
    reply_tokens: int


# The embedded model has 4,096 tokens in all. A provider's model is held back by what a request may spend.
_EMBEDDED_LIMITS = _PromptLimits(functions=8, history_chars=4000, reply_tokens=400)
_PROVIDER_LIMITS = _PromptLimits(functions=10, history_chars=24_000, reply_tokens=500)


def prompt_text(text: str | None, width: int | None = None) -> str:
    """Return a text as a prompt holds it: with control characters escaped, and cut to `width` if there is one."""
    text = text or ""
    if width:
        text = shorten(text, width)
    return printable(text)


def answer_or_failed_round(text: str, is_cut_short: bool) -> Round | Answer:
    """Take a reply that calls nothing for the answer, unless it is empty or was cut short."""
    if is_cut_short:
        return Round(text, failed=True, observation="Error: your reply was too long.")
    if not text:
        return Round(text, failed=True, observation="Error: your reply was empty.")
    return Answer(text)


class Dialogue(ABC):
    """One agent's conversation with the model. A subclass says how the model asks for calls."""

    template: ClassVar[str]
    """The name of the file in `prompts/` that opens the conversation."""

    def __init__(self, context: RequestContext, agent_services: AgentServices, earlier: list[Exchange]):
        """Offer the first functions. `earlier` holds the chat so far, the oldest exchange first."""
        self.context = context
        self.toolbox = Toolbox(context, agent_services, self.name_for_model)
        self._limits = _EMBEDDED_LIMITS if context.services.model.is_embedded else _PROVIDER_LIMITS

        # The earlier tasks share a quarter of the history's length, and so do their answers.
        width = self._limits.history_chars // 4 // max(1, len(earlier))
        self._earlier = [
            (prompt_text(exchange.task, width), prompt_text(exchange.answer, width)) for exchange in earlier
        ]

        query = context.request.text[:_SEARCHED_TASK_CHARS]
        if earlier:
            query += " " + earlier[-1].task[:_SEARCHED_EARLIER_TASK_CHARS]
        self.toolbox.offer_nearest(query, self._limits.functions)

    @staticmethod
    def name_for_model(function: str) -> str:
        """Return the name by which the model knows a function."""
        return function

    @abstractmethod
    def ask(self, messages: list[Message]) -> Round | Answer:
        """Ask the model, and return its answer or the round that it wants to have carried out."""

    @abstractmethod
    def act(self, turn: Round) -> Answer | None:
        """Carry out a round, and write into it what came of that. Return the answer if the round gave one."""

    def close(self) -> None:  # noqa: B027
        """Release what the dialogue holds. Most hold nothing."""

    def round_messages(self, turn: Round, width: int | None) -> list[Message]:
        """Return a past round as messages, with each text cut to `width`."""
        return [
            {"role": "assistant", "content": prompt_text(turn.text, width) or "(nothing)"},
            {"role": "user", "content": prompt_text(turn.observation, width)},
        ]

    def complete(
        self, messages: list[Message], *, shape: Schema | None = None, tools: list[Any] | None = None
    ) -> Reply:
        """Return the model's reply. It is held to the schema `shape`, or may call the provider's `tools`."""
        rounds = self.context.request.transcript
        temperature = 0.0
        if rounds and rounds[-1].failed:
            temperature = _TEMPERATURE_AFTER_FAILURE
        return self.context.ask(
            "agent", messages, self._limits.reply_tokens, temperature, shape=shape, tools=tools
        )

    def messages(self) -> list[Message]:
        """Return the next prompt: the opening with the task, and then as much of the history as fits."""
        request = self.context.request
        history = self._fitted_history()
        opening = render_from(
            __package__,
            self.template,
            functions=[self.toolbox.prompt_line(definition) for definition in self.toolbox.shown],
            earlier=self._earlier,
            searches=bool(self.toolbox.builtins),
            task=request.text,
            left_out=len(request.transcript) - len(history),
        )
        messages = list(opening)
        for round_messages in history:
            messages += round_messages
        if history and self.context.services.model.is_embedded:
            # A small model attends to the end of a prompt.
            messages[-1]["content"] += f"\nThe task is still: {prompt_text(request.text, _REMINDER_CHARS)}"
        return messages

    def _fitted_history(self) -> list[list[Message]]:
        """Return each round's messages. While they are too long, rounds are cut and then dropped, oldest first."""
        rounds = self.context.request.transcript
        max_chars = self._limits.history_chars
        history = [self.round_messages(turn, None) for turn in rounds]
        for index, turn in enumerate(rounds):
            if len(dumps(history)) <= max_chars:
                break
            if turn is rounds[-1]:
                # The calls of the latest round share half of the history's length.
                width = max_chars // 2 // max(1, len(turn.calls))
            else:
                width = _OLD_ROUND_CHARS
            history[index] = self.round_messages(turn, width)
        while len(history) > 1 and len(dumps(history)) > max_chars:
            del history[0]
        return history

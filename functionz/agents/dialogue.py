"""What the modes of a model's dialogue share: the history of rounds, and how it is cut to fit the model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from functionz.definitions.definition import Definition
from functionz.growth.context import RequestContext
from functionz.llm.replies import Message, Reply
from functionz.records.requests import Round, ToolCall
from functionz.values.display import printable, shorten
from functionz.values.json_form import Document, Json, Schema, dumps

# What is left of each text of an older round, once the history is too long.
_OLD_ROUND_CHARS = 200
_REMINDER_CHARS = 300
# At zero, a small model answers an error with the very reply that caused it.
_TEMPERATURE_AFTER_FAILURE = 0.8


@dataclass(frozen=True, slots=True)
class Answer:
    """The model's final answer to its task."""

    value: Json


@dataclass(frozen=True, slots=True)
class PromptLimits:
    """How large the parts of a dialogue may be."""

    functions: int
    """How many functions are offered at the start."""
    history_chars: int
    reply_tokens: int


class Assignment(ABC):
    """What a dialogue is about: its opening, the model's tools, and what carries those out."""

    purpose: ClassVar[str]
    """The label of its model calls."""
    limits: PromptLimits

    @abstractmethod
    def opening(self, style: str, left_out: int) -> list[Message]:
        """Return the first messages, for a dialogue of this style whose first `left_out` rounds are dropped."""

    @abstractmethod
    def tools(self) -> dict[str, Definition]:
        """Return the tools of the next prompt, by the names that the model knows."""

    @abstractmethod
    def check_may_go_on(self) -> None:
        """Raise if the work must end, as when it is cancelled."""

    @abstractmethod
    def perform(self, calls: Sequence[ToolCall]) -> None:
        """Make the calls that have not failed already, and write into each what came of it."""


def prompt_text(text: str | None, width: int | None = None) -> str:
    """Return a text as a prompt holds it: with control characters escaped, and cut to `width` if there is one."""
    text = text or ""
    if width:
        text = shorten(text, width)
    return printable(text)


def cut_off_round(reply: Reply) -> Round:
    """Return the round for a reply that was cut off. Its calls or its code may be incomplete, and are not run."""
    return Round(
        reply.text, failed=True, observation="Error: your reply was too long, and nothing in it was run."
    )


def answer_or_failed_round(text: str) -> Round | Answer:
    """Take a reply that calls nothing for the answer, unless it is empty."""
    if not text:
        return Round(text, failed=True, observation="Error: your reply was empty.")
    return Answer(text)


class Dialogue(ABC):
    """One conversation with the model. A subclass says how the model asks for calls."""

    style: ClassVar[str]
    """For an agent, the name of the file in `prompts/` that opens the conversation."""

    def __init__(self, context: RequestContext, assignment: Assignment):
        self.context = context
        self.assignment = assignment
        # A provider wants its model's reasoning handed back. That is needed only here, so no record holds it.
        self._reasoning_by_round: dict[int, Document] = {}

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
        self, messages: list[Message], *, shape: Schema | None = None, tools: list[Document] | None = None
    ) -> Reply:
        """Return the model's reply. It is held to the schema `shape`, or may call the provider's `tools`."""
        rounds = self.context.request.transcript
        temperature = 0.0
        if rounds and rounds[-1].failed:
            temperature = _TEMPERATURE_AFTER_FAILURE
        max_tokens = self.assignment.limits.reply_tokens
        reply = self.context.ask(self.assignment.purpose, messages, max_tokens, temperature, shape, tools)
        self._reasoning_by_round[len(rounds)] = reply.reasoning
        return reply

    def messages(self) -> list[Message]:
        """Return the next prompt: the opening with the task, and then as much of the history as fits."""
        request = self.context.request
        history = self._fitted_history()
        left_out = len(request.transcript) - len(history)
        messages = self.assignment.opening(self.style, left_out)
        for index, (reply, *observations) in enumerate(history, left_out):
            messages += [reply | self._reasoning_by_round.get(index, {}), *observations]
        if history and self.context.services.model.is_embedded:
            # A small model attends to the end of a prompt.
            messages[-1]["content"] += f"\nThe task is still: {prompt_text(request.text, _REMINDER_CHARS)}"
        return messages

    def _fitted_history(self) -> list[list[Message]]:
        """Return each round's messages. While they are too long, rounds are cut and then dropped, oldest first."""
        rounds = self.context.request.transcript
        max_chars = self.assignment.limits.history_chars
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

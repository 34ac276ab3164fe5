"""The mode `tools`: the model names calls, and is told their results.

`ToolDialogue` uses a provider's own tool calls. `WrittenToolDialogue` serves a model that has none.
"""

import json
import re
from collections.abc import Sequence

from functionz import limits
from functionz.agents import builtin_tools
from functionz.agents.dialogue import Answer, Dialogue, answer_or_failed_round, cut_off_round, prompt_text
from functionz.agents.tool_formats import parse_tool_arguments
from functionz.agents.tool_schemas import schema_of, tool_name
from functionz.definitions.arguments import json_arguments
from functionz.definitions.definition import Definition
from functionz.errors import InvalidInput
from functionz.growth.model_replies import read_object, without_thinking
from functionz.llm.replies import Message
from functionz.records.requests import Round, ToolCall
from functionz.values.json_form import Document, Json, Schema, dumps
from functionz.values.portable_schemas import portable

# Left alone, a small model lists calls until its reply is cut off.
_MAX_WRITTEN_CALLS = 3


class ToolDialogue(Dialogue):
    """Has the model call functions through the provider's own tool calls."""

    style = "tools"

    @staticmethod
    def name_for_model(function: str) -> str:
        """Return the function's name as a tool."""
        return tool_name(function)

    def ask(self, messages: list[Message]) -> Round | Answer:
        """Ask the model for tool calls. A reply that has none is its answer."""
        tools = [schema_of(definition, "openai", name) for name, definition in self._tools().items()]
        reply = self.complete(messages, tools=tools or None)
        if reply.cut_short:
            return cut_off_round(reply)
        text = without_thinking(reply.text).strip()
        if reply.calls:
            return self._new_round(text, reply.calls)
        return answer_or_failed_round(text)

    def act(self, turn: Round) -> Answer | None:
        """Make the round's calls. They never give the answer, which only a reply does."""
        self.assignment.perform(turn.calls)
        turn.failed = any(call.failed for call in turn.calls)
        return None

    def round_messages(self, turn: Round, width: int | None) -> list[Message]:
        """Return a past round as the model's tool calls, and a message with the result of each."""
        if not turn.calls:
            return super().round_messages(turn, width)
        tool_calls = [_provider_tool_call(call, width) for call in turn.calls]
        # Gemini and Claude refuse an empty text.
        text = prompt_text(turn.text, width) or None
        messages: list[Message] = [{"role": "assistant", "content": text, "tool_calls": tool_calls}]
        for call in turn.calls:
            result = prompt_text(call.observation, width)
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
        return messages

    def _tools(self) -> dict[str, Definition]:
        return self.assignment.tools()

    def _new_round(self, text: str, requested_calls: Sequence[Document]) -> Round:
        """Return a round with the calls of a reply. One whose arguments cannot be read has failed already."""
        transcript = self.context.request.transcript
        used_ids: set[str] = set()
        for earlier_round in transcript:
            used_ids.update(call.id for call in earlier_round.calls)

        turn = Round(text)
        for index, requested in enumerate(requested_calls[: limits.ROUND_CALLS]):
            call_id = requested.get("id")
            if not isinstance(call_id, str) or not call_id or call_id in used_ids:
                call_id = f"call_{len(transcript)}_{index}"
            used_ids.add(call_id)
            call = ToolCall(name=str(requested.get("name")), arguments={}, id=call_id)
            try:
                call.arguments = json_arguments(parse_tool_arguments(requested.get("arguments")))
            except InvalidInput as error:
                call.observation = f"Error: {error}"
                call.failed = True
            turn.calls.append(call)
        return turn


class WrittenToolDialogue(ToolDialogue):
    """Has a model without tool calls write them as JSON. The embedded model is held to their schemas."""

    style = "written_tools"

    def ask(self, messages: list[Message]) -> Round | Answer:
        """Ask the model for a JSON object that holds calls or the answer."""
        reply_schema = self._reply_schema()
        is_embedded = self.context.services.model.is_embedded
        reply = self.complete(messages, shape=reply_schema if is_embedded else None)
        if reply.cut_short:
            return cut_off_round(reply)
        try:
            written = read_object(reply.text)
        except ValueError as error:
            return Round(reply.text, failed=True, observation=f"Error: {error}")

        calls = _written_calls(written)
        if calls:
            return self._new_round(str(written.get("thought", "")), calls)
        if "answer" in written:
            return Answer(written["answer"])
        return Round(reply.text, failed=True, observation='Error: the reply needs "calls" or "answer".')

    def round_messages(self, turn: Round, width: int | None) -> list[Message]:
        """Return a past round as the JSON that the model wrote, and one message with all of the results."""
        if not turn.calls:
            return super().round_messages(turn, width)
        calls = [{"name": call.name, "arguments": _shortened_arguments(call, width)} for call in turn.calls]
        reply = {"thought": prompt_text(turn.text, width), "calls": calls}
        results = [f"{call.name} gave: {prompt_text(call.observation, width)}" for call in turn.calls]
        return [
            {"role": "assistant", "content": json.dumps(reply, ensure_ascii=False)},
            {"role": "user", "content": "\n".join(results)},
        ]

    def _tools(self) -> dict[str, Definition]:
        tools = super()._tools()
        return {name: tool for name, tool in tools.items() if tool is not builtin_tools.CALL}

    def _reply_schema(self) -> Schema:
        """Return the schema of the next reply. It leaves a model that repeats itself no way to go on doing so."""
        rounds = self.context.request.transcript
        failing_tools = _tools_that_failed_again(rounds)
        call_schemas = [
            _object_schema(name={"enum": [name]}, arguments=portable(definition.input_schema))
            for name, definition in self._tools().items()
            if name not in failing_tools
        ]
        text_schema = {"type": "string"}
        answer_schema = _object_schema(thought=text_schema, answer=text_schema)
        if not call_schemas or _goes_in_circles(rounds):
            return answer_schema
        calls_schema = {
            "type": "array",
            "items": {"anyOf": call_schemas},
            "minItems": 1,
            "maxItems": _MAX_WRITTEN_CALLS,
        }
        return {"anyOf": [_object_schema(thought=text_schema, calls=calls_schema), answer_schema]}


def _provider_tool_call(call: ToolCall, width: int | None) -> Document:
    """Return a past call for a provider, which wants a legal name and a JSON object, whatever its model sent."""
    legal_name = re.sub(r"[^\w-]", "_", call.name, flags=re.ASCII)[: limits.NAME_CHARS] or "_"
    arguments = dumps(_shortened_arguments(call, width))
    return {"id": call.id, "type": "function", "function": {"name": legal_name, "arguments": arguments}}


def _shortened_arguments(call: ToolCall, width: int | None) -> dict[str, Json]:
    """Return a call's arguments, with the start of its JSON text in place of any that is longer than `width`."""
    # Only the mode `code` records arguments as text.
    assert isinstance(call.arguments, dict)
    arguments = dict(call.arguments)
    if not width:
        return arguments
    for name, value in call.arguments.items():
        text = dumps(value)
        if len(text) > width:
            arguments[name] = prompt_text(text, width)
    return arguments


def _written_calls(reply: Document) -> list[Document]:
    """Return the objects in a reply's list `calls`, and ignore anything else that the model has put there."""
    calls = reply.get("calls")
    if not isinstance(calls, list):
        return []
    return [call for call in calls if isinstance(call, dict)]


def _object_schema(**properties: Schema) -> Schema:
    """Return the schema of an object that has exactly these properties."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def _goes_in_circles(rounds: list[Round]) -> bool:
    """Whether the last round went well, and brought nothing that an earlier one had not."""
    if not rounds or rounds[-1].failed:
        return False
    seen_before: set[str] = set()
    for turn in rounds[:-1]:
        seen_before |= _call_fingerprints(turn)
    return _call_fingerprints(rounds[-1]) <= seen_before


def _call_fingerprints(turn: Round) -> set[str]:
    return {dumps([call.name, call.arguments, call.observation]) for call in turn.calls}


def _tools_that_failed_again(rounds: list[Round]) -> set[str]:
    """Return the tools of the last round's failed calls that had failed before, with the same arguments."""
    if not rounds:
        return set()
    earlier_failures = []
    for turn in rounds[:-1]:
        earlier_failures += _failed_calls(turn)
    return {name for name, arguments in _failed_calls(rounds[-1]) if (name, arguments) in earlier_failures}


def _failed_calls(turn: Round) -> list[tuple[str, Json]]:
    return [(call.name, call.arguments) for call in turn.calls if call.failed]

"""The mode `tools`: the model names calls, and is told their results."""

import json
import re
from collections.abc import Iterator
from typing import Any

from functionz import limits
from functionz.agents import builtin_tools
from functionz.agents.dialogue import Answer, Dialogue, cut
from functionz.agents.tool_formats import arguments_in
from functionz.agents.tool_schemas import schema_of, tool_name
from functionz.definitions.arguments import json_arguments
from functionz.definitions.definition import Definition
from functionz.errors import InvalidInput
from functionz.growth.replies import read_object, without_thinking
from functionz.llm.client import Message
from functionz.records.requests import Round, ToolCall
from functionz.values.calls import Call
from functionz.values.display import brief
from functionz.values.json_form import Json, Schema, dumps
from functionz.values.portable_schemas import portable

# Left alone, a small model lists calls until its reply is cut off.
_WRITTEN_CALLS = 3


class ToolDialogue(Dialogue):
    """Through the provider's own tool calls."""

    prompt = "tools"
    spell = staticmethod(tool_name)

    def _tools(self) -> dict[str, Definition]:
        shown = {tool_name(definition.name): definition for definition in self.toolbox.shown}
        return {tool.name: tool for tool in self.toolbox.fixed} | dict(sorted(shown.items()))

    def ask(self, messages: list[Message]) -> Round | Answer:
        tools = [schema_of(definition, "openai", name) for name, definition in self._tools().items()]
        reply = self.complete(messages, tools=tools or None)
        text = without_thinking(reply.text).strip()
        return self._round(text, reply.calls) if reply.calls else self.answer_in(text, reply.cut_short)

    def _round(self, text: str, calls: list[Any]) -> Round:
        transcript = self.context.request.transcript
        turn, taken = Round(text), {call.id for earlier in transcript for call in earlier.calls}
        for place, call in enumerate(calls[: limits.ROUND_CALLS]):
            key = (
                call.get("id")
                if call.get("id") not in (None, "", *taken)
                else f"call_{len(transcript)}_{place}"
            )
            taken.add(key)
            record = ToolCall(str(call.get("name")), {}, key)
            try:
                record.arguments = json_arguments(arguments_in(call.get("arguments")))
            except InvalidInput as error:
                record.observation, record.failed = f"Error: {error}", True
            turn.calls.append(record)
        return turn

    def act(self, turn: Round) -> Answer | None:
        known = {
            name: name
            for name in (*(builtin_tools.FIXED if self.toolbox.fixed else ()), *self.toolbox.offered)
        }
        known |= {tool_name(name): name for name in self.toolbox.offered}
        planned = []
        for call in turn.calls:
            if call.name not in known:
                hint = " search_functions finds more." if self.toolbox.fixed else ""
                call.observation = f"Error: there is no tool {brief(call.name)}.{hint}"
                call.failed = True
            elif not call.failed:
                planned.append((call, known[call.name], Call(call.arguments)))
        self.toolbox.perform(planned)
        turn.failed = any(call.failed for call in turn.calls)
        return None

    def retell(self, turn: Round, width: int | None) -> Iterator[Message]:
        """Whatever the model sent, a provider is given back a legal name and a JSON object."""
        if not turn.calls:
            yield from super().retell(turn, width)
            return
        calls = [
            {
                "id": call.id,
                "type": "function",
                "function": {
                    "name": re.sub(r"[^\w-]", "_", call.name, flags=re.ASCII)[: limits.NAME_CHARS] or "_",
                    "arguments": dumps(_cut_values(call.arguments, width)),
                },
            }
            for call in turn.calls
        ]
        yield {"role": "assistant", "content": cut(turn.text, width), "tool_calls": calls}
        for call in turn.calls:
            yield {"role": "tool", "tool_call_id": call.id, "content": cut(call.observation, width)}


def _cut_values(arguments: dict[str, Json], width: int | None) -> dict[str, Json]:
    return {
        name: cut(text, width) if width and len(text := dumps(value)) > width else value
        for name, value in arguments.items()
    }


def _object(**properties: Schema) -> Schema:
    return {
        "type": "object",
        "properties": properties,
        "required": [*properties],
        "additionalProperties": False,
    }


class WrittenToolDialogue(ToolDialogue):
    """For a model that has no tool calls of its own. It writes them as JSON, held to their schemas if it can be."""

    prompt = "written_tools"

    def _tools(self) -> dict[str, Definition]:
        return {
            name: tool for name, tool in super()._tools().items() if tool is not builtin_tools.AGENTS_CALL
        }

    def _goes_in_circles(self) -> bool:
        """Whether the last round went well, and brought nothing that an earlier one had not."""
        rounds = self.context.request.transcript
        seen = [
            {dumps([call.name, call.arguments, call.observation]) for call in turn.calls} for turn in rounds
        ]
        return bool(rounds) and not rounds[-1].failed and seen[-1] <= set().union(*seen[:-1])

    def _stuck_on(self) -> set[str]:
        """The tools of the last round's failed calls that had failed before, with the same arguments."""
        failed = [
            [(call.name, call.arguments) for call in turn.calls if call.failed]
            for turn in self.context.request.transcript
        ]
        earlier = [call for calls in failed[:-1] for call in calls]
        return {call[0] for calls in failed[-1:] for call in calls if call in earlier}

    def ask(self, messages: list[Message]) -> Round | Answer:
        stuck_on = self._stuck_on()
        each = [
            _object(name={"enum": [name]}, arguments=portable(definition.input_schema))
            for name, definition in self._tools().items()
            if name not in stuck_on
        ]
        calls = {"type": "array", "items": {"anyOf": each}, "minItems": 1, "maxItems": _WRITTEN_CALLS}
        text = {"type": "string"}
        shape = _object(thought=text, answer=text)
        if each and not self._goes_in_circles():
            shape = {"anyOf": [_object(thought=text, calls=calls), shape]}
        reply = self.complete(messages, shape=shape if self.context.services.model.is_embedded else None)
        try:
            said = read_object(reply.text)
        except ValueError as error:
            return Round(reply.text, failed=True, observation=f"Error: {error}")
        if isinstance(said.get("calls"), list) and (
            listed := [c for c in said["calls"] if isinstance(c, dict)]
        ):
            return self._round(str(said.get("thought", "")), listed)
        if "answer" in said:
            return Answer(said["answer"])
        return Round(reply.text, failed=True, observation='Error: the reply needs "calls" or "answer".')

    def retell(self, turn: Round, width: int | None) -> Iterator[Message]:
        if not turn.calls:
            yield from Dialogue.retell(self, turn, width)
            return
        calls = [{"name": call.name, "arguments": _cut_values(call.arguments, width)} for call in turn.calls]
        said = {"thought": cut(turn.text, width), "calls": calls}
        yield {"role": "assistant", "content": json.dumps(said, ensure_ascii=False)}
        results = (f"{call.name} gave: {cut(call.observation, width)}" for call in turn.calls)
        yield {"role": "user", "content": "\n".join(results)}

"""Splits a request into small functions, with an explicit entry point."""

import graphlib
import re
from collections.abc import Collection, Sequence
from typing import Any

from pydantic import BaseModel, Field, ValidationError, field_validator

from functionz.definitions.definition import Definition
from functionz.definitions.names import is_name
from functionz.growth.context import RequestContext
from functionz.growth.prompt_templates import render
from functionz.growth.replies import read_object
from functionz.values.json_form import Schema

_MOST_FUNCTIONS = 5
_SIMPLE_WORDS = 40
_SEQUENCE = re.compile(
    r"\b(then|afterwards|after that|finally|followed by)\b|^\s*(\d+[.)]|[-*]) ", re.I | re.M
)


class Planned(BaseModel):
    name: str
    description: str = Field(min_length=1, max_length=1000)
    parameters: list[str] = []
    dependencies: list[str] = []

    @field_validator("parameters", "dependencies", mode="before")
    @classmethod
    def _names(cls, given: Any) -> Any:
        """Models write null for an empty list, and often an object for a name."""
        if not isinstance(given, list | dict):
            return given or []
        return [item.get("name") if isinstance(item, dict) else item for item in given]

    @property
    def heading(self) -> str:
        return f"{self.name}({', '.join(self.parameters)})"


class _Plan(BaseModel):
    functions: list[Planned] = Field(min_length=1, max_length=_MOST_FUNCTIONS)
    entry: str


def _object(**properties: Schema) -> Schema:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


# Tighter than what is accepted: it keeps a small model to the point.
_NAME: Schema = {"type": "string", "pattern": "^[a-z][a-z0-9_]{0,39}$"}
_NAMES: Schema = {"type": "array", "items": _NAME, "maxItems": 6}
_PLANNED = _object(name=_NAME, description={"type": "string"}, parameters=_NAMES, dependencies=_NAMES)
_SHAPE = _object(
    functions={"type": "array", "items": _PLANNED, "minItems": 1, "maxItems": _MOST_FUNCTIONS}, entry=_NAME
)


def has_several_steps(text: str) -> bool:
    """Any other request begins as a plan of one, which saves a model call."""
    return bool(_SEQUENCE.search(text)) or len(text.split()) > _SIMPLE_WORDS


def plan(context: RequestContext, nearest: Sequence[Definition]) -> list[Planned]:
    """What the entry point needs, in dependency order, and the entry point last."""
    request = context.request
    prompt = render(
        "plan", text=request.text, examples=request.examples[:2], nearest=nearest, most=_MOST_FUNCTIONS
    )
    existing = [known.name for known in nearest]
    return context.ask_for("plan", prompt, 500, lambda reply: read_plan(reply, existing), _SHAPE)


def read_plan(reply: str, existing: Collection[str]) -> list[Planned]:
    try:
        parsed = _Plan.model_validate(read_object(reply))
    except ValidationError as error:
        problem = error.errors()[0]
        raise ValueError(f"In the plan, {'.'.join(map(str, problem['loc']))}: {problem['msg']}.") from None
    planned = {function.name: function for function in parsed.functions}
    if len(planned) < len(parsed.functions):
        raise ValueError("Two functions of the plan have the same name.")
    if parsed.entry not in planned and len(planned) > 1:
        planned = _with_entry(parsed, existing)
    if parsed.entry not in planned:
        raise ValueError(f"The entry {parsed.entry} is not one of the plan's functions.")
    for function in planned.values():
        if "." in function.name or not is_name(function.name):
            raise ValueError(f"{function.name!r} is not a Python name.")
        if unknown := [
            name for name in function.dependencies if name not in planned and name not in existing
        ]:
            raise ValueError(
                f"{function.name} depends on {unknown[0]}, which is neither planned nor existing."
            )
    needs, waiting = dict[str, list[str]](), [parsed.entry]
    while waiting:
        name = waiting.pop()
        needs[name] = [
            needed for needed in planned[name].dependencies if needed in planned and needed != name
        ]
        waiting += [needed for needed in needs[name] if needed not in needs]
    try:
        return [planned[name] for name in graphlib.TopologicalSorter(needs).static_order()]
    except graphlib.CycleError as error:
        raise ValueError(f"The dependencies form a cycle: {' -> '.join(error.args[1])}.") from None


def _with_entry(parsed: _Plan, existing: Collection[str]) -> dict[str, Planned]:
    """An entry that is not listed calls all the steps. What a step depends on then says only when it comes."""
    steps = [step.name for step in parsed.functions]
    new = [step.model_copy(update={"dependencies": []}) for step in parsed.functions]
    entry = Planned(name=parsed.entry, description="All the steps, in order.", dependencies=steps)
    return {function.name: function for function in new if function.name not in existing} | {
        entry.name: entry
    }

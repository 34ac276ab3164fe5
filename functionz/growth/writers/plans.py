"""Has the model split a request into small functions, one of which is the entry point."""

import graphlib
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from pydantic import BaseModel, Field, ValidationError, field_validator

from functionz.definitions.definition import Definition
from functionz.definitions.names import is_name
from functionz.growth.checks.evidence import is_page_long
from functionz.growth.context import RequestContext
from functionz.growth.model_replies import object_shape, read_object
from functionz.growth.prompt_templates import render
from functionz.values.json_form import Schema

_MAX_FUNCTIONS = 5
_MAX_WORDS_OF_ONE_STEP = 40
_SHOWN_EXAMPLES = 2
_REPLY_TOKENS = 500
_SEQUENCE_WORD_OR_LIST_ITEM = re.compile(
    r"\b(then|afterwards|after that|finally|followed by)\b|^\s*(\d+[.)]|[-*]) ", re.I | re.M
)

# The shape that the model is held to is tighter than what is accepted: it keeps a small model to the point.
_NAME_SHAPE: Schema = {"type": "string", "pattern": "^[a-z][a-z0-9_]{0,39}$"}
_NAMES_SHAPE: Schema = {"type": "array", "items": _NAME_SHAPE, "maxItems": 6}
_FUNCTION_SHAPE = object_shape(
    {
        "name": _NAME_SHAPE,
        "description": {"type": "string"},
        "parameters": _NAMES_SHAPE,
        "dependencies": _NAMES_SHAPE,
    }
)
_PLAN_SHAPE = object_shape(
    {
        "functions": {"type": "array", "items": _FUNCTION_SHAPE, "minItems": 1, "maxItems": _MAX_FUNCTIONS},
        "entry": _NAME_SHAPE,
    }
)


class Planned(BaseModel):
    """Describes one function of a plan."""

    name: str
    description: str = Field(min_length=1, max_length=1000)
    parameters: list[str] = []
    dependencies: list[str] = []

    @field_validator("parameters", "dependencies", mode="before")
    @classmethod
    def _read_names(cls, given: Any) -> Any:
        """Accept null for an empty list, and an object for a name, both of which models often write."""
        if not isinstance(given, list | dict):
            return given or []
        return [item.get("name") if isinstance(item, dict) else item for item in given]

    @property
    def heading(self) -> str:
        """Return the name and the parameters, such as `total(prices)`."""
        return f"{self.name}({', '.join(self.parameters)})"


class _Plan(BaseModel):
    functions: list[Planned] = Field(min_length=1, max_length=_MAX_FUNCTIONS)
    entry: str


def has_several_steps(text: str) -> bool:
    """Return whether the words suggest a plan. Any other request begins as one function, which saves a model call."""
    # A specification describes one function by its rules, and its lists are no steps.
    if is_page_long(text):
        return False
    return bool(_SEQUENCE_WORD_OR_LIST_ITEM.search(text)) or len(text.split()) > _MAX_WORDS_OF_ONE_STEP


def ask_for_plan(context: RequestContext, related: Sequence[Definition]) -> list[Planned]:
    """Ask for a plan that may build on the related functions, and return it as `read_plan` does."""
    request = context.request
    prompt = render(
        "plan",
        text=request.text,
        examples=request.examples[:_SHOWN_EXAMPLES],
        nearest=related,
        most=_MAX_FUNCTIONS,
    )
    existing = [definition.name for definition in related]
    return context.ask_and_parse(
        "plan",
        prompt,
        max_tokens=_REPLY_TOKENS,
        parse=lambda reply: read_plan(reply, existing),
        shape=_PLAN_SHAPE,
    )


def read_plan(reply: str, existing: Collection[str]) -> list[Planned]:
    """Return the planned functions that the entry point needs, in dependency order, and the entry point last.

    They may also depend on the `existing` functions. Raises ValueError, worded for the model.
    """
    plan = _parse_plan(reply)
    functions = {function.name: function for function in plan.functions}
    if len(functions) < len(plan.functions):
        raise ValueError("Two functions of the plan have the same name.")
    if plan.entry not in functions:
        if len(functions) == 1:
            raise ValueError(f"The entry {plan.entry} is not one of the plan's functions.")
        functions = _with_implied_entry(plan, existing)
    _check_names(functions, existing)
    return _in_dependency_order(functions, plan.entry)


def _parse_plan(reply: str) -> _Plan:
    try:
        return _Plan.model_validate(read_object(reply))
    except ValidationError as error:
        problem = error.errors()[0]
        location = ".".join(str(part) for part in problem["loc"])
        raise ValueError(f"In the plan, {location}: {problem['msg']}.") from None


def _with_implied_entry(plan: _Plan, existing: Collection[str]) -> dict[str, Planned]:
    """Return the new functions of a plan whose entry point is not listed, with one that calls all of its steps."""
    functions = {}
    for step in plan.functions:
        if step.name not in existing:
            # In such a plan, what a step depends on says only when it comes.
            functions[step.name] = step.model_copy(update={"dependencies": []})
    step_names = [step.name for step in plan.functions]
    functions[plan.entry] = Planned(
        name=plan.entry, description="All the steps, in order.", dependencies=step_names
    )
    return functions


def _check_names(functions: Mapping[str, Planned], existing: Collection[str]) -> None:
    for function in functions.values():
        if "." in function.name or not is_name(function.name):
            raise ValueError(f"{function.name!r} is not a Python name.")
        for dependency in function.dependencies:
            if dependency not in functions and dependency not in existing:
                raise ValueError(
                    f"{function.name} depends on {dependency}, which is neither planned nor existing."
                )


def _in_dependency_order(functions: Mapping[str, Planned], entry: str) -> list[Planned]:
    """Return the functions that can be reached from the entry point, each after those that it calls."""
    graph: dict[str, list[str]] = {}
    to_visit = [entry]
    while to_visit:
        name = to_visit.pop()
        dependencies = [
            dependency
            for dependency in functions[name].dependencies
            if dependency in functions and dependency != name
        ]
        graph[name] = dependencies
        to_visit += [dependency for dependency in dependencies if dependency not in graph]

    try:
        return [functions[name] for name in graphlib.TopologicalSorter(graph).static_order()]
    except graphlib.CycleError as error:
        cycle = error.args[1]
        raise ValueError(f"The dependencies form a cycle: {' -> '.join(cycle)}.") from None

"""Settles a new function's types from its examples, which outrank the hints that a model has written."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass

from functionz.definitions.arguments import Validator, by_name
from functionz.definitions.definition import Definition
from functionz.definitions.reader import top_functions
from functionz.errors import InvalidInput
from functionz.values.examples import Example
from functionz.values.json_form import Json, Schema
from functionz.values.python_form import json_types

_JSON_TYPE_OF = {
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
    type(None): "null",
}


def annotation_for(values: Sequence[Json], *, is_exact: bool = True) -> str:
    """Return the annotation that describes all of the values, such as `list[int] | None`.

    Unless `is_exact`, it leaves room for what a few examples need not show: a fraction, and other items.
    """
    names = []
    for value_type in _JSON_TYPE_OF:
        of_this_type = [value for value in values if type(value) is value_type]
        if of_this_type:
            names.append(_type_name(of_this_type, is_exact))
    if "int" in names and "float" in names:
        names.remove("int")
    elif "int" in names and not is_exact:
        names.insert(names.index("int") + 1, "float")
    return " | ".join(names)


def _type_name(values: Sequence[Json], is_exact: bool) -> str:
    """Name the one type that the values have."""
    if values[0] is None:
        return "None"
    items: list[Json] = []
    for value in values:
        if isinstance(value, list):
            items += value
    if items and is_exact:
        return f"list[{annotation_for(items)}]"
    return type(values[0]).__name__


def argument_types(examples: Sequence[Example]) -> list[str]:
    """Return an annotation for each argument that all of the examples give, in the order of the first."""
    first = examples[0]
    calls = [example for example in examples if not example.raises] or examples
    shared_count = min(len(example.args) for example in examples)
    types = [annotation_for([call.args[index] for call in calls]) for index in range(shared_count)]
    for name in first.kwargs:
        values = [call.kwargs[name] for call in calls if name in call.kwargs]
        types.append(annotation_for(values or [first.kwargs[name]]))
    return types


def result_type(examples: Sequence[Example]) -> str:
    """Return an annotation for the examples' results. It is empty if they all raise."""
    return annotation_for([example.result for example in examples if not example.raises])


def source_with_example_types(definition: Definition, examples: Sequence[Example]) -> str:
    """Return the source with a type for each parameter that lacks one, and with no type that an example contradicts."""
    calls = [example for example in examples if not example.raises]
    try:
        named_calls = [by_name(definition, call.args, call.kwargs) for call in calls]
    except InvalidInput:
        return definition.source

    function = top_functions(ast.parse(definition.source))[definition.entry]
    edits = []
    for parameter in [*function.args.posonlyargs, *function.args.args, *function.args.kwonlyargs]:
        values = [call[parameter.arg] for call in named_calls if parameter.arg in call]
        if not any(value is not None for value in values):
            continue
        if parameter.annotation and _takes(definition, parameter.arg, values):
            continue
        schema = definition.input_schema["properties"][parameter.arg]
        if "default" in schema:
            values.append(schema["default"])
        edits.append(_Edit(parameter, f"{parameter.arg}: {annotation_for(values, is_exact=False)}"))

    results = [call.result for call in calls]
    if function.returns and not _has_types_of(definition.output_schema, results):
        edits.append(_Edit(function.returns, annotation_for(results, is_exact=False)))
    return _edited(definition.source, edits)


def _takes(definition: Definition, parameter: str, values: Sequence[Json]) -> bool:
    """Return whether the parameter takes each value as it is. A call would read the text `'12'` as a number."""
    if not _has_types_of(definition.input_schema["properties"][parameter], values):
        return False
    validator = Validator(definition)
    return all(validator.accepts(parameter, value) for value in values)


def _has_types_of(schema: Schema, values: Sequence[Json]) -> bool:
    allowed = json_types(schema)
    if "number" in allowed:
        allowed.add("integer")
    return not allowed or all(_JSON_TYPE_OF[type(value)] in allowed for value in values)


@dataclass(frozen=True, slots=True)
class _Edit:
    """The text that is to stand in place of a node."""

    node: ast.arg | ast.expr
    text: str


def _edited(source: str, edits: list[_Edit]) -> str:
    # The syntax tree's columns count bytes of UTF-8.
    lines = [line.encode() for line in source.split("\n")]
    # From the end, so that an edit leaves the columns of those before it as they are.
    for edit in reversed(edits):
        node = edit.node
        if node.lineno == node.end_lineno:
            line = lines[node.lineno - 1]
            lines[node.lineno - 1] = (
                line[: node.col_offset] + edit.text.encode() + line[node.end_col_offset :]
            )
    return b"\n".join(lines).decode()

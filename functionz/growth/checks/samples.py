"""Generates inputs on which to compare two functions: variations of known ones, or of values made from a schema."""

import random
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from functionz.definitions.definition import Definition
from functionz.values.examples import Example
from functionz.values.json_form import Json, Schema
from functionz.values.python_form import TYPE, json_types

_VARIATIONS = 16
_SEED_LIST_LENGTH = 4
_MAX_VARIED_ITEMS = 20
# How much likelier a text with digits is to get other digits than to be changed in any one other way.
_OTHER_DIGITS_WEIGHT = 5
_PHRASES = ("The quick Brown fox", "level", "a-b_c 42, x!", "Mississippi river", "UPPER lower", "stop pots")
_SEED_VALUES: dict[str, Json] = {
    "date": "2024-03-17",
    "datetime": "2024-03-17T08:30:00",
    "time": "08:30:00",
    "bytes": "aGVsbG8=",
    "Decimal": 12.5,
    "string": "hello world",
    "integer": 12,
    "number": 12.5,
    "boolean": True,
}


def sample_inputs(definition: Definition, known: Sequence[Example], signed: bool = True) -> list[Example]:
    """Return the known inputs, and then new ones, whose results mean nothing.

    The same call always gives the same inputs. Unless `signed`, a number is negative only where a known one was.
    """
    inputs = list(known) or [_seed_call(definition)]
    # What is near an input that raises mostly raises too, and tells two functions apart no better.
    seeds = [example for example in inputs if not example.raises] or list(inputs)
    generator = random.Random(0)
    for index in range(_VARIATIONS):
        resizes_lists = generator.random() < 0.5
        variation = _Variation(generator, resizes_lists=resizes_lists, is_signed=signed)
        inputs.append(variation.of_call(seeds[index % len(seeds)]))

    distinct = without_repeated_inputs(inputs)
    if known and len(distinct) <= len(known) and definition.required:
        # Nothing could be varied: an empty list gives no hint of its items.
        return distinct + sample_inputs(definition, (), signed)
    return distinct


def without_repeated_inputs(examples: Sequence[Example]) -> list[Example]:
    """Return one example for each set of arguments: the last, in the place of the first."""
    by_arguments = {example.key: example for example in examples}
    return list(by_arguments.values())


def _seed_call(definition: Definition) -> Example:
    """Make up a call with a value for each required parameter."""
    schemas = definition.input_schema["properties"]
    args = []
    kwargs = {}
    for parameter in definition.parameters:
        if parameter.name not in definition.required:
            continue
        value = _seed_value(schemas[parameter.name])
        if parameter.kind == "keyword":
            kwargs[parameter.name] = value
        else:
            args.append(value)
    return Example(args, kwargs)


def _seed_value(schema: Schema) -> Json:
    """Make up a value that fits the schema. A parameter with no type gets an integer."""
    if "anyOf" in schema:
        schema = schema["anyOf"][0]
    json_type = min(json_types(schema), default="integer")
    if schema.get("enum"):
        first_choice: Json = schema["enum"][0]
        return first_choice
    if json_type == "array":
        item_schemas = schema.get("prefixItems") or [schema.get("items", {})] * _SEED_LIST_LENGTH
        return [_seed_value(item_schema) for item_schema in item_schemas]
    if json_type == "object":
        value_schema = schema.get("additionalProperties") or {}
        field_schemas = schema.get("properties") or {"a": value_schema, "b": value_schema}
        return {name: _seed_value(field_schema) for name, field_schema in field_schemas.items()}
    python_type = schema.get(TYPE, "")
    if python_type in _SEED_VALUES:
        return _SEED_VALUES[python_type]
    return _SEED_VALUES.get(json_type)


@dataclass(frozen=True, slots=True)
class _Variation:
    """Changes the values of one call at random, and keeps their types."""

    generator: random.Random
    resizes_lists: bool
    is_signed: bool

    def of_call(self, call: Example) -> Example:
        args = [self._of_value(value) for value in call.args]
        kwargs = self._of_mapping(call.kwargs)
        return Example(with_matching_lengths(call.args, args), kwargs)

    def _of_value(self, value: Json) -> Json:
        if isinstance(value, bool):
            return self.generator.random() < 0.5
        if isinstance(value, int):
            return self._of_integer(value)
        if isinstance(value, float):
            return self._of_float(value)
        if isinstance(value, str):
            return self._of_text(value)
        if isinstance(value, list):
            return self._of_list(value)
        if isinstance(value, dict):
            return self._of_mapping(value)
        return value

    def _of_integer(self, value: int) -> int:
        """Return a small integer or one near the value, so that a function that is slow on large ones answers."""
        lowest = -5 if self.is_signed or value < 0 else 1
        options = [
            self.generator.randint(1, 25),
            self.generator.randint(lowest, 12),
            value + self.generator.randint(1, 9),
        ]
        return self.generator.choice(options)

    def _of_float(self, value: float) -> float:
        lowest = -30 if self.is_signed or value < 0 else 0
        number = self.generator.uniform(lowest, 100)
        decimals = self.generator.randint(1, 3)
        return round(number, decimals)

    def _of_text(self, text: str) -> str:
        # Changing only the last digit of each number keeps a date or a code in its form.
        with_other_digits = re.sub(r"\d\b", lambda _: str(self.generator.randint(1, 9)), text)
        options = [
            self.generator.choice(_PHRASES),
            text.title(),
            text[1:],
            f"{text} {self.generator.choice(_PHRASES)}",
            text * 2,
        ]
        if with_other_digits != text:
            options += [with_other_digits] * _OTHER_DIGITS_WEIGHT
        return self.generator.choice(options)

    def _of_list(self, values: list[Json]) -> list[Json]:
        items = [self._of_value(value) for value in values[:_MAX_VARIED_ITEMS]]
        if not self.resizes_lists or not items:
            return items
        length = self.generator.randint(1, len(items) + 3)
        # With replacement, so that some lists hold duplicates.
        return self.generator.choices(items, k=length)

    def _of_mapping(self, values: Mapping[str, Json]) -> dict[str, Json]:
        return {key: self._of_value(value) for key, value in values.items()}


def with_matching_lengths(old_args: list[Json], new_args: list[Json]) -> list[Json]:
    """Return the new arguments, in which an integer that gave the length of a list argument still does."""
    new_length_of = {}
    for old, new in zip(old_args, new_args, strict=True):
        if isinstance(old, list) and isinstance(new, list):
            new_length_of[len(old)] = len(new)

    args: list[Json] = []
    for old, new in zip(old_args, new_args, strict=True):
        if type(old) is int and old in new_length_of:
            args.append(new_length_of[old])
        else:
            args.append(new)
    return args

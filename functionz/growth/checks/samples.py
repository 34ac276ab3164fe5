"""More inputs on which to compare two functions: variations of known ones, or made from a schema."""

import random
import re
from collections.abc import Sequence

from functionz.definitions.definition import Definition
from functionz.values.examples import Example
from functionz.values.json_form import Json, Schema
from functionz.values.python_form import TYPE, json_types

_COUNT = 16
_PHRASES = ("The quick Brown fox", "level", "a-b_c 42, x!", "Mississippi river", "UPPER lower", "stop pots")
_SEEDS: dict[str, Json] = {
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


def _seed(schema: Schema) -> Json:
    schema = schema.get("anyOf", [schema])[0]
    kind = min(json_types(schema), default="integer")
    if schema.get("enum"):
        return schema["enum"][0]
    if kind == "array":
        return [_seed(item) for item in schema.get("prefixItems") or [schema.get("items", {})] * 4]
    if kind == "object":
        fields = schema.get("properties") or dict.fromkeys("ab", schema.get("additionalProperties") or {})
        return {name: _seed(field) for name, field in fields.items()}
    return _SEEDS.get(schema.get(TYPE, ""), _SEEDS.get(kind))


def _vary(value: Json, chance: random.Random, resize: bool, signed: bool) -> Json:
    if isinstance(value, bool):
        return chance.random() < 0.5
    if isinstance(value, int):
        # Small, or near the known one, so that a function that is slow on large numbers still answers.
        least = -5 if signed or value < 0 else 1
        return chance.choice([chance.randint(1, 25), chance.randint(least, 12), value + chance.randint(1, 9)])
    if isinstance(value, float):
        return round(chance.uniform(-30 if signed or value < 0 else 0, 100), chance.randint(1, 3))
    if isinstance(value, str):
        digits = re.sub(r"\d\b", lambda _: str(chance.randint(1, 9)), value)
        options = [
            chance.choice(_PHRASES),
            value.title(),
            value[1:],
            f"{value} {chance.choice(_PHRASES)}",
            value * 2,
        ]
        return chance.choice([*options, *[digits] * (5 if digits != value else 0)])
    if isinstance(value, list):
        items = [_vary(item, chance, resize, signed) for item in value[:20]]
        # With replacement, so that some lists hold duplicates.
        return chance.choices(items, k=chance.randint(1, len(items) + 3)) if resize and items else items
    if isinstance(value, dict):
        return {key: _vary(item, chance, resize, signed) for key, item in value.items()}
    return value


def _keeping_lengths(old: list[Json], new: list[Json]) -> list[Json]:
    """A number that gave the length of another argument still does."""
    lengths = {len(a): len(b) for a, b in zip(old, new, strict=True) if isinstance(a, list)}
    return [lengths.get(a, b) if type(a) is int else b for a, b in zip(old, new, strict=True)]


def sample_inputs(definition: Definition, known: Sequence[Example], signed: bool = True) -> list[Example]:
    """The known inputs, then new ones. Their results mean nothing. The same call gives the same inputs.

    Unless `signed`, a number is negative only where a known one was.
    """
    properties = definition.input_schema["properties"]
    required = [parameter for parameter in definition.parameters if parameter.name in definition.required]
    seeds = list(known) or [
        Example(
            [_seed(properties[p.name]) for p in required if p.kind != "keyword"],
            {p.name: _seed(properties[p.name]) for p in required if p.kind == "keyword"},
        )
    ]
    chance, inputs = random.Random(0), list(seeds)
    for turn in range(_COUNT):
        seed, resize = seeds[turn % len(seeds)], chance.random() < 0.5
        args = [_vary(value, chance, resize, signed) for value in seed.args]
        inputs.append(Example(_keeping_lengths(seed.args, args), _vary(seed.kwargs, chance, resize, signed)))
    distinct = list({item.key: item for item in inputs}.values())
    if known and len(distinct) <= len(known) and required:
        # Nothing could be varied: an empty list gives no hint of its items.
        return distinct + sample_inputs(definition, (), signed)
    return distinct

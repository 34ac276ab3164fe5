"""Takes a call's arguments from the words of a request. A value that is not in the words is never used."""

import ast
import re
from contextlib import suppress

from functionz.errors import BadReply, InvalidArguments
from functionz.growth import units
from functionz.growth.grounding import grounded
from functionz.growth.prompting import render
from functionz.growth.replies import read_object
from functionz.growth.stated import GENERIC, Literal, literals
from functionz.growth.work import Work
from functionz.spec.arguments import Validator, from_text
from functionz.spec.definition import Definition
from functionz.spec.examples import same
from functionz.spec.restore import json_types
from functionz.spec.schema import union
from functionz.spec.values import Json, Schema

_LOOKS_LIKE_A_VALUE = re.compile(r": *\S|\w[@./_]\w|\d{4}|\d,\d|\bnamed\b|\bcalled\b")
_INTRODUCES_A_SETTING = re.compile(
    r"\b(add|subtract|nearest|by|using|separator|delimiter|than|every)\s*$", re.I
)
_APPLIED_TO_SOMETHING = re.compile(
    r"^\s*(%|percent)?( \w+){0,2} (to|from|off|of|on|in|into) (an?|any|each) ", re.I
)


def _speaks_in_general(text: str, definition: Definition) -> bool:
    """Whether it names its input as a kind, such as "a string", rather than giving one."""
    nouns = "|".join([GENERIC, *(re.escape(p.name) for p in definition.parameters if len(p.name) > 2)])
    return bool(
        re.search(rf"\b(an?|any|some|each|given|these|two)( [\w-]+){{0,3}} ({nouns})s?\b", text, re.I)
    )


def _may_hold_unmarked_values(text: str, definition: Definition) -> bool:
    schemas = definition.input_schema["properties"].values()
    types = {kind for schema in schemas for kind in json_types(schema) or ("any",)}
    if types <= {"integer", "number", "null"}:
        return bool(re.search(r"(?<![\w-])\d+[,/:]\d", text))
    items = {kind for schema in schemas for kind in json_types(schema.get("items", {}))}
    # Any word could be a text argument.
    takes_words = (types | items) & {"string", "any", "boolean"}
    return bool(
        _LOOKS_LIKE_A_VALUE.search(text) or (takes_words and not _speaks_in_general(text, definition))
    )


def _is_doubtful(literal: Literal, text: str, definition: Definition) -> bool:
    """Whether it stands where a setting would: "multiply a number by 3", "add 19% to a price"."""
    placed = _INTRODUCES_A_SETTING.search(literal.before) or _APPLIED_TO_SOMETHING.match(literal.after)
    return not isinstance(literal.value, list | dict) and bool(placed or _speaks_in_general(text, definition))


def _is_built_in(literal: Literal, definition: Definition) -> bool:
    """Whether the function's own code or description has the value, or as a percentage is likely to."""
    constants = (
        node.value for node in ast.walk(ast.parse(definition.source)) if isinstance(node, ast.Constant)
    )
    described = (
        found.value
        for found in literals(f"{definition.description} {definition.name.replace('_', ' ')}") or ()
    )
    return literal.after.startswith("%") or any(
        same(literal.value, value) for value in (*constants, *described)
    )


def extract(work: Work, definition: Definition) -> dict[str, Json]:
    text, schemas = work.request.text, definition.input_schema["properties"]
    found = literals(text)
    numeric = any(
        json_types(schema) & {"integer", "number"} or not json_types(schema) for schema in schemas.values()
    )
    if (
        found
        and len(found) == 1
        and not numeric
        and isinstance(found[0].value, int)
        and not re.search(r"\d", text)
    ):
        # "Divisible by two" holds no list and no text.
        found = []
    if not schemas or (found == [] and not _may_hold_unmarked_values(text, definition)):
        return {}
    if found and len(found) == 1 and len(definition.parameters) == len(definition.required) == 1:
        if not _is_doubtful(found[0], text, definition):
            # One parameter and one literal: there is nothing for a model to decide.
            with suppress(InvalidArguments, IndexError):
                name, value = definition.required[0], found[0].value
                if type(value) in (int, float):
                    value = units.readings(value, found[0].after, definition, name)[0]
                return Validator(definition).check({name: value})
        elif _is_built_in(found[0], definition):
            return {}
    if not work.means.model.cheap.enabled:
        work.say("answer", "Without a model, values cannot be read from these words. Give them as arguments.")
        return {}
    return _read_by_model(work, definition)


def _plain(schema: Json) -> Json:
    """The schema in the keywords that every model's grammar knows."""
    if not isinstance(schema, dict):
        return schema
    plain = {
        key: schema[key] for key in ("type", "enum", "required", "minItems", "maxItems") if key in schema
    }
    plain |= {key: _plain(schema[key]) for key in ("items", "additionalProperties") if key in schema}
    plain |= {key: list(map(_plain, schema[key])) for key in ("anyOf", "prefixItems") if key in schema}
    if "properties" in schema:
        plain["properties"] = {name: _plain(part) for name, part in schema["properties"].items()}
    return plain


def _shape(definition: Definition) -> Schema:
    """Null is allowed everywhere, so that the model is never forced to invent a value."""
    fields = {
        name: union([_plain(part), {"type": "null"}])
        for name, part in definition.input_schema["properties"].items()
    }
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


def _read_by_model(work: Work, definition: Definition) -> dict[str, Json]:
    text, arguments = work.request.text, {}
    work.say("answer", "Reading the arguments from the request.")
    prompt = render("arguments", function=definition, text=text)
    try:
        offered = work.ask_for("arguments", prompt, 200 + len(text) // 2, read_object, _shape(definition))
    except BadReply as error:
        work.say("answer", str(error))
        return {}
    for name, schema in definition.input_schema["properties"].items():
        value = offered.get(name)
        value = from_text(value, schema) if isinstance(value, str) and json_types(schema) else value
        # The model may offer a parameter's own name: `text` for "count the vowels in a text".
        if value != name:
            with suppress(ValueError):
                arguments[name] = grounded(value, schema, definition, name, text)
    return arguments

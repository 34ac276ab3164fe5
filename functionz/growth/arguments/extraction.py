"""Takes a call's arguments from the words of a request: directly if that is certain, or else by a model."""

import calendar
import re
from contextlib import suppress
from dataclasses import replace

from functionz.errors import BadReply, InvalidArguments
from functionz.growth.arguments.amounts import Amount, find_amounts
from functionz.growth.arguments.conversion import Converter
from functionz.growth.arguments.grounding import Grounding
from functionz.growth.prompting import render
from functionz.growth.replies import read_object
from functionz.growth.work import Work
from functionz.spec.arguments import Validator, from_text
from functionz.spec.definition import Definition
from functionz.spec.literals import parse_literal
from functionz.spec.restore import json_types
from functionz.spec.schema import union
from functionz.spec.values import Json, to_json

_NOUNS = "number|integer|value|string|text|word|sentence|phrase|list|name|line|date|address|point|vector|item"
_PRECISION = ("decimal", "decimals", "place", "places", "significant", "dp")
_MONTHS = "|".join([*calendar.month_name[1:], *calendar.month_abbr[1:]]).lower()
# Where a value, shown as #, may be a setting or a part of a date: "multiply by #", "# off a price".
_SETTING = re.compile(
    rf"\b(add|subtract|twice|nearest|by|using|separator|delimiter|than|every|base|version|not|{_MONTHS}) #"
    rf"|# (of )?({_MONTHS})\b|#.* (to|from|off|of|on|in|into) (an?|any|each)\b"
)
_LOOKS_LIKE_A_VALUE = re.compile(r": *+\S|\w[@./_]\w|\bnamed\b|\bcalled\b")
# An apostrophe inside a word closes no quote.
_QUOTED = r""""[^"]*"|“[^“”]*”|`[^`]*`|\B['\u2018](?:[^'\u2018\u2019]|\b['\u2019]\b)*+['\u2019]"""
_LITERAL = re.compile(rf"[\[{{](?:.*[\]}}]|.*)|{_QUOTED}", re.S)


def extract(work: Work, definition: Definition) -> tuple[dict[str, Json], list[str]]:
    """The arguments that the words give, and the parameters whose value they may state but not for certain."""
    text = work.request.text
    schemas = definition.input_schema["properties"]
    # "Reverse a string" and "add two numbers" name a kind of input, and give none.
    nouns = "|".join([_NOUNS, *(re.escape(name) for name in schemas if len(name) > 2)])
    is_general = re.search(rf"\b(an?|any|some|each|given|these|two)( \w+){{0,3}} ({nouns})s?\b", text, re.I)
    amounts = find_amounts(re.sub(rf"\btwo( \w+)? ({nouns})s\b", ";", _LITERAL.sub(";", text)))
    found = [*_LITERAL.finditer(text), *(one for one in amounts if one.after[0] not in _PRECISION)]
    kinds = {kind for one in schemas.values() for kind in json_types(one.get("items", one)) or ["string"]}
    takes_words = not kinds <= {"integer", "number", "null"}
    if not schemas or not (found or (takes_words and (_LOOKS_LIKE_A_VALUE.search(text) or not is_general))):
        return {}, []
    if len(found) == len(schemas) == len(definition.required) == 1:
        with suppress(ValueError, InvalidArguments):
            value, context = _lone_value(found[0], definition, text)
            if isinstance(value, list | dict) or not (is_general or _SETTING.search(context.lower())):
                return Validator(definition).check({definition.required[0]: value}), []
            # A value that the function's code holds is a setting, and no argument.
            if re.search(rf"(?<!\d){re.escape(str(value))}(?!\d)", definition.source) or "# %" in context:
                return {}, []
    if work.means.model.cheap.enabled:
        return _read_by_model(work, definition)
    work.say("answer", "Without a model, values cannot be read from these words. Give them as arguments.")
    return {}, list(schemas) if found else []


def _lone_value(found: object, definition: Definition, text: str) -> tuple[Json, str]:
    """The value for the only parameter, and the words around it. Raises ValueError if it is not certain."""
    converter = Converter(definition, definition.required[0], text)
    if isinstance(found, Amount) and converter.value_of(found) is not None:
        return converter.value_of(found), " ".join([found.before, "#", *found.after])
    if not isinstance(found, re.Match) or converter.has_rival_unit():
        raise ValueError(found)
    context = f"{text[: found.start()][-20:]}#{text[found.end() :][:20]}"
    if found[0][0] in "[{":
        return to_json(parse_literal(found[0])), context
    return found[0][1:-1], context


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


def _read_by_model(work: Work, definition: Definition) -> tuple[dict[str, Json], list[str]]:
    text = work.request.text
    schemas = definition.input_schema["properties"]
    # Null is allowed everywhere, so that the model is never forced to invent a value.
    fields = {name: union([_plain(schema), {"type": "null"}]) for name, schema in schemas.items()}
    shape = {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}
    work.say("answer", "Reading the arguments from the request.")
    prompt = render("arguments", function=definition, text=text)
    try:
        offered = work.ask_for("arguments", prompt, 200 + len(text) // 2, read_object, shape)
    except BadReply as error:
        work.say("answer", str(error))
        return {}, []
    validator = Validator(replace(definition, input_schema={**definition.input_schema, "required": []}))
    arguments: dict[str, Json] = {}
    refused = []
    for name, schema in schemas.items():
        value = offered.get(name)
        if isinstance(value, str) and json_types(schema):
            value = from_text(value, {} if "number" in json_types(schema) else schema)
        try:
            # The model may offer a parameter's own name: `text` for "count the vowels in a text".
            if value not in (None, name):
                arguments |= validator.check({name: Grounding(definition, name, text).check(value, schema)})
        except (ValueError, InvalidArguments):
            if value != schema.get("default") and find_amounts(str(value)):
                refused.append(name)
    # A refused number was invented, unless the words hold a number that no argument accounts for.
    is_left_over = len(find_amounts(text)) > len(find_amounts(str([*arguments.values()])))
    return arguments, refused if is_left_over else []

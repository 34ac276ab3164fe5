"""Takes a call's arguments from the words of a request: directly if that is certain, or else by a model."""

import calendar
import re
from contextlib import suppress
from dataclasses import replace

from functionz.definitions.arguments import Validator, from_text
from functionz.definitions.definition import Definition
from functionz.definitions.type_schemas import union
from functionz.errors import BadReply, InvalidArguments
from functionz.growth.arguments.amounts import Amount, find_amounts
from functionz.growth.arguments.conversion import Converter
from functionz.growth.arguments.grounding import Grounding
from functionz.growth.arguments.units import KINDS, parameter_unit
from functionz.growth.context import RequestContext
from functionz.growth.prompt_templates import render
from functionz.growth.replies import read_object
from functionz.values.json_form import Json, to_json
from functionz.values.literals import parse_literal
from functionz.values.python_form import json_types

_NOUNS = "number|integer|value|string|text|word|sentence|phrase|list|name|line|date|address|point|vector|item"
_PRECISION = ("decimal", "decimals", "place", "places", "significant", "dp")
_MONTHS = "|".join([*calendar.month_name[1:], *calendar.month_abbr[1:]]).lower()
# Where a value, shown as #, may be a setting or a part of a date: "multiply by #", "# off a price".
_SETTING = re.compile(
    rf"\b(add|subtract|twice|nearest|by|using|separator|delimiter|than|every|base|version|called|named|not|{_MONTHS}) #"
    rf"|# (of )?({_MONTHS})\b|#.* (to|from|off|of|on|in|into) (an?|any|each)\b"
)
_LOOKS_LIKE_A_VALUE = re.compile(r": *+\S|\w[@./_]\w|\bnamed\b|\bcalled\b")
# An apostrophe inside a word closes no quote.
_QUOTED = r""""[^"]*"|“[^“”]*”|`[^`]*`|\B['\u2018](?:[^'\u2018\u2019]|\b['\u2019]\b)*+['\u2019]"""
_LITERAL = re.compile(rf"[\[{{](?:.*[\]}}]|.*)|{_QUOTED}", re.S)


def extract(context: RequestContext, definition: Definition) -> tuple[dict[str, Json], list[str]]:
    """The arguments that the words give, and the parameters whose value they may state but not for certain."""
    text = context.request.text
    schemas = definition.input_schema["properties"]
    nouns = "|".join([_NOUNS, *(re.escape(name) for name in schemas if len(name) > 2)])
    # "Reverse a string" and "add two numbers" name a kind of input, and give none.
    is_general = re.search(rf"\b(an?|any|some|each|given|these|two)( \w+){{0,3}} ({nouns})s?\b", text, re.I)
    stated = _stated_values(text, nouns)
    may_hold_unquoted_text = _takes_words(definition) and (_LOOKS_LIKE_A_VALUE.search(text) or not is_general)
    if not schemas or not (stated or may_hold_unquoted_text):
        return {}, []

    if len(stated) == len(schemas) == len(definition.required) == 1:
        with suppress(ValueError, InvalidArguments):
            value, around = _lone_value(stated[0], definition, text)
            may_be_setting = is_general or _SETTING.search(around.lower())
            if isinstance(value, list | dict) or not may_be_setting:
                return Validator(definition).check({definition.required[0]: value}), []
            # A value that the function's code holds is a setting, and no argument.
            is_in_code = re.search(rf"(?<!\d){re.escape(str(value))}(?!\d)", definition.source)
            if is_in_code or "# %" in around:
                return {}, []

    if context.services.model.cheap.enabled:
        return _read_by_model(context, definition)
    context.add_step(
        "answer", "Without a model, values cannot be read from these words. Give them as arguments."
    )
    return {}, list(schemas) if stated else []


def _stated_values(text: str, nouns: str) -> list[re.Match[str] | Amount]:
    """The lists, quoted texts and numbers in the words. "Two numbers" and "to 2 decimals" state none."""
    rest = _LITERAL.sub(";", text)
    rest = re.sub(rf"\btwo( \w+)? ({nouns})s\b", ";", rest)
    amounts = [amount for amount in find_amounts(rest) if amount.after[0] not in _PRECISION]
    return [*_LITERAL.finditer(text), *amounts]


def _takes_words(definition: Definition) -> bool:
    """Whether any parameter takes something other than numbers, so that any word could be its value."""
    for schema in definition.input_schema["properties"].values():
        types = json_types(schema.get("items", schema))
        if not types or types - {"integer", "number", "null"}:
            return True
    return False


def _lone_value(stated: re.Match[str] | Amount, definition: Definition, text: str) -> tuple[Json, str]:
    """The value for the only parameter, and the words around it with # in its place.

    Raises ValueError if the value is not certain.
    """
    converter = Converter(definition, definition.required[0], text)
    if isinstance(stated, Amount):
        number = converter.value_of(stated)
        if number is None or _describes_something_else(stated, definition, text):
            raise ValueError(stated)
        return number, " ".join([stated.before, "#", *stated.after])
    if converter.has_rival_unit():
        raise ValueError(stated)
    around = f"{text[: stated.start()][-20:]}#{text[stated.end() :][:20]}"
    if stated[0].startswith(("[", "{")):
        return to_json(parse_literal(stated[0])), around
    return stated[0][1:-1], around


def _describes_something_else(amount: Amount, definition: Definition, text: str) -> bool:
    """Whether the number measures or counts a thing that the function does not speak of: "a 55-inch TV", "3 apples"."""
    word = amount.after[0].lower()
    about = f"{definition.signature} {definition.description}".lower()
    (name,) = definition.required
    has_unit = parameter_unit(name, definition.input_schema["properties"][name])
    is_spoken_of = len(word) > 2 and word.removesuffix("s") in about
    if not word.isalpha() or is_spoken_of or (has_unit and amount.unit):
        return False
    is_plural_noun = amount.unit not in (None, *KINDS) and word.endswith("s")
    return is_plural_noun or f"-{word}" in text.lower()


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


def _read_by_model(context: RequestContext, definition: Definition) -> tuple[dict[str, Json], list[str]]:
    text = context.request.text
    schemas = definition.input_schema["properties"]
    # Null is allowed everywhere, so that the model is never forced to invent a value.
    fields = {name: union([_plain(schema), {"type": "null"}]) for name, schema in schemas.items()}
    shape = {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}
    context.add_step("answer", "Reading the arguments from the request.")
    prompt = render("arguments", function=definition, text=text)
    try:
        offered = context.ask_for("arguments", prompt, 200 + len(text) // 2, read_object, shape)
    except BadReply as error:
        context.add_step("answer", str(error))
        return {}, []
    return _checked(offered, definition, text)


def _checked(
    offered: dict[str, Json], definition: Definition, text: str
) -> tuple[dict[str, Json], list[str]]:
    """Those of a model's values that the words state, and the parameters whose number it may have misread."""
    one_at_a_time = Validator(replace(definition, input_schema={**definition.input_schema, "required": []}))
    arguments: dict[str, Json] = {}
    refused = []
    for name, schema in definition.input_schema["properties"].items():
        value = offered.get(name)
        types = json_types(schema)
        if isinstance(value, str) and types:
            value = from_text(value, {} if "number" in types else schema)
        # The model may offer a parameter's own name: `text` for "count the vowels in a text".
        if value in (None, name):
            continue
        try:
            grounded = Grounding(definition, name, text).check(value, schema)
            arguments |= one_at_a_time.check({name: grounded})
        except (ValueError, InvalidArguments):
            if value != schema.get("default") and find_amounts(str(value)):
                refused.append(name)
    # A refused number was invented, unless the words hold a number that no argument accounts for.
    accounted_for = find_amounts(str(list(arguments.values())))
    if len(find_amounts(text)) > len(accounted_for):
        return arguments, refused
    return arguments, []

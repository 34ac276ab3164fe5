"""Takes a call's arguments from the words of a request: directly if that is certain, or else by a model."""

import calendar
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from functionz.definitions.arguments import Validator, from_text
from functionz.definitions.definition import Definition
from functionz.definitions.type_schemas import union
from functionz.errors import BadReply, InvalidArguments
from functionz.growth.arguments.amounts import Amount, find_amounts
from functionz.growth.arguments.conversion import Converter
from functionz.growth.arguments.grounding import Grounding
from functionz.growth.arguments.units import is_known, parameter_unit
from functionz.growth.context import RequestContext
from functionz.growth.model_replies import object_shape, read_object
from functionz.growth.prompt_templates import render
from functionz.values.json_form import Document, Json, Schema, to_json
from functionz.values.literals import parse_literal
from functionz.values.python_form import json_types

_INPUT_NOUNS = (
    "number|integer|value|string|text|word|sentence|phrase|list|name|line|date|address|point|vector|item"
)
_PRECISION_WORDS = ("decimal", "decimals", "place", "places", "significant", "dp")
_MONTHS = "|".join([*calendar.month_name[1:], *calendar.month_abbr[1:]]).lower()
# Where a value, shown as #, may be a setting or a part of a date: "multiply by #", "# off a price".
_SETTING = re.compile(
    rf"\b(add|subtract|twice|nearest|by|using|separator|delimiter|than|every|base|version|called|named|not|{_MONTHS}) #"
    rf"|# (of )?({_MONTHS})\b|#.* (to|from|off|of|on|in|into) (an?|any|each)\b"
)
# What follows a colon, an address or a file's name, or something that is named.
_LOOKS_LIKE_A_VALUE = re.compile(r": *+\S|\w[@./_]\w|\bnamed\b|\bcalled\b")
# An apostrophe inside a word closes no quote.
_QUOTED = r""""[^"]*"|“[^“”]*”|`[^`]*`|\B['\u2018](?:[^'\u2018\u2019]|\b['\u2019]\b)*+['\u2019]"""
_LITERAL = re.compile(rf"[\[{{](?:.*[\]}}]|.*)|{_QUOTED}", re.S)
_SURROUNDING_CHARS = 20
_BASE_REPLY_TOKENS = 200

_StatedValue = re.Match[str] | Amount
"""A list, an object or a quoted text in the words, or else a number."""


class Extracted(NamedTuple):
    """Holds what the words of a request give for a function's parameters."""

    arguments: dict[str, Json]
    unclear: list[str]
    """The parameters whose value the words may state, but not for certain."""


def extract_arguments(context: RequestContext, definition: Definition) -> Extracted:
    """Return the arguments that the request's words give for the function. A model is asked only if need be."""
    text = context.request.text
    parameters = list(definition.input_schema["properties"])
    nouns = "|".join([_INPUT_NOUNS, *(re.escape(name) for name in parameters if len(name) > 2)])
    is_general = _names_a_kind_of_input(text, nouns)
    stated_values = _stated_values(text, nouns)
    may_hold_unquoted_text = _takes_more_than_numbers(definition) and (
        not is_general or _LOOKS_LIKE_A_VALUE.search(text) is not None
    )
    if not parameters or not (stated_values or may_hold_unquoted_text):
        return Extracted({}, [])

    if len(stated_values) == len(parameters) == len(definition.required) == 1:
        with suppress(ValueError, InvalidArguments):
            return Extracted(_read_lone_value(stated_values[0], definition, text, is_general), [])

    if context.request.offered_arguments is not None:
        return _keep_stated(context.request.offered_arguments, definition, text)
    if context.services.model.cheap.enabled:
        return _read_by_model(context, definition)
    context.add_step(
        "answer", "Without a model, values cannot be read from these words. Give them as arguments."
    )
    return Extracted({}, unclear=parameters if stated_values else [])


def _names_a_kind_of_input(text: str, nouns: str) -> bool:
    """Return whether the words speak of inputs in general, as "reverse a string" and "add two numbers" do."""
    pattern = rf"\b(an?|any|some|each|given|these|two)( \w+){{0,3}} ({nouns})s?\b"
    return re.search(pattern, text, re.I) is not None


def _stated_values(text: str, nouns: str) -> list[_StatedValue]:
    """Return the lists, quoted texts and numbers in the words. "Two numbers" and "to 2 decimals" state none."""
    rest = _LITERAL.sub(";", text)
    rest = re.sub(rf"\btwo( \w+)? ({nouns})s\b", ";", rest)
    amounts = [amount for amount in find_amounts(rest) if amount.after[0] not in _PRECISION_WORDS]
    return [*_LITERAL.finditer(text), *amounts]


def _takes_more_than_numbers(definition: Definition) -> bool:
    """Return whether any parameter takes something other than numbers, so that any word could be its value."""
    for schema in definition.input_schema["properties"].values():
        types = json_types(schema.get("items", schema))
        if not types or types - {"integer", "number", "null"}:
            return True
    return False


# One value for one parameter, without a model


def _read_lone_value(
    stated: _StatedValue, definition: Definition, text: str, is_general: bool
) -> dict[str, Json]:
    """Return the value as the only argument, or no argument if it is surely a setting of the function.

    Raises ValueError or InvalidArguments if it is not certain which.
    """
    (parameter,) = definition.required
    converter = Converter(definition, parameter, text)
    value: Json
    if isinstance(stated, Amount):
        value = converter.value_of(stated)
        if value is None or _describes_something_else(stated, definition, text):
            raise ValueError(stated)
        surroundings = " ".join([stated.before, "#", *stated.after])
    else:
        if converter.has_rival_unit():
            raise ValueError(stated)
        value = _literal_value(stated[0])
        before = text[: stated.start()]
        after = text[stated.end() :]
        surroundings = f"{before[-_SURROUNDING_CHARS:]}#{after[:_SURROUNDING_CHARS]}"

    may_be_setting = is_general or _SETTING.search(surroundings.lower()) is not None
    if isinstance(value, list | dict) or not may_be_setting:
        return Validator(definition).check({parameter: value})
    # A value that the function's code holds is a setting, and no argument. So is a percentage here.
    is_in_code = re.search(rf"(?<!\d){re.escape(str(value))}(?!\d)", definition.source) is not None
    if is_in_code or "# %" in surroundings:
        return {}
    raise ValueError(stated)


def _literal_value(literal: str) -> Json:
    """Return the value of a list, an object or a quoted text."""
    if literal.startswith(("[", "{")):
        return to_json(parse_literal(literal))
    return literal[1:-1]


def _describes_something_else(amount: Amount, definition: Definition, text: str) -> bool:
    """Return whether the number measures or counts what the function does not mention: "a 55-inch TV", "3 apples"."""
    (parameter,) = definition.required
    parameter_has_unit = bool(parameter_unit(parameter, definition.input_schema["properties"][parameter]))
    next_word = amount.after[0].lower()
    about_function = f"{definition.signature} {definition.description}".lower()
    is_mentioned = len(next_word) > 2 and next_word.removesuffix("s") in about_function
    if not next_word.isalpha() or is_mentioned or (parameter_has_unit and amount.unit):
        return False
    has_unknown_unit = amount.unit is not None and not is_known(amount.unit)
    is_plural_noun = has_unknown_unit and next_word.endswith("s")
    is_hyphenated = f"-{next_word}" in text.lower()
    return is_plural_noun or is_hyphenated


# Any other values, by a model


def _read_by_model(context: RequestContext, definition: Definition) -> Extracted:
    text = context.request.text
    # Null is allowed everywhere, so that the model is never forced to invent a value.
    nullable_schemas = {
        name: union([_simplified(schema), {"type": "null"}])
        for name, schema in definition.input_schema["properties"].items()
    }
    context.add_step("answer", "Reading the arguments from the request.")
    try:
        offered = context.ask_and_parse(
            "arguments",
            render("arguments", function=definition, text=text),
            # The reply may repeat most of the words.
            max_tokens=_BASE_REPLY_TOKENS + len(text) // 2,
            parse=read_object,
            shape=object_shape(nullable_schemas),
        )
    except BadReply as error:
        context.add_step("answer", str(error))
        return Extracted({}, [])
    context.request.offered_arguments = offered
    return _keep_stated(offered, definition, text)


def _simplified(schema: Any) -> Any:
    """Return a JSON Schema with only the keywords that every model's grammar knows. It may also be a boolean."""
    if not isinstance(schema, dict):
        return schema
    simplified = {}
    for keyword in ("type", "enum", "required", "minItems", "maxItems"):
        if keyword in schema:
            simplified[keyword] = schema[keyword]
    for keyword in ("items", "additionalProperties"):
        if keyword in schema:
            simplified[keyword] = _simplified(schema[keyword])
    for keyword in ("anyOf", "prefixItems"):
        if keyword in schema:
            simplified[keyword] = [_simplified(part) for part in schema[keyword]]
    if "properties" in schema:
        simplified["properties"] = {name: _simplified(part) for name, part in schema["properties"].items()}
    return simplified


def _keep_stated(offered: Document, definition: Definition, text: str) -> Extracted:
    """Keep those of a model's values that the words state. A number that it may have misread is unclear."""
    # With no parameter required, the values can be checked one at a time.
    validator = Validator(replace(definition, input_schema={**definition.input_schema, "required": []}))
    arguments: dict[str, Json] = {}
    refused_numbers = []
    for name, schema in definition.input_schema["properties"].items():
        value = _parsed_if_quoted(offered.get(name), schema)
        # The model may offer a parameter's own name: `text` for "count the vowels in a text".
        if value is None or value == name:
            continue
        try:
            grounded = Grounding(definition, name, text).check(value, schema)
            arguments |= validator.check({name: grounded})
        except (ValueError, InvalidArguments):
            if value != schema.get("default") and find_amounts(str(value)):
                refused_numbers.append(name)

    # A refused number was invented, unless the words hold a number that no argument accounts for.
    accounted_for = find_amounts(str(list(arguments.values())))
    if len(find_amounts(text)) > len(accounted_for):
        return Extracted(arguments, unclear=refused_numbers)
    return Extracted(arguments, unclear=[])


def _parsed_if_quoted(value: Json, schema: Schema) -> Json:
    """Read a value that the model gave as text, such as "5", where the parameter takes a number or no text."""
    types = json_types(schema)
    if not isinstance(value, str) or not types:
        return value
    # With an empty schema it is read as a literal, even if the parameter also takes text.
    parsing_schema = {} if "number" in types else schema
    try:
        return from_text(value, parsing_schema)
    except InvalidArguments:
        return value

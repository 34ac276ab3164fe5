"""Takes a call's arguments from the words of a request. A value that is not in the words is never used."""

import re
from contextlib import suppress

from functionz.errors import BadReply, InvalidArguments
from functionz.growth.prompting import render
from functionz.growth.replies import read_object
from functionz.growth.work import Work
from functionz.spec.arguments import Validator, from_text
from functionz.spec.definition import Definition
from functionz.spec.examples import same
from functionz.spec.literals import parse_literal
from functionz.spec.restore import TYPE, json_types
from functionz.spec.values import Json, to_json

# A number that stands alone: not the 256 of SHA-256, the 2 of "base-2", or the 2 of "to 2 decimals".
_NUMBER = re.compile(
    r"(?<![\w.,/:+-])(?<!base )[-+\u2212]?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?(?:e[-+]?\d+)?"
    r"(?![.,/:-]?\d|-[a-z]|s\b| ?(?:decimal|place|significant|dp\b))",
    re.I,
)
_QUOTED = re.compile(r""""([^"]*)"|“([^”]*)”|`([^`]*)`|(?<!\w)['\u2018](.*?)['\u2019](?!\w)""")
_BRACKETED = re.compile(r"\[.*\]|\{.*\}", re.S)
_GENERIC = (
    "number|integer|value|string|text|word|sentence|phrase|list|name|line|date|address|point|vector|item"
)
_NUMBER_WORD = re.compile(
    r"\b(zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|twenty|thirty|forty|"
    r"fifty|sixty|seventy|eighty|ninety|hundred|thousand|million|dozen|half)\b"
    rf"(?!( \w+)? ({_GENERIC}|place|decimal))",
    re.I,
)
_LOOKS_LIKE_A_VALUE = re.compile(r": *\S|\w[@./_]\w|\d{4}|\bnamed\b|\bcalled\b")


def _numbers(text: str) -> list[Json]:
    found = (match[0].replace(",", "").replace("\u2212", "-") for match in _NUMBER.finditer(text[:1000]))
    return [to_json(int(number) if number.lstrip("+-").isdecimal() else float(number)) for number in found]


def _plain_values(text: str) -> list[Json] | None:
    """The values that are written as literals, or None if one of them cannot be read."""
    values: list[Json] = []
    if bracketed := _BRACKETED.search(text):
        try:
            values.append(to_json(parse_literal(bracketed[0])))
        except ValueError:
            return None
        text = _BRACKETED.sub(" ", text)
    values += [match[match.lastindex or 0] for match in _QUOTED.finditer(text)]
    return values + _numbers(_QUOTED.sub(" ", text))


def _may_hold_values(text: str, definition: Definition) -> bool:
    schemas = definition.input_schema["properties"]
    types = {kind for schema in schemas.values() for kind in json_types(schema) or ("any",)}
    if _plain_values(text) != [] or (types & {"integer", "number", "any"} and _NUMBER_WORD.search(text)):
        return True
    if types <= {"integer", "number", "null"}:
        return bool(re.search(r"(?<![\w-])\d+[,/:]\d", text))
    if _LOOKS_LIKE_A_VALUE.search(text) or re.search(r"\d,\d", text):
        return True
    items = {kind for schema in schemas.values() for kind in json_types(schema.get("items", {}))}
    if not (types | items) & {"string", "any", "boolean"}:
        return False
    # Any word could be a text argument, unless the request speaks of its input in general: "a string".
    nouns = "|".join([_GENERIC, *(re.escape(name) for name in schemas if len(name) > 2)])
    return not re.search(rf"\b(an?|any|some|each|given|these|two)( [\w-]+){{0,3}} ({nouns})s?\b", text, re.I)


def _only_reading(text: str, definition: Definition) -> dict[str, Json] | None:
    """One parameter and one literal: there is nothing for a model to decide."""
    values = _plain_values(text) or []
    if len(values) != 1 or len(definition.parameters) != 1 or len(definition.required) != 1:
        return None
    # In "multiply a number by 3" the 3 describes the function, and is not its argument.
    generic = re.search(rf"\b(an?|any|each|every)( [\w-]+)? ({_GENERIC})\b", text, re.I)
    if generic and not isinstance(values[0], list | dict):
        return None
    with suppress(InvalidArguments):
        return Validator(definition).check({definition.required[0]: values[0]})
    return None


def _is_stated(value: Json, text: str) -> bool:
    if isinstance(value, bool):
        return True
    if isinstance(value, list | dict):
        parts = list(value.values()) if isinstance(value, dict) else value
        return (
            all(_is_stated(part, text) for part in parts)
            if parts
            else bool(re.search(r"\[\s*]|\{\s*}", text))
        )
    if isinstance(value, str):
        return bool(value) and value.casefold() in text.casefold()
    if value is None:
        return False
    digits = [float(number) for number in re.findall(r"\d+(?:\.\d+)?", text)] if "," in text else []
    stated = [*_numbers(text), *digits]
    # "15%" may be wanted as 0.15, and a number that is spelt out cannot be checked.
    stated += [number / 100 for number in stated if number and abs(number) < 1e6] if "%" in text else []
    return any(same(value, number) for number in stated) or bool(_NUMBER_WORD.search(text))


def extract(work: Work, definition: Definition) -> dict[str, Json]:
    text, schemas = work.request.text, definition.input_schema["properties"]
    if not schemas or not _may_hold_values(text, definition):
        return {}
    if (only := _only_reading(text, definition)) is not None:
        return only
    if not work.means.model.enabled:
        return {}
    work.say("answer", "Reading the arguments from the request.")
    try:
        offered = work.ask_for(
            "arguments", render("arguments", function=definition, text=text), 200, read_object
        )
    except BadReply as error:
        work.say("answer", str(error))
        return {}
    arguments = {}
    for name in schemas.keys() & offered.keys():
        value, schema = offered[name], schemas[name]
        value = from_text(value, schema) if isinstance(value, str) and json_types(schema) else value
        # A date is rewritten in ISO form, so only its year can be looked for.
        is_date = isinstance(value, str) and schema.get(TYPE) in ("date", "datetime")
        # The model may offer a parameter's own name: `text` for "count the vowels in a text".
        if value != name and _is_stated(value[:4] if is_date else value, text):
            arguments[name] = value
    return {name: arguments[name] for name in schemas if name in arguments}

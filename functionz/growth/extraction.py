"""Takes a call's arguments from the words of a request. A value that is not in the words is never used."""

import ast
import re
from contextlib import suppress

from functionz.errors import BadReply, InvalidArguments
from functionz.growth.prompting import render
from functionz.growth.replies import read_object
from functionz.growth.stated import GENERIC, Literal, as_stated, literals
from functionz.growth.work import Work
from functionz.spec.arguments import Validator, from_text
from functionz.spec.definition import Definition
from functionz.spec.examples import same
from functionz.spec.restore import TYPE, json_types
from functionz.spec.values import Json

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
            with suppress(InvalidArguments):
                return Validator(definition).check({definition.required[0]: found[0].value})
        elif _is_built_in(found[0], definition):
            return {}
    if not work.means.model.enabled:
        work.say("answer", "Without a model, values cannot be read from these words. Give them as arguments.")
        return {}
    return _read_by_model(work, definition)


def _read_by_model(work: Work, definition: Definition) -> dict[str, Json]:
    text, arguments = work.request.text, {}
    work.say("answer", "Reading the arguments from the request.")
    try:
        offered = work.ask_for(
            "arguments", render("arguments", function=definition, text=text), 200, read_object
        )
    except BadReply as error:
        work.say("answer", str(error))
        return {}
    for name, schema in definition.input_schema["properties"].items():
        value = offered.get(name)
        value = from_text(value, schema) if isinstance(value, str) and json_types(schema) else value
        # The model may offer a parameter's own name: `text` for "count the vowels in a text".
        if value != name:
            with suppress(ValueError):
                arguments[name] = as_stated(value, text, schema.get(TYPE) in ("date", "datetime"))
    return arguments

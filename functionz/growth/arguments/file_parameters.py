"""Pairs a request's files with parameters: those of a stored function, or new ones that are named after the words."""

import re
from collections.abc import Container, Sequence
from pathlib import PurePath

from functionz.definitions.definition import Definition
from functionz.values.json_form import Json, Schema
from functionz.values.python_form import json_types

# What follows one of these is a thing that the request is about, as in "match the payments to these invoices".
_NAMED_THING = re.compile(
    r"\b(?:the|these|those|this|my|our|with|and|against|from|to|of)\s+(?=([a-z]{3,})\b)"
)
_WORDS_FOR_NO_THING = {
    "the",
    "these",
    "those",
    "this",
    "our",
    "two",
    "three",
    "both",
    "file",
    "files",
    "each",
}
_ORDINALS = ("first", "second", "third", "fourth", "fifth")


def place_files(definition: Definition, file_names: Sequence[str], taken: Container[str]) -> dict[str, Json]:
    """Give each file a free parameter that takes text: one that is named like it, or else the next."""
    properties = definition.input_schema["properties"]
    free = [name for name, schema in properties.items() if name not in taken and _takes_text(schema)]
    file_of: dict[str, Json] = {}
    unplaced = []
    for file_name in file_names:
        alike = [name for name in free if _words_of(name) & _stem_words(file_name)]
        if len(file_names) > 1 and len(alike) == 1:
            file_of[alike[0]] = file_name
            free.remove(alike[0])
        else:
            unplaced.append(file_name)
    file_of.update(zip(free, unplaced, strict=False))
    return {name: file_of[name] for name in properties if name in file_of}


def name_path_parameters(file_names: Sequence[str], text: str, taken: Container[str]) -> dict[str, Json]:
    """Make up a parameter for each file, in their order: `path` for a single file, and else such as `orders_path`."""
    if len(file_names) == 1 and "path" not in taken:
        return {"path": file_names[0]}
    words = re.findall(r"[a-z]+", text.lower())
    things = [word for word in _NAMED_THING.findall(text.lower()) if word not in _WORDS_FOR_NO_THING]

    file_of: dict[str, Json] = {}
    for position, file_name in enumerate(file_names):
        stem_words = _stem_words(file_name)
        # A word that the file's name shares with the request is surest. Failing that, the request may name one
        # thing for each file.
        options = [word for word in words if word.removesuffix("s") in stem_words]
        if len(things) == len(file_names):
            options.append(things[position])
        options += [*_ORDINALS[position : position + 1], f"file_{position + 1}", f"other_file_{position + 1}"]
        names = [f"{option}_path" for option in options]
        file_of[next((name for name in names if name not in file_of and name not in taken), names[-1])] = (
            file_name
        )
    return file_of


def _takes_text(schema: Schema) -> bool:
    types = json_types(schema)
    return not types or "string" in types


def _stem_words(file_name: str) -> set[str]:
    return _words_of(PurePath(file_name).stem)


def _words_of(name: str) -> set[str]:
    """Return the words of a name in the singular, without those that every file's name might have."""
    words = {word.removesuffix("s") for word in re.findall(r"[a-z]{3,}", name.lower())}
    return words - {"path", "file", "the", "and"}

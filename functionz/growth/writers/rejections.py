"""Tells a writer why a reviewer rejected earlier drafts, and keeps it from offering the same code again."""

import ast
from collections.abc import Sequence
from dataclasses import replace

from functionz.definitions.definition import Definition
from functionz.growth.requirements import Requirements
from functionz.store.versions import StoredVersion
from functionz.values.display import shorten
from functionz.versions.lifecycle import RETIRED_NOTE

_NOTE_CHARS = 500


def with_rejections(requirements: Requirements, rejected: Sequence[StoredVersion]) -> Requirements:
    """Return the requirements with the reviewers' notes, and an objection to the code that each note was about.

    A draft that was rejected without a note, or because its function was retired, has no effect.
    """
    notes_by_code = {}
    for version in rejected:
        if version.note and version.note != RETIRED_NOTE:
            notes_by_code[normalised_code(version.definition)] = shorten(version.note, _NOTE_CHARS)

    def objection(definition: Definition) -> str | None:
        note = notes_by_code.get(normalised_code(definition))
        if note:
            return f"A reviewer has rejected this very code: {note}"
        return requirements.objection(definition)

    distinct_notes = dict.fromkeys(notes_by_code.values())
    facts = [f"A reviewer requires this: {note}" for note in distinct_notes]
    return replace(requirements, facts=[*requirements.facts, *facts], objection=objection)


def normalised_code(definition: Definition) -> str:
    """Return a text that is equal for sources that differ only in layout, comments, docstrings and `def` names."""
    tree = ast.parse(definition.source)
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            node.name = ""
            if ast.get_docstring(node) is not None:
                node.body = node.body[1:]
    return ast.dump(tree)

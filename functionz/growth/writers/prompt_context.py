"""What a writer is told beyond the words: about files, grants, and earlier tries that were rejected."""

import ast
from collections.abc import Sequence
from dataclasses import replace

from functionz.catalog.dependencies import Trial
from functionz.definitions.definition import Definition, define
from functionz.errors import InvalidArguments
from functionz.growth.checks.candidate_tests import Requirements
from functionz.growth.context import RequestContext
from functionz.store import requests, versions
from functionz.store.versions import StoredVersion
from functionz.values.display import brief, shorten
from functionz.values.examples import Example
from functionz.values.json_form import dumps
from functionz.versions.lifecycle import RETIRED_NOTE

_SHOWN_NOTES = 3
_SHOWN_RESPONSES = 2
# It runs in the sandbox, so that the host parses nobody's file.
_GLANCE = """
import functionz.tables

def glance_at_file(path: str):
    if path.lower().endswith((".csv", ".tsv", ".xlsx")):
        try:
            rows = functionz.read_table(path)
        except functionz.tables.OptionNeeded as error:
            raise ValueError(error.problem) from None
        gaps = [name for name in (rows or [{}])[0] if any(row[name] is None for row in rows)]
        return {"rows": rows[:3], "gaps": gaps}
    with open(path, "rb") as file:
        data = file.read()
    try:
        return {"lines": functionz.tables.decode(data)[:600].splitlines()[:8]}
    except ValueError:
        return {}
"""


def need_of(context: RequestContext, fingerprint: str) -> Requirements:
    request = context.request
    need = _with_grants(
        context, _with_files(context, Requirements(request.text, request.examples, request.arguments))
    )
    with context.services.database.snapshot() as connection:
        found = (
            versions.find(connection, one)
            for one in requests.rejected_for(connection, fingerprint, _SHOWN_NOTES)
        )
        return with_rejections(
            need, [version for version in found if version and context.caller.sees(version.name)]
        )


def essence(definition: Definition) -> str:
    """The same for two sources that differ only in layout, comments and docstrings."""
    tree = ast.parse(definition.source)
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            node.name = ""
            node.body = node.body[ast.get_docstring(node) is not None :]
    return ast.dump(tree)


def with_rejections(need: Requirements, rejected: Sequence[StoredVersion]) -> Requirements:
    """A reviewer's note steers the writer, and the code that it was about is not offered again."""
    noted = [(version, version.note) for version in rejected if version.note != RETIRED_NOTE]
    notes = {essence(version.definition): shorten(note, 500) for version, note in noted if note}

    def objection(definition: Definition) -> str | None:
        note = notes.get(essence(definition))
        return f"A reviewer has rejected this very code: {note}" if note else need.objection(definition)

    facts = [f"A reviewer requires this: {note}" for note in dict.fromkeys(notes.values())]
    return replace(need, facts=[*need.facts, *facts], objection=objection)


def _with_files(context: RequestContext, need: Requirements) -> Requirements:
    names = list(context.bench.files)
    if not names:
        return need
    arguments = dict(need.arguments or {})
    unplaced = [name for name in names if name not in arguments.values()]
    parameters = {f"path_{n}" if len(unplaced) > 1 else "path": name for n, name in enumerate(unplaced, 1)}
    facts, has_table, glance = [], False, Trial(define(_GLANCE))
    for name in names:
        seen = context.bench.run(glance, Example([name]))
        if seen.error:
            raise InvalidArguments(
                f"{name} cannot be read: {str(seen.error).partition('failed: ')[2] or seen.error}"
            )
        parameter = next(key for key, value in {**arguments, **parameters}.items() if value == name)
        if "rows" in seen.actual:
            has_table = True
            facts += [f"functionz.read_table({parameter}) gives these rows, and more:"]
            facts += [brief(row, 400) for row in seen.actual["rows"]]
            facts += [f"In some rows {column!r} is None." for column in seen.actual["gaps"]]
        else:
            lines = seen.actual.get("lines")
            facts += [
                f"{parameter} is the path of {name}, " + ("which begins:" if lines else "a binary file.")
            ]
            facts += lines or []

    def objection(definition: Definition) -> str | None:
        unread = has_table and "read_table" not in definition.source
        return "Read the file with functionz.read_table, which copes with untidy files." if unread else None

    if need.examples:
        return replace(
            need,
            facts=facts,
            objection=objection,
            inputs=[replace(need.examples[0], result=None)],
            reads_table=has_table,
        )
    inputs = [Example(unplaced, arguments)]
    return replace(
        need,
        arguments=parameters | arguments,
        inputs=inputs,
        facts=facts,
        objection=objection,
        reads_table=has_table,
    )


def _with_grants(context: RequestContext, need: Requirements) -> Requirements:
    request = context.request
    if not request.network and not request.secrets:
        return need
    facts = [f"It may connect to {', '.join(request.network)}. Use urllib.request."] * bool(request.network)
    for url, body in list(request.responses.items())[:_SHOWN_RESPONSES]:
        facts.append(f"{url} answers: {shorten(body if isinstance(body, str) else dumps(body), 500)}")
    facts += [f'It must use functionz.secret("{name}").' for name in request.secrets]

    def objection(definition: Definition) -> str | None:
        """A supplied response is given with or without a key, so no test would show this."""
        unused = next((name for name in request.secrets if name not in definition.source), None)
        return f'It does not use functionz.secret("{unused}").' if unused else need.objection(definition)

    options = {"network": request.network, "secrets": request.secrets, "responses": request.responses}
    return replace(need, facts=[*need.facts, *facts], options=options, objection=objection)

"""Works out a request's requirements: its words and examples, and what a writer must know of its files and grants."""

import ast
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from functionz.catalog.dependencies import Trial
from functionz.definitions.definition import Definition
from functionz.definitions.reader import define
from functionz.errors import InvalidArguments
from functionz.growth.arguments.file_parameters import name_path_parameters, place_files
from functionz.growth.checks.evidence import is_page_long
from functionz.growth.context import RequestContext
from functionz.growth.requirements import Requirements
from functionz.records.requests import Request
from functionz.store import requests, versions
from functionz.store.versions import StoredVersion
from functionz.values.display import brief, shorten
from functionz.values.examples import Example
from functionz.values.json_form import Document, dumps
from functionz.versions.lifecycle import reviewers_note

_SHOWN_REJECTIONS = 3
_MAX_EARLIER_TRIES = 16
_SHOWN_RESPONSES = 2
_RESPONSE_CHARS = 500
_ROW_CHARS = 400
# It runs in the sandbox, so that the host parses nobody's file.
_GLANCE_SOURCE = """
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


def requirements_for_request(context: RequestContext, fingerprint: str) -> Requirements:
    """Return what the request's function must do. Raises InvalidArguments if one of its files cannot be read."""
    request = context.request
    requirements = Requirements(request.text, request.examples, arguments=request.arguments)
    words_may_hold_call = request.arguments is None and not is_page_long(request.text)
    # One more thing to do would cost the embedded model its attention.
    if words_may_hold_call and context.services.model.is_at_provider:
        requirements = replace(requirements, asks_for_arguments=True)
    if request.follows:
        requirements = _with_reply(context, requirements)
    if context.bench.files:
        requirements = with_files(context, requirements)
    if request.network or request.secrets:
        requirements = _with_grants(request, requirements)
    return with_rejections(requirements, _rejected_drafts(context, fingerprint))


def _with_reply(context: RequestContext, requirements: Requirements) -> Requirements:
    """Add what a reply has said, which outranks the earlier examples, and the code that was written before it."""
    request = context.request
    with context.services.database.connect() as connection:
        earlier = requests.get(connection, str(request.follows))
    if earlier.transcript and earlier.question and earlier.question.version is None:
        requirements = replace(requirements, facts=[f"The requester was asked: {earlier.question.text}"])
    if earlier.missing:
        # The arguments are only some of the parameters.
        requirements = replace(requirements, arguments=None)
    if not request.corrections:
        return replace(
            requirements, is_confirmed=request.settles_question, earlier_tries=earlier_tries(context)
        )
    return replace(
        requirements,
        examples=request.answers,
        older_examples=[example for example in request.examples if example not in request.answers],
        changes=request.corrections,
        shows_change=any(answer not in earlier.shown_results for answer in request.answers),
    )


def earlier_tries(context: RequestContext) -> list[str]:
    """Return the code that the model wrote for the requests that this one follows, since the last words changed."""
    replies: list[str] = []
    with context.services.database.snapshot() as connection:
        for earlier in requests.with_those_it_follows(connection, context.request.follows):
            calls = requests.model_calls_of(connection, earlier.id)
            replies += [call.reply for call in calls if call.purpose == "code"]
            if earlier.note or len(replies) >= _MAX_EARLIER_TRIES:
                break
    return replies


def _rejected_drafts(context: RequestContext, fingerprint: str) -> list[StoredVersion]:
    """Return the latest rejected drafts for the same request that the requester may see."""
    with context.services.database.snapshot() as connection:
        references = requests.rejected_for(connection, fingerprint, _SHOWN_REJECTIONS)
        found = [versions.find(connection, reference) for reference in references]
    return [version for version in found if version and context.caller.sees(version.name)]


# Files


def with_files(context: RequestContext, requirements: Requirements) -> Requirements:
    """Add how each file begins, and a call on the files for which the code must give a result."""
    arguments = dict(requirements.arguments or {})
    unplaced_files = [name for name in context.bench.files if name not in arguments.values()]
    if requirements.base:
        path_arguments = place_files(requirements.base, unplaced_files, arguments)
    else:
        path_arguments = name_path_parameters(unplaced_files, requirements.text, taken=arguments)
    parameter_of = {
        value: name for name, value in (arguments | path_arguments).items() if isinstance(value, str)
    }

    glance_function = Trial(define(_GLANCE_SOURCE))
    facts = list(requirements.facts)
    has_table = False
    for file_name in context.bench.files:
        glance = _glance_at(context, glance_function, file_name)
        parameter = parameter_of.get(file_name, "path")
        if "rows" in glance:
            has_table = True
            facts += _table_facts(parameter, glance)
        else:
            facts += _other_file_facts(parameter, file_name, glance.get("lines"))

    requirements = replace(requirements, facts=facts, reads_table=has_table)
    if has_table and not requirements.base:
        requirements = replace(requirements, objection=_objection_unless_read_table_is_used)
    if requirements.examples:
        # The examples already show where the files go.
        return replace(
            requirements,
            real_inputs=[Example(requirements.examples[0].args, requirements.examples[0].kwargs)],
        )
    if requirements.base:
        return replace(requirements, real_inputs=[Example(kwargs=path_arguments | arguments)])
    call = Example(args=[*unplaced_files], kwargs=arguments)
    return replace(requirements, arguments=path_arguments | arguments, real_inputs=[call])


def _glance_at(context: RequestContext, glance_function: Trial, file_name: str) -> Document:
    attempt = context.bench.run(glance_function, Example([file_name]))
    if attempt.error:
        # What comes before this names the glancing function, of which the requester knows nothing.
        _, _, cause = str(attempt.error).partition("failed: ")
        raise InvalidArguments(f"{file_name} cannot be read: {cause or attempt.error}")
    return cast(Document, attempt.actual)


def _table_facts(parameter: str, glance: Document) -> list[str]:
    facts = [f"functionz.read_table({parameter}) gives these rows, and more:"]
    facts += [brief(row, _ROW_CHARS) for row in glance["rows"]]
    facts += [f"In some rows {column!r} is None." for column in glance["gaps"]]
    return facts


def _other_file_facts(parameter: str, file_name: str, first_lines: list[str] | None) -> list[str]:
    if not first_lines:
        return [f"{parameter} is the path of {file_name}, a binary file."]
    return [f"{parameter} is the path of {file_name}, which begins:", *first_lines]


def _objection_unless_read_table_is_used(definition: Definition) -> str | None:
    if "read_table" in definition.source:
        return None
    return "Read the file with functionz.read_table, which copes with untidy files."


# Grants


def _with_grants(request: Request, requirements: Requirements) -> Requirements:
    """Add the hosts, mock responses and secrets that the requester has named."""
    facts = list(requirements.facts)
    if request.network:
        facts.append(f"It may connect to {', '.join(request.network)}. Use urllib.request.")
    for url, body in list(request.responses.items())[:_SHOWN_RESPONSES]:
        body_text = body if isinstance(body, str) else dumps(body)
        facts.append(f"{url} answers: {shorten(body_text, _RESPONSE_CHARS)}")
    for secret_name in request.secrets:
        facts.append(f'It must use functionz.secret("{secret_name}").')

    def objection(definition: Definition) -> str | None:
        # A mock response is given with or without the secret, so no test would show that it is missing.
        for secret_name in request.secrets:
            if secret_name not in definition.source:
                return f'It does not use functionz.secret("{secret_name}").'
        return requirements.objection(definition)

    options = {"network": request.network, "secrets": request.secrets, "responses": request.responses}
    return replace(requirements, facts=facts, options=options, objection=objection)


# A writer is told why a reviewer rejected earlier drafts, and is kept from offering the same code again.

_NOTE_CHARS = 500


def with_rejections(requirements: Requirements, rejected: Sequence[StoredVersion]) -> Requirements:
    """Return the requirements with the reviewers' notes, and an objection to the code that each note was about.

    A draft that was rejected without a note, or not by a reviewer, has no effect.
    """
    notes_by_code = {}
    for version in rejected:
        note = reviewers_note(version)
        if note:
            notes_by_code[normalised_code(version.definition)] = shorten(note, _NOTE_CHARS)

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

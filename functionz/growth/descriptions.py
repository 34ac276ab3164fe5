"""Has the model describe a function, and drafts a version with the same code and that description."""

from functionz.catalog.lookup import look_up
from functionz.definitions.definition import Definition
from functionz.definitions.names import Reference
from functionz.definitions.reader import define
from functionz.growth.context import RequestContext
from functionz.growth.model_replies import without_thinking
from functionz.growth.outcomes import save_outcome
from functionz.growth.prompt_templates import render
from functionz.growth.reuse.matches import Match
from functionz.store.versions import Origin
from functionz.values.display import shorten
from functionz.versions import lifecycle

_SHOWN_SOURCE_CHARS = 4000
_SHOWN_EXAMPLES = 2
_REPLY_TOKENS = 80
_DESCRIPTION_CHARS = 300


def describe(context: RequestContext) -> None:
    """Store a described draft of the version that the request targets. The description is the request's result."""
    with context.services.database.connect() as connection:
        version = look_up(connection, context.caller, Reference.parse(str(context.request.target)))
    context.add_step("write", f"Describing {version.reference}.")
    original = version.definition
    description = _ask_for_description(context, original)

    described = define(original.source, original.options() | {"description": description})
    origin = Origin(
        request_id=context.request.id,
        model=context.request.model,
        evidence=version.origin.evidence,
        tested_with=version.origin.tested_with,
        based_on=version.number,
    )
    with context.services.engine.catalog_change() as connection:
        number = lifecycle.draft(connection, context.caller, described, origin)
        draft = look_up(connection, context.caller, Reference(version.name, number))
        match = Match(draft, attempts=[], evidence="none", is_verified=False)
        served_request = save_outcome(connection, context, match, "generated")
    context.request = served_request
    context.request.result = description
    context.add_step("store", f"Stored {draft.reference} as a draft.")


def _ask_for_description(context: RequestContext, definition: Definition) -> str:
    prompt = render(
        "describe",
        source=shorten(definition.source.strip(), _SHOWN_SOURCE_CHARS),
        examples=definition.examples[:_SHOWN_EXAMPLES],
    )
    return context.ask_and_parse(
        "description", prompt, max_tokens=_REPLY_TOKENS, parse=_read_sentence, reads_lines=True
    )


def _read_sentence(reply: str) -> str:
    first_line, _, _ = without_thinking(reply).strip().partition("\n")
    sentence = first_line.strip(' "')
    looks_like_code = sentence.startswith(("`", "def "))
    if len(sentence.split()) < 2 or looks_like_code:
        raise ValueError("The reply is not a sentence.")
    return shorten(sentence, _DESCRIPTION_CHARS)

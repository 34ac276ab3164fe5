"""Proposes a description for a function that has none."""

from functionz.catalog.lookup import look_up
from functionz.definitions.definition import define
from functionz.definitions.names import Reference
from functionz.growth.context import RequestContext
from functionz.growth.drafts import save_served
from functionz.growth.prompt_templates import render
from functionz.growth.replies import without_thinking
from functionz.growth.reuse.matches import Match
from functionz.store.versions import Origin
from functionz.values.display import shorten
from functionz.versions import lifecycle

_SOURCE_CHARS = 4000


def _read_sentence(reply: str) -> str:
    sentence = without_thinking(reply).strip().partition("\n")[0].strip(' "')
    if len(sentence.split()) < 2 or sentence.startswith(("`", "def ")):
        raise ValueError("The reply is not a sentence.")
    return shorten(sentence, 300)


def describe(context: RequestContext) -> None:
    with context.services.database.connect() as connection:
        version = look_up(connection, context.caller, Reference.parse(str(context.request.target)))
    old = version.definition
    context.add_step("write", f"Describing {version.reference}.")
    prompt = render("describe", source=shorten(old.source.strip(), _SOURCE_CHARS), examples=old.examples[:2])
    description = context.ask_for("description", prompt, 80, _read_sentence)
    definition = define(old.source, old.options() | {"description": description})
    origin = Origin(
        context.request.id,
        context.request.model,
        version.origin.evidence,
        version.origin.tested_with,
        version.number,
    )
    with context.services.engine.catalog_change() as connection:
        number = lifecycle.draft(connection, context.caller, definition, origin)
        draft = look_up(connection, context.caller, Reference(version.name, number))
        served = save_served(connection, context, Match(draft, [], "none", verified=False), "generated")
    context.request = served
    served.result = description
    context.add_step("store", f"Stored {draft.reference} as a draft.")

"""Proposes a description for a function that has none."""

from functionz.catalog import changes
from functionz.catalog.functions import look_up
from functionz.growth.prompting import render
from functionz.growth.replies import without_thinking
from functionz.growth.reuse import Match
from functionz.growth.serving import save_served
from functionz.growth.work import Work
from functionz.spec.definition import define
from functionz.spec.names import Reference
from functionz.spec.values import shorten
from functionz.store.versions import Origin

_SOURCE_CHARS = 4000


def _read_sentence(reply: str) -> str:
    sentence = without_thinking(reply).strip().partition("\n")[0].strip(' "')
    if len(sentence.split()) < 2 or sentence.startswith(("`", "def ")):
        raise ValueError("The reply is not a sentence.")
    return shorten(sentence, 300)


def describe(work: Work) -> None:
    with work.means.database.connect() as connection:
        version = look_up(connection, work.caller, Reference.parse(str(work.request.target)))
    old = version.definition
    work.say("write", f"Describing {version.reference}.")
    prompt = render("describe", source=shorten(old.source.strip(), _SOURCE_CHARS), examples=old.examples[:2])
    description = work.ask_for("description", prompt, 80, _read_sentence)
    definition = define(old.source, old.options() | {"description": description})
    origin = Origin(
        work.request.id,
        work.request.model,
        version.origin.evidence,
        version.origin.tested_with,
        version.number,
    )
    with work.means.engine.changing() as connection:
        number = changes.draft(connection, work.caller, definition, origin)
        draft = look_up(connection, work.caller, Reference(version.name, number))
        served = save_served(connection, work, Match(draft, [], "none", verified=False), "generated")
    work.request = served
    served.result = description
    work.say("store", f"Stored {draft.reference} as a draft.")

"""Has the model judge whether a function with grants or a high risk serves. Such a function may not be tried."""

from collections.abc import Sequence

from functionz.definitions.definition import Definition
from functionz.errors import BadReply
from functionz.growth.context import RequestContext
from functionz.growth.model_replies import read_object
from functionz.growth.prompt_templates import render
from functionz.growth.reuse.matches import Match
from functionz.growth.reuse.nominees import accepts_arguments, find_related
from functionz.records.requests import Request
from functionz.store.versions import StoredVersion

# A small model says yes to most of what it is shown, so it is shown only what is close.
_CLOSE_SCORE = 0.5
_REPLY_TOKENS = 60


def match_by_judgement(context: RequestContext, nominees: Sequence[StoredVersion]) -> Match | None:
    """Return the function that the model says serves the request, if any. Such a match is never verified."""
    request = context.request
    if not context.services.model.cheap.enabled:
        return None
    # The search below loads the embedder, which a small library otherwise does without.
    if not any(_needs_judgement(version.definition, request) for version in nominees):
        return None

    related = find_related(context, request.text, _CLOSE_SCORE)
    choices = {version.name: version for version in related if _needs_judgement(version.definition, request)}
    if not choices:
        return None
    chosen = _ask_model_to_choose(context, choices)
    if chosen is None:
        return None
    reason = f"The model says that {chosen.name} fits. It cannot be tried, so nothing has checked that."
    return Match(chosen, attempts=[], evidence="model_judgement", is_verified=False, reason=reason)


def _needs_judgement(definition: Definition, request: Request) -> bool:
    """Return whether the function may not be tried, and nothing that is known of it rules it out."""
    if definition.harmless:
        return False
    if not set(request.network) <= set(definition.grants.network):
        return False
    if not accepts_arguments(definition, request.examples):
        return False
    stored = {example.key: example for example in definition.examples}
    return all(example.has_same_outcome(stored.get(example.key, example)) for example in request.examples)


def _ask_model_to_choose(context: RequestContext, choices: dict[str, StoredVersion]) -> StoredVersion | None:
    context.add_step("try", f"Asking whether {' or '.join(choices)} serves. Such functions cannot be tried.")
    definitions = [version.definition for version in choices.values()]
    prompt = render("judge", text=context.request.text, functions=definitions)
    shape = {
        "type": "object",
        "properties": {"function": {"enum": [*choices, None]}},
        "required": ["function"],
    }
    try:
        reply = context.ask_and_parse(
            "judgement", prompt, max_tokens=_REPLY_TOKENS, parse=read_object, shape=shape
        )
    except BadReply:
        return None
    name = reply.get("function")
    return choices.get(name) if isinstance(name, str) else None

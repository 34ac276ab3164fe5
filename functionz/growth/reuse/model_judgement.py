"""Has the model judge whether a function with grants or a high risk serves. Such a function may not be tried."""

from collections.abc import Sequence

from functionz.definitions.definition import Definition
from functionz.growth.context import RequestContext
from functionz.growth.model_replies import object_shape, read_object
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
    if not any(may_be_judged(version.definition, request) for version in nominees):
        return None

    related = find_related(context, request.text, _CLOSE_SCORE)
    choices = {version.name: version for version in related if may_be_judged(version.definition, request)}
    if not choices:
        return None
    chosen = _ask_model_to_choose(context, choices)
    if chosen is None:
        return None
    return judged_match(chosen)


def judged_match(version: StoredVersion) -> Match:
    """Return the match for a function that a model has chosen, and that may not be tried."""
    reason = f"The model says that {version.name} fits. It cannot be tried, so nothing has checked that."
    return Match(version, attempts=[], evidence="model_judgement", is_verified=False, reason=reason)


def may_be_judged(definition: Definition, request: Request) -> bool:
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
    shape = object_shape({"function": {"enum": [*choices, None]}})
    # BadReply ends the request. To take it for a no would have a function written that the library may hold.
    reply = context.ask_and_parse(
        "judgement", prompt, max_tokens=_REPLY_TOKENS, parse=read_object, shape=shape
    )
    name = reply.get("function")
    return choices.get(name) if isinstance(name, str) else None

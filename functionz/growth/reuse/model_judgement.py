"""Reuse of a function that may not be run just to see what it does. There the model judges."""

from collections.abc import Sequence

from functionz.errors import BadReply
from functionz.growth.context import RequestContext
from functionz.growth.prompt_templates import render
from functionz.growth.replies import read_object
from functionz.growth.reuse import matches
from functionz.growth.reuse.matches import Match
from functionz.store.versions import StoredVersion
from functionz.values.examples import same

# A small model says yes to most of what it is shown, so it is shown only what is close.
_CLOSE = 0.5


def _could_serve(context: RequestContext, version: StoredVersion) -> bool:
    request, definition = context.request, version.definition
    own = {example.key: example.result for example in definition.examples}
    return (
        not definition.harmless
        and set(request.network) <= set(definition.grants.network)
        and matches.takes(definition, request.examples)
        and all(same(own.get(example.key, example.result), example.result) for example in request.examples)
    )


def by_judgement(context: RequestContext, nominees: Sequence[StoredVersion]) -> Match | None:
    if not context.services.model.cheap.enabled or not any(
        _could_serve(context, version) for version in nominees
    ):
        return None
    close = {
        v.name: v for v in matches.related(context, context.request.text, _CLOSE) if _could_serve(context, v)
    }
    if not close:
        return None
    context.add_step("try", f"Asking whether {' or '.join(close)} serves. Such functions cannot be tried.")
    prompt = render("judge", text=context.request.text, functions=[v.definition for v in close.values()])
    shape = {"type": "object", "properties": {"function": {"enum": [*close, None]}}, "required": ["function"]}
    try:
        name = context.ask_for("judgement", prompt, 60, read_object, shape).get("function")
    except BadReply:
        return None
    return Match(close[name], [], "model_judgement", verified=False) if name in list(close) else None

"""Reuse of a function that may not be run just to see what it does. There the model judges."""

from collections.abc import Sequence

from functionz.errors import BadReply
from functionz.growth import reuse
from functionz.growth.prompting import render
from functionz.growth.replies import read_object
from functionz.growth.reuse import Match
from functionz.growth.work import Work
from functionz.spec.examples import same
from functionz.store.versions import StoredVersion

# A small model says yes to most of what it is shown, so it is shown only what is close.
_CLOSE = 0.5


def _could_serve(work: Work, version: StoredVersion) -> bool:
    request, definition = work.request, version.definition
    own = {example.key: example.result for example in definition.examples}
    return (
        not definition.harmless
        and set(request.network) <= set(definition.grants.network)
        and reuse.takes(definition, request.examples)
        and all(same(own.get(example.key, example.result), example.result) for example in request.examples)
    )


def by_judgement(work: Work, nominees: Sequence[StoredVersion]) -> Match | None:
    if not work.means.model.cheap.enabled or not any(_could_serve(work, version) for version in nominees):
        return None
    close = {v.name: v for v in reuse.related(work, work.request.text, _CLOSE) if _could_serve(work, v)}
    if not close:
        return None
    work.say("try", f"Asking whether {' or '.join(close)} serves. Such functions cannot be tried.")
    prompt = render("judge", text=work.request.text, functions=[v.definition for v in close.values()])
    shape = {"type": "object", "properties": {"function": {"enum": [*close, None]}}, "required": ["function"]}
    try:
        name = work.ask_for("judgement", prompt, 60, read_object, shape).get("function")
    except BadReply:
        return None
    return Match(close[name], [], "model_judgement", verified=False) if name in list(close) else None

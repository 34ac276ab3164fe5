"""Finds the stored functions that are worth considering for a request. It runs none of them."""

from collections.abc import Iterator, Sequence
from itertools import islice

from functionz import limits
from functionz.definitions.arguments import Validator, by_name
from functionz.definitions.definition import Definition
from functionz.definitions.names import Reference
from functionz.errors import InvalidInput
from functionz.growth.context import RequestContext
from functionz.records.functions import Hit
from functionz.store import versions
from functionz.store.versions import StoredVersion
from functionz.values.examples import Example

# Ten are run. More are nominated, since a function whose parameters do not fit costs nothing to pass over.
_MAX_TRIED = 10
_MAX_NOMINATED = 50
# A small model works whatever it is shown into its plan, so unrelated functions are kept from it.
_MAX_RELATED = 5
_RELATED_SCORE = 0.35
_WORTH_A_QUESTION_SCORE = 0.55


def nominate(context: RequestContext, text: str) -> list[StoredVersion]:
    """Return the functions nearest to the text that the requester may see, pending drafts included."""
    index = context.services.index
    listings = context.without_counting_time(
        lambda: index.nominate(context.caller, text, _MAX_NOMINATED, _MAX_TRIED, context.report_loading)
    )
    return _load_live(context, [Reference(listing.name, listing.number) for listing in listings])


def is_small_library(nominees: Sequence[StoredVersion]) -> bool:
    """Return whether there are so few functions that they were nominated without the embedder."""
    return len(nominees) <= _MAX_TRIED


def similarities(context: RequestContext, text: str) -> dict[str, float]:
    """Return how close the text is to each of the nearest functions, by name and with the nearest first."""
    return {hit.name: hit.score for hit in _search(context, text, _MAX_NOMINATED)}


def find_related(
    context: RequestContext, text: str, min_score: float = _RELATED_SCORE, limit: int = _MAX_RELATED
) -> list[StoredVersion]:
    """Return the few functions that are close enough to the text to be worth showing to the model."""
    hits = _search(context, text, limit)
    return _load_live(context, [Reference(hit.name, hit.version) for hit in hits if hit.score >= min_score])


def singled_out_by_words(context: RequestContext, text: str) -> StoredVersion | None:
    """Return the nearest function, if it is harmless and so near that it is worth a question with no other evidence."""
    nearest = find_related(context, text, _WORTH_A_QUESTION_SCORE)
    if nearest and nearest[0].definition.harmless:
        return nearest[0]
    return None


def _search(context: RequestContext, text: str, limit: int) -> list[Hit]:
    index = context.services.index
    words = text[: limits.TEXT_CHARS]
    return context.without_counting_time(
        lambda: index.search(context.caller, words, limit, context.report_loading)
    )


def worth_trying(nominees: Sequence[StoredVersion], examples: Sequence[Example]) -> Iterator[StoredVersion]:
    """Yield the first few nominees that are harmless to run, and whose parameters fit the examples."""
    fitting = (
        version
        for version in nominees
        if version.definition.harmless and accepts_arguments(version.definition, examples)
    )
    return islice(fitting, _MAX_TRIED)


def accepts_arguments(definition: Definition, examples: Sequence[Example]) -> bool:
    """Return whether the arguments of every example fit the function's parameters and their types.

    Those of an example that raises may be wrong on purpose.
    """
    validator = Validator(definition)
    try:
        for example in examples:
            arguments = by_name(definition, example.args, example.kwargs)
            if not example.raises:
                validator.check(arguments)
    except InvalidInput:
        return False
    return True


def _load_live(context: RequestContext, references: list[Reference]) -> list[StoredVersion]:
    with context.services.database.snapshot() as connection:
        found = [versions.find(connection, reference) for reference in references]
    return [version for version in found if version and version.live]

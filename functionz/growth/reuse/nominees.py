"""Finds the stored functions that are worth considering for a request. It runs none of them."""

from collections.abc import Iterator, Sequence
from itertools import islice

from functionz.definitions.arguments import Validator, by_name
from functionz.definitions.definition import Definition
from functionz.definitions.names import Reference
from functionz.errors import InvalidInput
from functionz.growth.context import RequestContext
from functionz.store import versions
from functionz.store.versions import StoredVersion
from functionz.values.examples import Example

# Ten are run. More are nominated, since a function whose parameters do not fit costs nothing to pass over.
_MAX_TRIED = 10
_MAX_NOMINATED = 50
# A small model works whatever it is shown into its plan, so unrelated functions are kept from it.
_MAX_RELATED = 5
_RELATED_SCORE = 0.35


def nominate(context: RequestContext, text: str) -> list[StoredVersion]:
    """Return the functions nearest to the text that the requester may see, pending drafts included."""
    index = context.services.index
    listings = context.without_counting_time(
        lambda: index.nominate(context.caller, text, _MAX_NOMINATED, _MAX_TRIED, context.report_loading)
    )
    return _load_live(context, [Reference(listing.name, listing.number) for listing in listings])


def find_related(
    context: RequestContext, text: str, min_score: float = _RELATED_SCORE
) -> list[StoredVersion]:
    """Return the few functions that are close enough to the text to be worth showing to the model."""
    index = context.services.index
    hits = context.without_counting_time(
        lambda: index.search(context.caller, text, _MAX_RELATED, context.report_loading)
    )
    return _load_live(context, [Reference(hit.name, hit.version) for hit in hits if hit.score >= min_score])


def worth_trying(nominees: Sequence[StoredVersion], examples: Sequence[Example]) -> Iterator[StoredVersion]:
    """Yield the first few nominees that are harmless to run, and whose parameters fit the examples."""
    fitting = (
        version
        for version in nominees
        if version.definition.harmless and accepts_arguments(version.definition, examples)
    )
    return islice(fitting, _MAX_TRIED)


def accepts_arguments(definition: Definition, examples: Sequence[Example]) -> bool:
    """Return whether the arguments of every example fit the function's parameters and their types."""
    validator = Validator(definition)
    try:
        for example in examples:
            validator.check(by_name(definition, example.args, example.kwargs))
    except InvalidInput:
        return False
    return True


def _load_live(context: RequestContext, references: list[Reference]) -> list[StoredVersion]:
    with context.services.database.snapshot() as connection:
        found = [versions.find(connection, reference) for reference in references]
    return [version for version in found if version and version.live]

"""Keeps the responses from a reviewer's try as a draft's test responses, in a new version of that draft."""

from collections.abc import Sequence
from dataclasses import replace
from http import HTTPStatus

from functionz.access.callers import Caller
from functionz.catalog.dependencies import Trial
from functionz.catalog.lookup import look_up
from functionz.definitions.definition import Definition
from functionz.definitions.names import Reference
from functionz.definitions.reader import define
from functionz.engine.attempts import Attempt, attempt
from functionz.engine.engine import Engine
from functionz.engine.modes import Mode
from functionz.engine.runs import RunOptions
from functionz.errors import Conflict
from functionz.records.executions import HttpExchange
from functionz.records.statuses import VersionStatus
from functionz.store.versions import StoredVersion
from functionz.values.examples import Example, without_calls_of
from functionz.values.json_form import Json
from functionz.versions import lifecycle


def keep_responses(
    engine: Engine, caller: Caller, draft: StoredVersion, tried: Example, exchanges: Sequence[HttpExchange]
) -> tuple[Reference, list[str]]:
    """Store the draft's code with the responses, and with the tried call as an example. It supersedes the draft.

    Returns the new draft, and a warning for each older example that it leaves out. Raises Conflict if a test with
    these responses would not give the tried result.
    """
    base = draft.definition
    responses = _successful_responses(exchanges)
    if not responses:
        raise Conflict("There was no successful response.")
    options = base.options() | {"responses": base.responses | responses}
    with_responses = define(base.source, options)

    def test(example: Example) -> Attempt:
        trial = Trial(with_responses, drafts=draft.origin.tested_with)
        return attempt(engine, caller, trial, example, RunOptions(Mode.TEST))

    repeated = test(tried)
    if not repeated.passed:
        raise Conflict(f"With them, {repeated.describe(base.name)}")
    older = [test(example) for example in without_calls_of(base.examples, [tried])]
    examples = [*(one.example for one in older if one.passed), tried]
    warnings = [f"An example is left out: {one.describe(base.name)}" for one in older if not one.passed]
    return _store(engine, caller, draft, define(base.source, options | {"examples": examples})), warnings


def _successful_responses(exchanges: Sequence[HttpExchange]) -> dict[str, Json]:
    """Return the body for each URL. A test is never redirected, so a redirect's URL gets the body that it led to."""
    responses: dict[str, Json] = {}
    for exchange in reversed(exchanges):
        if HTTPStatus.OK <= exchange.status < HTTPStatus.MULTIPLE_CHOICES:
            responses[exchange.url] = exchange.body
        elif exchange.redirect in responses:
            responses[exchange.url] = responses[exchange.redirect]
    return dict(reversed(responses.items()))


def _store(engine: Engine, caller: Caller, draft: StoredVersion, definition: Definition) -> Reference:
    if definition.content_hash == draft.definition.content_hash:
        return draft.reference
    origin = replace(draft.origin, evidence="examples", based_on=draft.number)
    with engine.catalog_change() as connection:
        if look_up(connection, caller, draft.reference).status != VersionStatus.DRAFT:
            raise Conflict(f"Someone has decided on {draft.reference} meanwhile.")
        # The code is still its author's, so keeping responses does not stop the reviewer from approving it.
        number = lifecycle.draft(connection, caller, definition, origin, author=draft.created_by)
        kept = Reference(draft.name, number)
        lifecycle.take_place_of(connection, caller, draft.reference, kept)
    return kept

"""Lists the tests that a version was checked with, and finds out who wrote each of them."""

from dataclasses import asdict, replace

from functionz.catalog.decisions import base_of, is_kept_try
from functionz.records.requests import Request
from functionz.records.reviews import Test
from functionz.store import requests
from functionz.store.database import Connection
from functionz.store.versions import StoredVersion
from functionz.values.examples import Example


def request_that_checked(connection: Connection, stored: StoredVersion) -> Request | None:
    """Return the request whose checks are about this very version.

    That is the one that it was written for, unless it is only a helper there or was kept from a try. The request
    may since have been passed on to a later version.
    """
    if not stored.origin.request_id:
        return None
    request = requests.find(connection, stored.origin.request_id)
    if request is None or request.function != stored.name:
        return None
    base = base_of(connection, stored)
    if base and is_kept_try(stored, base):
        return None
    return request


def tests_of(connection: Connection, stored: StoredVersion, request: Request | None) -> list[Test]:
    """Return the checks of the version's request or, with none, its examples, which passed if they were run."""
    lineage = _lineage(connection, stored)
    example_tests = [_test_of(example, lineage) for example in stored.definition.examples]
    if request is None or not request.checks:
        return example_tests

    # A check does not name the author of an example that an earlier version came with.
    names = {test.call: test.given_by for test in example_tests}
    checks = [Test(**asdict(check)) for check in request.checks]
    return [replace(check, given_by=check.given_by or names.get(check.call)) for check in checks]


def _lineage(connection: Connection, stored: StoredVersion) -> list[StoredVersion]:
    """Return the version, then the one that it was made from, and so on."""
    lineage = [stored]
    base = base_of(connection, stored)
    while base:
        lineage.append(base)
        base = base_of(connection, base)
    return lineage


def _test_of(example: Example, lineage: list[StoredVersion]) -> Test:
    stored = lineage[0]
    was_run = stored.origin.evidence != "none"
    written_by, name = _author_of(example, lineage)
    return Test(
        call=example.call_text(stored.name),
        expected=example.result,
        passed=True if was_run else None,
        actual=example.result if was_run else None,
        error=None,
        written_by=written_by,
        given_by=name,
        raises=example.raises,
    )


def _author_of(example: Example, lineage: list[StoredVersion]) -> tuple[str, str | None]:
    """Return the part that an example's author had, and their name if it is known."""
    if example.is_guess:
        return "model", example.given_by
    first, base = _first_to_have(example, lineage)
    if example.given_by:
        is_from_try = base is not None and is_kept_try(first, base)
        return "reviewer" if is_from_try else "requester", example.given_by
    if not first.origin.request_id:
        return "author", first.created_by
    # Earlier releases stored a request's examples without names.
    return "requester" if first.origin.evidence == "examples" else "model", None


def _first_to_have(
    example: Example, lineage: list[StoredVersion]
) -> tuple[StoredVersion, StoredVersion | None]:
    """Return the version that brought the example in, and the version that that one was made from."""
    first = lineage[0]
    for base in lineage[1:]:
        if not any(own == example and own.given_by == example.given_by for own in base.definition.examples):
            return first, base
        first = base
    return first, None

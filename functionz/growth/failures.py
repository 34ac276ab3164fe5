"""Remembers that the model failed at a request, so that a repeat fails at once and costs nothing."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager

from functionz._version import __version__
from functionz.errors import BadReply, FunctionzError, RequestFailed
from functionz.growth.context import RequestContext
from functionz.growth.requirements import Requirements
from functionz.growth.reuse.nominees import find_related
from functionz.records.requests import Request
from functionz.store import requests
from functionz.values.json_form import dumps, record_to_json

# Running out of a budget, or a model that cannot be reached, says nothing about the next time.
_REMEMBERED_CODES = (RequestFailed.code, BadReply.code)
_FAILURES_LOOKED_AT = 5


@contextmanager
def remembering_failure(
    context: RequestContext, fingerprint: str, requirements: Requirements
) -> Iterator[None]:
    """Raise the failure that this very request has had before. Otherwise run the block, and remember if it fails.

    A reply, and a request with `retry`, always run.
    """
    request = context.request
    if not request.retry and not request.follows:
        _raise_if_failed_before(context, fingerprint, requirements)
    try:
        yield
    except RequestFailed as error:
        if error.code in _REMEMBERED_CODES and not request.follows:
            request.failure_digest = _digest(context, requirements)
            request.reason = str(error)
        raise


def _raise_if_failed_before(context: RequestContext, fingerprint: str, requirements: Requirements) -> None:
    with context.services.database.connect() as connection:
        failures = requests.last_failures(connection, fingerprint, _FAILURES_LOOKED_AT)
    if not failures:
        return
    digest = _digest(context, requirements)
    for earlier in failures:
        if earlier.failure_digest == digest:
            raise _same_failure(context, earlier)


def _same_failure(context: RequestContext, earlier: Request) -> FunctionzError:
    when = f"{earlier.created_at:%Y-%m-%d %H:%M} UTC"
    message = f"The same request failed on {when}, and nothing has changed. To try all the same, use retry (--retry)."
    context.add_step("write", message)
    context.request.reason = earlier.reason
    if earlier.token_id == context.caller.token_id:
        context.request.question = earlier.question
    error_class = FunctionzError.for_code(str(earlier.error_code))
    return error_class(f"{earlier.reason} {message}")


def _digest(context: RequestContext, requirements: Requirements) -> str:
    """Digest what a failure depends on beside the fingerprint, which covers the words, examples and grants."""
    request = context.request
    settings = context.services.settings
    related = find_related(context, request.text)
    circumstances = {
        "model": [settings.model, settings.model_base_url, settings.model_options, settings.writer],
        "release": __version__,
        "related": sorted(version.definition.content_hash for version in related),
        "target": request.target,
        "arguments": sorted(record_to_json(request.arguments or {}).items()),
        "files": [hashlib.sha256(data).hexdigest() for data in context.bench.files.values()],
        # These hold the notes of reviewers.
        "facts": list(requirements.facts),
    }
    return hashlib.sha256(dumps(circumstances).encode()).hexdigest()

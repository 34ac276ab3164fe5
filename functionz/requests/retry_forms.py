"""Checks that a request can be retried, and makes the request that does so. Bad input raises here."""

from functionz.access.callers import Caller
from functionz.catalog.history import History
from functionz.errors import Conflict, Forbidden, InvalidInput
from functionz.records.requests import Request
from functionz.requests import forms
from functionz.requests.attachments import Attachments
from functionz.requests.reply_forms import carried_arguments, for_reply

_AFTER_REJECTION = "A reviewer has rejected this version. Write a better one."


def for_retry(caller: Caller, history: History, request_id: str, attachments: Attachments) -> Request:
    """Return a request that asks for all that an earlier one did, and ignores a failure that is remembered."""
    earlier = history.request(caller, request_id)
    if earlier.token_id != caller.token_id and not caller.can("administer"):
        raise Forbidden(f"{caller.name} may retry only its own requests.")
    if not earlier.can_be_retried:
        raise Conflict(
            "Only a request that has failed, was cancelled or had its draft rejected can be retried."
        )
    _check_nothing_is_left_out(earlier, attachments)
    if earlier.follows and earlier.decision:
        # The same reply would lead to the rejected code again.
        return for_reply(
            caller,
            history,
            earlier.id,
            attachments,
            text=_AFTER_REJECTION,
            examples=None,
            arguments=None,
            yes=False,
        )

    request = forms.new_request(
        caller,
        earlier.text,
        [],
        kind=earlier.kind,
        retry=True,
        follows=earlier.follows,
        target=earlier.target,
        note=earlier.note,
        corrections=earlier.corrections,
        answers=earlier.answers,
        settles_question=earlier.settles_question,
        failed_calls=earlier.failed_calls,
        failed_try=earlier.failed_try,
        arguments=carried_arguments(earlier, None),
        files=attachments.file_records(),
        docs=attachments.doc_records() or earlier.docs,
        doc_excerpts={} if attachments.docs else earlier.doc_excerpts,
        network=earlier.network,
        secrets=earlier.secrets,
        responses=earlier.responses,
    )
    # They keep the names of those who gave them.
    request.examples = list(earlier.examples)
    return request


def _check_nothing_is_left_out(earlier: Request, attachments: Attachments) -> None:
    left_out = []
    if not attachments.files:
        left_out += earlier.files
    if not attachments.docs and not earlier.doc_excerpts:
        left_out += earlier.docs
    if left_out:
        names = ", ".join(file.name for file in left_out)
        raise InvalidInput(f"A request's files are not kept. Hand in {names} again.")

"""Checks a reply, and makes the request that carries the earlier one on. Bad input raises here."""

from collections.abc import Sequence
from dataclasses import replace

from functionz import limits
from functionz.access.callers import Caller
from functionz.catalog.history import History
from functionz.definitions.arguments import json_arguments
from functionz.errors import Conflict, Forbidden, InvalidArguments, InvalidInput, TooLarge
from functionz.records.requests import Request
from functionz.records.statuses import UNFINISHED
from functionz.requests import forms
from functionz.requests.attachments import Attachments
from functionz.values import inputs
from functionz.values.examples import Example, given_by, read_examples, without_calls_of
from functionz.values.json_form import Json


def for_reply(
    caller: Caller,
    history: History,
    request_id: str,
    attachments: Attachments,
    *,
    text: object,
    examples: object,
    arguments: object,
    yes: object,
) -> Request:
    """Return a request that follows an earlier one, with all of that one's words, examples and grants."""
    earlier = history.request(caller, request_id)
    _check_can_reply(caller, earlier)
    if not isinstance(yes, bool):
        raise InvalidInput("In a reply, yes is true or false.")
    words = None if text is None else inputs.words(text, "reply")
    stated = read_examples(examples)
    has_attachments = bool(attachments.files or attachments.docs)
    if not (words or stated or yes or has_attachments or arguments is not None):
        raise InvalidInput("A reply needs words, examples, arguments or a yes.")
    if earlier.agent:
        if stated or yes or arguments is not None or has_attachments:
            raise InvalidInput("A reply to an agent is in words alone.")
        orders = earlier.agent
        request = forms.for_agent(
            caller, history, words, orders.mode, orders.rounds, orders.tokens, orders.seconds, earlier.id
        )
        return replace(request, follows=earlier.id)

    shown = earlier.shown_results
    if yes and not shown:
        raise InvalidInput(f"Request {earlier.id} has shown no result, so there is nothing to say yes to.")
    answers = given_by(_merged(stated, shown if yes else []), caller.name)
    if earlier.files and not attachments.files:
        _check_can_do_without_files(earlier, words, answers)

    still_true = [example for example in earlier.examples if example not in earlier.overruled]
    request = forms.new_request(
        caller,
        earlier.text,
        [],
        kind="request" if earlier.kind == "request" else "change",
        follows=earlier.id,
        target=_version_to_revise(earlier),
        note=words,
        corrections=_corrections(earlier, words),
        answers=answers,
        settles_question=bool(shown) and not without_calls_of(shown, answers),
        arguments=carried_arguments(earlier, arguments),
        files=attachments.file_records() or earlier.files,
        docs=attachments.doc_records() or earlier.docs,
        doc_excerpts={} if attachments.docs else earlier.doc_excerpts,
        network=earlier.network,
        secrets=earlier.secrets,
        responses=earlier.responses,
    )
    request.examples = list(read_examples(_merged(answers, still_true)))
    if earlier.function is None and (earlier.target or earlier.follows):
        _take_over_unmet_demands(request, earlier)
    return request


def _take_over_unmet_demands(reply: Request, failed: Request) -> None:
    """Add what a change, a repair or a reply had asked for in vain. New words may overrule its examples."""
    if not reply.note:
        unmet_examples = failed.answers if failed.follows else failed.examples
        reply.answers = _merged(reply.answers, unmet_examples)
    reply.note = "\n".join(words for words in (failed.note, reply.note) if words) or None
    reply.failed_calls = failed.failed_calls


def _check_can_reply(caller: Caller, earlier: Request) -> None:
    if earlier.token_id != caller.token_id and not caller.can("administer"):
        raise Forbidden(f"{caller.name} may reply only to its own requests.")
    if earlier.status in UNFINISHED:
        raise Conflict(f"Request {earlier.id} is still {earlier.status}. Wait for its answer, or cancel it.")
    if earlier.erased:
        raise Conflict(
            f"Request {earlier.id} was erased, so there is nothing to carry on. Make a new request."
        )
    if earlier.kind == "grow":
        raise InvalidInput(f"Request {earlier.id} made one request for each task. Reply to one of those.")
    if earlier.kind == "describe":
        raise InvalidInput(f"Request {earlier.id} wrote a description. To correct that, use edit.")


def _merged(newer: Sequence[Example], older: Sequence[Example]) -> list[Example]:
    """Return the newer examples, and then the older ones that have other arguments."""
    return [*newer, *without_calls_of(older, newer)]


def _check_can_do_without_files(earlier: Request, words: str | None, answers: list[Example]) -> None:
    """Raise unless the reply only says yes, or corrects a draft in words. Anything else must run on the files."""
    only_confirms = bool(answers) and not words and all(answer in earlier.shown_results for answer in answers)
    only_corrects = bool(words) and not answers and _version_to_revise(earlier) is not None
    if not only_confirms and not only_corrects:
        names = ", ".join(file.name for file in earlier.files)
        raise InvalidInput(f"A request's files are not kept. Hand in {names} again with this reply (--file).")


def _version_to_revise(earlier: Request) -> str | None:
    """Return the version that was written for the earlier request, or else the one that it set out to revise.

    A function that was merely reused is not revised. It may be right for others, and only wrong for this request.
    """
    if earlier.outcome != "generated":
        return earlier.target
    if earlier.decision and earlier.decision.is_approval:
        # A revision of the draft itself would undo what the reviewer has changed.
        return f"{earlier.function}@{earlier.decision.version}"
    return f"{earlier.function}@{earlier.version}"


def _corrections(earlier: Request, words: str | None) -> list[str]:
    if not words:
        return earlier.corrections
    if len(earlier.corrections) >= limits.CORRECTIONS:
        raise TooLarge(f"A request takes up to {limits.CORRECTIONS} corrections in words. Make a new one.")
    return [*earlier.corrections, words]


def carried_arguments(earlier: Request, given: object) -> dict[str, Json] | None:
    """Return the earlier arguments with the reply's on top. The files are given to their parameters anew."""
    if given is None and earlier.arguments is None:
        return None
    if given is not None and earlier.error_code == InvalidArguments.code:
        # One of them was wrong, and there would be no other way to take it back.
        return json_arguments(given)
    return earlier.plain_arguments | json_arguments(given)

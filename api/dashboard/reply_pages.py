"""The forms on a request's page that carry it on. Each makes a new request, and goes to that one's page."""

from collections.abc import Callable

from fastapi import APIRouter, Response

from functionz.api.dashboard import known_arguments
from functionz.api.dashboard.form_files import uploads
from functionz.api.dashboard.pages import redirect
from functionz.api.dashboard.request_pages import serving_version, show_request
from functionz.api.dashboard.visit import CurrentVisit, Visit
from functionz.errors import FunctionzError, InvalidInput
from functionz.records.requests import Request
from functionz.values.examples import Example, read_examples, with_typed_outcome
from functionz.values.json_form import record_to_json

router = APIRouter()


@router.post("/requests/{id}/answer")
def answer_question(visit: CurrentVisit, id: str) -> Response:
    """Reply with the results in the question's table, as they were shown or as they have been corrected."""
    return _carry_on(visit, id, "answer", _reply_with_results)


@router.post("/requests/{id}/reply")
def reply(visit: CurrentVisit, id: str) -> Response:
    """Reply with the right result, with words or with examples."""
    return _carry_on(visit, id, "reply", _reply_with_correction)


@router.post("/requests/{id}/arguments")
def give_arguments(visit: CurrentVisit, id: str) -> Response:
    """Reply with the arguments that were missing or wrong."""
    return _carry_on(visit, id, "arguments", _reply_with_arguments)


@router.post("/requests/{id}/retry")
def retry(visit: CurrentVisit, id: str) -> Response:
    """Ask for the same again, even if the failure is remembered."""
    return _carry_on(visit, id, "retry", _retry)


def _carry_on(
    visit: Visit, request_id: str, form_name: str, submit: Callable[[Visit, Request], Request]
) -> Response:
    earlier = visit.library.get_request(request_id)
    try:
        following = submit(visit, earlier)
    except FunctionzError as error:
        return show_request(visit, request_id, error, sent_form=form_name)
    return redirect(visit.request, "requests", following.id)


def _reply_with_results(visit: Visit, earlier: Request) -> Request:
    form = visit.form
    asked = earlier.question.examples if earlier.question else []
    examples = [with_typed_outcome(example, form[f"result-{number}"]) for number, example in enumerate(asked)]
    return visit.library.reply(
        earlier.id, examples=record_to_json(examples), files=uploads(form, "files"), wait=False
    )


def _reply_with_correction(visit: Visit, earlier: Request) -> Request:
    form = visit.form
    examples = list(read_examples(form.lines("examples")))
    if form["expected"].strip():
        if not earlier.execution_id:
            raise InvalidInput("The request has run nothing, so there is no result to correct.")
        call = Example(kwargs=earlier.arguments or {}, result=earlier.result)
        examples.append(with_typed_outcome(call, form["expected"]))
    return visit.library.reply(
        earlier.id,
        form["text"].strip() or None,
        record_to_json(examples),
        files=uploads(form, "files"),
        docs=uploads(form, "docs"),
        wait=False,
    )


def _reply_with_arguments(visit: Visit, earlier: Request) -> Request:
    form = visit.form
    version = serving_version(visit, earlier)
    if version is None:
        raise InvalidInput("The request has no function that could take arguments.")
    files = uploads(form, "files")
    file_arguments = {}
    for parameter in version.input_schema["properties"]:
        for name, data in uploads(form, f"file.{parameter}")[-1:]:
            file_arguments[parameter] = name
            files.append((name, data))
    file_parameters = [*file_arguments, *earlier.file_parameters]
    arguments = known_arguments.read(form, version, earlier.plain_arguments, file_parameters)
    return visit.library.reply(earlier.id, arguments=arguments | file_arguments, files=files, wait=False)


def _retry(visit: Visit, earlier: Request) -> Request:
    form = visit.form
    return visit.library.retry(
        earlier.id, files=uploads(form, "files"), docs=uploads(form, "docs"), wait=False
    )

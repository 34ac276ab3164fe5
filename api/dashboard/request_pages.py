"""Pages on which a request is made, followed and replied to."""

from fastapi import APIRouter, Response

from functionz.api.dashboard.chat_pages import redirect_to_chat
from functionz.api.dashboard.pages import page, redirect
from functionz.api.dashboard.visit import CurrentVisit, Visit
from functionz.errors import FunctionzError
from functionz.records.statuses import UNFINISHED
from functionz.values.calls import Upload
from functionz.values.examples import with_typed_outcome
from functionz.values.json_form import record_to_json

router = APIRouter()

_PAGE_SIZE = 20


@router.get("/ask")
def ask_page(visit: CurrentVisit, cursor: str | None = None) -> Response:
    """Show the form for a request, above the earlier requests."""
    return _ask_page(visit, cursor=cursor)


@router.post("/ask")
def ask(visit: CurrentVisit) -> Response:
    """Make a request, and go to its page without waiting for it."""
    form = visit.form
    try:
        request = visit.library.request(
            form["text"],
            form.lines("examples"),
            files=_files_of(visit),
            network=form.words("network"),
            secrets=form.words("secrets"),
            wait=False,
        )
    except FunctionzError as error:
        return _ask_page(visit, error=error)
    return redirect(visit.request, "requests", request.id)


def _ask_page(visit: Visit, cursor: str | None = None, error: FunctionzError | None = None) -> Response:
    return page(visit, "ask", error, requests=visit.library.requests().page(_PAGE_SIZE, cursor))


@router.get("/requests/{id}")
def request_page(visit: CurrentVisit, id: str) -> Response:
    """Show a request's steps and, once it has ended, its answer and its prompts."""
    return _request_page(visit, id)


def _request_page(visit: Visit, request_id: str, error: FunctionzError | None = None) -> Response:
    library = visit.library
    request = library.get_request(request_id)
    is_live = request.status in UNFINISHED
    prompts = [] if is_live else library.prompts(request_id)
    version = None
    if request.function and visit.caller.sees(request.function):
        version = library.get(request.function, request.version)
    return page(visit, "request", error, request=request, is_live=is_live, prompts=prompts, version=version)


@router.post("/requests/{id}/answer")
def answer_question(visit: CurrentVisit, id: str) -> Response:
    """Reply with the results in the question's table, as they were shown or as they have been corrected."""
    question = visit.library.get_request(id).question
    try:
        examples = [
            record_to_json(with_typed_outcome(example, visit.form[f"result-{number}"]))
            for number, example in enumerate(question.examples if question else ())
        ]
        following = visit.library.reply(id, examples=examples, files=_files_of(visit), wait=False)
    except FunctionzError as error:
        return _request_page(visit, id, error)
    return redirect(visit.request, "requests", following.id)


@router.post("/requests/{id}/reply")
def reply(visit: CurrentVisit, id: str) -> Response:
    """Reply with a correction in words or examples, and go to the new request."""
    form = visit.form
    try:
        following = visit.library.reply(
            id, form["text"].strip() or None, form.lines("examples"), files=_files_of(visit), wait=False
        )
    except FunctionzError as error:
        return _request_page(visit, id, error)
    return redirect(visit.request, "requests", following.id)


def _files_of(visit: Visit) -> list[Upload]:
    return [file for _, file in visit.form.files]


@router.post("/requests/{id}/cancel")
def cancel(visit: CurrentVisit, id: str) -> Response:
    """Cancel a request, and go back to its page or its chat."""
    request = visit.library.cancel_request(id)
    if request.agent:
        return redirect_to_chat(visit, request.id, is_follow_up=bool(request.agent.follows))
    return redirect(visit.request, "requests", request.id)

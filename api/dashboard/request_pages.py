"""Pages on which a request is made and followed. `reply_pages` has the forms that carry one on."""

from fastapi import APIRouter, Response

from functionz.api.dashboard import known_arguments, run_form
from functionz.api.dashboard.chat_pages import redirect_to_chat
from functionz.api.dashboard.form_files import kept_files, uploads
from functionz.api.dashboard.pages import page, redirect
from functionz.api.dashboard.visit import CurrentVisit, Visit
from functionz.errors import FunctionzError
from functionz.records import phrases
from functionz.records.functions import Function
from functionz.records.requests import Request
from functionz.records.statuses import UNFINISHED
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
            files=uploads(form, "files"),
            docs=uploads(form, "docs"),
            network=form.words("network"),
            secrets=form.words("secrets"),
            wait=False,
        )
    except FunctionzError as error:
        return _ask_page(visit, error=error)
    return redirect(visit.request, "requests", request.id)


def _ask_page(visit: Visit, cursor: str | None = None, error: FunctionzError | None = None) -> Response:
    requests = visit.library.requests().page(_PAGE_SIZE, cursor)
    return page(
        visit, "ask", error, requests=requests, kept=kept_files(visit.form), VERDICTS=phrases.VERDICTS
    )


@router.get("/requests/{id}")
def request_page(visit: CurrentVisit, id: str) -> Response:
    """Show a request's steps and, once it has ended, its answer and its prompts."""
    return show_request(visit, id)


def show_request(
    visit: Visit, request_id: str, error: FunctionzError | None = None, sent_form: str | None = None
) -> Response:
    """Render a request's page. After an error, `sent_form` names the form that gets its files back."""
    library = visit.library
    request = library.get_request(request_id)
    is_live = request.status in UNFINISHED
    version = serving_version(visit, request)
    if version:
        visit = known_arguments.filled_in(visit, version, request.plain_arguments)
    decision_text = None
    if request.decision:
        decision_text = phrases.decision_text(str(request.function), record_to_json(request.decision))
    return page(
        visit,
        "request",
        error,
        request=request,
        is_live=is_live,
        prompts=[] if is_live else library.prompts(request_id),
        version=version,
        fields=run_form.fields(version) if version else [],
        decision_text=decision_text,
        sent_form=sent_form,
        kept=kept_files(visit.form),
        VERDICTS=phrases.VERDICTS,
        WITHHELD=phrases.WITHHELD,
    )


def serving_version(visit: Visit, request: Request) -> Function | None:
    """Return the request's version, or the one that has taken its place, if the visitor may see it."""
    if not request.function or not visit.caller.sees(request.function):
        return None
    number = request.decision.version if request.decision else request.version
    return visit.library.get(request.function, number)


@router.post("/requests/{id}/cancel")
def cancel(visit: CurrentVisit, id: str) -> Response:
    """Cancel a request, and go back to its page or its chat."""
    request = visit.library.cancel_request(id)
    if request.agent:
        return redirect_to_chat(visit, request.id, is_follow_up=bool(request.agent.follows))
    return redirect(visit.request, "requests", request.id)

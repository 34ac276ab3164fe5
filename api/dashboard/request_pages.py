"""Making a request, and following it."""

from fastapi import APIRouter, Response

from functionz.api.dashboard.pages import go_to, page
from functionz.api.dashboard.visit import Visit, Visiting
from functionz.errors import FunctionzError
from functionz.records.statuses import UNFINISHED

router = APIRouter()
_LISTED = 20


def _ask_page(visit: Visit, cursor: str | None, error: FunctionzError | None = None) -> Response:
    return page(visit, "ask", error, requests=visit.library.requests().page(_LISTED, cursor))


@router.get("/ask")
def ask_page(visit: Visiting, cursor: str | None = None) -> Response:
    return _ask_page(visit, cursor)


@router.post("/ask")
def ask(visit: Visiting) -> Response:
    form = visit.form
    try:
        request = visit.library.request(
            form["text"],
            form.lines("examples"),
            files=[file for _, file in form.files],
            network=form.words("network"),
            secrets=form.words("secrets"),
            wait=False,
        )
    except FunctionzError as error:
        return _ask_page(visit, None, error)
    return go_to(visit.request, "requests", request.id)


@router.get("/requests/{id}")
def request_page(visit: Visiting, id: str) -> Response:
    library = visit.library
    request = library.get_request(id)
    live = request.status in UNFINISHED
    seen = request.function and visit.caller.sees(request.function)
    return page(
        visit,
        "request",
        request=request,
        live=live,
        prompts=[] if live else library.prompts(id),
        version=library.get(str(request.function), request.version) if seen else None,
    )


@router.post("/requests/{id}/cancel")
def cancel(visit: Visiting, id: str) -> Response:
    request = visit.library.cancel_request(id)
    if request.agent:
        return go_to(visit.request, "chat", request.id, anchor="last" * bool(request.agent.follows))
    return go_to(visit.request, "requests", request.id)

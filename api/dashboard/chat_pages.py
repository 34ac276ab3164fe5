"""A chat with the agent. Each message is a request that follows the one before."""

from fastapi import APIRouter, Response

from functionz.api.dashboard.pages import SHOWN_CHARS, go_to, page
from functionz.api.dashboard.visit import Visit, Visiting
from functionz.errors import FunctionzError, NotFound
from functionz.library import caller_of, runtime_of
from functionz.records.statuses import UNFINISHED, ExecutionStatus

router = APIRouter()
_MESSAGES = 30
_RECENT = 50


def _chat(visit: Visit, id: str | None, error: FunctionzError | None = None) -> Response:
    library = visit.library
    runs = runtime_of(library).history.chat(caller_of(library), id, _MESSAGES)
    if runs and runs[-1].agent is None:
        raise NotFound("That request is not an agent's, and so has no chat.")
    live = bool(runs) and runs[-1].status in UNFINISHED
    recent = [] if runs else library.requests(kind="agent").page(_RECENT).items
    followed = {run.agent.follows for run in recent if run.agent}
    return page(
        visit,
        "chat",
        error,
        runs=runs,
        live=live,
        waiting=list(
            library.executions(
                status=ExecutionStatus.AWAITING_CONFIRMATION, request_id=id, excerpt=SHOWN_CHARS
            )
        )
        if live
        else [],
        recent=[run for run in recent if run.id not in followed],
    )


@router.get("/chat")
def new_chat(visit: Visiting) -> Response:
    return _chat(visit, None)


@router.get("/chat/{id}")
def chat(visit: Visiting, id: str) -> Response:
    return _chat(visit, id)


@router.post("/chat")
def send(visit: Visiting) -> Response:
    form, follows = visit.form, visit.form["follows"] or None
    try:
        run = visit.library.agent(form["task"], mode=form["mode"] or "tools", follows=follows, wait=False)
    except FunctionzError as error:
        return _chat(visit, follows, error)
    return go_to(visit.request, "chat", run.id, anchor="last" * bool(follows))

"""Pages for a chat with the agent. Each message is a request that follows the one before."""

from fastapi import APIRouter, Response

from functionz.api.dashboard.pages import page, redirect
from functionz.api.dashboard.template_filters import LISTED_CHARS, SHOWN_CHARS
from functionz.api.dashboard.visit import CurrentVisit, Visit
from functionz.errors import FunctionzError, NotFound
from functionz.library import Library, runtime_of
from functionz.records.executions import Execution
from functionz.records.requests import Request
from functionz.records.statuses import UNFINISHED, ExecutionStatus

router = APIRouter()

_MAX_MESSAGES = 30
_RECENT_REQUESTS = 50
_LISTED_CALLS = 50


@router.get("/chat")
def new_chat(visit: CurrentVisit) -> Response:
    """Show the form for a first message, and the recent chats."""
    return _chat_page(visit, request_id=None)


@router.get("/chat/{id}")
def chat(visit: CurrentVisit, id: str) -> Response:
    """Show a chat, up to the message whose request has this id."""
    return _chat_page(visit, request_id=id)


@router.post("/chat")
def send(visit: CurrentVisit) -> Response:
    """Send the agent a message, without waiting for its answer."""
    form = visit.form
    follows = form["follows"] or None
    try:
        run = visit.library.agent(form["task"], mode=form["mode"] or "tools", follows=follows, wait=False)
    except FunctionzError as error:
        return _chat_page(visit, follows, error)
    return redirect_to_chat(visit, run.id, is_follow_up=bool(follows))


def redirect_to_chat(visit: Visit, request_id: str, is_follow_up: bool) -> Response:
    """Redirect to a chat, scrolled to its last message if there are earlier ones."""
    return redirect(visit.request, "chat", request_id, anchor="last" if is_follow_up else "")


def _chat_page(visit: Visit, request_id: str | None, error: FunctionzError | None = None) -> Response:
    library = visit.library
    runs = runtime_of(library).history.chat(visit.caller, request_id, _MAX_MESSAGES)
    if not runs:
        return page(visit, "chat", error, runs=runs, is_live=False, waiting=[], recent=_recent_chats(library))

    last_run = runs[-1]
    if last_run.agent is None:
        raise NotFound("That request is not an agent's, and so has no chat.")
    is_live = last_run.status in UNFINISHED
    waiting_calls = _waiting_calls(library, request_id) if is_live else []
    calls_made = {run.id: _calls_made(library, run) for run in runs if run.error}
    return page(
        visit,
        "chat",
        error,
        runs=runs,
        is_live=is_live,
        waiting=waiting_calls,
        calls_made=calls_made,
        recent=[],
    )


def _calls_made(library: Library, run: Request) -> list[Execution]:
    """Return the latest calls of a run that has no answer, oldest first. One may have ended after the run did."""
    calls = library.executions(request_id=run.id, excerpt=LISTED_CHARS).page(_LISTED_CALLS).items
    # The code that an agent writes is no stored function, and so has no version.
    return [call for call in reversed(calls) if call.version]


def _recent_chats(library: Library) -> list[Request]:
    """Return the last message of each recent chat, which is the one that no other follows."""
    runs = library.requests(kind="agent").page(_RECENT_REQUESTS).items
    followed_ids = {run.agent.follows for run in runs if run.agent}
    return [run for run in runs if run.id not in followed_ids]


def _waiting_calls(library: Library, request_id: str | None) -> list[Execution]:
    calls = library.executions(
        status=ExecutionStatus.AWAITING_CONFIRMATION, request_id=request_id, excerpt=SHOWN_CHARS
    )
    return list(calls)

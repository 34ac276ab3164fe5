"""Routes for what runs unattended: schedules, pauses, adoption, state, and running a failed call again."""

from fastapi import Response

from functionz.api.authentication import AsToken
from functionz.api.responses import answer
from functionz.api.routing import OperationRouter, fields_of
from functionz.operation_inputs import Adopt, Note, Rerun, ResetState
from functionz.records.pages import Page

router = OperationRouter(tags=["automation"])


@router.operation("schedules")
def schedules(library: AsToken) -> Response:
    """List the schedules of the active functions, each with its own last run."""
    return answer(Page(library.schedules(), None))


@router.operation("pause")
def pause(library: AsToken, name: str, body: Note | None = None) -> Response:
    """Stop a function's schedule, triggers and webhook. It can still be called."""
    return answer(library.pause(name, **fields_of(body)))


@router.operation("resume")
def resume(library: AsToken, name: str, body: Note | None = None) -> Response:
    """Undo a pause."""
    return answer(library.resume(name, **fields_of(body)))


@router.operation("adopt")
def adopt(library: AsToken, body: Adopt) -> Response:
    """Have functions' triggers run as this token from now on."""
    return answer(Page(library.adopt(**dict(body)), None))


@router.operation("state")
def state(library: AsToken, name: str) -> Response:
    """Read what a function keeps in `functionz.state`."""
    return answer(library.state(name))


@router.operation("reset_state")
def reset_state(library: AsToken, name: str, body: ResetState | None = None) -> Response:
    """Empty a function's state, or remove one key from it."""
    return answer(library.reset_state(name, **fields_of(body)))


@router.operation("rerun")
def rerun(library: AsToken, id: str, body: Rerun | None = None) -> Response:
    """Make a call again that has not succeeded. The answer is the new execution, even if that fails too."""
    return answer(library.rerun(id, **fields_of(body)))

"""Routes that read, follow and cancel requests and executions."""

from collections.abc import AsyncIterator
from typing import Annotated
from urllib.parse import quote

import anyio
from fastapi import Header, Query, Response
from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool

from functionz.api.authentication import AsToken
from functionz.api.responses import answer, json_response
from functionz.api.routing import OperationRouter
from functionz.errors import FunctionzError
from functionz.library import Library
from functionz.operation_inputs import ExecutionFilter, RequestFilter
from functionz.records.pages import Page, without_parsing
from functionz.records.statuses import UNFINISHED
from functionz.values.json_form import dumps, record_to_json
from functionz.values.stored_json import record_text

router = OperationRouter(tags=["records"])

_POLL_SECONDS = 0.2
# Proxies close a connection that is silent for a minute, and a model can be.
_POLLS_BETWEEN_PINGS = 50


@router.operation("requests")
def requests(library: AsToken, query: Annotated[RequestFilter, Query()]) -> Response:
    """List requests, newest first."""
    return answer(library.requests(kind=query.kind).page(query.limit, query.cursor))


@router.operation("follow_request", response_class=StreamingResponse)
def events(library: AsToken, id: str, last_event_id: Annotated[int, Header(ge=0)] = 0) -> Response:
    """Follow a request as server-sent events: `step` for each step, then `end` with the request."""
    # A request that is unknown or hidden gets an error status, which it cannot once the stream has begun.
    library.get_request(id)
    stream = _request_events(library, id, steps_sent=last_event_id)
    return StreamingResponse(stream, headers={"Cache-Control": "no-store"}, media_type="text/event-stream")


async def _request_events(library: Library, request_id: str, steps_sent: int) -> AsyncIterator[str]:
    """Yield a `step` event for each step after the first `steps_sent`, then `end` with the whole request."""
    polls = 0
    while True:
        try:
            request = await run_in_threadpool(library.get_request, request_id)
        except FunctionzError as error:
            failure = {"code": error.code, "detail": str(error)}
            yield f"event: error\ndata: {dumps(failure)}\n\n"
            return

        for step in request.steps[steps_sent:]:
            steps_sent += 1
            yield f"event: step\nid: {steps_sent}\ndata: {dumps(record_to_json(step))}\n\n"
        if request.status not in UNFINISHED:
            yield f"event: end\ndata: {dumps(record_to_json(request))}\n\n"
            return

        polls += 1
        if polls % _POLLS_BETWEEN_PINGS == 0:
            yield ": waiting\n\n"
        await anyio.sleep(_POLL_SECONDS)


@router.operation("cancel_request")
def cancel_request(library: AsToken, id: str) -> Response:
    """Cancel a request. One that is running ends at its next step."""
    return answer(library.cancel_request(id))


@router.operation("get_request")
def get_request(library: AsToken, id: str) -> Response:
    """Return one request, with its steps so far."""
    return answer(library.get_request(id))


@router.operation("prompts")
def prompts(library: AsToken, id: str) -> Response:
    """List what the model was asked for a request, and what it replied, in order."""
    return answer(Page(library.prompts(id), None))


@router.operation("executions")
def executions(library: AsToken, query: Annotated[ExecutionFilter, Query()]) -> Response:
    """List the executions that match, newest first."""
    filters = query.model_dump(exclude={"limit", "cursor"})
    # Payloads are stored as JSON text, and go into the answer as they are.
    matches = without_parsing(library.executions(**filters))
    return json_response(record_text(matches.page(query.limit, query.cursor)))


@router.operation("get_execution")
def get_execution(library: AsToken, id: str) -> Response:
    """Return the record of one execution."""
    return answer(library.get_execution(id))


@router.operation("confirm")
def confirm(library: AsToken, id: str) -> Response:
    """Let a high-risk call run."""
    return answer(library.confirm(id))


@router.operation("cancel")
def cancel(library: AsToken, id: str) -> Response:
    """Cancel an execution. One that is running is killed a moment later."""
    return answer(library.cancel(id))


@router.operation("get_file", response_class=Response)
def download(library: AsToken, id: str, name: str) -> Response:
    """Return a file that an execution made, always as an attachment, so that no browser runs it."""
    content = library.get_file(id, name)
    _, _, base_name = name.rpartition("/")
    quoted_name = quote(base_name, safe="")
    headers = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quoted_name}",
        "X-Content-Type-Options": "nosniff",
    }
    return Response(content, headers=headers, media_type="application/octet-stream")

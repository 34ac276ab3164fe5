"""Routes for requests and executions."""

from typing import Annotated
from urllib.parse import quote

from fastapi import Header, Query, Response
from fastapi.responses import StreamingResponse

from functionz.api.authentication import AsToken
from functionz.api.responses import answer, json_response
from functionz.api.routing import OperationRouter
from functionz.api.streams import request_events
from functionz.operations import ExecutionFilter, RequestFilter
from functionz.records.pages import Page, without_parsing
from functionz.values.stored_json import record_text

router = OperationRouter(tags=["records"])


@router.operation("requests")
def requests(library: AsToken, query: Annotated[RequestFilter, Query()]) -> Response:
    """Newest first."""
    return answer(library.requests(kind=query.kind).page(query.limit, query.cursor))


@router.operation("follow_request", response_class=StreamingResponse)
def events(library: AsToken, id: str, last_event_id: Annotated[int, Header(ge=0)] = 0) -> Response:
    """Server-sent events: `step` for each step, then `end` with the request."""
    library.get_request(id)
    stream = request_events(lambda: library.get_request(id), last_event_id)
    return StreamingResponse(stream, headers={"Cache-Control": "no-store"}, media_type="text/event-stream")


@router.operation("cancel_request")
def cancel_request(library: AsToken, id: str) -> Response:
    return answer(library.cancel_request(id))


@router.operation("get_request")
def get_request(library: AsToken, id: str) -> Response:
    return answer(library.get_request(id))


@router.operation("prompts")
def prompts(library: AsToken, id: str) -> Response:
    return answer(Page(library.prompts(id), None))


@router.operation("executions")
def executions(library: AsToken, query: Annotated[ExecutionFilter, Query()]) -> Response:
    """Newest first."""
    found = library.executions(**query.model_dump(exclude={"limit", "cursor"}))
    return json_response(record_text(without_parsing(found).page(query.limit, query.cursor)))


@router.operation("get_execution")
def get_execution(library: AsToken, id: str) -> Response:
    return answer(library.get_execution(id))


@router.operation("confirm")
def confirm(library: AsToken, id: str) -> Response:
    return answer(library.confirm(id))


@router.operation("cancel")
def cancel(library: AsToken, id: str) -> Response:
    return answer(library.cancel(id))


@router.operation("get_file", response_class=Response)
def download(library: AsToken, id: str, name: str) -> Response:
    """Always as an attachment, so that no browser runs what a function wrote."""
    content, saved_as = library.get_file(id, name), quote(name.rpartition("/")[2], safe="")
    headers = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{saved_as}",
        "X-Content-Type-Options": "nosniff",
    }
    return Response(content, headers=headers, media_type="application/octet-stream")

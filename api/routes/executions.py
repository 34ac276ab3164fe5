"""Routes for requests and executions."""

from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Header, Query, Response
from fastapi.responses import StreamingResponse

from functionz.api.authentication import AsToken
from functionz.api.bodies import ExecutionFilter, RequestFilter
from functionz.api.responses import answer, json_response
from functionz.api.streams import request_events
from functionz.records.executions import Execution
from functionz.records.pages import Page
from functionz.records.requests import ModelCall, Request
from functionz.values.stored_json import record_text

router = APIRouter(tags=["records"])


@router.get("/requests", response_model=Page[Request])
def requests(library: AsToken, query: Annotated[RequestFilter, Query()]) -> Response:
    """Newest first."""
    return answer(library.requests(kind=query.kind).page(query.limit, query.cursor))


@router.get("/requests/{id}/events", response_class=StreamingResponse)
def events(library: AsToken, id: str, last_event_id: Annotated[int, Header(ge=0)] = 0) -> Response:
    """Server-sent events: `step` for each step, then `end` with the request."""
    library.get_request(id)
    stream = request_events(lambda: library.get_request(id), last_event_id)
    return StreamingResponse(stream, headers={"Cache-Control": "no-store"}, media_type="text/event-stream")


@router.post("/requests/{id}/cancel", response_model=Request)
def cancel_request(library: AsToken, id: str) -> Response:
    return answer(library.cancel_request(id))


@router.get("/requests/{id}", response_model=Request)
def get_request(library: AsToken, id: str) -> Response:
    return answer(library.get_request(id))


@router.get("/requests/{id}/prompts", response_model=Page[ModelCall])
def prompts(library: AsToken, id: str) -> Response:
    return answer(Page(library.prompts(id), None))


@router.get("/executions", response_model=Page[Execution])
def executions(library: AsToken, query: Annotated[ExecutionFilter, Query()]) -> Response:
    """Newest first."""
    found = library.executions(**query.model_dump(exclude={"limit", "cursor"}))
    return json_response(record_text(found._unparsed().page(query.limit, query.cursor)))


@router.get("/executions/{id}", response_model=Execution)
def get_execution(library: AsToken, id: str) -> Response:
    return answer(library.get_execution(id))


@router.post("/executions/{id}/confirm", response_model=Execution)
def confirm(library: AsToken, id: str) -> Response:
    return answer(library.confirm(id))


@router.post("/executions/{id}/cancel", response_model=Execution)
def cancel(library: AsToken, id: str) -> Response:
    return answer(library.cancel(id))


@router.get("/executions/{id}/files/{name:path}", response_class=Response)
def download(library: AsToken, id: str, name: str) -> Response:
    """Always as an attachment, so that no browser runs what a function wrote."""
    content, saved_as = library.get_file(id, name), quote(name.rpartition("/")[2], safe="")
    headers = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{saved_as}",
        "X-Content-Type-Options": "nosniff",
    }
    return Response(content, headers=headers, media_type="application/octet-stream")

"""Routes for requests, executions and the audit log."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from functionz.api.bodies import Ask, ExecutionFilter, Paging
from functionz.api.functions import IdempotencyKey, refuse_background
from functionz.api.gate import Acting
from functionz.api.responses import answer
from functionz.catalog.paging import Page
from functionz.store.audit import AuditEvent
from functionz.store.executions import Execution
from functionz.store.requests import ModelCall, Request

router = APIRouter(tags=["records"])


@router.post("/requests", response_model=Request)
def request(library: Acting, body: Ask, idempotency_key: IdempotencyKey = None) -> Response:
    """Ask for a capability. A request that fails is still a 200 answer."""
    refuse_background(body.wait, idempotency_key)
    return answer(library.request(body.text, body.examples, body.arguments))


@router.get("/requests/{id}", response_model=Request)
def get_request(library: Acting, id: str) -> Response:
    return answer(library.get_request(id))


@router.get("/requests/{id}/prompts", response_model=Page[ModelCall])
def prompts(library: Acting, id: str) -> Response:
    return answer(Page(library.prompts(id), None))


@router.get("/executions", response_model=Page[Execution])
def executions(library: Acting, query: Annotated[ExecutionFilter, Query()]) -> Response:
    """Newest first."""
    found = library.executions(**query.model_dump(exclude={"limit", "cursor"}))
    return answer(found.page(query.limit, query.cursor))


@router.get("/executions/{id}", response_model=Execution)
def get_execution(library: Acting, id: str) -> Response:
    return answer(library.get_execution(id))


@router.get("/audit", response_model=Page[AuditEvent])
def audit(library: Acting, query: Annotated[Paging, Query()]) -> Response:
    return answer(library.audit().page(query.limit, query.cursor))

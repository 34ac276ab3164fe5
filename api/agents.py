"""Routes for agents: tools, the agent itself, and where more tools come from."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from functionz.api.bodies import Agent, Connect, Pack, ToolArguments, ToolFilter
from functionz.api.functions import IdempotencyKey, accepted
from functionz.api.gate import Acting
from functionz.api.responses import answer
from functionz.catalog.paging import Page
from functionz.catalog.views import Change
from functionz.engine.calls import Result
from functionz.engine.connecting import Server
from functionz.errors import AwaitingConfirmation
from functionz.store.executions import Execution
from functionz.store.requests import Request

router = APIRouter(tags=["agents"])


@router.get("/tools", response_model=Page[dict[str, Any]])
def tools(library: Acting, query: Annotated[ToolFilter, Query()]) -> Response:
    """The functions that the token may use, as a model's tools."""
    return answer(Page(library.tools(**dict(query)), None))


@router.post("/tools/{name}/call", response_model=Result, responses={202: {"model": Execution}})
def call_tool(library: Acting, name: str, body: ToolArguments | None = None) -> Response:
    try:
        return answer(library.call_tool(name, body.arguments if body else None))
    except AwaitingConfirmation as waiting:
        return accepted(library.get_execution(str(waiting.execution_id)))


@router.post("/agent", response_model=Request)
def agent(library: Acting, body: Agent, idempotency_key: IdempotencyKey = None) -> Response:
    """The run is a request: follow, read and cancel it under /requests. The answer is 202, or with `wait` 200."""
    return answer(library.agent(**dict(body), idempotency_key=idempotency_key), 200 if body.wait else 202)


@router.post("/connect", response_model=Server)
def connect(library: Acting, body: Connect) -> Response:
    """Add the allowed tools of an MCP server, as drafts."""
    return answer(library.connect(**dict(body)))


@router.post("/packs/{name}", response_model=Page[Change])
def add_pack(library: Acting, name: str, body: Pack | None = None) -> Response:
    return answer(Page(library.add_pack(name, **dict(body or ())), None))

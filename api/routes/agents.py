"""Routes for agents: tools, the agent itself, and where more tools come from."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from functionz.api.authentication import AsToken
from functionz.api.bodies import Agent, Connect, Pack, ToolArguments, ToolFilter
from functionz.api.responses import answer
from functionz.api.routes.functions import IdempotencyKey, accepted
from functionz.errors import AwaitingConfirmation
from functionz.records.executions import Execution, Result
from functionz.records.functions import Change, Server
from functionz.records.pages import Page
from functionz.records.requests import Request

router = APIRouter(tags=["agents"])


@router.get("/tools", response_model=Page[dict[str, Any]])
def tools(library: AsToken, query: Annotated[ToolFilter, Query()]) -> Response:
    """The functions that the token may use, as a model's tools."""
    return answer(Page(library.tools(**dict(query)), None))


@router.post("/tools/{name}/call", response_model=Result, responses={202: {"model": Execution}})
def call_tool(library: AsToken, name: str, body: ToolArguments | None = None) -> Response:
    try:
        return answer(library.call_tool(name, body.arguments if body else None))
    except AwaitingConfirmation as waiting:
        return accepted(library.get_execution(str(waiting.execution_id)))


@router.post("/agent", response_model=Request)
def agent(library: AsToken, body: Agent, idempotency_key: IdempotencyKey = None) -> Response:
    """The run is a request: follow, read and cancel it under /requests. The answer is 202, or with `wait` 200."""
    return answer(library.agent(**dict(body), idempotency_key=idempotency_key), 200 if body.wait else 202)


@router.post("/connect", response_model=Server)
def connect(library: AsToken, body: Connect) -> Response:
    """Add the allowed tools of an MCP server, as drafts."""
    return answer(library.connect(**dict(body)))


@router.post("/packs/{name}", response_model=Page[Change])
def add_pack(library: AsToken, name: str, body: Pack | None = None) -> Response:
    return answer(Page(library.add_pack(name, **dict(body or ())), None))

"""Routes for agents: tools, the agent itself, and where more tools come from."""

from typing import Annotated

from fastapi import Query, Response

from functionz.api.authentication import AsToken
from functionz.api.responses import answer
from functionz.api.routes.functions import IdempotencyKey, accepted
from functionz.api.routing import OperationRouter
from functionz.errors import AwaitingConfirmation
from functionz.operations import Agent, Connect, Pack, ToolArguments, ToolFilter
from functionz.records.executions import Execution
from functionz.records.pages import Page

router = OperationRouter(tags=["agents"])


@router.operation("tools")
def tools(library: AsToken, query: Annotated[ToolFilter, Query()]) -> Response:
    """The functions that the token may use, as a model's tools."""
    return answer(Page(library.tools(**dict(query)), None))


@router.operation("call_tool", responses={202: {"model": Execution}})
def call_tool(library: AsToken, name: str, body: ToolArguments | None = None) -> Response:
    try:
        return answer(library.call_tool(name, body.arguments if body else None))
    except AwaitingConfirmation as waiting:
        return accepted(library.get_execution(str(waiting.execution_id)))


@router.operation("agent")
def agent(library: AsToken, body: Agent, idempotency_key: IdempotencyKey = None) -> Response:
    """The run is a request: follow, read and cancel it under /requests. The answer is 202, or with `wait` 200."""
    return answer(library.agent(**dict(body), idempotency_key=idempotency_key), 200 if body.wait else 202)


@router.operation("connect")
def connect(library: AsToken, body: Connect) -> Response:
    """Add the allowed tools of an MCP server, as drafts."""
    return answer(library.connect(**dict(body)))


@router.operation("add_pack")
def add_pack(library: AsToken, name: str, body: Pack | None = None) -> Response:
    return answer(Page(library.add_pack(name, **dict(body or ())), None))

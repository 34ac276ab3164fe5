"""Routes for agents: tools, the agent itself, and where more tools come from."""

from typing import Annotated

from fastapi import Query, Response

from functionz.api.authentication import AsToken
from functionz.api.responses import answer
from functionz.api.routes.functions import IdempotencyKey, accepted
from functionz.api.routing import OperationRouter, fields_of
from functionz.errors import AwaitingConfirmation
from functionz.operation_inputs import Agent, Connect, Pack, ToolArguments, ToolFilter
from functionz.records.executions import Execution
from functionz.records.pages import Page

router = OperationRouter(tags=["agents"])


@router.operation("tools")
def tools(library: AsToken, query: Annotated[ToolFilter, Query()]) -> Response:
    """List the functions that the token may use, as a model's tools."""
    return answer(Page(library.tools(**dict(query)), None))


@router.operation("call_tool", responses={202: {"model": Execution}})
def call_tool(library: AsToken, name: str, body: ToolArguments | None = None) -> Response:
    """Run a model's tool call. The answer is 202, with `execution_id`, if it awaits a confirmation."""
    arguments = body.arguments if body else None
    try:
        return answer(library.call_tool(name, arguments))
    except AwaitingConfirmation as waiting:
        return accepted(library.get_execution(str(waiting.execution_id)))


@router.operation("agent")
def agent(library: AsToken, body: Agent, idempotency_key: IdempotencyKey = None) -> Response:
    """Give the agent a task. Its run is a request, under /requests. The answer is 202, or with `wait` 200."""
    request = library.agent(**dict(body), idempotency_key=idempotency_key)
    return answer(request, 200 if body.wait else 202)


@router.operation("connect")
def connect(library: AsToken, body: Connect) -> Response:
    """Add the allowed tools of an MCP server, as drafts."""
    return answer(library.connect(**dict(body)))


@router.operation("add_pack")
def add_pack(library: AsToken, name: str, body: Pack | None = None) -> Response:
    """Add a set of functions that comes with functionz."""
    changes = library.add_pack(name, **fields_of(body))
    return answer(Page(changes, None))

"""Takes a well-formed call straight to its route function, past FastAPI's routing and dependency injection.

Those take about a third of a call's time. The request has been authenticated like any other, and the same
function answers it. A call that is not well formed goes on to FastAPI, and so gets the usual error.
"""

import json

from fastapi import Request
from starlette.routing import compile_path
from starlette.types import ASGIApp, Receive, Scope, Send

from functionz import limits
from functionz.api.authentication import route_path
from functionz.api.responses import problem
from functionz.api.routes import functions
from functionz.errors import FunctionzError, TooLarge
from functionz.operation_inputs import Call
from functionz.operations import OPERATIONS

_OPERATION = OPERATIONS["run"]
# A large body is not parsed here, because a wrong one would then be parsed twice.
_SMALL_BYTES = 64 * limits.KIB


class FastCalls:
    """ASGI middleware, which belongs behind `Authentication`."""

    def __init__(self, app: ASGIApp, prefix: str):
        self._app = app
        self._path_pattern, _, _ = compile_path(prefix + _OPERATION.path)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        call = self._read_call(scope)
        if call is None:
            await self._app(scope, receive, send)
            return
        name, body = call
        request = Request(scope)
        idempotency_key = request.headers.get("idempotency-key")
        try:
            response = await functions.call(request.state.library, name, body, idempotency_key)
        except FunctionzError as error:
            response = problem(error)
        await response(scope, receive, send)

    def _read_call(self, scope: Scope) -> tuple[str, Call] | None:
        """Return the function's name and the body, or None unless the request is a small, well-formed call."""
        if scope.get("method") != _OPERATION.method:
            return None
        matched = self._path_pattern.match(route_path(scope))
        if matched is None:
            return None
        data = scope["state"]["body"]
        if len(data) > _SMALL_BYTES:
            return None
        try:
            return matched["name"], Call.model_validate(json.loads(data or b"{}"))
        except (ValueError, RecursionError, TooLarge):
            return None

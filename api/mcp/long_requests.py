"""Runs an MCP client's requests in the background, and answers with their outcome or, after a while, their id."""

import asyncio
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context

from anyio import from_thread
from mcp.types import CallToolResult

from functionz.api.mcp import results
from functionz.errors import Cancelled, Conflict, FunctionzError
from functionz.jobs import polling
from functionz.library import Library, runtime_of
from functionz.records.requests import Request, Step
from functionz.records.statuses import UNFINISHED, RequestStatus
from functionz.values.json_form import record_to_json

# Clients commonly give up on a call after a minute.
_MAX_WAIT_SECONDS = 50
_POLL_SECONDS = 0.1
_REPORTED_FIELDS = (
    *("id", "status", "outcome", "function", "version", "approved", "missing"),
    *("evidence", "verified", "reason", "question", "overruled", "error"),
)


def check_not_cancelled() -> None:
    """In a tool's thread, raise Cancelled if the client has cancelled its call."""
    try:
        from_thread.check_cancelled()
    except asyncio.CancelledError:
        raise Cancelled("the MCP client cancelled it") from None


class LongRequests:
    """Follows requests for one call of a tool. Its methods block, and belong in that call's thread."""

    def __init__(self, library: Library, on_step: Callable[[Step], None]):
        self._library = library
        self._on_step = on_step

    def start(self, request: Request, wait_seconds: float) -> CallToolResult:
        """Run a request that has just been queued. If the client cancels its call, the request is cancelled."""
        try:
            return self._report(self._wait(request, wait_seconds, steps_seen=0))
        except Cancelled:
            with suppress(Conflict):
                self._library.cancel_request(request.id)
            raise

    def resume(self, request_id: str, wait_seconds: float, *, cancel: bool) -> CallToolResult:
        """Wait for an earlier request once more."""
        if cancel:
            self._library.cancel_request(request_id)
        request = self._library.get_request(request_id)
        return self._report(self._wait(request, wait_seconds, steps_seen=len(request.steps)))

    def _wait(self, request: Request, wait_seconds: float, steps_seen: int) -> Request:
        runtime = runtime_of(self._library)
        if request.status == RequestStatus.QUEUED:
            # There may be no server to take it. If one does, only one of the two can claim it.
            arguments = [runtime.intake.run_queued, request.id]
            threading.Thread(
                target=copy_context().run, args=arguments, name="functionz-mcp", daemon=True
            ).start()

        deadline = time.monotonic() + min(wait_seconds, _MAX_WAIT_SECONDS)
        while request.status in UNFINISHED and time.monotonic() < deadline:
            check_not_cancelled()
            polling.pause(request.token_id, _POLL_SECONDS)
            request = self._library.get_request(request.id)
            for step in request.steps[steps_seen:]:
                self._on_step(step)
            steps_seen = len(request.steps)
        if request.status in UNFINISHED:
            runtime.recovery.recover_unless_serving()
        return request

    def _report(self, request: Request) -> CallToolResult:
        """Return a request as a tool's result. One that has failed is an error, unless it has a question."""
        if request.status in UNFINISHED:
            next_step = "It is still running. Get its answer with wait_for_request and this id."
            return results.of_value({"id": request.id, "status": request.status, "next": next_step})
        if request.kind in ("agent", "grow") and not request.error:
            return results.of_value({"id": request.id, "status": request.status, "result": request.result})
        if request.function is None and request.question is None:
            error_class = FunctionzError.for_code(str(request.error_code))
            return results.of_error(error_class(str(request.error)))

        report = {name: record_to_json(getattr(request, name)) for name in _REPORTED_FIELDS}
        if request.kind == "save":
            # The question is for a person. Its writer's yes would verify nothing.
            report["question"] = None
        if request.function:
            report["signature"] = self._library.get(request.function, request.version).signature
        next_steps = _next_steps(request)
        if next_steps:
            report["next"] = " ".join(next_steps)
        if request.execution_id is None or request.error:
            return results.of_value(report)

        tool_result = results.of_value(report | {"result": request.result})
        files = self._library.get_execution(request.execution_id).files
        tool_result.content += results.file_contents(request.execution_id, files, self._library.get_file)
        return tool_result


def _next_steps(request: Request) -> list[str]:
    steps = []
    if request.question and request.kind == "save":
        steps.append(f"The user can check some of its results, with: functionz trace {request.id}")
    elif request.question and request.question.examples:
        steps.append("Answer the question with reply_to_request: with yes, or with the true results.")
    elif request.question:
        steps.append("Answer the question with reply_to_request, in words.")
    if request.kind == "save" and request.outcome == "reused":
        steps.append(f"Nothing was saved. Use {request.function}.")
    if request.function and not request.approved:
        steps.append(
            f"It is a draft until a person approves it. Meanwhile call_function runs it, with the name "
            f"{request.function}@{request.version} and preview true."
        )
    return steps

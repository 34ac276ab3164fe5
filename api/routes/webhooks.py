"""The route for deliveries to functions' webhooks. It takes a signature in place of a token."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from functionz import limits
from functionz.api.authentication import WEBHOOK_PREFIX, read_body
from functionz.api.responses import answer, problem
from functionz.errors import Busy, DiskFull, InvalidInput, TooLarge, Unavailable, WrongKey
from functionz.library import runtime_of

router = APIRouter(tags=["automation"])


class Uploads:
    """Counts the bodies that are still being read, so that slow strangers cannot fill the server."""

    def __init__(self) -> None:
        self._count = 0

    @contextmanager
    def one_more(self) -> Iterator[None]:
        """Count a body while the block lasts. Raises Busy if there are too many."""
        if self._count >= limits.WEBHOOK_UPLOADS:
            raise Busy(f"{limits.WEBHOOK_UPLOADS} deliveries are being received. Try again.")
        self._count += 1
        try:
            yield
        finally:
            self._count -= 1


@router.post(WEBHOOK_PREFIX + "{name:path}", status_code=202, response_model=dict[str, str])
async def deliver(request: Request, name: str) -> Response:
    """Queue a signed delivery for a function. The answer, `{execution_id}`, comes once that is committed."""
    headers = _headers_of(request)
    uploads: Uploads = request.app.state.webhook_uploads
    try:
        with uploads.one_more():
            async with asyncio.timeout(limits.WEBHOOK_UPLOAD_SECONDS):
                body, _ = await read_body(request, limits.WEBHOOK_BYTES)
    except (TimeoutError, ClientDisconnect):
        return problem(
            InvalidInput(f"The body did not arrive within {limits.WEBHOOK_UPLOAD_SECONDS} s."), 408
        )

    webhooks = runtime_of(request.app.state.library).webhooks()
    try:
        execution_id = await run_in_threadpool(webhooks.deliver, name, headers, body)
    except (WrongKey, DiskFull):
        # Their messages name paths, and the sender has no token.
        raise Unavailable(
            "The server cannot take deliveries now. `functionz doctor` has the cause."
        ) from None
    return answer({"execution_id": execution_id}, 202)


def _headers_of(request: Request) -> dict[str, str]:
    """Return the headers by their names in lower case. The values of a repeated one are joined, as HTTP allows."""
    if sum(len(name) + len(value) for name, value in request.headers.raw) > limits.WEBHOOK_HEADER_BYTES:
        raise TooLarge(f"The headers are larger than {limits.WEBHOOK_HEADER_BYTES // limits.KIB} KiB.")
    return {name: ", ".join(request.headers.getlist(name)) for name in dict.fromkeys(request.headers)}

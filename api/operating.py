"""The routes that a load balancer and a monitor use."""

import asyncio

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST

from functionz.api import metrics as counted
from functionz.api.gate import Acting
from functionz.errors import Unavailable

router = APIRouter(tags=["operating"])


@router.get("/healthz")
async def healthz(request: Request, ready: bool = False) -> dict[str, str]:
    """With `ready`, it answers 503 while the database is away or the server is stopping."""
    if ready:
        await asyncio.to_thread(request.app.state.library._parts.check_ready)
        if request.app.state.stopping():
            raise Unavailable("The server is stopping.")
    return {"status": "ok"}


@router.get("/metrics", response_class=Response)
def metrics(library: Acting) -> Response:
    """In Prometheus's text format, for an auditor or an admin."""
    library._caller.require_whole("audit")
    return Response(counted.exposition(library), media_type=CONTENT_TYPE_LATEST)

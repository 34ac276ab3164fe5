"""Routes that a load balancer and a monitor use."""

import asyncio

from fastapi import APIRouter, Depends, Request, Response
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST

from functionz.api.authentication import bearer_token
from functionz.api.metrics import exposition
from functionz.errors import Unavailable
from functionz.library import Library, caller_of, runtime_of
from functionz.store.database import DatabaseAway

# Half of the time that Prometheus waits for a scrape by default. A database that is slower counts as down.
_DATABASE_SECONDS = 5

router = APIRouter(tags=["operating"])


@router.get("/healthz")
async def healthz(request: Request, ready: bool = False) -> dict[str, str]:
    """Report that the server is up. With `ready`, answer 503 while it cannot write or is stopping."""
    if ready:
        health = runtime_of(request.app.state.library).health
        await asyncio.to_thread(health.check_ready)
        if request.app.state.stopping():
            raise Unavailable("The server is stopping.")
    return {"status": "ok"}


@router.get("/metrics", response_class=Response, dependencies=[Depends(HTTPBearer(auto_error=False))])
async def metrics(request: Request) -> Response:
    """Return Prometheus metrics to an auditor or an admin, even while the database is away."""
    library: Library = request.app.state.library
    runtime = runtime_of(library)
    token = bearer_token(request)
    try:
        backlog = await asyncio.wait_for(asyncio.to_thread(_backlog, library, token), _DATABASE_SECONDS)
    except (DatabaseAway, TimeoutError):
        runtime.tokens.last_known(token).require_whole("audit")
        backlog = None
    text = await asyncio.to_thread(exposition, runtime, backlog, request.app.state.siblings)
    return Response(text, media_type=CONTENT_TYPE_LATEST)


def _backlog(library: Library, token: str) -> dict[str, int]:
    """Check the token against the database, and count what is waiting."""
    caller_of(library.as_token(token)).require_whole("audit")
    return runtime_of(library).health.backlog()

"""The routes that a load balancer and a monitor use."""

import asyncio

from fastapi import APIRouter, Depends, Request, Response
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST

from functionz.api import metrics as counted
from functionz.api.authentication import bearer_token
from functionz.errors import Unavailable
from functionz.library import Library, caller_of, runtime_of
from functionz.store.database import DatabaseAway

# Half of the time that Prometheus waits for a scrape by default. A database that is slower counts as down.
_DATABASE_SECONDS = 5

router = APIRouter(tags=["operating"])


@router.get("/healthz")
async def healthz(request: Request, ready: bool = False) -> dict[str, str]:
    """With `ready`, it answers 503 while the library cannot write or the server is stopping."""
    if ready:
        await asyncio.to_thread(runtime_of(request.app.state.library).health.check_ready)
        if request.app.state.stopping():
            raise Unavailable("The server is stopping.")
    return {"status": "ok"}


@router.get("/metrics", response_class=Response, dependencies=[Depends(HTTPBearer(auto_error=False))])
async def metrics(request: Request) -> Response:
    """In Prometheus's text format, for an auditor or an admin. It also answers while the database is away."""
    library: Library = request.app.state.library
    token = bearer_token(request)
    backlog = None
    try:
        backlog = await asyncio.wait_for(asyncio.to_thread(_backlog, library, token), _DATABASE_SECONDS)
    except (DatabaseAway, TimeoutError):
        runtime_of(library).tokens.last_known(token).require_whole("audit")
    return Response(counted.exposition(library, backlog), media_type=CONTENT_TYPE_LATEST)


def _backlog(library: Library, token: str) -> dict[str, int]:
    """Check the token against the database, and count what is waiting."""
    caller_of(library.as_token(token)).require_whole("audit")
    return runtime_of(library).health.backlog()

"""Builds the ASGI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio.to_thread
from fastapi import FastAPI

from functionz import __version__
from functionz.api import admin, functions, growth, records
from functionz.api.gate import Gate
from functionz.api.responses import Problem, handle_errors
from functionz.library import Library

# Each call holds a thread, and so does each request that is waited for. One token may have 32 of those.
_THREADS = 128


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    anyio.to_thread.current_default_thread_limiter().total_tokens = _THREADS
    yield


def create_app(library: Library) -> FastAPI:
    """The REST API of a library. Serve it within `library.working()` to have background work done."""
    # FastAPI's own documentation pages load their scripts from a CDN.
    app = FastAPI(title="functionz", version=__version__, docs_url=None, redoc_url=None, lifespan=_lifespan)
    app.add_middleware(Gate, library=library)
    handle_errors(app)
    problem = {"model": Problem, "description": "A problem document, as application/problem+json."}
    for module in (functions, growth, records, admin):
        app.include_router(module.router, prefix="/api/v1", responses={"4XX": problem, "5XX": problem})

    @app.get("/healthz")
    async def healthz() -> dict[str, str]:
        return {"status": "ok"}

    return app

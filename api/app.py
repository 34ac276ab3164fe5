"""Builds the ASGI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module

import anyio.to_thread
from fastapi import FastAPI
from fastapi.responses import RedirectResponse
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from functionz import __version__
from functionz.api import admin, agents, auditing, functions, growth, moving, records
from functionz.api.babyagi import create_babyagi_api
from functionz.api.dashboard.app import create_dashboard
from functionz.api.dashboard.guard import PREFIX
from functionz.api.gate import Gate
from functionz.api.responses import Problem, handle_errors
from functionz.library import Library

# Each call holds a thread, and so does each request that is waited for. One token may have 32 of those.
_THREADS = 128


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    anyio.to_thread.current_default_thread_limiter().total_tokens = _THREADS
    yield


class _Front:
    """Hands the dashboard its requests, which come with a session instead of a token, and BabyAGI's routes theirs."""

    def __init__(self, app: ASGIApp, dashboard: ASGIApp, babyagi: ASGIApp):
        self._babyagi = babyagi
        self._app = app
        self._dashboard = dashboard

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        root = scope.get("root_path", "")
        path = scope["path"].removeprefix(root) if scope["type"] == "http" else None
        app = self._app
        if path in ("", "/"):
            app = RedirectResponse(root + PREFIX, 303)
        elif path and f"{path}/".startswith(f"{PREFIX}/"):
            app = self._dashboard
        elif path and path.startswith("/api/") and not f"{path}/".startswith("/api/v1/"):
            app = self._babyagi
        await app(scope, receive, send)


class _Mcp:
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # The SDK takes a second and 30 MB to import, which a server without MCP clients is spared.
        http = await anyio.to_thread.run_sync(import_module, "functionz.api.mcp.http")
        await http.serve_http(scope, receive, send)


def create_app(library: Library) -> FastAPI:
    """The REST API, MCP and the dashboard of a library. Background work is done within `library.working()`."""
    # FastAPI's own documentation pages load their scripts from a CDN.
    app = FastAPI(title="functionz", version=__version__, docs_url=None, redoc_url=None, lifespan=_lifespan)
    app.add_middleware(Gate, library=library)
    app.add_middleware(_Front, dashboard=create_dashboard(library), babyagi=create_babyagi_api(library))
    handle_errors(app)
    problem = {"model": Problem, "description": "A problem document, as application/problem+json."}
    # Routes match in order, and /executions/export is no execution.
    for module in (functions, growth, agents, auditing, records, moving, admin):
        app.include_router(module.router, prefix="/api/v1", responses={"4XX": problem, "5XX": problem})

    app.router.routes += [Route(path, _Mcp(), methods=["GET", "POST"]) for path in ("/mcp", "/mcp/")]
    # Streams that would stay open for ever end when this says so.
    app.state.stopping = lambda: False

    @app.get("/healthz")
    async def healthz() -> dict[str, str]:
        return {"status": "ok"}

    return app

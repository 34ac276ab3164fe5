"""Builds the ASGI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from typing import Any

import anyio.to_thread
from fastapi import FastAPI
from fastapi.responses import RedirectResponse
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from functionz._version import __version__
from functionz.api import metrics
from functionz.api.authentication import Authentication
from functionz.api.call_threads import CallThreads
from functionz.api.dashboard.app import create_dashboard
from functionz.api.dashboard.guard import PREFIX
from functionz.api.log_setup import untraced_app
from functionz.api.responses import Problem, handle_errors
from functionz.api.routes import admin, agents, audit, functions, monitors, records, requests, transfer
from functionz.api.routes.babyagi import create_babyagi_api
from functionz.api.traffic import Traffic
from functionz.library import Library, runtime_of

# Each call holds a thread, and so does each request that is waited for. One token may have 32 of those.
_THREADS = 128
_PROBLEM = {"model": Problem, "description": "A problem document, as application/problem+json."}
_PROBLEMS: dict[int | str, dict[str, Any]] = {"4XX": _PROBLEM, "5XX": _PROBLEM}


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
    runtime = runtime_of(library)
    app = create_operating_app(library)
    app.state.call_threads = CallThreads(runtime.settings.workers, runtime.sandbox.full)
    app.add_middleware(_Front, dashboard=create_dashboard(library), babyagi=create_babyagi_api(library))
    app.add_middleware(Traffic, most=runtime.settings.http_requests)
    # Routes match in order, and /executions/export is no execution.
    for module in (functions, requests, agents, audit, records, transfer, admin):
        app.include_router(module.router, prefix="/api/v1", responses=_PROBLEMS)
    app.router.routes += [Route(path, _Mcp(), methods=["GET", "POST"]) for path in ("/mcp", "/mcp/")]
    return app


def create_operating_app(library: Library) -> FastAPI:
    """Health and metrics, which is all that a worker serves."""
    # FastAPI's own documentation pages load their scripts from a CDN.
    app = untraced_app(
        title="functionz", version=__version__, docs_url=None, redoc_url=None, lifespan=_lifespan
    )
    app.add_middleware(Authentication, library=library)
    handle_errors(app)
    app.include_router(monitors.router, responses=_PROBLEMS)
    metrics.counting()
    app.state.library = library
    # Streams that would stay open for ever end when this says so.
    app.state.stopping = lambda: False
    return app

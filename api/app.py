"""Builds the ASGI application."""

from importlib import import_module
from typing import Any

import anyio.to_thread
from fastapi import FastAPI
from fastapi.responses import RedirectResponse
from starlette.middleware import Middleware
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from functionz._version import __version__
from functionz.api import metrics, resource_metadata
from functionz.api.authentication import Authentication, route_path
from functionz.api.dashboard.app import create_dashboard
from functionz.api.dashboard.guard import PREFIX
from functionz.api.fast_calls import FastCalls
from functionz.api.forwarding import Forwarding, checked_prefix, is_under
from functionz.api.log_setup import untraced_app
from functionz.api.responses import Problem, handle_errors
from functionz.api.routes import (
    admin,
    agents,
    audit,
    automation,
    functions,
    monitors,
    records,
    requests,
    transfer,
    webhooks,
)
from functionz.api.routes.babyagi import create_babyagi_api
from functionz.api.traffic import Traffic
from functionz.library import Library, runtime_of

_API_PREFIX = "/api/v1"
_PROBLEM = {"model": Problem, "description": "A problem document, as application/problem+json."}
_PROBLEMS: dict[int | str, dict[str, Any]] = {"4XX": _PROBLEM, "5XX": _PROBLEM}


class _SubApplications:
    """ASGI middleware that hands the dashboard and BabyAGI's routes their requests.

    Each is an application of its own, because each answers errors in its own form.
    """

    def __init__(self, app: ASGIApp, dashboard: ASGIApp, babyagi: ASGIApp):
        self._app = app
        self._dashboard = dashboard
        self._babyagi = babyagi

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._application_for(scope)(scope, receive, send)

    def _application_for(self, scope: Scope) -> ASGIApp:
        if scope["type"] != "http":
            return self._app
        path = route_path(scope)
        if path in ("", "/"):
            return RedirectResponse(scope.get("root_path", "") + PREFIX, 303)
        if is_under(path, PREFIX):
            return self._dashboard
        if path.startswith("/api/") and not is_under(path, _API_PREFIX):
            return self._babyagi
        return self._app


class _Mcp:
    """The ASGI application for MCP. The SDK takes a second and 30 MB to import, so that waits for a client."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        http = await anyio.to_thread.run_sync(import_module, "functionz.api.mcp.http")
        await http.serve_http(scope, receive, send)


def create_app(library: Library, *, root_path: str = "") -> FastAPI:
    """Return the ASGI application that serves a library's REST API, MCP server and dashboard.

    It does no background work. Run it within `library.working()` for that. `root_path` is the path
    under which a reverse proxy serves it.
    """
    runtime = runtime_of(library)
    prefix = checked_prefix(root_path, "The root path")
    # A request passes these from the first to the last.
    middleware = [
        Middleware(Forwarding, trusted=runtime.settings.trusted_networks, root_path=prefix),
        Middleware(Traffic, most=runtime.settings.http_requests),
        Middleware(
            _SubApplications, dashboard=create_dashboard(library), babyagi=create_babyagi_api(library)
        ),
        Middleware(Authentication, library=library),
        Middleware(FastCalls, prefix=_API_PREFIX),
    ]
    app = _base_app(library, middleware)
    app.state.prefix = prefix
    # Routes match in order, so `audit` comes before `records`: /executions/export is not an execution.
    for module in (functions, requests, agents, audit, records, automation, transfer, admin):
        app.include_router(module.router, prefix=_API_PREFIX, responses=_PROBLEMS)
    app.state.webhook_uploads = webhooks.Uploads()
    app.include_router(webhooks.router, responses=_PROBLEMS)
    app.include_router(resource_metadata.router)
    for path in ("/mcp", "/mcp/"):
        app.router.routes.append(Route(path, _Mcp(), methods=["GET", "POST"]))
    return app


def create_operating_app(library: Library) -> FastAPI:
    """Return the application with only health and metrics, which is all that a worker serves."""
    return _base_app(library, [Middleware(Authentication, library=library)])


def _base_app(library: Library, middleware: list[Middleware]) -> FastAPI:
    app = untraced_app(
        title="functionz",
        version=__version__,
        # FastAPI's own documentation pages load their scripts from a CDN.
        docs_url=None,
        redoc_url=None,
        middleware=middleware,
    )
    handle_errors(app)
    app.include_router(monitors.router, responses=_PROBLEMS)
    metrics.process_registry()
    app.state.library = library
    # The other processes of `serve --processes`, whose metrics this one reports with its own.
    app.state.siblings = None
    # Streams that would stay open for ever end when this says so.
    app.state.stopping = lambda: False
    return app

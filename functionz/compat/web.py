"""Wraps the library's server in as much of Flask's interface as BabyAGI programs use."""

import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.routing import Match, Route
from starlette.types import Receive, Scope, Send

from functionz.api import create_app
from functionz.api.dashboard.guard import PREFIX
from functionz.api.server import serve
from functionz.library import Library
from functionz.values.json_form import to_json

View = TypeVar("View", bound=Callable[..., Any])

# Flask's defaults.
_DEFAULT_HOST = "127.0.0.1"
_DEFAULT_PORT = 5000
# Flask's `<name>` or `<converter:name>`. Only the converters that Starlette shares are captured.
_FLASK_PARAMETER = re.compile(r"<(?:(?P<converter>int|float|path):|\w+:)?(?P<name>\w+)>")


class App:
    """An ASGI application that serves the program's own routes, and passes the rest to the library's server."""

    def __init__(self, library: Library, dashboard_route: str):
        self._library = library
        self._app = create_app(library)
        self.state = self._app.state
        self.config: dict[str, Any] = {"DASHBOARD_ROUTE": dashboard_route.strip("/")}
        self._routes: list[Route] = []

        dashboard_path = "/" + dashboard_route.strip("/")
        if dashboard_path != PREFIX:
            with_slash = dashboard_path.rstrip("/") + "/"
            for path in {dashboard_path, with_slash}:
                self._routes.append(Route(path, _redirect_to_dashboard))

    def route(self, rule: str, methods: Sequence[str] = ("GET",)) -> Callable[[View], View]:
        """Serve the decorated view at a Flask rule. Such a page needs no token.

        The view returns text or a JSON value, alone or in a tuple with a status.
        """

        def add_route(view: View) -> View:
            def endpoint(request: Request) -> Response:
                return _response_from(view(**request.path_params))

            path = _FLASK_PARAMETER.sub(_starlette_parameter, rule)
            self._routes.append(Route(path, endpoint, methods=methods))
            return view

        return add_route

    def run(self, host: str | None = None, port: int | None = None, **flask_options: Any) -> None:
        """Serve until the process is stopped. Flask's other options are ignored."""
        port = _DEFAULT_PORT if port is None else int(port)
        serve(self._library, self, host or _DEFAULT_HOST, port)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        for route in self._routes:
            match, _ = route.matches(scope)
            if match == Match.FULL:
                await route(scope, receive, send)
                return
        await self._app(scope, receive, send)


def _redirect_to_dashboard(request: Request) -> Response:
    return RedirectResponse(PREFIX, status_code=303)


def _starlette_parameter(flask_parameter: re.Match[str]) -> str:
    name = flask_parameter["name"]
    converter = flask_parameter["converter"] or "str"
    return f"{{{name}:{converter}}}"


def _response_from(returned: Any) -> Response:
    """Return the response for what a Flask view returned."""
    if isinstance(returned, tuple):
        body, status = returned
    else:
        body = returned
        status = 200
    if isinstance(body, str):
        return HTMLResponse(body, status)
    return JSONResponse(to_json(body), status)

"""What `create_app` gives: the library's server, with as much of Flask's manner as BabyAGI programs use."""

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


class App:
    """An ASGI application."""

    def __init__(self, library: Library, dashboard_route: str):
        self._library = library
        self._app = create_app(library)
        self.state = self._app.state
        self.config: dict[str, Any] = {"DASHBOARD_ROUTE": dashboard_route.strip("/")}
        self._routes: list[Route] = []
        if (chosen := f"/{dashboard_route.strip('/')}") != PREFIX:
            for path in {chosen, f"{chosen.rstrip('/')}/"}:
                self._routes.append(Route(path, lambda request: RedirectResponse(PREFIX, 303)))

    def route(self, rule: str, methods: Sequence[str] = ("GET",)) -> Callable[[View], View]:
        """A page of the program's own, which needs no token. Its view gives text or JSON, perhaps with a status."""

        def add(view: View) -> View:
            def respond(request: Request) -> Response:
                given = view(**request.path_params)
                body, status = given if isinstance(given, tuple) else (given, 200)
                return (
                    HTMLResponse(body, status)
                    if isinstance(body, str)
                    else JSONResponse(to_json(body), status)
                )

            path = re.sub(
                r"<(?:(int|float|path):|\w+:)?(\w+)>", lambda m: f"{{{m[2]}:{m[1] or 'str'}}}", rule
            )
            self._routes.append(Route(path, respond, methods=methods))
            return view

        return add

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        own = next((route for route in self._routes if route.matches(scope)[0] == Match.FULL), None)
        await (own or self._app)(scope, receive, send)

    def run(self, host: str | None = None, port: int | None = None, **flask_options: Any) -> None:
        serve(self._library, self, host or "127.0.0.1", 5000 if port is None else int(port))

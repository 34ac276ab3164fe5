"""Builds the dashboard's ASGI application."""

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from functionz.api.dashboard import (
    admin_pages,
    chat_pages,
    function_pages,
    log_pages,
    overview_page,
    request_pages,
    review_pages,
    sign_in_pages,
)
from functionz.api.dashboard.guard import PREFIX, Guard
from functionz.api.dashboard.pages import failure
from functionz.api.dashboard.visit import visit
from functionz.api.log_setup import untraced_app
from functionz.errors import FunctionzError, InvalidInput, NotFound
from functionz.library import Library, runtime_of


def create_dashboard(library: Library) -> FastAPI:
    app = untraced_app(openapi_url=None, redirect_slashes=False)
    app.state.library = library
    app.add_middleware(Guard, allowed_hosts=runtime_of(library).settings.allowed_hosts)
    app.include_router(sign_in_pages.router, prefix=PREFIX)
    for module in (
        overview_page,
        request_pages,
        chat_pages,
        review_pages,
        function_pages,
        log_pages,
        admin_pages,
    ):
        app.include_router(module.router, prefix=PREFIX, dependencies=[Depends(visit)])

    @app.exception_handler(FunctionzError)
    def ours(request: Request, error: FunctionzError) -> Response:
        return failure(request, error)

    @app.exception_handler(RequestValidationError)
    def invalid(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        return failure(request, InvalidInput(f"{first['loc'][-1]}: {first['msg']}."))

    @app.exception_handler(HTTPException)
    def routing(request: Request, error: HTTPException) -> Response:
        if error.status_code == 400:
            return failure(request, InvalidInput(f"The form cannot be read: {error.detail}"))
        return failure(request, NotFound("There is no such page."))

    return app

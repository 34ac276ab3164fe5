"""Builds the dashboard's ASGI application."""

from http import HTTPStatus

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from functionz.api.dashboard import (
    admin_pages,
    audit_pages,
    automation_pages,
    change_pages,
    chat_pages,
    curation_pages,
    erasure_pages,
    execution_pages,
    export_pages,
    function_pages,
    graph_page,
    import_pages,
    new_function_page,
    overview_page,
    provider_pages,
    reply_pages,
    reports,
    request_pages,
    review_pages,
    server_pages,
    sign_in_pages,
    try_pages,
)
from functionz.api.dashboard.guard import PREFIX, Guard
from functionz.api.dashboard.pages import error_page
from functionz.api.dashboard.recent_tries import RecentTries
from functionz.api.dashboard.visit import current_visit
from functionz.api.log_setup import untraced_app
from functionz.errors import FunctionzError, InvalidInput, NotFound
from functionz.library import Library, runtime_of

_SIGNED_IN_ROUTERS = (
    overview_page.router,
    request_pages.router,
    reply_pages.router,
    change_pages.router,
    chat_pages.router,
    review_pages.router,
    try_pages.router,
    function_pages.router,
    new_function_page.router,
    curation_pages.router,
    import_pages.router,
    export_pages.router,
    reports.router,
    automation_pages.router,
    graph_page.router,
    execution_pages.router,
    audit_pages.router,
    erasure_pages.router,
    admin_pages.router,
    server_pages.router,
)


def create_dashboard(library: Library) -> FastAPI:
    """Return the application that serves everything under /dashboard."""
    app = untraced_app(openapi_url=None, redirect_slashes=False)
    app.state.library = library
    app.state.recent_tries = RecentTries()
    app.state.recent_reports = reports.RecentReports()
    app.add_middleware(Guard, allowed_hosts=runtime_of(library).settings.allowed_hosts)
    app.include_router(sign_in_pages.router, prefix=PREFIX)
    app.include_router(provider_pages.router, prefix=PREFIX)
    for router in _SIGNED_IN_ROUTERS:
        app.include_router(router, prefix=PREFIX, dependencies=[Depends(current_visit)])
    _show_errors_as_pages(app)
    return app


def _show_errors_as_pages(app: FastAPI) -> None:
    @app.exception_handler(FunctionzError)
    def on_library_error(request: Request, error: FunctionzError) -> Response:
        return error_page(request, error)

    @app.exception_handler(RequestValidationError)
    def on_validation_error(request: Request, error: RequestValidationError) -> Response:
        fault = error.errors()[0]
        field_name = fault["loc"][-1]
        return error_page(request, InvalidInput(f"{field_name}: {fault['msg']}."))

    @app.exception_handler(HTTPException)
    def on_routing_error(request: Request, error: HTTPException) -> Response:
        if error.status_code == HTTPStatus.BAD_REQUEST:
            return error_page(request, InvalidInput(f"The form cannot be read: {error.detail}"))
        return error_page(request, NotFound("There is no such page."))

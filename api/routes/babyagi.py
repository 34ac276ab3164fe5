"""BabyAGI's routes under /api, in its shapes and behind our tokens."""

import json
from collections.abc import Mapping
from typing import Annotated, Any

from fastapi import Body, Depends, FastAPI, Response

from functionz.access.refusals import log_refusal
from functionz.api.authentication import AsToken, Authentication
from functionz.api.log_setup import untraced_app
from functionz.api.responses import answer, handle_errors, problem
from functionz.babyagi.func import Func
from functionz.errors import Forbidden, FunctionzError, InvalidArguments, InvalidInput, NotFound
from functionz.library import Library, caller_of, runtime_of
from functionz.records.statuses import VersionStatus
from functionz.values.display import brief

Fields = Annotated[dict[str, Any] | None, Body()]


def _error(
    error: FunctionzError, status: int | None = None, headers: Mapping[str, str] | None = None
) -> Response:
    ours = problem(error, status, headers)
    response = answer({"error": json.loads(bytes(ours.body))["detail"]}, ours.status_code)
    response.headers.update(
        {key: value for key, value in ours.headers.items() if not key.startswith("content-")}
    )
    return response


def _func(library: AsToken) -> Any:
    try:
        yield Func(runtime_of(library).babyagi_backend(caller_of(library)))
    except Forbidden as error:
        log_refusal(runtime_of(library).database, caller_of(library), "babyagi", {}, error)
        raise


AsFunc = Annotated[Func, Depends(_func)]


def _written(func: Func) -> Response:
    if (change := func.last_change) and change.status == VersionStatus.DRAFT:
        return answer({"status": "success", "draft": f"{change.name}@{change.version}"}, 202)
    return answer({"status": "success"})


def functions(func: AsFunc) -> Response:
    return answer(func.get_all_functions())


def function(func: AsFunc, name: str) -> Response:
    if found := func.get_function(name):
        return answer(found)
    raise NotFound(f"Function {brief(name)} not found.")


def update(func: AsFunc, name: str, body: Fields = None) -> Response:
    if not body or not isinstance(body.get("code"), str):
        return _error(InvalidInput('The body needs the field "code".'), 400)
    func.update_function(name, body["code"])
    return _written(func)


def versions(func: AsFunc, name: str) -> Response:
    return answer(func.get_function_versions(name))


def activate(func: AsFunc, name: str, version: int) -> Response:
    func.activate_function_version(name, version)
    return _written(func)


def execute(func: AsFunc, name: str, body: Fields = None) -> Response:
    args, kwargs = list[Any](), body or {}
    if name == "execute_function_wrapper":
        name, args, kwargs = (
            kwargs.get("function_name", ""),
            kwargs.get("args") or [],
            kwargs.get("kwargs") or {},
        )
        if not isinstance(args, list) or not isinstance(kwargs, dict):
            raise InvalidArguments("args must be a list, and kwargs an object.")
    return answer(func.call(name, *args, **kwargs))


def logs(
    func: AsFunc,
    name: str | None = None,
    start_date: str | None = None,
    end_date: str | None = None,
    triggered_by_log_id: int | None = None,
) -> Response:
    return answer(func.get_logs(name, start_date or None, end_date or None, triggered_by_log_id))


def log_bundle(func: AsFunc, log_id: int) -> Response:
    return answer({"logs": func.get_log_bundle(log_id)})


def triggers(func: AsFunc, name: str) -> Response:
    return answer(func.get_triggers_for_function(name))


def create_babyagi_api(library: Library) -> FastAPI:
    app = untraced_app(openapi_url=None)
    app.add_middleware(Authentication, library=library, refuse=_error)
    handle_errors(app, _error)
    for method, path, endpoint in (
        ("GET", "/functions", functions),
        ("GET", "/function/{name}", function),
        ("PUT", "/function/{name}", update),
        ("GET", "/function/{name}/versions", versions),
        ("POST", "/function/{name}/activate/{version}", activate),
        ("POST", "/execute/{name}", execute),
        ("GET", "/logs", logs),
        ("GET", "/logs/{name}", logs),
        ("GET", "/log_bundle/{log_id}", log_bundle),
        ("GET", "/triggers/{name}", triggers),
    ):
        app.add_api_route(f"/api{path}", endpoint, methods=[method])
    return app

"""Serves BabyAGI's routes under /api, in BabyAGI's shapes but behind functionz's tokens."""

import json
from collections.abc import Iterator, Mapping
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

JsonBody = Annotated[dict[str, Any] | None, Body()]


def _error_response(
    error: FunctionzError, status: int | None = None, headers: Mapping[str, str] | None = None
) -> Response:
    """Return an error as BabyAGI's `{"error": message}`, with the status and headers of its problem document."""
    problem_response = problem(error, status, headers)
    message = json.loads(bytes(problem_response.body))["detail"]
    response = answer({"error": message}, problem_response.status_code)
    for name, value in problem_response.headers.items():
        if not name.startswith("content-"):
            response.headers[name] = value
    return response


def _func_for_token(library: AsToken) -> Iterator[Func]:
    """Yield BabyAGI's `func` object, acting as the request's token, and log what it is refused."""
    runtime = runtime_of(library)
    caller = caller_of(library)
    try:
        yield Func(runtime.babyagi_backend(caller))
    except Forbidden as error:
        log_refusal(runtime.database, caller, "babyagi", {}, error)
        raise


AsFunc = Annotated[Func, Depends(_func_for_token)]


def _change_response(func: Func) -> Response:
    """Report success, and name the draft if the change still needs an approval."""
    change = func.last_change
    if change and change.status == VersionStatus.DRAFT:
        return answer({"status": "success", "draft": f"{change.name}@{change.version}"}, 202)
    return answer({"status": "success"})


def functions(func: AsFunc) -> Response:
    """List the active functions."""
    return answer(func.get_all_functions())


def function(func: AsFunc, name: str) -> Response:
    """Return one function."""
    stored_function = func.get_function(name)
    if not stored_function:
        raise NotFound(f"Function {brief(name)} not found.")
    return answer(stored_function)


def update(func: AsFunc, name: str, body: JsonBody = None) -> Response:
    """Replace a function's code. The answer is 202 if that made a draft."""
    if not body or not isinstance(body.get("code"), str):
        return _error_response(InvalidInput('The body needs the field "code".'), 400)
    func.update_function(name, body["code"])
    return _change_response(func)


def versions(func: AsFunc, name: str) -> Response:
    """List the versions of a function."""
    return answer(func.get_function_versions(name))


def activate(func: AsFunc, name: str, version: int) -> Response:
    """Make a version the active one."""
    func.activate_function_version(name, version)
    return _change_response(func)


def execute(func: AsFunc, name: str, body: JsonBody = None) -> Response:
    """Call a function, with the body as its keyword arguments."""
    fields = body or {}
    if name != "execute_function_wrapper":
        return answer(func.call(name, **fields))

    # The body of a call to BabyAGI's wrapper names the function that is meant, and holds its arguments.
    function_name = fields.get("function_name", "")
    args = fields.get("args") or []
    kwargs = fields.get("kwargs") or {}
    if not isinstance(args, list) or not isinstance(kwargs, dict):
        raise InvalidArguments("args must be a list, and kwargs an object.")
    return answer(func.call(function_name, *args, **kwargs))


def logs(
    func: AsFunc,
    name: str | None = None,
    start_date: str | None = None,
    end_date: str | None = None,
    triggered_by_log_id: int | None = None,
) -> Response:
    """List the logs of one function, or of all."""
    return answer(func.get_logs(name, start_date or None, end_date or None, triggered_by_log_id))


def log_bundle(func: AsFunc, log_id: int) -> Response:
    """Return the whole tree of calls and triggers that a log is a part of."""
    return answer({"logs": func.get_log_bundle(log_id)})


def triggers(func: AsFunc, name: str) -> Response:
    """List the triggers of a function."""
    return answer(func.get_triggers_for_function(name))


_ROUTES = (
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
)


def create_babyagi_api(library: Library) -> FastAPI:
    """Return the application that serves BabyAGI's routes."""
    app = untraced_app(openapi_url=None)
    app.add_middleware(Authentication, library=library, refuse=_error_response)
    handle_errors(app, _error_response)
    for method, path, endpoint in _ROUTES:
        app.add_api_route(f"/api{path}", endpoint, methods=[method])
    return app

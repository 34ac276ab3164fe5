"""Routes that add, read, review and call functions. `{name}` may be `name@2`."""

from functools import partial
from typing import Annotated

from fastapi import Header, Query, Request, Response

from functionz.api.authentication import AsToken
from functionz.api.call_line import run_in_line
from functionz.api.responses import answer, public_message
from functionz.api.routing import OperationRouter, fields_of
from functionz.api.streamed_pages import streamed_page
from functionz.engine.row_calls import one_for_each_row
from functionz.errors import AwaitingConfirmation
from functionz.library import Library, caller_of
from functionz.operation_inputs import (
    Call,
    Code,
    Decision,
    Examples,
    FunctionFilter,
    Map,
    Note,
    Paging,
    Preview,
    Search,
    Source,
    TryOptions,
    UsageFilter,
)
from functionz.records.executions import Execution
from functionz.records.pages import Page
from functionz.values.json_form import record_to_json

router = OperationRouter(tags=["functions"])
IdempotencyKey = Annotated[str | None, Header(description="A repeat with this key gets the first answer.")]


@router.operation("add", status_code=201)
def add(library: AsToken, body: Source) -> Response:
    """Add one function. The answer is 200 if its content is unchanged."""
    change = library.add(body.code, force=body.force, **body.options())
    return answer(change, 201 if change.changed else 200)


@router.operation("add_all", status_code=201)
def add_all(library: AsToken, body: Source) -> Response:
    """Add every public function of a source, or none of them."""
    changes = library.add_all(body.code, force=body.force, **body.options())
    return answer(Page(changes, None), 201 if any(change.changed for change in changes) else 200)


@router.operation("functions")
def functions(library: AsToken, query: Annotated[FunctionFilter, Query()]) -> Response:
    """List the functions, by name."""
    return answer(library.functions(all=query.all).page(query.limit, query.cursor))


# Routes match in order, and this path is also that of a function.
@router.operation("openapi")
def openapi(library: AsToken, request: Request) -> Response:
    """Return an OpenAPI 3.1 document with a typed operation for each function that the token may call."""
    servers = [{"url": request.scope.get("root_path") or "/"}]
    return answer(library.openapi() | {"servers": servers})


@router.operation("get")
def get(library: AsToken, name: str) -> Response:
    """Read a function, with its active version or the one that is named."""
    return answer(library.get(name))


@router.operation("versions")
def versions(library: AsToken, name: str, query: Annotated[Paging, Query()]) -> Response:
    """List a function's versions."""
    return answer(library.versions(name).page(query.limit, query.cursor))


@router.operation("drafts")
def drafts(library: AsToken, query: Annotated[Paging, Query()]) -> Response:
    """List the drafts that wait for a review."""
    return answer(library.drafts().page(query.limit, query.cursor))


@router.operation("review")
def review(library: AsToken, name: str) -> Response:
    """Read what bears on a draft's approval."""
    return answer(library.review(name))


@router.operation("edit", status_code=201)
def edit(library: AsToken, name: str, body: Code) -> Response:
    """Make a new draft from a version. Options that are not given stay as they are."""
    change = library.edit(name, body.code, **body.options())
    return answer(change, 201 if change.changed else 200)


@router.operation("try_draft")
def try_draft(library: AsToken, name: str, body: TryOptions | None = None) -> Response:
    """Run a draft once with its grants. The answer is 200 even if the function fails."""
    return answer(library.try_draft(name, **fields_of(body)))


@router.operation("approve")
def approve(library: AsToken, name: str, version: int, body: Decision | None = None) -> Response:
    """Approve a draft, and make it active."""
    return answer(library.approve(name, version, **fields_of(body)))


@router.operation("reject")
def reject(library: AsToken, name: str, version: int, body: Decision | None = None) -> Response:
    """Reject a draft. Nothing blocks a rejection, so `force` changes nothing."""
    return answer(library.reject(name, version, note=body.note if body else None))


@router.operation("activate")
def activate(library: AsToken, name: str, version: int, body: Decision | None = None) -> Response:
    """Make an approved version the active one."""
    return answer(library.activate(name, version, **fields_of(body)))


@router.operation("retire")
def retire(library: AsToken, name: str, body: Note | None = None) -> Response:
    """Withdraw a function. Its history is kept."""
    return answer(library.retire(name, **fields_of(body)))


def accepted(record: Execution) -> Response:
    """Return the 202 answer for an execution that has not run yet."""
    return answer({"execution_id": record.id, **record_to_json(record)}, 202)


@router.operation("run", responses={202: {"model": Execution}})
async def call(
    library: AsToken,
    name: str,
    body: Call | None = None,
    idempotency_key: IdempotencyKey = None,
) -> Response:
    """Call a function. The answer is 202, with `execution_id`, if the call is queued or awaits a confirmation."""
    body = body or Call()
    respond = _run if body.wait else _submit
    work = partial(respond, library, name, body, idempotency_key)
    return await run_in_line(caller_of(library).token_id, work)


def _submit(library: Library, name: str, body: Call, idempotency_key: str | None) -> Response:
    queued = library.submit(
        name,
        body.arguments,
        files=body.uploads(),
        idempotency_key=idempotency_key,
        on_behalf_of=body.on_behalf_of,
    )
    return accepted(queued)


def _run(library: Library, name: str, body: Call, idempotency_key: str | None) -> Response:
    try:
        result = library.run(
            name,
            body.arguments,
            files=body.uploads(),
            idempotency_key=idempotency_key,
            on_behalf_of=body.on_behalf_of,
        )
    except AwaitingConfirmation as waiting:
        return accepted(library.get_execution(str(waiting.execution_id)))
    return answer(result)


@router.operation("preview")
def preview(
    library: AsToken, name: str, body: Preview | None = None, idempotency_key: IdempotencyKey = None
) -> Response:
    """Run a draft before it is approved."""
    body = body or Preview()
    return answer(
        library.run(
            name,
            body.arguments,
            files=body.uploads(),
            preview=True,
            idempotency_key=idempotency_key,
            on_behalf_of=body.on_behalf_of,
        )
    )


@router.operation("map")
def map_rows(library: AsToken, name: str, body: Map, idempotency_key: IdempotencyKey = None) -> Response:
    """Call a function for each row. The answer is 200 even if rows fail, and is sent while they run."""
    items = library.imap(name, **dict(body), idempotency_key=idempotency_key)
    return streamed_page(one_for_each_row(items, len(body.rows), public_message))


@router.operation("test")
def run_examples(library: AsToken, body: Examples | None = None) -> Response:
    """Run the examples of one function, or of all. The answer is 200 even if one fails."""
    return answer(library.test(**fields_of(body)))


@router.operation("search")
def search(library: AsToken, query: Annotated[Search, Query()]) -> Response:
    """Find functions by meaning and by words."""
    return answer(Page(library.search(query.q, query.limit), None))


@router.operation("usage")
def usage(library: AsToken, query: Annotated[UsageFilter, Query()]) -> Response:
    """Read calls, failures and latency by day."""
    return answer(library.usage(**dict(query)))


@router.operation("graph")
def graph(library: AsToken) -> Response:
    """List which function calls or triggers which."""
    return answer(Page(library.graph(), None))

"""Routes that add, read, review and call functions. `{name}` may be `name@2`."""

from typing import Annotated, Any

from fastapi import APIRouter, Header, Query, Response

from functionz.api.authentication import AsToken
from functionz.api.bodies import (
    Call,
    Code,
    Decision,
    FunctionFilter,
    Note,
    Paging,
    Preview,
    Search,
    Source,
    UsageFilter,
)
from functionz.api.responses import answer
from functionz.errors import AwaitingConfirmation
from functionz.records.executions import Execution, Result
from functionz.records.functions import Change, Edge, Function, Hit, Schedule, Version
from functionz.records.pages import Page
from functionz.records.reviews import Review
from functionz.records.statistics import Usage
from functionz.values.json_form import record_to_json

router = APIRouter(tags=["functions"])
IdempotencyKey = Annotated[str | None, Header(description="A repeat with this key gets the first answer.")]


@router.post("/functions", status_code=201, response_model=Change)
def add(library: AsToken, body: Source) -> Response:
    """Add one function. The answer is 200 if its content is unchanged."""
    change = library.add(body.code, force=body.force, **body.options())
    return answer(change, 201 if change.changed else 200)


@router.post("/functions/batch", status_code=201, response_model=Page[Change])
def add_all(library: AsToken, body: Source) -> Response:
    """Add every public function of a source, or none of them."""
    changes = library.add_all(body.code, force=body.force, **body.options())
    return answer(Page(changes, None), 201 if any(change.changed for change in changes) else 200)


@router.get("/functions", response_model=Page[Function])
def functions(library: AsToken, query: Annotated[FunctionFilter, Query()]) -> Response:
    return answer(library.functions(all=query.all).page(query.limit, query.cursor))


@router.get("/functions/{name}", response_model=Function)
def get(library: AsToken, name: str) -> Response:
    return answer(library.get(name))


@router.get("/functions/{name}/versions", response_model=Page[Version])
def versions(library: AsToken, name: str, query: Annotated[Paging, Query()]) -> Response:
    return answer(library.versions(name).page(query.limit, query.cursor))


@router.get("/drafts", response_model=Page[Version])
def drafts(library: AsToken, query: Annotated[Paging, Query()]) -> Response:
    return answer(library.drafts().page(query.limit, query.cursor))


@router.get("/functions/{name}/review", response_model=Review)
def review(library: AsToken, name: str) -> Response:
    return answer(library.review(name))


@router.post("/functions/{name}/edit", status_code=201, response_model=Change)
def edit(library: AsToken, name: str, body: Code) -> Response:
    """Make a new draft from a version. Options that are not given stay as they are."""
    change = library.edit(name, body.code, **body.options())
    return answer(change, 201 if change.changed else 200)


@router.post("/functions/{name}/versions/{version}/approve", response_model=Change)
def approve(library: AsToken, name: str, version: int, body: Decision | None = None) -> Response:
    return answer(library.approve(name, version, **dict(body or ())))


@router.post("/functions/{name}/versions/{version}/reject", response_model=Change)
def reject(library: AsToken, name: str, version: int, body: Decision | None = None) -> Response:
    """Nothing blocks a rejection, so `force` changes nothing."""
    return answer(library.reject(name, version, note=body.note if body else None))


@router.post("/functions/{name}/versions/{version}/activate", response_model=Change)
def activate(library: AsToken, name: str, version: int, body: Decision | None = None) -> Response:
    return answer(library.activate(name, version, **dict(body or ())))


@router.post("/functions/{name}/retire", response_model=Function)
def retire(library: AsToken, name: str, body: Note | None = None) -> Response:
    return answer(library.retire(name, **dict(body or ())))


def accepted(record: Execution) -> Response:
    return answer({"execution_id": record.id, **record_to_json(record)}, 202)


@router.post("/functions/{name}/call", response_model=Result, responses={202: {"model": Execution}})
def call(
    library: AsToken, name: str, body: Call | None = None, idempotency_key: IdempotencyKey = None
) -> Response:
    """The answer is 202, with `execution_id`, if the call is queued or awaits a confirmation."""
    body = body or Call()
    how: dict[str, Any] = {"files": body.uploads(), "idempotency_key": idempotency_key}
    if not body.wait:
        return accepted(library.submit(name, body.arguments, on_behalf_of=body.on_behalf_of, **how))
    try:
        return answer(library.run(name, body.arguments, on_behalf_of=body.on_behalf_of, **how))
    except AwaitingConfirmation as waiting:
        return accepted(library.get_execution(str(waiting.execution_id)))


@router.post("/functions/{name}/preview", response_model=Result)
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


@router.get("/search", response_model=Page[Hit])
def search(library: AsToken, query: Annotated[Search, Query()]) -> Response:
    return answer(Page(library.search(query.q, query.limit), None))


@router.get("/usage", response_model=Usage)
def usage(library: AsToken, query: Annotated[UsageFilter, Query()]) -> Response:
    return answer(library.usage(**dict(query)))


@router.get("/graph", response_model=Page[Edge])
def graph(library: AsToken) -> Response:
    return answer(Page(library.graph(), None))


@router.get("/schedules", response_model=Page[Schedule])
def schedules(library: AsToken) -> Response:
    return answer(Page(library.schedules(), None))

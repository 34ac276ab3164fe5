"""Routes that add, read, review and call functions. `{name}` may be `name@2`."""

from typing import Annotated

from fastapi import APIRouter, Header, Query, Response

from functionz.api.bodies import Call, Decision, FunctionFilter, Note, Paging, Search, Source
from functionz.api.gate import Acting
from functionz.api.responses import answer
from functionz.catalog.paging import Page
from functionz.catalog.views import Change, Function, Version
from functionz.engine.engine import Result
from functionz.errors import Unsupported
from functionz.search.index import Hit

router = APIRouter(tags=["functions"])
IdempotencyKey = Annotated[str | None, Header(include_in_schema=False)]


def refuse_background(wait: bool, idempotency_key: str | None) -> None:
    if not wait:
        raise Unsupported('This release does no work in the background. Send "wait": true.')
    if idempotency_key is not None:
        raise Unsupported(
            "This release cannot honour Idempotency-Key: a repeat would run again. Leave it out."
        )


@router.post("/functions", status_code=201, response_model=Change)
def add(library: Acting, body: Source) -> Response:
    """Add one function. The answer is 200 if its content is unchanged."""
    change = library.add(body.code, force=body.force, **body.options())
    return answer(change, 201 if change.changed else 200)


@router.post("/functions/batch", status_code=201, response_model=Page[Change])
def add_all(library: Acting, body: Source) -> Response:
    """Add every public function of a source, or none of them."""
    changes = library.add_all(body.code, force=body.force, **body.options())
    return answer(Page(changes, None), 201 if any(change.changed for change in changes) else 200)


@router.get("/functions", response_model=Page[Function])
def functions(library: Acting, query: Annotated[FunctionFilter, Query()]) -> Response:
    return answer(library.functions(all=query.all).page(query.limit, query.cursor))


@router.get("/functions/{name}", response_model=Function)
def get(library: Acting, name: str) -> Response:
    return answer(library.get(name))


@router.get("/functions/{name}/versions", response_model=Page[Version])
def versions(library: Acting, name: str, query: Annotated[Paging, Query()]) -> Response:
    return answer(library.versions(name).page(query.limit, query.cursor))


@router.get("/drafts", response_model=Page[Version])
def drafts(library: Acting, query: Annotated[Paging, Query()]) -> Response:
    return answer(library.drafts().page(query.limit, query.cursor))


@router.post("/functions/{name}/versions/{version}/approve", response_model=Change)
def approve(library: Acting, name: str, version: int, body: Decision | None = None) -> Response:
    return answer(library.approve(name, version, **dict(body or ())))


@router.post("/functions/{name}/versions/{version}/reject", response_model=Change)
def reject(library: Acting, name: str, version: int, body: Decision | None = None) -> Response:
    """Nothing blocks a rejection, so `force` changes nothing."""
    return answer(library.reject(name, version, note=body.note if body else None))


@router.post("/functions/{name}/versions/{version}/activate", response_model=Change)
def activate(library: Acting, name: str, version: int, body: Decision | None = None) -> Response:
    return answer(library.activate(name, version, **dict(body or ())))


@router.post("/functions/{name}/retire", response_model=Function)
def retire(library: Acting, name: str, body: Note | None = None) -> Response:
    return answer(library.retire(name, **dict(body or ())))


@router.post("/functions/{name}/call", response_model=Result)
def call(
    library: Acting, name: str, body: Call | None = None, idempotency_key: IdempotencyKey = None
) -> Response:
    body = body or Call()
    refuse_background(body.wait, idempotency_key)
    return answer(library.run(name, body.arguments))


@router.post("/functions/{name}/preview", response_model=Result)
def preview(library: Acting, name: str, body: Call | None = None) -> Response:
    """Run a draft before it is approved."""
    body = body or Call()
    refuse_background(body.wait, None)
    return answer(library.run(name, body.arguments, preview=True))


@router.get("/search", response_model=Page[Hit])
def search(library: Acting, query: Annotated[Search, Query()]) -> Response:
    return answer(Page(library.search(query.q, query.limit), None))

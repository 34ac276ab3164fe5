"""Routes that prove, replay, export and erase what is on record."""

from collections.abc import Iterator
from typing import Annotated, Any

from fastapi import Query, Response
from fastapi.responses import StreamingResponse

from functionz import limits
from functionz.api.authentication import AsToken
from functionz.api.responses import answer
from functionz.api.routing import OperationRouter
from functionz.operations import (
    AuditExport,
    AuditFilter,
    Erase,
    ExecutionExport,
    Prune,
    ReplayOptions,
    Verify,
)
from functionz.records.log_export import FORMATS
from functionz.records.pages import Items

router = OperationRouter(tags=["audit"])
# Each chunk costs a switch to a thread and back.
_CHUNK_CHARS = 64 * limits.KIB


def exported(items: Items[Any], name: str, format: str) -> Response:
    lines = items.export(format)

    def chunks() -> Iterator[str]:
        chunk = ""
        for line in lines:
            chunk += line
            if len(chunk) >= _CHUNK_CHARS:
                yield chunk
                chunk = ""
        yield chunk

    headers = {
        "Content-Disposition": f'attachment; filename="{name}.{format}"',
        "X-Content-Type-Options": "nosniff",
    }
    return StreamingResponse(chunks(), headers=headers, media_type=FORMATS[format])


@router.operation("export_executions", response_class=StreamingResponse)
def export_executions(library: AsToken, query: Annotated[ExecutionExport, Query()]) -> Response:
    """Every execution that matches, newest first, as JSON Lines or CSV."""
    return exported(library.executions(**query.model_dump(exclude={"format"})), "executions", query.format)


@router.operation("provenance")
def provenance(library: AsToken, id: str) -> Response:
    return answer(library.provenance(id))


@router.operation("replay")
def replay(library: AsToken, id: str, body: ReplayOptions | None = None) -> Response:
    return answer(library.replay(id, **dict(body or ())))


@router.operation("audit")
def audit(library: AsToken, query: Annotated[AuditFilter, Query()]) -> Response:
    return answer(
        library.audit(**query.model_dump(exclude={"limit", "cursor"})).page(query.limit, query.cursor)
    )


@router.operation("export_audit", response_class=StreamingResponse)
def export_audit(library: AsToken, query: Annotated[AuditExport, Query()]) -> Response:
    return exported(library.audit(**query.model_dump(exclude={"format"})), "audit", query.format)


@router.operation("verify")
def verify(library: AsToken, body: Verify | None = None) -> Response:
    """The answer is 200 whatever is found: read `ok`."""
    return answer(library.verify(**dict(body or ())))


@router.operation("erase")
def erase(library: AsToken, body: Erase) -> Response:
    return answer(library.erase(**dict(body)))


@router.operation("prune")
def prune(library: AsToken, body: Prune) -> Response:
    return answer(library.prune(**dict(body)))

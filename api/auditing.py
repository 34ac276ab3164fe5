"""Routes that prove, replay, export and erase what is on record."""

from collections.abc import Iterator
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse

from functionz import limits
from functionz.api.bodies import (
    AuditExport,
    AuditFilter,
    Erase,
    ExecutionExport,
    Prune,
    ReplayOptions,
    Verify,
)
from functionz.api.gate import Acting
from functionz.api.responses import answer
from functionz.audit.erasing import Erasure
from functionz.audit.provenance import Provenance
from functionz.audit.pruning import Pruning
from functionz.audit.replaying import Replay
from functionz.audit.verifying import Verification
from functionz.catalog.exporting import FORMATS
from functionz.catalog.paging import Items, Page
from functionz.store.audit import AuditEvent

router = APIRouter(tags=["audit"])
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


@router.get("/executions/export", response_class=StreamingResponse)
def export_executions(library: Acting, query: Annotated[ExecutionExport, Query()]) -> Response:
    """Every execution that matches, newest first, as JSON Lines or CSV."""
    return exported(library.executions(**query.model_dump(exclude={"format"})), "executions", query.format)


@router.get("/executions/{id}/provenance", response_model=Provenance)
def provenance(library: Acting, id: str) -> Response:
    return answer(library.provenance(id))


@router.post("/executions/{id}/replay", response_model=Replay)
def replay(library: Acting, id: str, body: ReplayOptions | None = None) -> Response:
    return answer(library.replay(id, **dict(body or ())))


@router.get("/audit", response_model=Page[AuditEvent])
def audit(library: Acting, query: Annotated[AuditFilter, Query()]) -> Response:
    return answer(
        library.audit(**query.model_dump(exclude={"limit", "cursor"})).page(query.limit, query.cursor)
    )


@router.get("/audit/export", response_class=StreamingResponse)
def export_audit(library: Acting, query: Annotated[AuditExport, Query()]) -> Response:
    return exported(library.audit(**query.model_dump(exclude={"format"})), "audit", query.format)


@router.post("/audit/verify", response_model=Verification)
def verify(library: Acting, body: Verify | None = None) -> Response:
    """The answer is 200 whatever is found: read `ok`."""
    return answer(library.verify(**dict(body or ())))


@router.post("/erase", response_model=Erasure)
def erase(library: Acting, body: Erase) -> Response:
    return answer(library.erase(**dict(body)))


@router.post("/prune", response_model=Pruning)
def prune(library: Acting, body: Prune) -> Response:
    return answer(library.prune(**dict(body)))

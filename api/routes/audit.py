"""Routes that prove, replay, export and erase what is on record."""

from collections.abc import Iterator
from itertools import chain
from typing import Annotated, Any

from fastapi import Query, Response
from fastapi.responses import StreamingResponse

from functionz import limits
from functionz.api.authentication import AsToken
from functionz.api.responses import answer
from functionz.api.routing import OperationRouter, fields_of
from functionz.operation_inputs import (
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


def export_response(items: Items[Any], file_stem: str, format: str) -> Response:
    """Stream executions or audit events as a file to download."""
    return download_response(items.export(format), file_stem, format)


def download_response(
    lines: Iterator[str], file_stem: str, format: str, for_spreadsheet: bool = False
) -> Response:
    """Stream lines as a file. Excel takes a file for UTF-8 only if it begins with a byte order mark."""
    if for_spreadsheet:
        lines = chain(["\ufeff"], lines)
    headers = {
        "Content-Disposition": f'attachment; filename="{file_stem}.{format}"',
        "X-Content-Type-Options": "nosniff",
    }
    return StreamingResponse(_in_chunks(lines), headers=headers, media_type=FORMATS[format])


def _in_chunks(lines: Iterator[str]) -> Iterator[str]:
    chunk = ""
    for line in lines:
        chunk += line
        if len(chunk) >= _CHUNK_CHARS:
            yield chunk
            chunk = ""
    yield chunk


@router.operation("export_executions", response_class=StreamingResponse)
def export_executions(library: AsToken, query: Annotated[ExecutionExport, Query()]) -> Response:
    """Export every execution that matches, newest first, as JSON Lines or CSV."""
    filters = query.model_dump(exclude={"format"})
    return export_response(library.executions(**filters), "executions", query.format)


@router.operation("provenance")
def provenance(library: AsToken, id: str) -> Response:
    """Return the code behind an execution, with its approver, its request and the calls around it."""
    return answer(library.provenance(id))


@router.operation("replay")
def replay(library: AsToken, id: str, body: ReplayOptions | None = None) -> Response:
    """Run a recorded call again, and report what differs."""
    return answer(library.replay(id, **fields_of(body)))


@router.operation("audit")
def audit(library: AsToken, query: Annotated[AuditFilter, Query()]) -> Response:
    """List the audit log's events that match."""
    filters = query.model_dump(exclude={"limit", "cursor"})
    return answer(library.audit(**filters).page(query.limit, query.cursor))


@router.operation("export_audit", response_class=StreamingResponse)
def export_audit(library: AsToken, query: Annotated[AuditExport, Query()]) -> Response:
    """Export every audit event that matches, as JSON Lines or CSV."""
    filters = query.model_dump(exclude={"format"})
    return export_response(library.audit(**filters), "audit", query.format)


@router.operation("verify")
def verify(library: AsToken, body: Verify | None = None) -> Response:
    """Check every record against the audit chain. The answer is 200 whatever is found, so read `ok`."""
    return answer(library.verify(**fields_of(body)))


@router.operation("erase")
def erase(library: AsToken, body: Erase) -> Response:
    """Erase the payloads of every record that holds the text. It cannot be undone."""
    return answer(library.erase(**dict(body)))


@router.operation("prune")
def prune(library: AsToken, body: Prune) -> Response:
    """Remove the ended executions that began before a time, and count them."""
    return answer(library.prune(**dict(body)))

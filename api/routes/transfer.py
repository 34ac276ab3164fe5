"""Routes that take functions in from files and from BabyAGI, and give them out as files."""

from typing import Annotated

from fastapi import Query, Response

from functionz.api.authentication import AsToken
from functionz.api.responses import answer
from functionz.api.routing import OperationRouter
from functionz.operation_inputs import BabyAgi, ExportOptions, Files, Import
from functionz.records.transfer import Added

router = OperationRouter(tags=["moving"])


def _added_response(added: Added) -> Response:
    has_changes = any(change.changed for change in added.items)
    return answer(added, 201 if has_changes else 200)


@router.operation("add_files", status_code=201)
def add_files(library: AsToken, body: Files) -> Response:
    """Add the public functions of ordinary Python files, and name those that cannot be added."""
    return _added_response(library.add_files(body.files, force=body.force))


@router.operation("export")
def export(library: AsToken, query: Annotated[ExportOptions, Query()]) -> Response:
    """Return a `.py` file for each function, as a package that runs without functionz, or a skill for each."""
    return answer(library.export(skills=query.skills))


@router.operation("import_files", status_code=201)
def import_files(library: AsToken, body: Import) -> Response:
    """Add the functions of an export. A draft stays a draft."""
    return _added_response(library.import_files(**dict(body)))


@router.operation("import_babyagi")
def import_babyagi(library: AsToken, body: BabyAgi) -> Response:
    """Carry over a BabyAGI database, and report what came and what did not."""
    return answer(library.import_babyagi(body.decoded(), key=body.key, dry_run=body.dry_run))

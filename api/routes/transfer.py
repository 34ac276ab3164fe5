"""Routes that take functions in from files and from BabyAGI, and give them out as files."""

from fastapi import APIRouter, Response

from functionz.api.authentication import AsToken
from functionz.api.bodies import BabyAgi, Files
from functionz.api.responses import answer
from functionz.records.transfer import Added, Export, Move

router = APIRouter(tags=["moving"])


def _added(added: Added) -> Response:
    return answer(added, 201 if any(change.changed for change in added.items) else 200)


@router.post("/files", status_code=201, response_model=Added)
def add_files(library: AsToken, body: Files) -> Response:
    """Add the public functions of ordinary Python files, and name those that cannot be added."""
    return _added(library.add_files(body.files, force=body.force))


@router.get("/export", response_model=Export)
def export(library: AsToken) -> Response:
    return answer(library.export())


@router.post("/import", status_code=201, response_model=Added)
def import_files(library: AsToken, body: Files) -> Response:
    return _added(library.import_files(body.files, force=body.force))


@router.post("/import-babyagi", response_model=Move)
def import_babyagi(library: AsToken, body: BabyAgi) -> Response:
    return answer(library.import_babyagi(body.decoded(), key=body.key, dry_run=body.dry_run))

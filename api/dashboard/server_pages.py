"""Pages on which an admin reads the state of the server. Nothing here changes or installs anything."""

from fastapi import APIRouter, Response

from functionz.api.dashboard.pages import page
from functionz.api.dashboard.visit import CurrentVisit

router = APIRouter()


@router.get("/server")
def diagnosis(visit: CurrentVisit) -> Response:
    """Show what the sandbox enforces, which database and models are in use, and what needs attention."""
    return page(visit, "server", diagnosis=visit.library.doctor())


@router.get("/server/packages")
def packages(visit: CurrentVisit) -> Response:
    """List the package environments, and the versions that run in each."""
    return page(visit, "packages", environments=visit.library.environments())

"""The page from which the library's functions are downloaded."""

from fastapi import APIRouter, Response

from functionz.api.dashboard import archives
from functionz.api.dashboard.pages import page
from functionz.api.dashboard.reports import skipped_rows
from functionz.api.dashboard.visit import CurrentVisit
from functionz.values.json_form import dumps

router = APIRouter()


@router.get("/export")
def export_page(visit: CurrentVisit) -> Response:
    """Offer the downloads, and say what an export leaves out."""
    return page(visit, "export", skipped=skipped_rows(visit.library.export().skipped))


@router.get("/export/functions.zip")
def download_package(visit: CurrentVisit) -> Response:
    """Download the functions as a Python package."""
    archive = archives.pack("functions", visit.library.export().files)
    return _download("functions.zip", archive, "application/zip")


@router.get("/export/skills.zip")
def download_skills(visit: CurrentVisit) -> Response:
    """Download the active functions as Agent Skills."""
    archive = archives.pack("skills", visit.library.export(skills=True).files)
    return _download("skills.zip", archive, "application/zip")


@router.get("/export/openapi.json")
def download_openapi(visit: CurrentVisit) -> Response:
    """Download an OpenAPI document of the functions that the visitor may call."""
    return _download("openapi.json", dumps(visit.library.openapi()).encode(), "application/json")


def _download(name: str, content: bytes, media_type: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(content, headers=headers, media_type=media_type)

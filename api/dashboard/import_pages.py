"""Pages that bring functions in: from an export, from ordinary Python, from a pack, or from an MCP server."""

import hashlib

from fastapi import APIRouter, Response

from functionz.api.dashboard import archives
from functionz.api.dashboard.form_files import kept_files, uploads
from functionz.api.dashboard.pages import page
from functionz.api.dashboard.reports import (
    Report,
    Row,
    change_rows,
    redirect_to_report,
    skipped_rows,
    warning_rows,
)
from functionz.api.dashboard.template_filters import counted
from functionz.api.dashboard.visit import CurrentVisit, Visit
from functionz.errors import Conflict, FunctionzError, TooLarge
from functionz.packs import PACKS
from functionz.records.functions import Change
from functionz.records.transfer import Added
from functionz.values.json_form import dumps, record_to_json

router = APIRouter()


@router.get("/import")
def import_forms(visit: CurrentVisit) -> Response:
    """Show the forms that take files, and the one that adds a pack."""
    return _forms_page(visit)


def _forms_page(visit: Visit, error: FunctionzError | None = None) -> Response:
    visit.require("import_files")
    return page(visit, "import", error, kept=kept_files(visit.form), packs=PACKS)


@router.post("/import")
def import_export(visit: CurrentVisit) -> Response:
    """Show the plan for importing the form's files. If the form has confirmed that very plan, carry it out."""
    form = visit.form
    options = {"force": bool(form["force"]), "prune": bool(form["prune"])}
    try:
        files = archives.python_files(uploads(form, "export"))
        planned = visit.library.import_files(files, dry_run=True, **options)
        if form["plan"] != _digest_of(planned):
            return _plan_page(visit, planned)
        added = visit.library.import_files(files, **options)
    except FunctionzError as error:
        return _forms_page(visit, error)

    retired = [Row("retired", function=step.name) for step in added.plan if step.action == "retire"]
    summary = _added_text(added.items)
    if retired:
        summary += f" Retired {counted(len(retired), 'function')}."
    rows = warning_rows(step.warning for step in added.plan if step.warning)
    rows += skipped_rows(added.skipped) + retired + change_rows(added.items)
    return redirect_to_report(visit, Report("Import", summary, rows))


def _digest_of(planned: Added) -> str:
    return hashlib.sha256(dumps(record_to_json(planned.plan)).encode()).hexdigest()


def _plan_page(visit: Visit, planned: Added) -> Response:
    """Show a plan, above a form that sends the same files again."""
    kept = kept_files(visit.form)
    if not kept:
        raise TooLarge("The files are too large for this page. Choose a ZIP archive of them.")
    error = None
    if visit.form["plan"]:
        error = Conflict("Nothing was imported, because the library has changed. This is the plan now.")
    remarks = warning_rows(step.warning for step in planned.plan if step.warning)
    return page(
        visit,
        "import_plan",
        error,
        steps=[step for step in planned.plan if step.action != "unchanged"],
        unchanged_count=sum(step.action == "unchanged" for step in planned.plan),
        remarks=remarks + skipped_rows(planned.skipped),
        digest=_digest_of(planned),
        kept=kept,
    )


@router.post("/import/python")
def add_python(visit: CurrentVisit) -> Response:
    """Add the public functions of ordinary Python files, and go to the report."""
    form = visit.form
    try:
        files = archives.python_files(uploads(form, "python"))
        added = visit.library.add_files(files, force=bool(form["force_python"]))
    except FunctionzError as error:
        return _forms_page(visit, error)
    rows = skipped_rows(added.skipped) + change_rows(added.items)
    return redirect_to_report(visit, Report("Python files", _added_text(added.items), rows))


@router.post("/import/pack")
def add_pack(visit: CurrentVisit) -> Response:
    """Add a pack, with the default workspace, and go to the report."""
    name = visit.form["pack"]
    try:
        changes = visit.library.add_pack(name)
    except FunctionzError as error:
        return _forms_page(visit, error)
    return redirect_to_report(visit, Report(f"The pack {name}", _added_text(changes), change_rows(changes)))


@router.get("/connect")
def connect_form(visit: CurrentVisit) -> Response:
    """Show the form that connects an MCP server."""
    return _connect_page(visit)


def _connect_page(visit: Visit, error: FunctionzError | None = None) -> Response:
    visit.require("connect")
    return page(visit, "connect", error)


@router.post("/connect")
def connect(visit: CurrentVisit) -> Response:
    """Add the allowed tools of an MCP server, and go to the report."""
    form = visit.form
    namespace = form["namespace"].strip()
    try:
        server = visit.library.connect(
            namespace,
            form["url"].strip(),
            allow=form.words("allow"),
            secret=form["secret"].strip() or None,
            approve=bool(form["approve"]),
            risk="high" if form["high_risk"] else None,
            timeout=form.integer("timeout") if form["timeout"].strip() else None,
        )
    except FunctionzError as error:
        return _connect_page(visit, error)
    rows = warning_rows(server.warnings) + change_rows(server.functions)
    rows += [Row("not allowed", tool_name) for tool_name in server.not_allowed]
    return redirect_to_report(visit, Report(f"The tools of {namespace}", _added_text(server.functions), rows))


def _added_text(changes: list[Change]) -> str:
    return f"Added {counted(sum(change.changed for change in changes), 'version')}."

"""The forms that ask for a function's next version: as a change, or because one of its calls went wrong."""

from fastapi import APIRouter, Response

from functionz.api.dashboard.form_files import kept_files, uploads
from functionz.api.dashboard.pages import page, redirect
from functionz.api.dashboard.visit import CurrentVisit, Visit
from functionz.errors import FunctionzError, InvalidInput
from functionz.records.executions import Execution
from functionz.records.requests import Request
from functionz.records.statuses import FAILURES, VersionStatus
from functionz.values.display import shorten
from functionz.values.examples import Example, with_typed_outcome
from functionz.values.json_form import record_to_json

router = APIRouter()

_ERROR_CHARS = 300


@router.post("/functions/{name}/change")
def change(visit: CurrentVisit, name: str) -> Response:
    """Ask for a change of a function, and go to that request."""
    form = visit.form
    try:
        request = visit.library.request(
            form["change"], form.lines("examples"), function=name, docs=uploads(form, "docs"), wait=False
        )
    except FunctionzError as error:
        return page(visit, "change", error, name=name, execution=None, kept=kept_files(form))
    return redirect(visit.request, "requests", request.id)


@router.post("/executions/{id}/wrong")
def report_wrong(visit: CurrentVisit, id: str) -> Response:
    """Say that an execution went wrong, and go to the request that mends its function."""
    execution = visit.library.get_execution(id)
    try:
        request = _ask_to_mend(visit, execution)
    except FunctionzError as error:
        return page(visit, "change", error, name=execution.function, execution=execution, kept=[])
    return redirect(visit.request, "requests", request.id)


def _ask_to_mend(visit: Visit, execution: Execution) -> Request:
    """Ask for a change that gets the call right. An author who says no more of a failure gets a repair."""
    name = _version_to_mend(visit, execution)
    expected = visit.form["expected"].strip()
    words = visit.form["note"].strip()
    has_failed = execution.status in FAILURES
    if not isinstance(execution.arguments, dict) or execution.files_in:
        if expected or not words:
            raise InvalidInput("The inputs of this call were not kept, so say in words what is wrong.")
        return visit.library.request(words, function=name, wait=False)
    if not (expected or words or has_failed):
        raise InvalidInput("Give the right result, or say what is wrong.")
    if not (expected or words) and visit.caller.can("add"):
        return visit.library.repair(name, execution=execution.id, wait=False)

    call = Example(kwargs=execution.arguments, result=execution.result)
    examples = [with_typed_outcome(call, expected)] if expected else []
    text = f"{words}\n{_what_happened(execution, call)}".strip()
    return visit.library.request(text, record_to_json(examples), function=name, wait=False)


def _what_happened(execution: Execution, call: Example) -> str:
    call_text = call.call_text(execution.function)
    if execution.status in FAILURES:
        return f"Mend {call_text}, which has failed: {shorten(execution.error or '', _ERROR_CHARS)}"
    return f"Mend {call_text}, which has wrongly given {call.outcome_text()}."


def _version_to_mend(visit: Visit, execution: Execution) -> str:
    """Return the draft that ran or else the bare name, since a revision of an older version would undo a newer one."""
    version = visit.library.get(execution.function, execution.version)
    if version.status == VersionStatus.DRAFT:
        return f"{version.name}@{version.version}"
    return version.name

"""The page on which a person writes a new function, tests it and saves it."""

from fastapi import APIRouter, Response

from functionz.api.dashboard.pages import page, redirect
from functionz.api.dashboard.template_filters import version_label
from functionz.api.dashboard.visit import CurrentVisit, Visit
from functionz.definitions import source_text
from functionz.definitions.definition import Definition
from functionz.definitions.reader import define, top_functions
from functionz.errors import Conflict, FunctionzError, NotFound
from functionz.library import runtime_of
from functionz.records.functions import Version

router = APIRouter()


@router.get("/new")
def editor(visit: CurrentVisit) -> Response:
    """Show an empty form for code and examples."""
    visit.caller.require("add")
    return page(visit, "new", report=None)


@router.post("/new")
def test_or_save(visit: CurrentVisit) -> Response:
    """Run the form's examples on its code. If the button for it was pressed, store the function too."""
    visit.caller.require("add")
    examples = visit.form.lines("examples")
    # Without any in the form, those of the code's decorator count.
    options = {"examples": examples} if examples else {}
    try:
        definition = define(visit.form["code"], options)
        _check_name_is_free(visit, definition)
        if not visit.form["save"]:
            report = runtime_of(visit.library).example_runner.test_unstored(visit.caller, definition)
            return page(visit, "new", report=report)
        change = visit.library.add(visit.form["code"], force=False, **options)
    except FunctionzError as error:
        return page(visit, "new", error, report=None)
    label = version_label(change)
    notice = " ".join([f"Saved as {label}.", *change.warnings])
    if change.active:
        return redirect(visit.request, "functions", change.name, notice=notice)
    return redirect(visit.request, "review", label, notice=notice)


def _check_name_is_free(visit: Visit, definition: Definition) -> None:
    try:
        existing = visit.library.get(definition.name)
    except NotFound:
        return
    if existing.active_version or existing.drafts or existing.retired:
        raise Conflict(
            f"The library has a function named {existing.name}. Choose another name, or edit that one on its page."
        )


def check_same_function(version: Version, edited_code: str) -> None:
    """Raise Conflict if an edit has renamed the function. It would still be stored in the old one's place."""
    old_names = _public_names(version.code)
    new_names = _public_names(edited_code)
    if old_names and new_names and old_names.isdisjoint(new_names):
        raise Conflict(
            f"Nothing was saved. This would replace {version.name} with {min(new_names)}. Keep the name "
            f"{min(old_names)}, or copy the code into New function, on the page Library."
        )


def _public_names(code: str) -> set[str]:
    functions = top_functions(source_text.parse(source_text.clean(code)))
    return {name for name in functions if not name.startswith("_")}

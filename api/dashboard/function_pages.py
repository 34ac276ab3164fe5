"""Pages that list the library's functions, and show, run, roll back and retire one."""

from collections.abc import Callable
from dataclasses import replace

from fastapi import APIRouter, Response

from functionz.api.dashboard import charts, run_form
from functionz.api.dashboard.call_snippets import call_snippets
from functionz.api.dashboard.graph_layout import Graph
from functionz.api.dashboard.pages import page, redirect
from functionz.api.dashboard.sample_values import sample_arguments
from functionz.api.dashboard.table_runs import run_table
from functionz.api.dashboard.template_filters import LISTED_CHARS, version_label
from functionz.api.dashboard.visit import CurrentVisit, Form, Visit
from functionz.api.forwarding import public_url
from functionz.definitions.arguments import json_arguments
from functionz.definitions.names import Reference
from functionz.errors import Conflict, FunctionzError, InvalidArguments, Regression
from functionz.library import Library
from functionz.records.functions import Function, Hit, Version
from functionz.records.pages import Page
from functionz.values import inputs
from functionz.versions import diffs

router = APIRouter()

_PAGE_SIZE = 50
_SEARCH_HITS = 25
_RECENT_EXECUTIONS = 8
_LISTED_VERSIONS = 100
# Search always has a nearest function. With the default embedder, nonsense scores up to about 0.25.
_LEAST_SCORE = 0.3
_IN_USE = "in use"
_OUT_OF_USE = "retired or rejected"
# The choices of the list's "Show" menu.
_SHOW_FILTERS: dict[str, Callable[[Function], bool]] = {
    _IN_USE: lambda function: function.active or bool(function.drafts),
    "active": lambda function: function.active,
    "with drafts": lambda function: bool(function.drafts),
    "with grants": lambda function: bool(function.grants or function.dependency_grants),
    "with triggers": lambda function: bool(function.triggers),
    "high risk": lambda function: function.risk == "high",
    _OUT_OF_USE: lambda function: not function.active and not function.drafts,
}


@router.get("/functions")
def functions(
    visit: CurrentVisit, q: str = "", show: str = _IN_USE, label: str = "", cursor: str | None = None
) -> Response:
    """List the functions that match a search, a choice of the "Show" menu and a label."""
    search_text = q.strip()
    label = label.strip()
    inputs.choice(show, tuple(_SHOW_FILTERS), "filter")
    return page(
        visit,
        "functions",
        listing=_find_functions(visit.library, search_text, show=show, label=label, cursor=cursor),
        show_choices=list(_SHOW_FILTERS),
        is_filtered=bool(search_text or label or show != _IN_USE),
    )


def _find_functions(
    library: Library, search_text: str, *, show: str, label: str, cursor: str | None
) -> Page[Function]:
    def passes_filters(function: Function) -> bool:
        has_label = not label or label in function.labels
        return has_label and _SHOW_FILTERS[show](function)

    def contains_search_text(function: Function | Hit) -> bool:
        return search_text.casefold() in f"{function.name} {function.description}".casefold()

    filtered = library.functions(all=show == _OUT_OF_USE).where(passes_filters)
    if not search_text:
        return filtered.page(_PAGE_SIZE, cursor)
    if show == _OUT_OF_USE:
        # Search knows only the functions in use.
        return filtered.where(contains_search_text).page(_PAGE_SIZE, cursor)
    hits = library.search(search_text, _SEARCH_HITS)
    nearest = [
        library.get(hit.name) for hit in hits if hit.score >= _LEAST_SCORE or contains_search_text(hit)
    ]
    return Page([function for function in nearest if passes_filters(function)], None)


@router.get("/functions/{name}")
def function(visit: CurrentVisit, name: str, run: str | None = None) -> Response:
    """Show a function's code, versions, dependencies and usage, and the outcome of the execution `run`."""
    if run is None:
        return _function_page(visit, name)
    form, outcome = run_form.recorded(visit.library, visit.library.get(name), run)
    return _function_page(replace(visit, form=form), name, outcome=outcome)


@router.post("/functions/{name}")
def run(visit: CurrentVisit, name: str) -> Response:
    """Call a function with the form's arguments, and go to its page with the outcome."""
    version = visit.library.get(name)
    if visit.form["was_active"] and not version.active:
        return _no_longer_active(visit, version)
    outcome = run_form.run(visit, version, preview=False)
    execution_id = run_form.id_to_show(visit.library, outcome)
    if execution_id:
        return redirect(visit.request, "functions", version_label(version), anchor="run", run=execution_id)
    response = _function_page(visit, name, outcome=outcome)
    return run_form.with_refusal_status(response, outcome)


@router.post("/functions/{name}/table")
def run_on_table(visit: CurrentVisit, name: str) -> Response:
    """Call a function for each row of the form's file, and download the results."""
    version = visit.library.get(name)
    if visit.form["was_active"] and not version.active:
        return _no_longer_active(visit, version)
    try:
        return run_table(visit, version)
    except FunctionzError as error:
        return _function_page(replace(visit, form=Form()), name, error)


def _no_longer_active(visit: Visit, version: Version) -> Response:
    error = Conflict(
        f"Nothing was run. Version {version.version} was active when you opened the page, and is not now. "
        "This is the function as it stands."
    )
    return _function_page(visit, version.name, error)


@router.post("/functions/{name}/snippets")
def snippets(visit: CurrentVisit, name: str) -> Response:
    """Return the code for the call that the form holds. The page's script asks for it as the form is filled in."""
    return page(visit, "snippets", snippets=_snippets(visit, visit.library.get(name)))


@router.get("/functions/{name}/versions")
def all_versions(visit: CurrentVisit, name: str) -> Response:
    """Show the function's page with every version, where it otherwise has only the newest."""
    return _function_page(visit, name, most_versions=None)


@router.get("/functions/{name}/diff")
def diff(visit: CurrentVisit, name: str, old: int = 1, new: int = 1) -> Response:
    """Show what differs between two versions of a function."""
    old_version = visit.library.get(name, old)
    new_version = visit.library.get(name, new)
    return page(visit, "diff", old=old_version, new=new_version, diff=diffs.between(old_version, new_version))


@router.post("/functions/{name}/activate")
def activate(visit: CurrentVisit, name: str) -> Response:
    """Make the version that the form names the active one."""
    form = visit.form
    function_name = Reference.parse(name).name
    try:
        change = visit.library.activate(f"{function_name}@{form['version']}", force=bool(form["force"]))
    except FunctionzError as error:
        return _function_page(visit, function_name, error)
    notice = " ".join([f"Version {change.version} is active.", *change.warnings])
    return redirect(visit.request, "functions", function_name, notice=notice)


@router.post("/functions/{name}/retire")
def retire(visit: CurrentVisit, name: str) -> Response:
    """Retire a function."""
    try:
        retired = visit.library.retire(name, note=visit.form["note"].strip())
    except FunctionzError as error:
        return _function_page(visit, name, error)
    return redirect(visit.request, "functions", retired.name, notice=f"{retired.name} is retired.")


def _function_page(
    visit: Visit,
    name: str,
    error: FunctionzError | None = None,
    outcome: run_form.Outcome | None = None,
    most_versions: int | None = _LISTED_VERSIONS,
) -> Response:
    library = visit.library
    function = library.get(name)
    edges = library.graph()
    graph = Graph(edges)
    versions = list(library.versions(function.name))
    versions.reverse()
    return page(
        visit,
        "function",
        error,
        function=function,
        versions=versions[:most_versions],
        version_count=len(versions),
        server=public_url(visit.request),
        fields=run_form.fields(function),
        outcome=outcome,
        snippets=_snippets(visit, function),
        charts=charts.usage_charts(library.usage(function.name)),
        recent=library.executions(function.name, excerpt=LISTED_CHARS).page(_RECENT_EXECUTIONS).items,
        drawing=graph.around(function.name) if function.name in graph.neighbours else None,
        callers=[edge.source for edge in edges if edge.target == function.name and edge.kind == "calls"],
        listeners=[edge for edge in edges if edge.source == function.name and edge.kind != "calls"],
        # The page offers to activate this version by force.
        blocked_version=visit.form["version"] if isinstance(error, Regression) else None,
    )


def _snippets(visit: Visit, version: Version) -> dict[str, str]:
    """Return the call that the form holds as code or, if it is empty, a sample. One that cannot be read has none."""
    form = visit.form
    is_filled = any(
        text for name, text in form.fields.items() if name.startswith(("argument.", "more", "kept."))
    )
    if not is_filled and not form.files:
        return call_snippets(version, public_url(visit.request), sample_arguments(version), {})
    try:
        arguments, files = run_form.read_call(version, form)
        json_form = json_arguments(arguments)
    except InvalidArguments:
        return {}
    file_names = {parameter: name for parameter, (name, _) in files.items()}
    return call_snippets(version, public_url(visit.request), json_form, file_names)

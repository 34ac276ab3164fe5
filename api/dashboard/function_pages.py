"""Pages that list the library's functions, and show, run, roll back and retire one."""

import shlex
from collections.abc import Callable
from urllib.parse import quote

from fastapi import APIRouter, Response

from functionz.api.dashboard import charts, run_form
from functionz.api.dashboard.graph_layout import Graph
from functionz.api.dashboard.pages import page, public_url, redirect
from functionz.api.dashboard.sample_values import sample_arguments
from functionz.api.dashboard.template_filters import LISTED_CHARS, version_label
from functionz.api.dashboard.visit import CurrentVisit, Visit
from functionz.definitions.names import Reference
from functionz.errors import FunctionzError, Regression
from functionz.library import Library
from functionz.records.functions import Function, Version
from functionz.records.pages import Page
from functionz.values import inputs
from functionz.values.json_form import dumps
from functionz.versions import diffs

router = APIRouter()

_PAGE_SIZE = 50
_SEARCH_HITS = 25
_RECENT_EXECUTIONS = 8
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

    def contains_search_text(function: Function) -> bool:
        return search_text.casefold() in f"{function.name} {function.description}".casefold()

    filtered = library.functions(all=show == _OUT_OF_USE).where(passes_filters)
    if not search_text:
        return filtered.page(_PAGE_SIZE, cursor)
    if show == _OUT_OF_USE:
        # Search knows only the functions in use.
        return filtered.where(contains_search_text).page(_PAGE_SIZE, cursor)
    nearest = [library.get(hit.name) for hit in library.search(search_text, _SEARCH_HITS)]
    return Page([function for function in nearest if passes_filters(function)], None)


@router.get("/functions/{name}")
def function(visit: CurrentVisit, name: str) -> Response:
    """Show a function's code, versions, dependencies and usage."""
    return _function_page(visit, name)


@router.post("/functions/{name}")
def run(visit: CurrentVisit, name: str) -> Response:
    """Call a function with the form's arguments, and show its page with the outcome."""
    outcome = run_form.run(visit, visit.library.get(name), preview=False)
    response = _function_page(visit, name, outcome=outcome)
    return run_form.with_refusal_status(response, outcome)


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
    visit: Visit, name: str, error: FunctionzError | None = None, outcome: run_form.Outcome | None = None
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
        versions=versions,
        fields=run_form.fields(function),
        outcome=outcome,
        snippets=call_snippets(function, public_url(visit.request)),
        charts=charts.usage_charts(library.usage(function.name)),
        recent=library.executions(function.name, excerpt=LISTED_CHARS).page(_RECENT_EXECUTIONS).items,
        drawing=graph.around(function.name) if function.name in graph.neighbours else None,
        callers=[edge.source for edge in edges if edge.target == function.name and edge.kind == "calls"],
        listeners=[edge for edge in edges if edge.source == function.name and edge.kind != "calls"],
        # The page offers to activate this version by force.
        blocked_version=visit.form["version"] if isinstance(error, Regression) else None,
    )


def call_snippets(version: Version, server_url: str) -> dict[str, str]:
    """Return a call with sample arguments, for curl and in Python, under those headings."""
    name = version.name if version.active else version_label(version)
    arguments = sample_arguments(version)
    url = f"{server_url.rstrip('/')}/api/v1/functions/{quote(name, safe='@')}/call"
    body = dumps({"arguments": arguments})
    curl_lines = [
        'curl -H "Authorization: Bearer $FUNCTIONZ_TOKEN" \\',
        f"  -d {shlex.quote(body)} \\",
        f"  {shlex.quote(url)}",
    ]
    python_lines = [
        "from functionz import Library",
        "",
        "with Library() as lib:",
        f"    print(lib.call({name!r}, {arguments!r}))",
    ]
    return {"curl": "\n".join(curl_lines), "Python": "\n".join(python_lines)}

"""The library: its list, its graph, and a page for each function."""

from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Query, Response

from functionz.api.dashboard import charts, run_form
from functionz.api.dashboard.graph_layout import Graph
from functionz.api.dashboard.pages import LISTED_CHARS, go_to, page
from functionz.api.dashboard.visit import Visit, Visiting
from functionz.definitions.names import Reference
from functionz.errors import FunctionzError, Regression
from functionz.records.functions import Function
from functionz.records.pages import Page
from functionz.values import inputs
from functionz.versions import diffs

router = APIRouter()
_LISTED = 50
_WEBS = 12
_HUBS = 12
_RECENT = 8
_SHOWN: dict[str, Callable[[Function], bool]] = {
    "in use": lambda f: f.active or bool(f.drafts),
    "active": lambda f: f.active,
    "with drafts": lambda f: bool(f.drafts),
    "with grants": lambda f: bool(f.grants or f.dependency_grants),
    "with triggers": lambda f: bool(f.triggers),
    "high risk": lambda f: f.risk == "high",
    "retired or rejected": lambda f: not f.active and not f.drafts,
}


@router.get("/functions")
def functions(
    visit: Visiting, q: str = "", show: str = "in use", label: str = "", cursor: str | None = None
) -> Response:
    library, q, label = visit.library, q.strip(), label.strip()
    inputs.choice(show, tuple(_SHOWN), "filter")

    def wanted(function: Function) -> bool:
        return _SHOWN[show](function) and (not label or label in function.labels)

    everything = library.functions(all=show == "retired or rejected").where(wanted)
    if not q:
        found = everything.page(_LISTED, cursor)
    elif show == "retired or rejected":
        # Search knows only the functions in use.
        found = everything.where(lambda f: q.casefold() in f"{f.name} {f.description}".casefold()).page(
            _LISTED, cursor
        )
    else:
        found = Page(
            [*filter(wanted, (library.get(hit.name) for hit in library.search(q, _LISTED // 2)))], None
        )
    return page(
        visit, "functions", found=found, shown=list(_SHOWN), filtered=bool(q or label or show != "in use")
    )


def _function(
    visit: Visit, name: str, error: FunctionzError | None = None, ran: run_form.Ran | None = None
) -> Response:
    library = visit.library
    function, edges = library.get(name), library.graph()
    graph = Graph(edges)
    return page(
        visit,
        "function",
        error,
        function=function,
        versions=list(library.versions(function.name))[::-1],
        fields=run_form.fields(function),
        ran=ran,
        snippets=run_form.snippets(visit, function),
        charts=charts.of_usage(library.usage(function.name)),
        recent=library.executions(function.name, excerpt=LISTED_CHARS).page(_RECENT).items,
        drawing=graph.around(function.name) if function.name in graph.neighbours else None,
        callers=[edge.source for edge in edges if edge.target == function.name and edge.kind == "calls"],
        listeners=[edge for edge in edges if edge.source == function.name and edge.kind != "calls"],
        blocked=visit.form["version"] if isinstance(error, Regression) else None,
    )


@router.get("/functions/{name}")
def function(visit: Visiting, name: str) -> Response:
    return _function(visit, name)


@router.post("/functions/{name}")
def run(visit: Visiting, name: str) -> Response:
    ran = run_form.run(visit, visit.library.get(name), preview=False)
    return run_form.with_status(_function(visit, name, ran=ran), ran)


@router.get("/functions/{name}/diff")
def diff(visit: Visiting, name: str, old: int = 1, new: int = 1) -> Response:
    before, after = visit.library.get(name, old), visit.library.get(name, new)
    return page(visit, "diff", old=before, new=after, diff=diffs.between(before, after))


@router.post("/functions/{name}/activate")
def activate(visit: Visiting, name: str) -> Response:
    form, name = visit.form, Reference.parse(name).name
    try:
        change = visit.library.activate(f"{name}@{form['version']}", force=bool(form["force"]))
    except FunctionzError as error:
        return _function(visit, name, error)
    return go_to(
        visit.request,
        "functions",
        name,
        notice=" ".join([f"Version {change.version} is active.", *change.warnings]),
    )


@router.post("/functions/{name}/retire")
def retire(visit: Visiting, name: str) -> Response:
    try:
        retired = visit.library.retire(name, note=visit.form["note"].strip())
    except FunctionzError as error:
        return _function(visit, name, error)
    return go_to(visit.request, "functions", retired.name, notice=f"{retired.name} is retired.")


@router.get("/graph")
def graph(visit: Visiting, focus: str = "", start: Annotated[int, Query(ge=0)] = 0) -> Response:
    edges = visit.library.graph()
    web, focus = Graph(edges), focus.strip()
    centres = [focus] * (focus in web.neighbours) if focus else web.centres()
    return page(
        visit,
        "graph",
        focus=focus,
        drawings=[web.around(centre) for centre in centres[start : start + _WEBS]],
        more=start + _WEBS if start + _WEBS < len(centres) else None,
        joined=sorted(web.neighbours),
        hubs=[(name, len(web.neighbours[name])) for name in web.hubs()[:_HUBS]],
        own=[edge for edge in edges if focus in (edge.source, edge.target)],
    )

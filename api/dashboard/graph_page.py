"""The page that draws which function calls or triggers which."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from functionz.api.dashboard.graph_layout import Graph
from functionz.api.dashboard.pages import page
from functionz.api.dashboard.visit import CurrentVisit

router = APIRouter()

_DRAWINGS_PER_PAGE = 12
_LISTED_HUBS = 12


@router.get("/graph")
def graph(visit: CurrentVisit, focus: str = "", start: Annotated[int, Query(ge=0)] = 0) -> Response:
    """Draw the functions around `focus`, or else each connected group of functions, the largest first."""
    edges = visit.library.graph()
    function_graph = Graph(edges)
    neighbours = function_graph.neighbours
    focus = focus.strip()
    if not focus:
        centres = function_graph.centres()
    elif focus in neighbours:
        centres = [focus]
    else:
        centres = []

    end = start + _DRAWINGS_PER_PAGE
    return page(
        visit,
        "graph",
        focus=focus,
        drawings=[function_graph.around(centre) for centre in centres[start:end]],
        next_start=end if end < len(centres) else None,
        connected_names=sorted(neighbours),
        hubs=[(name, len(neighbours[name])) for name in function_graph.hubs()[:_LISTED_HUBS]],
        focus_edges=[edge for edge in edges if focus in (edge.source, edge.target)],
    )

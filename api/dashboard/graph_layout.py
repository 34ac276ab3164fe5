"""Lays the graph of functions out in small drawings. A large web is shown around one function at a time."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from functionz.records.functions import Edge
from functionz.values.display import shorten

# With more functions than this, lines can no longer be followed by eye.
DRAWN = 18
_LABEL_CHARS = 28
# In pixels. A character of the labels' font is a little under `_CHARACTER` wide.
_CHARACTER, _PADDING, _HEIGHT, _ROW, _THIN_ROW, _GAP, _MARGIN = 7.4, 22, 28, 38, 14, 64, 6
_SWEEPS = 4

Place = str | tuple[Edge, int]
"""A function, or where an edge passes through a column."""


@dataclass(frozen=True, slots=True)
class Box:
    name: str
    label: str
    x: float
    y: float
    width: float
    height: float
    hidden: int
    """How many of its neighbours are not in the drawing."""


@dataclass(frozen=True, slots=True)
class Drawing:
    centre: str
    size: int
    """Of the whole web."""
    boxes: list[Box]
    paths: list[tuple[Edge, str]]
    width: float
    height: float


class Graph:
    def __init__(self, edges: Sequence[Edge]):
        self._edges = [edge for edge in edges if edge.source != edge.target]
        self.neighbours: dict[str, set[str]] = defaultdict(set)
        for edge in self._edges:
            self.neighbours[edge.source].add(edge.target)
            self.neighbours[edge.target].add(edge.source)

    def _by_degree(self, name: str) -> tuple[int, str]:
        return -len(self.neighbours[name]), name

    def hubs(self) -> list[str]:
        return sorted(self.neighbours, key=self._by_degree)

    def _web(self, start: str) -> list[str]:
        """Everything that is joined to it, nearest first."""
        found, seen = [start], {start}
        for name in found:
            found += sorted(self.neighbours[name] - seen, key=self._by_degree)
            seen |= self.neighbours[name]
        return found

    def centres(self) -> list[str]:
        """The most connected function of each web, those of the largest webs first."""
        sizes, seen = {}, set[str]()
        for name in self.hubs():
            if name not in seen:
                seen.update(web := self._web(name))
                sizes[name] = len(web)
        return sorted(sizes, key=lambda name: -sizes[name])

    def around(self, centre: str) -> Drawing:
        web = self._web(centre)
        # Of a large web, a part of the second ring would look like all of it.
        shown = web if len(web) <= DRAWN else self._rings(web)
        edges = [edge for edge in self._edges if edge.source in shown and edge.target in shown]
        hidden = {name: len(self.neighbours[name] - set(shown)) for name in shown}
        return _draw(centre, len(web), hidden, edges)

    def _rings(self, web: list[str]) -> list[str]:
        first = web[: 1 + len(self.neighbours[web[0]])]
        second = {name for near in first for name in self.neighbours[near]} | set(first)
        return web[: len(second)] if len(second) <= DRAWN else first[:DRAWN]


def _columns(names: list[str], edges: list[Edge]) -> dict[str, int]:
    """Each function stands to the right of what leads to it. Triggers can form a cycle, whose last edge goes back."""
    order: list[str] = []
    entered: set[str] = set()

    def enter(name: str) -> None:
        entered.add(name)
        for edge in edges:
            if edge.source == name and edge.target not in entered:
                enter(edge.target)
        order.insert(0, name)

    for name in names:
        if name not in entered:
            enter(name)
    forward = [e for e in edges if order.index(e.source) < order.index(e.target)]
    column: dict[str, int] = {}
    for name in order:
        column[name] = max((column[e.source] + 1 for e in forward if e.target == name), default=0)
    for name in reversed(order):
        column[name] = min((column[e.target] - 1 for e in forward if e.source == name), default=column[name])
    return column


def _untangle(columns: list[list[Place]], routes: list[list[Place]]) -> None:
    """Move each towards the average place of those that it is joined to."""
    joined = defaultdict(list)
    for a, b in (pair for route in routes for pair in pairwise(route)):
        joined[a].append(b)
        joined[b].append(a)
    for sweep in range(_SWEEPS):
        for fixed, moved in pairwise(columns[:: -1 if sweep % 2 else 1]):
            rank = {}
            for row, place in enumerate(moved):
                near = [(fixed.index(other) + 0.5) / len(fixed) for other in joined[place] if other in fixed]
                rank[place] = sum(near) / len(near) if near else (row + 0.5) / len(moved)
            moved.sort(key=rank.__getitem__)


def _draw(centre: str, size: int, hidden: dict[str, int], edges: list[Edge]) -> Drawing:
    column: dict[Place, int] = dict(_columns(list(hidden), edges).items())
    routes: list[list[Place]] = []
    for edge in edges:
        first, last = column[edge.source], column[edge.target]
        step = 1 if first < last else -1
        between: dict[Place, int] = {(edge, n): n for n in range(first + step, last, step)}
        column |= between
        routes.append([edge.source, *between, edge.target])
    columns = [[place for place in column if column[place] == n] for n in range(max(column.values()) + 1)]
    _untangle(columns, routes)
    labels = {name: shorten(name, _LABEL_CHARS) + f"  +{more}" * bool(more) for name, more in hidden.items()}
    rows = {place: _ROW if place in labels else _THIN_ROW for place in column}
    height = max(sum(map(rows.__getitem__, places)) for places in columns)
    spans: dict[Place, tuple[float, float, float]] = {}
    x: float = _MARGIN
    for places in columns:
        width = _PADDING + _CHARACTER * max((len(labels[p]) for p in places if isinstance(p, str)), default=0)
        y = (height - sum(map(rows.__getitem__, places))) / 2
        for place in places:
            spans[place] = x, x + width, y + rows[place] / 2
            y += rows[place]
        x += width + _GAP
    boxes = [
        Box(name, label, left, y - _HEIGHT / 2, right - left, _HEIGHT, hidden[name])
        for name, label in labels.items()
        for left, right, y in [spans[name]]
    ]
    paths = [
        (edge, _path([spans[place] for place in route])) for edge, route in zip(edges, routes, strict=True)
    ]
    return Drawing(centre, size, boxes, paths, x - _GAP + _MARGIN, height)


def _path(spans: list[tuple[float, float, float]]) -> str:
    """Curves from one column to the next, and straight through those between."""
    steps = []
    for (left, right, y), (next_left, next_right, next_y) in pairwise(spans):
        start, end = (right, next_left) if left < next_left else (left, next_right)
        middle = (start + end) / 2
        steps.append(
            f"{start:.0f} {y:.0f} C{middle:.0f} {y:.0f} {middle:.0f} {next_y:.0f} {end:.0f} {next_y:.0f}"
        )
    return "M" + " L".join(steps)

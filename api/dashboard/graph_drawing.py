"""Places a few functions in columns, and routes the edges between them. The template `figures.html` draws that.

It is a layered layout: each function gets a column, an edge gets a waypoint in each column that it passes, and
the columns are sorted so that few edges cross.
"""

from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

from functionz.records.functions import Edge
from functionz.values.display import shorten

_LABEL_CHARS = 28
_SORTING_SWEEPS = 4

# In pixels. A character of the labels' font is a little narrower than `_CHARACTER_WIDTH`.
_CHARACTER_WIDTH = 7.4
_BOX_PADDING = 22
_BOX_HEIGHT = 28
_BOX_ROW_HEIGHT = 38
_WAYPOINT_ROW_HEIGHT = 14
_COLUMN_GAP = 64
_MARGIN = 6


@dataclass(frozen=True, slots=True)
class Box:
    """A function's box. `x` and `y` are its top left corner, in pixels."""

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
    """The boxes and the edges around one function."""

    centre: str
    web_size: int
    """How many functions are connected to the centre, with itself, whether or not they are drawn."""
    boxes: list[Box]
    paths: list[tuple[Edge, str]]
    """Each edge, with the data of its SVG path."""
    width: float
    height: float


@dataclass(frozen=True, slots=True)
class _Waypoint:
    """Where an edge passes through a column."""

    edge: Edge
    column: int


_Node = str | _Waypoint
"""What takes a row in a column: a function, by its name, or a waypoint."""


@dataclass(frozen=True, slots=True)
class _Position:
    """A node's left and right sides, and the height of its middle."""

    left: float
    right: float
    y: float


def draw(centre: str, web_size: int, hidden_counts: dict[str, int], edges: list[Edge]) -> Drawing:
    """Lay out the functions that `hidden_counts` names. It gives each one's number of undrawn neighbours."""
    column_numbers = _assign_columns(list(hidden_counts), edges)
    routes = [_route(edge, column_numbers) for edge in edges]
    columns = _fill_columns(column_numbers, routes)
    _reduce_crossings(columns, routes)

    labels = {name: _label(name, hidden_count) for name, hidden_count in hidden_counts.items()}
    height = max(_column_height(column) for column in columns)
    positions, width = _position_nodes(columns, labels, height)

    boxes = [_box(name, label, positions[name], hidden_counts[name]) for name, label in labels.items()]
    paths = []
    for edge, route in zip(edges, routes, strict=True):
        paths.append((edge, _svg_path([positions[node] for node in route])))
    return Drawing(centre, web_size, boxes, paths, width=width, height=height)


def _assign_columns(names: list[str], edges: list[Edge]) -> dict[str, int]:
    """Put each function to the right of what leads to it. Triggers can form a cycle, whose last edge goes back."""
    order = _topological_order(names, edges)
    forward_edges = [edge for edge in edges if order.index(edge.source) < order.index(edge.target)]

    column_numbers: dict[str, int] = {}
    for name in order:
        source_columns = [column_numbers[edge.source] for edge in forward_edges if edge.target == name]
        column_numbers[name] = max(source_columns) + 1 if source_columns else 0

    # Then move each function right, next to the nearest that it leads to, so that edges are short.
    for name in reversed(order):
        target_columns = [column_numbers[edge.target] for edge in forward_edges if edge.source == name]
        if target_columns:
            column_numbers[name] = min(target_columns) - 1
    return column_numbers


def _topological_order(names: list[str], edges: list[Edge]) -> list[str]:
    """Return the names so that each edge leads forward, except for one that closes a cycle."""
    order: list[str] = []
    visited: set[str] = set()

    def visit(name: str) -> None:
        visited.add(name)
        for edge in edges:
            if edge.source == name and edge.target not in visited:
                visit(edge.target)
        order.insert(0, name)

    for name in names:
        if name not in visited:
            visit(name)
    return order


def _route(edge: Edge, column_numbers: dict[str, int]) -> list[_Node]:
    """Return an edge's source, a waypoint for each column that it passes, and its target."""
    source_column = column_numbers[edge.source]
    target_column = column_numbers[edge.target]
    step = 1 if source_column < target_column else -1
    waypoints = [_Waypoint(edge, column) for column in range(source_column + step, target_column, step)]
    return [edge.source, *waypoints, edge.target]


def _fill_columns(column_numbers: dict[str, int], routes: list[list[_Node]]) -> list[list[_Node]]:
    """Return the nodes of each column: its functions, and then its waypoints."""
    column_count = max(column_numbers.values()) + 1
    columns: list[list[_Node]] = [[] for _ in range(column_count)]
    for name, column_number in column_numbers.items():
        columns[column_number].append(name)
    for route in routes:
        for node in route:
            # Edges that are equal share their waypoints.
            if isinstance(node, _Waypoint) and node not in columns[node.column]:
                columns[node.column].append(node)
    return columns


def _reduce_crossings(columns: list[list[_Node]], routes: list[list[_Node]]) -> None:
    """Sort each column by the one before it, in sweeps from left to right and back."""
    neighbours: dict[_Node, list[_Node]] = defaultdict(list)
    for route in routes:
        for node, next_node in pairwise(route):
            neighbours[node].append(next_node)
            neighbours[next_node].append(node)

    for sweep in range(_SORTING_SWEEPS):
        swept_columns = columns if sweep % 2 == 0 else columns[::-1]
        for fixed_column, column in pairwise(swept_columns):
            _sort_column(column, fixed_column, neighbours)


def _sort_column(
    column: list[_Node], fixed_column: list[_Node], neighbours: dict[_Node, list[_Node]]
) -> None:
    """Move each node towards the average height of its neighbours in the fixed column."""
    wanted_heights = {}
    for node in column:
        heights = [
            _relative_height(other, fixed_column) for other in neighbours[node] if other in fixed_column
        ]
        if heights:
            wanted_heights[node] = sum(heights) / len(heights)
        else:
            wanted_heights[node] = _relative_height(node, column)
    column.sort(key=lambda node: wanted_heights[node])


def _relative_height(node: _Node, column: list[_Node]) -> float:
    """Return how far down its column a node's middle is, between 0 and 1."""
    return (column.index(node) + 0.5) / len(column)


def _label(name: str, hidden_count: int) -> str:
    label = shorten(name, _LABEL_CHARS)
    if hidden_count:
        label += f"  +{hidden_count}"
    return label


def _row_height(node: _Node) -> int:
    return _WAYPOINT_ROW_HEIGHT if isinstance(node, _Waypoint) else _BOX_ROW_HEIGHT


def _column_height(column: list[_Node]) -> int:
    return sum(_row_height(node) for node in column)


def _position_nodes(
    columns: list[list[_Node]], labels: dict[str, str], height: int
) -> tuple[dict[_Node, _Position], float]:
    """Return each node's position, and the drawing's width. Each column is centred vertically."""
    positions = {}
    x: float = _MARGIN
    for column in columns:
        label_lengths = [len(labels[node]) for node in column if isinstance(node, str)]
        column_width = _BOX_PADDING + _CHARACTER_WIDTH * max(label_lengths, default=0)
        y = (height - _column_height(column)) / 2
        for node in column:
            positions[node] = _Position(left=x, right=x + column_width, y=y + _row_height(node) / 2)
            y += _row_height(node)
        x += column_width + _COLUMN_GAP
    return positions, x - _COLUMN_GAP + _MARGIN


def _box(name: str, label: str, position: _Position, hidden_count: int) -> Box:
    return Box(
        name=name,
        label=label,
        x=position.left,
        y=position.y - _BOX_HEIGHT / 2,
        width=position.right - position.left,
        height=_BOX_HEIGHT,
        hidden=hidden_count,
    )


def _svg_path(positions: list[_Position]) -> str:
    """Return a path that curves from one column to the next, and goes straight through those between."""
    curves = []
    for start, end in pairwise(positions):
        is_rightward = start.left < end.left
        start_x = start.right if is_rightward else start.left
        end_x = end.left if is_rightward else end.right
        middle_x = (start_x + end_x) / 2
        control_points = f"{middle_x:.0f} {start.y:.0f} {middle_x:.0f} {end.y:.0f}"
        curves.append(f"{start_x:.0f} {start.y:.0f} C{control_points} {end_x:.0f} {end.y:.0f}")
    return "M" + " L".join(curves)

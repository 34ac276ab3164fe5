"""Divides the graph of functions into small drawings.

A web is a set of functions that are connected by calls or triggers. A large one is shown around one function
at a time.
"""

from collections import defaultdict
from collections.abc import Sequence

from functionz.api.dashboard.graph_drawing import Drawing, draw
from functionz.records.functions import Edge

# With more functions than this in a drawing, lines can no longer be followed by eye.
MAX_DRAWN_FUNCTIONS = 18


class Graph:
    """Which function calls or triggers which. A function's edges to itself are left out."""

    def __init__(self, edges: Sequence[Edge]):
        self._edges = [edge for edge in edges if edge.source != edge.target]
        self.neighbours: dict[str, set[str]] = defaultdict(set)
        for edge in self._edges:
            self.neighbours[edge.source].add(edge.target)
            self.neighbours[edge.target].add(edge.source)

    def hubs(self) -> list[str]:
        """Return every function that has a neighbour, the most connected first."""
        return sorted(self.neighbours, key=self._most_connected_first)

    def centres(self) -> list[str]:
        """Return the most connected function of each web, those of the largest webs first."""
        web_sizes = {}
        seen: set[str] = set()
        for name in self.hubs():
            if name not in seen:
                web = self._web_of(name)
                seen.update(web)
                web_sizes[name] = len(web)
        return sorted(web_sizes, key=lambda name: -web_sizes[name])

    def around(self, centre: str) -> Drawing:
        """Draw a function's web, or the part of it that is nearest to the function."""
        web = self._web_of(centre)
        shown = web if len(web) <= MAX_DRAWN_FUNCTIONS else self._nearest_rings(centre, web)
        edges = [edge for edge in self._edges if edge.source in shown and edge.target in shown]
        hidden_counts = {name: len(self.neighbours[name] - set(shown)) for name in shown}
        return draw(centre, len(web), hidden_counts, edges)

    def _most_connected_first(self, name: str) -> tuple[int, str]:
        return -len(self.neighbours[name]), name

    def _web_of(self, start: str) -> list[str]:
        """Return a function and all that is connected to it, nearest first."""
        web = [start]
        seen = {start}
        # This is a breadth-first search: the list grows while it is walked.
        for name in web:
            web += sorted(self.neighbours[name] - seen, key=self._most_connected_first)
            seen |= self.neighbours[name]
        return web

    def _nearest_rings(self, centre: str, web: list[str]) -> list[str]:
        """Return what is within two steps of the centre if all of that fits, or else what is within one.

        A part of the second ring would look like all of it.
        """
        within_one_step = web[: 1 + len(self.neighbours[centre])]
        within_two_steps = set(within_one_step)
        for name in within_one_step:
            within_two_steps |= self.neighbours[name]
        if len(within_two_steps) <= MAX_DRAWN_FUNCTIONS:
            return web[: len(within_two_steps)]
        return within_one_step[:MAX_DRAWN_FUNCTIONS]

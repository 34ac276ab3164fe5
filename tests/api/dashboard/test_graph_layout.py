"""The drawing of the dependency graph."""

import itertools
import random

from functionz.api.dashboard.graph_layout import MAX_DRAWN_FUNCTIONS, Graph
from functionz.records.functions import Edge


def test_a_graph_of_500_functions_is_drawn_in_parts_that_do_not_overlap():
    luck, kinds = random.Random(1), ["calls", "calls", "after"]
    pairs = {(n, luck.randrange(8) if luck.random() < 0.3 else luck.randrange(500)) for n in range(500)}
    graph = Graph([Edge(f"f{a}", f"f{b}", luck.choice(kinds)) for a, b in sorted(pairs)])
    for name in list(graph.neighbours)[::5]:
        boxes = graph.around(name).boxes
        assert 1 < len(boxes) <= MAX_DRAWN_FUNCTIONS
        for a, b in itertools.combinations(boxes, 2):
            assert abs(a.y - b.y) >= a.height or a.x + a.width <= b.x or b.x + b.width <= a.x
        drawn = {box.name for box in boxes}
        assert all(box.hidden == len(graph.neighbours[box.name] - drawn) for box in boxes)

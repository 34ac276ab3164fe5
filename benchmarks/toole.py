"""Search on ToolE: cold, and after five confirmed requests a tool. Beside it, plain and averaged vectors."""

import json
import re
import sys
from collections import defaultdict

import harness
import numpy as np

from functionz.search.embedder import embed
from functionz.settings import Settings

TAUGHT = 5


def ndcg(rankings, queries):
    """At 5, with one right tool for each query."""
    places = [
        ranking.index(row["tool"]) if row["tool"] in ranking[:5] else None
        for ranking, row in zip(rankings, queries, strict=True)
    ]
    return sum(1 / np.log2(place + 2) for place in places if place is not None) / len(places)


def main():
    given, model = harness.options(__doc__), Settings.load().embedding_model
    tools = json.loads((given.folder / "toole/tools.json").read_text("utf-8"))
    queries, taught, others = harness.rows(given, "toole/queries.jsonl"), defaultdict(list), []
    for row in queries:
        (taught[row["tool"]] if len(taught[row["tool"]]) < TAUGHT else others).append(row)

    def vectors(texts):
        return embed(model, texts, harness.quiet)

    def by_vectors(matrix, rows):
        scores = (
            vectors([row["query"] for row in rows])
            @ (matrix / np.linalg.norm(matrix, axis=1, keepdims=True)).T
        )
        return ndcg([[list(tools)[place] for place in np.argsort(-row)[:5]] for row in scores], rows)

    plain = vectors([f"{name}: {description}" for name, description in tools.items()])
    learnt = np.array([sum(vectors([row["query"] for row in taught[name]]), 0 * plain[0]) for name in tools])
    baseline = by_vectors(plain, queries), by_vectors(plain, others), by_vectors(plain + learnt, others)

    names = {tool: re.sub(r"\W", "_", tool) for tool in tools}
    tool_named = {name: tool for tool, name in names.items()}
    with harness.library(model="none") as lib:

        def by_library(rows):
            return ndcg([[tool_named[hit.name] for hit in lib.search(row["query"], 5)] for row in rows], rows)

        for tool, description in tools.items():
            lib.add(f"def {names[tool]}():\n    return None", description=description)
        cold = by_library(queries), by_library(others)
        for tool, rows in taught.items():
            for row in rows:
                lib.teach(names[tool], row["query"])
        ours = (*cold, by_library(others))

    print(f"Embedder: {model}. {len(tools)} tools, {len(queries)} queries, {len(others)} of them not taught.")
    print(f"{'nDCG@5':<16}{'All, cold':<12}{'Others, cold':<15}{'Others, taught':<17}Gain")
    for who, (everything, before, after) in (("plain vectors", baseline), ("functionz", ours)):
        print(f"{who:<16}{everything:<12.3f}{before:<15.3f}{after:<17.3f}{after - before:+.3f}")
    print(f"functionz taught, over plain vectors cold: {ours[2] - baseline[1]:+.3f}")
    return bool(ours[0] < 0.67 or ours[2] - ours[1] < 0.17)


if __name__ == "__main__":
    sys.exit(main())

"""The functions that search is tried on."""

import json

from tests.support.paths import ROOT

TWINS = [
    json.loads(line) for line in (ROOT / "tests" / "data" / "twins.jsonl").read_text("utf-8").splitlines()
]


def names(library, text, limit=10):
    return [hit.name for hit in library.search(text, limit=limit)]

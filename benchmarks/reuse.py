"""Reuse by examples with no model, beside similarity alone, on functions with a rewording and a near miss."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from functionz import Library


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder that holds twins.jsonl")
    lines = (parser.parse_args().folder / "twins.jsonl").read_text("utf-8").splitlines()
    rows = [json.loads(line) for line in lines if line.strip()]

    with tempfile.TemporaryDirectory() as home, Library(home, database_url="", model="none") as library:
        for row in rows:
            library.add(row["code"])

        def by_execution(asked):
            return library.request(asked["text"], asked["examples"]).function

        def by_cosine(threshold):
            return lambda asked: next(
                (h.name for h in library.search(asked["text"], 1) if h.score >= threshold), None
            )

        deciders = {
            "cosine >= 0.5": by_cosine(0.5),
            "cosine >= 0.85": by_cosine(0.85),
            "functionz": by_execution,
        }
        print(f"{'Who decides':<16}{'Rewordings reused':<20}Near misses reused")
        for name, decide in deciders.items():
            missed = [row["name"] for row in rows if decide(row["same"]) != row["name"]]
            wrong = [row["name"] for row in rows if decide(row["near_miss"]) is not None]
            print(f"{name:<16}{f'{len(rows) - len(missed)} of {len(rows)}':<20}{len(wrong)} of {len(rows)}")
    if missed or wrong:
        print(f"Not reused: {missed}. Wrongly reused: {wrong}.")
    return len(missed) > len(rows) / 24 or bool(wrong)


if __name__ == "__main__":
    sys.exit(main())

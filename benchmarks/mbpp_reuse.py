"""Reuse with no model and two examples, in a library that holds half of MBPP, before and after one reply.

Each stored task is asked for in other words, and each absent task in its own.
"""

import argparse
import json
import random
import re
import sys
from collections import Counter
from pathlib import Path

import harness
import requester

from functionz.definitions.reader import define
from functionz.growth.checks.samples import sample_inputs
from functionz.values.examples import Example, is_same_result

SHOWN = 2


def store(lib, tasks):
    """Add each task's solution, described by its text, and return the tasks by the names of their functions."""
    by_name = {}
    for task in tasks:
        name = task["entry"]
        while name in by_name:
            name += "_again"
        code = re.sub(rf"\b{task['entry']}\b", name, task["code"])
        lib.add(code, name=name, description=task["text"])
        by_name[name] = task
    return by_name


def compare(task, other):
    """Whether the other task's solution is `right` for this one, is `wrong`, or `differs` on generated inputs only."""
    if other is task:
        return "right"
    if not harness.passes(other["code"], other["entry"], task["examples"]):
        return "wrong"
    known = [Example(example["args"]) for example in task["examples"]]
    inputs = sample_inputs(define(task["code"], {"name": task["entry"]}), known, signed=False)
    results = []
    for one in (task, other):
        solution = requester.Solution(one["code"], one["entry"])
        results.append([solution.example(call.args) for call in inputs])
    for ours, theirs in zip(*results, strict=True):
        if ours and theirs and not is_same_result(ours["result"], theirs["result"]):
            return "differs"
    return "right"


def run_split(tasks, rewordings, seed, counts):
    stored_ids = set(random.Random(seed).sample([task["id"] for task in tasks], len(tasks) // 2))
    with harness.library(model="none", embedding_runtime="onnx") as lib:
        stored = store(lib, [task for task in tasks if task["id"] in stored_ids])
        for task in tasks:
            kind = "reworded" if task["id"] in stored_ids else "absent"
            text = rewordings.get(task["id"]) if kind == "reworded" else task["text"]
            if text is None:
                continue
            first = lib.request(text, task["examples"][:SHOWN], {}, on_step=harness.quiet)
            solution = requester.Solution(task["code"], task["entry"]) if first.question else None
            final = requester.reply(lib, first, solution, task["examples"][SHOWN:])
            counts[kind] += 1
            counts["asked"] += first.question is not None
            if final.function is None:
                continue
            # What search has learnt from one request must not help or hinder the next.
            lib.teach(final.function, text, forget=True)
            verdict = compare(task, stored[final.function])
            counts[kind, "after", verdict] += 1
            counts[kind, "before", verdict] += final is first
            if verdict != "right":
                when = "at once" if final is first else "after a reply"
                print(f"{kind}, {verdict} {when}: {text} | {stored[final.function]['text']}", file=sys.stderr)


def report(counts):
    print(f"{'':<58}{'At once':<24}After a reply")
    for title, kind, verdict in (
        ("Reworded: the right function is reused", "reworded", "right"),
        ("Reworded: one is reused that fails an unshown example", "reworded", "wrong"),
        ("Absent: one is reused that fails an unshown example", "absent", "wrong"),
        ("Absent: one that differs only on generated inputs", "absent", "differs"),
        ("Absent: one that does the same", "absent", "right"),
    ):
        cells = [harness.share(counts[kind, when, verdict], counts[kind], 1) for when in ("before", "after")]
        print(f"{title:<58}{cells[0]:<24}{cells[1]}")
    requests = counts["reworded"] + counts["absent"]
    print(f"Requests that ask: {harness.share(counts['asked'], requests, 1)}")
    return [
        counts["absent", "after", "wrong"] <= 0.015 * counts["absent"],
        counts["reworded", "before", "right"] >= 0.8 * counts["reworded"],
        counts["reworded", "after", "right"] >= 0.95 * counts["reworded"],
        counts["asked"] <= 0.25 * requests,
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the data folder; docs/benchmarks.md gives its layout")
    parser.add_argument("--seeds", type=int, nargs="+", default=[10, 11, 12], help="one for each random half")
    parser.add_argument("--rewordings", type=Path, default=Path(__file__).with_name("mbpp_rewordings.jsonl"))
    given = parser.parse_args()
    tasks = harness.all_rows(given, "mbpp/reuse.jsonl")
    rewordings = [json.loads(line) for line in given.rewordings.read_text("utf-8").splitlines()]
    counts = Counter()
    for seed in given.seeds:
        run_split(tasks, {row["id"]: row["text"] for row in rewordings}, seed, counts)
    return not all(report(counts))


if __name__ == "__main__":
    sys.exit(main())

"""Data transformations that people have asked for, with three examples shown, before and after one reply."""

import sys

import harness
import requester


def main():
    tasks = harness.spread_rows(harness.options(__doc__, 20), "tde/tasks.jsonl")
    harness.share_model()
    tally = requester.Tally()
    for task in tasks:
        with harness.library() as lib:
            tally.serve(lib, task["text"][:60], task["text"], 3, task["examples"])
    tally.report()
    verified = tally.verified(tally.before)
    return tally.right(tally.before) < 0.4 * len(tasks) or tally.right(verified) < 0.85 * len(verified)


if __name__ == "__main__":
    sys.exit(main())

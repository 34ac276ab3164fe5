"""Exercises with page-long texts, keyword arguments and errors, with four examples shown. There is no target."""

import harness
import requester

SHOWN = 4


def with_shown_first(examples):
    """An exercise's tests begin with its trivial cases, so those that are shown are spread over all of them."""
    positions = {(index + 1) * len(examples) // SHOWN - 1 for index in range(SHOWN)}
    shown = [example for position, example in enumerate(examples) if position in positions]
    return shown + [example for example in examples if example not in shown]


def main():
    tasks = harness.spread_rows(harness.options(__doc__, 8), "exercism/tasks.jsonl")
    harness.share_model()
    tally = requester.Tally()
    for task in tasks:
        with harness.library() as lib:
            tally.serve(lib, task["id"], task["text"], SHOWN, with_shown_first(task["examples"]))
    tally.report()


if __name__ == "__main__":
    main()

"""MBPP with one example shown, before and after one reply, and beside the model's first try."""

import ast
import sys
from contextlib import suppress

import harness
import requester

from functionz.growth.model_replies import read_code
from functionz.values.json_form import to_json


def examples_of(task):
    """Its tests, or None unless each compares a call on literals with a literal that JSON can hold."""
    with suppress(ValueError, AttributeError):
        tests = [ast.parse(line).body[0].test for line in task["test_list"]]
        if all(isinstance(test.ops[0], ast.Eq) and test.left.func.id != "set" for test in tests):
            return [
                {
                    "args": to_json([ast.literal_eval(argument) for argument in test.left.args]),
                    "result": to_json(ast.literal_eval(test.comparators[0])),
                }
                for test in tests
            ]
    return None


def first_try_is_right(lib, request, examples):
    try:
        entry, source = read_code(lib.prompts(request.id)[0].reply, None, ())
    except ValueError:
        return False
    return harness.passes(source, entry, examples)


def solution_of(task):
    entry = ast.parse(task["test_list"][0]).body[0].test.left.func.id
    return requester.Solution(task["code"], entry)


def main():
    given = harness.options(__doc__, 60)
    tasks = [task for task in harness.all_rows(given, "mbpp/tasks.jsonl") if examples_of(task)]
    tasks = harness.chosen(given, tasks)
    harness.share_model()
    tally = requester.Tally()
    first_tries = 0
    for task in tasks:
        examples = examples_of(task)
        with harness.library() as lib:
            request = tally.serve(lib, task["task_id"], task["prompt"], 1, examples, solution_of(task))
            first_tries += first_try_is_right(lib, request, examples)
    tally.report()
    print(f"Right at the model's first try: {harness.share(first_tries, len(tasks))}")

    verified = tally.verified(tally.before)
    gain = tally.right(tally.after) - tally.right(tally.before)
    targets_met = [
        tally.right(verified) >= 0.95 * len(verified),
        len(verified) >= 0.4 * len(tasks),
        gain >= 0.08 * len(tasks),
    ]
    return not all(targets_met)


if __name__ == "__main__":
    sys.exit(main())

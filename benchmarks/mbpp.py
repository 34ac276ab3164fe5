"""MBPP with one example shown: functionz beside one try, which is the first reply of the same request."""

import ast
import sys
from contextlib import suppress

import harness

from functionz.growth.replies import read_code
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


def one_try(lib, request, examples):
    """Whether the first reply passes the example that was shown, and whether it passes all."""
    try:
        entry, source = read_code(lib.prompts(request.id)[0].reply, None, ())
    except ValueError:
        return False, False
    return harness.passes(source, entry, examples[:1]), harness.passes(source, entry, examples)


def main():
    given = harness.options(__doc__, 60)
    size, given.size = given.size, None
    tasks = [
        (task, tests) for task in harness.rows(given, "mbpp/tasks.jsonl") if (tests := examples_of(task))
    ][:size]
    harness.share_model()
    results, calls = [], 0
    for task, examples in tasks:
        with harness.library() as lib:
            request = lib.request(task["prompt"], examples[:1], {}, on_step=harness.quiet)
            offered, calls = request.function is not None, calls + request.model_calls
            right = offered and harness.passes(request.functions[-1].code, request.function, examples)
            results.append((*one_try(lib, request, examples), offered, request.verified, right))
        print(
            task["task_id"],
            request.model_calls,
            results[-1],
            task["prompt"][:70],
            file=sys.stderr,
            flush=True,
        )
    shown, first, offered, verified, right = (sum(column) for column in zip(*results, strict=True))
    verified_right = sum(row[3] and row[4] for row in results)
    print(f"Model: {request.model}. Model calls a request: {calls / len(tasks):.1f}.")
    print(f"Pass all tests, one try:    {harness.share(first, len(tasks))}")
    print(f"Pass all tests, functionz:  {harness.share(right, len(tasks))}")
    print(f"Right, of one try's that pass the example:  {harness.share(first, shown)}")
    print(f"Right, of those offered:                    {harness.share(right, offered)}")
    print(f"Right, of those offered as verified:        {harness.share(verified_right, verified)}")
    return right - first < 0.15 * len(tasks) or verified_right < 0.85 * verified


if __name__ == "__main__":
    sys.exit(main())

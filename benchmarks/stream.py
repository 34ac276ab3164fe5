"""A stream of requests to one library, beside the same requests to an empty library each time."""

import itertools
import json
import random
import sys

import harness

from functionz.definitions.reader import define
from functionz.errors import FunctionzError
from functionz.growth.checks.samples import sample_inputs
from functionz.values.examples import Example, is_same_result

SIZE, FIRSTS, COMPOSITIONS = 60, 18, 8


def outcome(lib, name, args, preview=False):
    try:
        parameters = lib.get(name).input_schema["properties"]
        return [lib.run(name, dict(zip(parameters, args, strict=False)), preview=preview).result]
    except FunctionzError:
        return None


def cases(reference, steps, inputs):
    """What the reference functions make of the inputs, each on the result of the one before."""
    found = []
    for args in inputs:
        result = args
        for name in steps:
            result = result and outcome(reference, name, result)
        found += [{"args": args, "result": result[0]}] if result else []
    return found


def build_stream(rows, reference):
    """Each request is (kind, text, examples, hidden cases). Only its first two cases are shown."""
    chance, rows = random.Random(0), rows[:FIRSTS]
    words, inputs = {}, {}
    for row in rows:
        reference.add(row["code"])
        known = [Example(example["args"]) for example in row["same"]["examples"]]
        words[row["name"]] = define(row["code"]).summary.rstrip(".")
        inputs[row["name"]] = [
            one.args for one in sample_inputs(define(row["code"]), known, signed=False)[:6]
        ]

    def request(kind, text, *steps):
        found = cases(reference, steps, inputs[steps[0]])
        return kind, text, found[:2], found[2:]

    def is_new(first, second):
        """Whether both steps matter, and the second takes just what the first gives."""
        both = cases(reference, (first, second), inputs[first])
        fits = reference.get(first).output_schema == next(
            iter(reference.get(second).input_schema["properties"].values())
        )
        alone = (cases(reference, [name], inputs[first]) for name in (first, second))
        return fits and len(both) == len(inputs[first]) and all(one[:2] != both[:2] for one in alone)

    pairs = list(itertools.permutations(words, 2))
    chance.shuffle(pairs)
    chosen = itertools.islice((pair for pair in pairs if is_new(*pair)), COMPOSITIONS)
    firsts = [request("first", words[name], name) for name in words]
    later = [request("rewording", row["same"]["text"], row["name"]) for row in rows]
    later += [request("composition", f"{words[a]}, then: {words[b].lower()}", a, b) for a, b in chosen]
    later += [
        ("repeat", *one[1:]) for one in chance.choices(firsts + later, k=SIZE - len(firsts) - len(later))
    ]
    chance.shuffle(later)
    return firsts + later


def serve(lib, text, examples, hidden):
    harness.SENT.clear()
    request = lib.request(text, examples, {}, on_step=harness.quiet)
    name = f"{request.function}@{request.version}"
    right = bool(request.function) and all(
        is_same_result(outcome(lib, name, one["args"], True), [one["result"]]) for one in hidden
    )
    return request, right


def duplicates(lib, inputs):
    """The stored functions that give the same results as another, on all inputs of the stream."""
    behaviours = [json.dumps([outcome(lib, f.name, args, True) for args in inputs]) for f in lib.functions()]
    return len(behaviours) - len({behaviour.replace(".0]", "]") for behaviour in behaviours})


def main():
    rows = harness.rows(harness.options(__doc__), "twins.jsonl")
    harness.share_model()
    with harness.library(model="none") as reference:
        stream = build_stream(rows, reference)
    totals, model = {"empty each time": [0, 0, 0], "one library": [0, 0, 0]}, None
    with harness.library() as lib:
        for kind, text, examples, hidden in stream:
            with harness.library() as empty:
                served = serve(empty, text, examples, hidden), serve(lib, text, examples, hidden)
            for total, (request, right) in zip(totals.values(), served, strict=True):
                total[:] = total[0] + request.tokens, total[1] + request.model_calls, total[2] + right
                model = model or request.model
            print(
                kind,
                [(r.outcome, r.model_calls, right) for r, right in served],
                text,
                file=sys.stderr,
                flush=True,
            )
        inputs = {
            json.dumps(one["args"]): one["args"] for request in stream for one in request[2] + request[3]
        }
        stored, twice = len(list(lib.functions())), duplicates(lib, list(inputs.values()))
    kinds = {kind: sum(request[0] == kind for request in stream) for kind, *_ in stream}
    print(f"Model: {model}. {len(stream)} requests: {kinds}.")
    print(f"{'':<18}{'Tokens':<10}{'Calls':<8}Right")
    for who, (tokens, calls, right) in totals.items():
        print(f"{who:<18}{tokens:<10}{calls:<8}{harness.share(right, len(stream))}")
    (their_tokens, _, their_right), (tokens, _, right) = totals.values()
    print(f"Tokens: {tokens / their_tokens:.0%}. Functions stored: {stored}, of which duplicates: {twice}.")
    return tokens > their_tokens / 2 or right < their_right or twice > 0


if __name__ == "__main__":
    sys.exit(main())

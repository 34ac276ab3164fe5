"""Reuse without examples, beside one sketch that is compared with the ten nearest on their examples."""

import sys

import harness

from functionz.growth.model_replies import read_code


def by_one_sketch(lib, rows, request):
    """The first function that the model wrote for the request, which is its best guess."""
    reply = next(call.reply for call in lib.prompts(request.id) if call.purpose == "code")
    examples = {row["name"]: row["same"]["examples"] for row in rows}
    try:
        entry, source = read_code(reply, None, ())
    except ValueError:
        return None
    for hit in lib.search(request.text, 10):
        if hit.name in examples and harness.passes(source, entry, examples[hit.name]):
            return hit.name
    return None


def main():
    rows = harness.rows(harness.options(__doc__), "twins.jsonl")
    found = {(who, kind): [] for who in ("one sketch", "functionz") for kind in ("same", "near_miss")}
    calls = 0
    with harness.library() as lib:
        for row in rows:
            lib.add(row["code"])
        for row in rows:
            for kind in ("same", "near_miss"):
                request = lib.request(row[kind]["text"], on_step=harness.quiet)
                calls += request.model_calls
                if request.outcome == "generated":
                    lib.reject(request.function)
                found["functionz", kind].append(request.function if request.outcome == "reused" else None)
                found["one sketch", kind].append(by_one_sketch(lib, rows, request))
                print(f"{kind:<10}{row['name']:<24}{request.outcome} {request.function}", file=sys.stderr)
    print(f"Model: {request.model}. Model calls a request: {calls / len(rows) / 2:.1f}.")
    print(f"{'':<12}{'Rewordings reused':<20}Near misses wrongly reused")
    for who in ("one sketch", "functionz"):
        right = sum(name == row["name"] for name, row in zip(found[who, "same"], rows, strict=True))
        wrong = sum(name is not None for name in found[who, "near_miss"])
        print(f"{who:<12}{harness.share(right, len(rows)):<20}{harness.share(wrong, len(rows))}")
    return right < 0.7 * len(rows) or wrong > len(rows) / 24


if __name__ == "__main__":
    sys.exit(main())

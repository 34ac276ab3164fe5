"""Arguments read from BFCL's questions, beside the same model's free reply to the same prompt."""

import json
import re
import sys
import time
from collections import Counter

import harness

from functionz.definitions.reader import define
from functionz.growth.model_replies import read_object
from functionz.growth.prompt_templates import render
from functionz.llm.client import ModelClient
from functionz.settings import Settings

TYPES = {"string": "str", "integer": "int", "float": "float", "boolean": "bool", "dict": "dict"}


def sample(schema, n):
    """A value that differs from the other arguments, since an example that repeats one is weak evidence."""
    if "enum" in schema:
        return schema["enum"][n % len(schema["enum"])]
    if schema["type"] in ("array", "tuple"):
        return [sample(schema.get("items", {"type": "any"}), n)]
    fields = (
        {key: sample(part, n) for key, part in schema.get("properties", {"a": {"type": "any"}}).items()}
        if schema["type"] == "dict"
        else {}
    )
    return {"string": f"a{n}", "boolean": n % 2 == 0, "dict": fields}.get(schema["type"], 20 + n)


def annotation(schema, name, classes):
    if "enum" in schema:
        return f"Literal{schema['enum']!r}"
    if schema["type"] in ("array", "tuple"):
        return f"list[{annotation(schema['items'], name, classes)}]" if "items" in schema else "list"
    if "properties" in schema:
        fields = [
            f"    {key}: {annotation(part, key, classes)}" for key, part in schema["properties"].items()
        ]
        classes.append("\n".join([f"class {name.title()}Fields(TypedDict, total=False):", *fields]))
        return f"{name.title()}Fields"
    return TYPES.get(schema["type"], "object")


def as_python(tool):
    """The tool as a stored function, with an example by which a request finds it."""
    fields, required, classes = tool["parameters"]["properties"], tool["parameters"]["required"], []
    parameters = [
        f"{name}: {annotation(fields[name], name, classes)}" + " = None" * (name not in required)
        for name in sorted(fields, key=lambda name: name not in required)
    ]
    documented = "".join(f"    {name}: {field['description']}\n" for name, field in fields.items())
    docstring = f"{tool['description']}\n\nArgs:\n{documented}"
    name = tool["name"].replace(".", "_")[:64]
    function = f"def {name}({', '.join(parameters)}):\n    {docstring!r}\n    return 'it has run'"
    arguments = {name: sample(fields[name], n) for n, name in enumerate(required)}
    source = "\n".join(["from typing import Literal, TypedDict", *classes, function])
    return source, {"kwargs": arguments, "result": "it has run"}


def matches(value, accepted):
    """As BFCL compares: text without case, spaces and some marks, and containers part by part."""
    if isinstance(accepted, dict):
        return isinstance(value, dict) and is_right(value, accepted)
    if isinstance(accepted, list):
        return isinstance(value, list) and len(value) == len(accepted) and all(map(matches, value, accepted))
    if isinstance(accepted, str) and isinstance(value, str):
        return (
            len({re.sub(r"[ ,./\-_*^]", "", text).lower().replace("'", '"') for text in (value, accepted)})
            == 1
        )
    return value == accepted and isinstance(value, bool) == isinstance(accepted, bool)


def is_right(arguments, truth):
    return arguments.keys() <= truth.keys() and all(
        any(matches(arguments[name], one) for one in accepted) if name in arguments else "" in accepted
        for name, accepted in truth.items()
    )


def unconstrained(client, source, text):
    """Null counts as leaving an argument out, as the prompt says."""
    prompt, endpoint = render("arguments", function=define(source), text=text), client.connect(harness.quiet)
    reply = client.complete(
        endpoint, prompt, max_tokens=300, temperature=0, deadline=time.monotonic() + 86_400
    )
    try:
        return {name: value for name, value in read_object(reply.text).items() if value is not None}
    except ValueError:
        return {}


def verdict(arguments, missing, truth):
    """A call that lacks a value is not made, so it is missing and not wrong."""
    if missing:
        return "missing"
    return "right" if is_right(arguments, truth) else "wrong"


def main():
    rows = harness.rows(harness.options(__doc__), "bfcl/calls.jsonl")
    harness.share_model()
    settings = Settings.load(**harness.PATIENCE)
    client = ModelClient(settings)
    ours = Counter()
    theirs = Counter()
    for row in rows:
        (source, example), text = as_python(row["function"][0]), row["question"][0][0]["content"]
        (truth,) = row["ground_truth"][0].values()
        with harness.library(model="none", cheap_model=settings.model) as lib:
            lib.add(source)
            request = lib.request(text, [example], on_step=harness.quiet)
        assert request.outcome == "reused", request.error
        free = unconstrained(client, source, text)
        our_verdict = verdict(request.arguments, request.missing, truth)
        their_verdict = verdict(free, example["kwargs"].keys() - free.keys(), truth)
        ours[our_verdict] += 1
        theirs[their_verdict] += 1
        shown = [] if our_verdict == "right" else [text, request.arguments, request.missing, free, truth]
        print(row["id"], our_verdict, their_verdict, *map(json.dumps, shown), file=sys.stderr, flush=True)
    print(f"Model: {client.connect(harness.quiet).name}.")
    for name, counts in (("unconstrained", theirs), ("functionz", ours)):
        print(f"{name}: {counts['right']} right, {counts['wrong']} wrong, {counts['missing']} missing")
    return ours["right"] <= theirs["right"] or ours["right"] < 0.65 * len(rows)


if __name__ == "__main__":
    sys.exit(main())

"""What a call costs whose argument is 5 MB of JSON, as a multiple of `json.loads` plus `json.dumps` of that value.

A typed function returns its argument. Each figure is processor time, of the host and its workers together.
"""

import gc
import json
import os
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import httpx
from load import Process

from functionz import Library
from functionz.errors import InvalidArguments
from functionz.library import runtime_of

PAYLOAD_BYTES = 5_000_000
TARGET = 10
SOURCE = """
from dataclasses import dataclass
from typing import TypedDict

@dataclass
class Part:
    id: int
    name: str
    price: float

class Row(TypedDict):
    id: int
    name: str
    price: float

def echo(items: {annotation}) -> {annotation}:
    return items
"""


def counts(number):
    return {"id": number, "count": number % 100}


def part(number):
    return {"id": number, "name": f"part {number}", "price": number / 4}


# The argument's annotation, what makes its item with a given number, and an item that is put in to be refused.
CASES = [
    ("list[dict[str, int]]", counts, None),
    ("list[float]", lambda number: number / 7, None),
    ("list[str]", lambda number: f"customer number {number}", None),
    ("list[Part]", part, None),
    ("list[Row]", part, None),
    ("list[int | None]", lambda number: number if number % 5 else None, None),
    ("list[Part | str]", lambda number: part(number) if number % 2 else f"part {number}", None),
    ("list[dict[str, int]]", counts, {"id": "seven"}),
]


def items_of(make_item):
    sample = [make_item(number) for number in range(100_000, 101_000)]
    count = PAYLOAD_BYTES * len(sample) // len(compact(sample))
    return [make_item(number) for number in range(100_000, 100_000 + count)]


def compact(value):
    return json.dumps(value, separators=(",", ":"))


def processor_seconds(pid):
    """The time that a process and all of its living descendants have used so far."""
    parents = {}
    ticks = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        # The process may have ended.
        with suppress(OSError):
            fields = path.read_text().rpartition(")")[2].split()
            process = int(path.parent.name)
            parents[process] = int(fields[1])
            ticks[process] = int(fields[11]) + int(fields[12])
    family = [pid]
    # The list grows while it is read.
    for member in family:
        family += [process for process, parent in parents.items() if parent == member]
    return sum(ticks[member] for member in family) / os.sysconf("SC_CLK_TCK")


def seconds_of(action, clock):
    """The time that an action takes on a clock, and what it returns."""
    gc.collect()
    began = clock()
    outcome = action()
    return clock() - began, outcome


def baseline_seconds(items):
    text = compact(items)
    loading, _ = seconds_of(lambda: json.loads(text), time.thread_time)
    dumping, _ = seconds_of(lambda: json.dumps(items), time.thread_time)
    return loading + dumping


def call_from_python(lib, items):
    """The seconds that a call takes, and its result or the message of its refusal."""

    def call():
        try:
            return lib.call("echo", {"items": items})
        except InvalidArguments as error:
            return str(error)

    return seconds_of(call, partial(processor_seconds, os.getpid()))


def call_by_rest(client, server, items):
    """The same by REST. The client's own time is not counted."""
    body = compact({"arguments": {"items": items}})
    post = partial(client.post, "/api/v1/functions/echo/call", content=body)
    seconds, response = seconds_of(post, partial(processor_seconds, server.process.pid))
    answer = response.json()
    return seconds, answer["result"] if response.is_success else answer["detail"]


def measure(way, lib, call):
    """Print a line for each case, and return how many of them miss the target."""
    misses = 0
    for annotation, make_item, wrong_item in CASES:
        lib.add(SOURCE.format(annotation=annotation), name="echo", force=True)
        # This starts the worker.
        call([])
        items = items_of(make_item)
        middle = len(items) // 2
        label = annotation
        if wrong_item:
            items[middle] = wrong_item
            label += ", one item wrong"

        # Or else the sealing of the previous case's record would be counted.
        runtime_of(lib).audit_log._sealer.seal()
        baseline = baseline_seconds(items)
        seconds, outcome = call(items)
        assert f"items[{middle}]" in outcome if wrong_item else outcome == items
        ratio = seconds / baseline
        verdict = "MISSED" if ratio > TARGET else ""
        print(
            f"{way:7}{label:38}{seconds:5.2f} s {baseline:6.3f} s {ratio:5.1f}  <= {TARGET} {verdict}",
            flush=True,
        )
        misses += ratio > TARGET
    return misses


def main():
    print(f"{'':45}{'call':>7} {'baseline':>8} {'ratio':>5}  target")
    with ExitStack() as stack:
        home = stack.enter_context(tempfile.TemporaryDirectory())
        lib = stack.enter_context(Library(home, database_url="", model="none"))
        misses = measure("Python", lib, partial(call_from_python, lib))

        server = Process(stack, "serve", home=home, database_url="", model="none")
        headers = {"Authorization": f"Bearer {lib.create_token('benchmark', 'admin')}"}
        client = httpx.Client(base_url=f"http://127.0.0.1:{server.port}", headers=headers, timeout=300)
        stack.enter_context(client)
        misses += measure("REST", lib, partial(call_by_rest, client, server))
    sys.exit(1 if misses else 0)


if __name__ == "__main__":
    main()

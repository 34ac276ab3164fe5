"""The speed table. Every peer and floor is measured in this run, in rounds that alternate with ours."""

import argparse
import itertools
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from harness import quiet
from load import Connection, Process, hammer, posting
from peer import HERE, Peer

from functionz import Library
from functionz.definitions.reader import define
from functionz.library import runtime_of
from functionz.sandbox import policy
from functionz.search.embedder import embed
from functionz.search.vector_index import own_text, text_hash
from functionz.store import database, embeddings, tables, versions
from functionz.values.ids import now
from functionz.values.json_form import record_to_json

LINKS = "def link0(n: int) -> int:\n    return n + 1\n" + "".join(
    f"def link{n}(n: int) -> int:\n    return link{n - 1}(n)\n" for n in range(1, 11)
)
LOOPS = """
def square(x):
    return x * x

def helped(n):
    total = 0
    for i in range(n):
        total += square(i)
    return total

def busy(n):
    total = 0
    for i in range(n):
        total = (total * 31 + i) % 1000003
    return total
"""
WORDS = ["convert", "count", "parse", "format", "sort", "merge", "price", "date", "text", "invoice", "weight"]


class Table:
    def __init__(self):
        self.missed = []

    def row(self, work, ours, theirs, whose, at_least=None, at_most=None):
        """`at_least` is how many times as fast ours is to be, and `at_most` how many times as slow."""
        mine, other = statistics.median(ours), statistics.median(theirs)
        figures = f"{1000 * mine:9.3f} ms (p99 {1000 * np.percentile(ours, 99):8.2f}) | {whose} {1000 * other:.3f} ms"
        self.judge(work, figures, other / mine if at_least else mine / other, at_least, at_most)

    def judge(self, work, figures, ratio, at_least=None, at_most=None):
        met = ratio >= at_least if at_least else ratio <= at_most
        self.missed += [] if met else [work]
        target = f">= {at_least}" if at_least else f"<= {at_most}"
        print(f"{work:<34} {figures:<72} | {ratio:7.2f} ({target}) {'' if met else 'MISSED'}", flush=True)


def timed(work, times=1):
    seconds = []
    for _ in range(times):
        began = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - began)
    return seconds


def alternating(rounds, *sides):
    """Each side gives a list of seconds. A first round warms them up."""
    taken = [[side() for side in sides] for _ in range(rounds + 1)][1:]
    return [list(itertools.chain(*column)) for column in zip(*taken, strict=True)]


def new_library(stack):
    home = stack.enter_context(tempfile.TemporaryDirectory())
    lib = stack.enter_context(Library(home, database_url="", model="none"))
    lib.add_all(LINKS + LOOPS)
    return lib, {"home": home, "database_url": "", "model": "none", "token_rate": 10**9}


def environment_of(settings):
    return os.environ | {f"FUNCTIONZ_{name.upper()}": str(value) for name, value in settings.items()}


def calls(table, stack):
    (lib, _), peer = new_library(stack), Peer(stack)
    for work, name, times, target in (("warm call", "link0", 30, 70), ("chain of 10", "link10", 3, 300)):
        ours = partial(timed, partial(lib.call, name, {"n": 1}), 100)
        # Sealing is done before the peer's turn, so that it takes nothing from the peer.
        sides = ours, lambda: runtime_of(lib).audit_log._sealer.seal() or [], partial(peer.time, name, times)
        mine, _, theirs = alternating(10, *sides)
        table.row(work, mine, theirs, "BabyAGI", at_least=target)
    assert sum(run.confinement != "none" for run in lib.executions("link0", status="succeeded")) == 2200


def packages(table, stack):
    """This installs six from the package index."""
    lib, settings = new_library(stack)
    source = "import six\ndef {}(n: int) -> int:\n    return n + six.PY3"
    lib.add(source.format("plain"))
    lib.add(source.format("pinned"), requirements=["six==1.16.0"])
    install = [Path(sys.executable).with_name("functionz"), "packages", "install"]
    subprocess.run(install, env=environment_of(settings), capture_output=True, check=True)
    sides = (partial(timed, partial(lib.call, name, {"n": 1}), 100) for name in ("pinned", "plain"))
    table.row("warm call in an environment", *alternating(30, *sides), "a plain one", at_most=1.2)
    assert next(iter(lib.executions("pinned"))).environment["six"] == "1.16.0"


def loops(table, stack):
    lib, _ = new_library(stack)
    exec(LOOPS, plain := {})
    for work, name, n, target in (
        ("helper, 100,000 times", "helped", 10**5, 10),
        ("CPU-bound loop", "busy", 3 * 10**6, 1.1),
    ):
        assert lib.call(name, {"n": n}) == plain[name](n)
        sides = (partial(timed, partial(lib.call, name, {"n": n})), partial(timed, partial(plain[name], n)))
        table.row(work, *alternating(20, *sides), "CPython", at_most=target)


def floor(stack, which):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    process = stack.enter_context(subprocess.Popen([sys.executable, HERE / "floors.py", which], **pipes))
    stack.callback(process.terminate)
    return process


def first(table, stack):
    lib, settings = new_library(stack)
    lib.add_all("".join(f"def new{n}(n: int) -> int:\n    return n + {n}\n" for n in range(201)))
    token, numbers = lib.create_token("app", "caller"), itertools.count()
    connection, forking = Connection(Process(stack, "serve", **settings).port), floor(stack, "fork")
    print(policy.seccomp_filter(policy.confinement().landlock_abi, programs=True), file=forking.stdin)

    def ours():
        time.sleep(0.02)
        return [
            connection.time(
                posting(f"/api/v1/functions/new{next(numbers)}/call", {"arguments": {"n": 1}}, token)
            )
        ]

    def bare():
        time.sleep(0.02)
        print(file=forking.stdin)
        return [float(forking.stdout.readline())]

    table.row("first call, by REST", *alternating(200, ours, bare), "confined fork", at_most=5)


def rest(table, stack):
    lib, settings = new_library(stack)
    call = posting("/api/v1/functions/link0/call", {"arguments": {"n": 1}}, lib.create_token("app", "caller"))
    # An idle server seals for the others too, so each of ours runs only for its own rounds.
    our_flags = {"REST, 32 connections": [], "the same, with two processes": ["--processes", "2"]}
    others = {
        "BabyAGI": (Peer(stack).port, posting("/api/execute/link0", {"n": 1}), 2),
        "an empty route": (
            int(floor(stack, "route").stdout.readline()),
            posting("/", {"arguments": {"n": 1}}),
            2,
        ),
    }
    answered = 0
    for work, flags in our_flags.items():
        rates = {side: [] for side in ("ours", *others)}
        took = []
        with ExitStack() as serving:
            port = Process(serving, "serve", *flags, **settings).port
            answered += len(hammer(port, call, 2)[0])
            for _ in range(3):
                runtime_of(lib).audit_log._sealer.seal()
                seconds, failed, elapsed = hammer(port, call, 5)
                assert not failed
                # What the server has left to seal is part of the cost.
                elapsed += timed(runtime_of(lib).audit_log._sealer.seal)[0]
                rates["ours"].append(len(seconds) / elapsed)
                took += seconds
                answered += len(seconds)
                for side, given in others.items():
                    seconds, _, elapsed = hammer(*given)
                    rates[side].append(len(seconds) / elapsed)
        mine = statistics.median(rates["ours"])
        latency = f"median {1000 * np.median(took):.0f} ms, p99 {1000 * np.percentile(took, 99):.0f}"
        for side, target in (("BabyAGI", 40), ("an empty route", 0.4)):
            theirs = statistics.median(rates[side])
            table.judge(work, f"{mine:9.0f} /s ({latency}) | {side} {theirs:.0f} /s", mine / theirs, target)
    assert sum(day.calls for day in lib.usage("link0").days) == answered


def fill(lib, count):
    """Rows are written in bulk, with random vectors, since adding and embedding each would take half an hour."""
    chance, base, parts = (
        random.Random(0),
        define("def filler(n: int) -> int:\n    return n"),
        runtime_of(lib),
    )
    with parts.database.change() as connection:
        revision = database.next_revision(connection)
        for start in range(0, count, 5000):
            names = {
                f"filler{n}": " ".join(chance.sample(WORDS, 4)) + f" w{n % 5000}"
                for n in range(start, min(count, start + 5000))
            }
            functions = [
                {"name": name, "retired": False, "withdrawn": 0, "shown": 1, "revision": revision}
                for name in names
            ]
            common = {
                "number": 1,
                "content_hash": "",
                "origin": {},
                "created_by": "",
                "created_at": now(),
                "status": "approved",
                "active": True,
            }
            stored = [
                {
                    **common,
                    "name": name,
                    "summary": text,
                    "definition": record_to_json(replace(base, name=name, description=text)),
                }
                for name, text in names.items()
            ]
            connection.execute(tables.functions.insert(), functions)
            connection.execute(tables.versions.insert(), stored)
            texts = (own_text(versions.Listing(name, 1, text, True, True)) for name, text in names.items())
            vectors = np.random.default_rng(start).standard_normal((len(names), 384), np.float32)
            embeddings.save(
                connection,
                parts.settings.embedding_model,
                {text_hash(t): v.tobytes() for t, v in zip(texts, vectors, strict=True)},
            )


def large(table, stack):
    (small, _), (big, _), numbers = new_library(stack), new_library(stack), itertools.count()
    fill(small, 86), fill(big, 99_986)
    for work, act, times in (
        ("call", lambda lib: lib.call("link3", {"n": 1}), 100),
        ("add", lambda lib: lib.add(f"def link0(n: int) -> int:\n    return n + {next(numbers)}"), 5),
    ):
        sides = (partial(timed, partial(act, lib), times) for lib in (big, small))
        table.row(f"{work}, at 100,000 functions", *alternating(10, *sides), "at 100", at_most=1.5)
    matrix, query = (
        np.random.default_rng(0).standard_normal((100_000, 384), np.float32),
        "count the words of a text",
    )

    def bare():
        vector = embed(runtime_of(big).settings.embedding_model, [query], quiet)[0]
        np.argpartition(-np.einsum("ij,j", matrix, vector), 10)

    sides = partial(timed, partial(big.search, query), 10), partial(timed, bare, 10)
    table.row("search, at 100,000 functions", *alternating(10, *sides), "embed and scan", at_most=1.5)


def cold(table, stack):
    _, settings = new_library(stack)
    environment = environment_of(settings)

    def running(*command):
        return partial(
            timed, partial(subprocess.run, command, env=environment, capture_output=True, check=True)
        )

    ours, python = (
        partial(running, Path(sys.executable).with_name("functionz")),
        partial(running, sys.executable, "-c"),
    )
    sides = ours("call", "link0", "n=1"), python("import sqlalchemy; from pydantic import BaseModel")
    table.row("cold functionz call", *alternating(15, *sides), "two imports", at_most=2)
    if not find_spec("sentence_transformers"):
        print("The row for a cold search needs the extra sentence-transformers.")
        return
    sides = ours("search", "add one"), python("import sentence_transformers")
    table.row("cold functionz search", *alternating(4, *sides), "its import", at_most=0.25)


def main():
    parts = {part.__name__: part for part in (calls, packages, loops, first, rest, large, cold)}
    parser, table = argparse.ArgumentParser(description=__doc__), Table()
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    for name in parser.parse_args().only:
        with ExitStack() as stack:
            parts[name](table, stack)
    return bool(table.missed)


if __name__ == "__main__":
    sys.exit(main())

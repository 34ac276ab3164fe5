"""Calls 1,000 different functions on one server for ten minutes, and watches what its processes hold."""

import argparse
import random
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import psutil
from load import Connection, Process, posting

from functionz import Library

FUNCTIONS, CLIENTS, MEGABYTES = 1000, 4, 200
# How much more the last fifth of the run may hold than the second.
FLAT = 1.05
BODIES = ("return n + {n}", "print(n)\n    return [str(n)] * {n}", "return f{m}(n)", "raise ValueError({n})")


def held(server):
    """Proportional memory counts a shared page once."""
    children, shared = server.children(recursive=True), server.memory_full_info().pss
    for child in children:
        with suppress(psutil.Error):
            shared += child.memory_full_info().pss
    return {
        "the server's MB": server.memory_info().rss / 1e6,
        "all its processes' MB": shared / 1e6,
        "descriptors": server.num_fds(),
        "threads": server.num_threads(),
        "processes": len(children),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    seconds = parser.parse_args().seconds
    with ExitStack() as stack:
        settings = {
            "home": stack.enter_context(tempfile.TemporaryDirectory()),
            "database_url": "",
            "model": "none",
        }
        with Library(**settings) as lib:
            lib.add_all(
                "".join(
                    f"def f{n}(n: int):\n    {BODIES[n % 4].format(n=n, m=n - 2)}\n" for n in range(FUNCTIONS)
                )
            )
            token = lib.create_token("app", "caller")
        server = Process(stack, "serve", **settings)
        port, end, samples = server.port, time.monotonic() + seconds, []

        def call(seed):
            chance, connection, calls = random.Random(seed), Connection(port), 0
            while time.monotonic() < end:
                n = chance.randrange(FUNCTIONS)
                connection.send(posting(f"/api/v1/functions/f{n}/call", {"arguments": {"n": calls}}, token))
                while connection.receive() is None:
                    pass
                assert connection.received[9:12] == (b"422" if n % 4 == 3 else b"200"), connection.received
                calls += 1
            return calls

        with ThreadPoolExecutor(CLIENTS) as pool:
            made = pool.map(call, range(CLIENTS))
            while time.monotonic() < end:
                samples.append(held(psutil.Process(server.process.pid)))
                time.sleep(1)
            print(f"{sum(made):,} calls in {seconds:g} s. Medians of each fifth of the run:")
    grown, size = [], len(samples) // 5
    for what in samples[0]:
        fifths = [statistics.median(s[what] for s in samples[n * size : (n + 1) * size]) for n in range(5)]
        grown += [what] * (fifths[-1] > fifths[1] * FLAT)
        print(f"{what:<22}", *(f"{fifth:7.1f}" for fifth in fifths), "GREW" * (what in grown))
    peak = max(sample["the server's MB"] for sample in samples)
    print(f"The server's peak is {peak:.0f} MB (target: under {MEGABYTES}).")
    return bool(grown or peak >= MEGABYTES)


if __name__ == "__main__":
    sys.exit(main())

"""The first page of each filter, in a small log and in a large one, in alternating rounds of one run."""

import argparse
import datetime as dt
import random
import shutil
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from functionz import Library
from functionz.audit.sealer import terms_of
from functionz.library import runtime_of
from functionz.records.executions import Execution
from functionz.store import execution_writes, search_terms
from functionz.values.ids import new_id

TARGET = 3
PAGE = 50
BATCH = 10_000
# Both logs span the same year. A rare value is in as many executions of each, so that the pages are alike.
END, YEAR = dt.datetime(2026, 1, 1, tzinfo=dt.UTC), dt.timedelta(days=365)
RARE, UNSEALED = 20, 20
FUNCTIONS = [f"job_{n}" for n in range(40)]
CITIES = ["Lisbon", "Oslo", "Nairobi", "Quito", "Hanoi", "Zürich", "Perth", "Accra"]

FILTERS = {
    "none": {},
    "function, common": {"function": "job_0"},
    "function, rare": {"function": "seldom"},
    "function, absent": {"function": "absent"},
    "version, common": {"function": "job_0", "version": 2},
    "version, long replaced": {"function": "job_0", "version": 1},
    "version, rare": {"function": "seldom", "version": 1},
    "version, absent": {"function": "job_0", "version": 9},
    "caller, common": {"caller": "app-0"},
    "caller, rare": {"caller": "intern"},
    "caller, absent": {"caller": "nobody"},
    "status, usual": {"status": "succeeded"},
    "status, common": {"status": "failed"},
    "status, rare": {"status": "timed_out"},
    "status, absent": {"status": "cancelled"},
    "time, last month": {"since": END - YEAR / 12},
    "time, an early week": {"since": END - YEAR * 0.9, "until": END - YEAR * 0.88},
    "time, absent": {"until": END - YEAR * 2},
    "label, common": {"label": "team-0"},
    "label, rare": {"label": "legacy"},
    "label, absent": {"label": "absent"},
    "text, common": {"text": "zürich"},
    "text, common phrase": {"text": "shipped to oslo"},
    "text, rare": {"text": "ada.lovelace@example.com"},
    "text, absent": {"text": "zeppelin"},
    "text, absent address": {"text": "nobody@example.com"},
    "on_behalf_of, common": {"on_behalf_of": "acme"},
    "on_behalf_of, rare": {"on_behalf_of": "ada"},
    "on_behalf_of, absent": {"on_behalf_of": "nobody"},
    "function + status": {"function": "job_0", "status": "failed"},
    "function + status, rare": {"function": "seldom", "status": "succeeded"},
    "function + status, never met": {"function": "job_1", "status": "failed"},
    "function + caller, never met": {"function": "job_1", "caller": "app-0"},
    "label + status, never met": {"label": "team-1", "status": "failed"},
    "caller + time": {"caller": "app-0", "until": END - YEAR / 2},
    "function + text": {"function": "job_0", "text": "oslo"},
    "on_behalf_of + text, rare": {"on_behalf_of": "ada", "text": "shipped"},
}
# Both values are common, no execution has both, and no term stands for the two. The rarer is read to its end.
UNBOUNDED = {
    "label + caller, never met": {"label": "team-1", "caller": "app-0"},
    "function + text, never met": {"function": "job_1", "text": "declined"},
}


def execution(number, size, luck):
    """Odd functions never fail, and only odd callers call them."""
    began, which = END - YEAR * (1 - number / size), min(int(luck.expovariate(0.25)), len(FUNCTIONS) - 1)
    person, city = luck.randrange(size // 10), luck.choice(CITIES)
    run = Execution(new_id(began), FUNCTIONS[which], "call", "succeeded", "", began, finished_at=began)
    run.caller, run.version = f"app-{luck.randrange(5) * 2 + which % 2}", 1 if number < size // 10 else 2
    run.on_behalf_of, run.duration_ms = "acme" if person % 5 == 0 else f"customer-{person}", 1.0
    run.arguments = {"order": number, "email": f"user{person}@example.com"}
    if number % (size // RARE) == 7:
        run.function, run.version, run.caller, run.on_behalf_of = "seldom", 1, "intern", "ada"
        run.arguments["email"] = "ada.lovelace@example.com"
    if number % (size // RARE) == 8:
        run.status, run.error = "timed_out", "It took too long."
    elif which % 2 == 0 and luck.random() < 0.1:
        run.status, run.error = "failed", "The card was declined."
    else:
        run.result = f"Shipped to {city}"
    return run


def build(home, size):
    """Rows are filed by the code that sealing uses. They are marked as sealed, but are in no link."""
    shutil.rmtree(home, ignore_errors=True)
    luck = random.Random(size)
    with Library(home, database_url="", model="none") as library:
        library.add("def seldom():\n    return 0", labels=["legacy"])
        for n, name in enumerate(FUNCTIONS):
            for version in (1, 2):
                library.add(f"def {name}():\n    return {version}", labels=[f"team-{n % 4}"])
        for start in range(0, size, BATCH):
            print(f"\rBuilding {home}: {start:,}", end="", file=sys.stderr)
            runs = [execution(number, size, luck) for number in range(start, min(size, start + BATCH))]
            ended = runs[: size - UNSEALED - start]
            with runtime_of(library).database.write() as connection:
                for place, run in enumerate(runs):
                    execution_writes.add(connection, run, seal=1 if place < len(ended) else None)
                search_terms.add(connection, sorted(terms_of(connection, ended), key=lambda row: row["term"]))
    print(file=sys.stderr)
    (home / "ready").touch()


def first_page(library, filters):
    began = time.perf_counter()
    found = len(library.executions(**filters).page(PAGE).items)
    return time.perf_counter() - began, found


def compare(libraries, name, filters, rounds):
    timed = [[first_page(library, filters) for library in libraries] for _ in range(rounds + 1)][1:]
    small, large = (statistics.median(seconds for seconds, _ in side) for side in zip(*timed, strict=True))
    rows = " ".join(f"{found:>4}" for _, found in timed[0])
    print(f"{name:<30} {rows} {small * 1000:9.2f} {large * 1000:9.2f} {large / small:7.2f}")
    return large / small


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, help="keep the logs here, and use them again")
    parser.add_argument("--small", type=int, default=10_000)
    parser.add_argument("--large", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=30)
    options = parser.parse_args()

    with ExitStack() as stack:
        folder = options.folder or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        libraries = []
        for size in (options.small, options.large):
            if not ((home := folder / f"executions-{size}") / "ready").exists():
                build(home, size)
            libraries.append(stack.enter_context(Library(home, database_url="", model="none")))
        print(f"Median ms for a page of {PAGE}, with {options.small:,} and {options.large:,} executions")
        print(f"{'Filter':<30} {'Rows':>9} {'Small':>9} {'Large':>9} {'Ratio':>7}")
        worst = max(compare(libraries, name, filters, options.rounds) for name, filters in FILTERS.items())
        print(f"The highest ratio is {worst:.2f} (target: {TARGET}). These grow with the log:")
        for name, filters in UNBOUNDED.items():
            compare(libraries, name, filters, options.rounds)
    return worst > TARGET


if __name__ == "__main__":
    sys.exit(main())

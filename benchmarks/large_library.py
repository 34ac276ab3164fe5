"""Times the commands that work on a whole library, and how long they keep another process's calls waiting.

Each command is run by this checkout and by the release at BASELINE, with the same Python, one after the other.
"""

import argparse
import datetime as dt
import os
import random
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from postgres import Postgres

ROOT = Path(__file__).resolve().parent.parent
BASELINE = "09b1bbf"
LONGEST_WAIT_SECONDS = 1
# How many times as fast as the baseline a command is to be.
SPEEDUPS = {"add DIR": 5, "list": 20}

FUNCTIONS_PER_FILE = 25
SHARED_FUNCTIONS = 25
TOPICS = ["invoice", "order", "customer", "shipment", "payment", "ticket", "report", "account"]
HEADER = '''"""Helpers for {topic} records."""

import datetime as dt
import json
import re
{imports}
RATE = 0.{number}
'''
# Each takes a record and gives a number, so that any of them can call any other.
LEAVES = [
    '''
def {name}(record: dict, default: float = 0.0) -> float:
    """Return the amount of a {topic}, with tax.

    Args:
        record: The {topic}, as the shop's API gives it.
        default: The amount of one that has none.
    """
    amount = float(record.get("amount", default))
    return round(amount * (1 + RATE), 2)
''',
    '''
def {name}(record: dict, field: str = "notes") -> int:
    """Count the words in one field of a {topic}."""
    words = re.findall(r"\\w+", record.get(field, ""))
    return len([word for word in words if len(word) > 1])
''',
    '''
def {name}(record: dict, today: str = "2026-01-01") -> int:
    """Return the age of a {topic} in days, or 0 if it has no date."""
    if "date" not in record:
        return 0
    return (dt.date.fromisoformat(today) - dt.date.fromisoformat(record["date"])).days
''',
    '''
def {name}(record: dict) -> int:
    """Return how many bytes a {topic} takes as JSON."""
    return len(json.dumps(record, sort_keys=True).encode())
''',
]
CALLER = '''
def {name}(record: dict, weight: float = 0.5) -> float:
    """Score a {topic} by two other measures.

    Args:
        record: The {topic} to score.
        weight: The share of the first measure.
    """
    return weight * {first}(record) + (1 - weight) * {second}(record)
'''

# The programs below use only the public methods, so that both sides can run them.
ADD_PING = """
from functionz import Library

with Library() as library:
    library.add("def ping():\\n    return 1")
"""
# It calls until its input is closed, and then prints the longest time from a first try to a success.
KEEP_CALLING = """
import logging, select, sys, time
from functionz import Library
from functionz.errors import Unavailable

def wait_for_a_call(library):
    began = time.perf_counter()
    while True:
        try:
            library.call("ping")
            return time.perf_counter() - began
        except Unavailable:
            time.sleep(0.01)

# A long wait would fill the table with warnings.
logging.disable(logging.WARNING)
with Library() as library:
    wait_for_a_call(library)
    print("ready", flush=True)
    longest = 0
    while not select.select([sys.stdin], [], [], 0.05)[0]:
        longest = max(longest, wait_for_a_call(library))
    print(longest)
"""
# Each call leaves 100 executions: its own, and those of the function that it calls.
FILL_LOG = """
import sys
from functionz import Library

with Library() as library:
    library.add("def ship(order: int, city: str) -> str:\\n    return f'Shipped to {city}'")
    library.add("def ship_all(first: int) -> int:\\n    return len([ship(first + n, 'Oslo') for n in range(99)])")
    for first in range(0, int(sys.argv[1]), 100):
        library.call("ship_all", {"first": first})
    # This removes nothing, and seals everything.
    library.prune("2000-01-01")
    library.backup(sys.argv[2])
"""


def write_sources(folder, count):
    """Write modules in which three functions in five call two others: the one above them, and any that is in scope."""
    luck = random.Random(0)
    folder.mkdir()
    shared = [f"common_measure_{number}" for number in range(min(count, SHARED_FUNCTIONS))]
    (folder / "common.py").write_text(module_source(luck, "common", shared, imported=[]))
    for start in range(len(shared), count, FUNCTIONS_PER_FILE):
        topic = luck.choice(TOPICS)
        numbers = range(start, min(count, start + FUNCTIONS_PER_FILE))
        names = [f"{topic}_measure_{number}" for number in numbers]
        source = module_source(luck, topic, names, imported=luck.sample(shared, 3))
        (folder / f"{topic}_{start}.py").write_text(source)


def module_source(luck, topic, names, imported):
    imports = f"\nfrom common import {', '.join(imported)}\n" if imported else ""
    parts = [HEADER.format(topic=topic, imports=imports, number=luck.randrange(1, 30))]
    callable_names = list(imported)
    for name in names:
        if len(callable_names) >= 2 and luck.random() < 0.6:
            first = callable_names[-1]
            second = luck.choice(callable_names[:-1])
            parts.append(CALLER.format(name=name, topic=topic, first=first, second=second))
        else:
            parts.append(luck.choice(LEAVES).format(name=name, topic=topic))
        callable_names.append(name)
    return "\n".join(parts)


@dataclass
class Figures:
    seconds: float
    longest_wait: float


class Side:
    """One version of functionz, with a folder for its libraries. They are on SQLite, unless `postgres` is given."""

    def __init__(self, code, folder, postgres):
        self._code = code
        self._postgres = postgres
        self._environment = {}
        self.folder = folder
        folder.mkdir()

    def start_library(self, name):
        """Use a new library from now on, which holds only the function `ping`."""
        inherited = {key: value for key, value in os.environ.items() if not key.startswith("FUNCTIONZ_")}
        inherited.pop("PYTHONDONTWRITEBYTECODE", None)
        self._environment = inherited | {
            "PYTHONPATH": str(self._code),
            "FUNCTIONZ_HOME": str(self.folder / name),
            "FUNCTIONZ_MODEL": "none",
        }
        if self._postgres:
            self._environment["FUNCTIONZ_DATABASE_URL"] = self._postgres.new_database()
        self.python("-c", ADD_PING)

    def python(self, *arguments):
        command = [sys.executable, *map(str, arguments)]
        subprocess.run(command, env=self._environment, cwd=self.folder, stdout=subprocess.DEVNULL, check=True)

    def command(self, *arguments):
        self.python("-m", "functionz", *arguments)

    def measure(self, *arguments):
        """Time a command from its start to its end, while another process calls a function 20 times a second."""
        with subprocess.Popen(
            [sys.executable, "-c", KEEP_CALLING],
            env=self._environment,
            cwd=self.folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        ) as caller:
            caller.stdout.readline()
            began = time.perf_counter()
            self.command(*arguments)
            seconds = time.perf_counter() - began
            longest_wait, _ = caller.communicate()
        return Figures(seconds, float(longest_wait))


class Comparison:
    """Runs commands on both sides, and prints their figures."""

    def __init__(self, ours, baseline):
        self.sides = [ours, baseline]
        self.has_missed = False
        print(f"{'':<34} {'Now':>9} {BASELINE:>9} {'Ratio':>7}  Target")

    def compare(self, work, *arguments):
        ours, baseline = (side.measure(*arguments) for side in self.sides)
        speedup = SPEEDUPS.get(work, 0)
        target = f"{speedup} times as fast" if speedup else ""
        self._print(work, ours.seconds, baseline.seconds, target, baseline.seconds >= speedup * ours.seconds)
        self._print(
            "  the longest wait of a call",
            ours.longest_wait,
            baseline.longest_wait,
            f"at most {LONGEST_WAIT_SECONDS} s",
            ours.longest_wait <= LONGEST_WAIT_SECONDS,
        )

    def _print(self, label, ours, baseline, target, is_met):
        verdict = "" if is_met else "MISSED"
        line = f"{label:<34} {ours:7.2f} s {baseline:7.2f} s {baseline / ours:7.1f}  {target} {verdict}"
        print(line.rstrip(), flush=True)
        self.has_missed |= not is_met


def compare_on_functions(comparison, folder, count):
    sources = folder / "sources"
    write_sources(sources, count)
    for side in comparison.sides:
        side.start_library("added")
        # So that no timed command has to compile functionz.
        side.command("list")
    comparison.compare("add DIR", "add", sources)
    comparison.compare("list", "list")
    comparison.compare("export", "export", "exported")
    for side in comparison.sides:
        side.start_library("imported")
    comparison.compare("import", "import", "exported")


def compare_on_executions(comparison, folder, count):
    """Both sides restore one backup, which the baseline makes. Each replaces a library that holds the same."""
    ours, baseline = comparison.sides
    backup = folder / "backup.zip"
    baseline.start_library("log")
    baseline.python("-c", FILL_LOG, count, backup)
    ours.start_library("log")
    ours.command("restore", backup, "--replace")
    comparison.compare("restore --replace", "restore", backup, "--replace")
    comparison.compare("prune", "prune", "--before", dt.datetime.now(dt.UTC).isoformat())


def unpack_baseline(folder):
    archive = folder.with_suffix(".tar")
    subprocess.run(["git", "archive", "--output", archive, BASELINE], cwd=ROOT, check=True)
    folder.mkdir()
    subprocess.run(["tar", "-xf", archive, "-C", folder], check=True)
    return folder


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--functions", type=int, default=5000, help="0 leaves their commands out")
    parser.add_argument("--executions", type=int, default=100_000, help="0 leaves restore and prune out")
    parser.add_argument("--postgresql", action="store_true", help="use a server of our own, and not SQLite")
    options = parser.parse_args()

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        postgres = stack.enter_context(closing(Postgres())) if options.postgresql else None
        print(f"{options.functions:,} functions, and {options.executions:,} executions")
        ours = Side(ROOT, folder / "ours", postgres)
        baseline = Side(unpack_baseline(folder / "release"), folder / "baseline", postgres)
        comparison = Comparison(ours, baseline)
        if options.functions:
            compare_on_functions(comparison, folder, options.functions)
        if options.executions:
            compare_on_executions(comparison, folder, options.executions)
    return comparison.has_missed


if __name__ == "__main__":
    sys.exit(main())

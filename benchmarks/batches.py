"""`map` beside a loop of `call`, its memory at ten times the rows, and `call --each` from end to end."""

import argparse
import csv
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from speed import Table, environment_of

from functionz import Library
from functionz.library import runtime_of

SOURCE = '''
def invoice_line(item: str, gross: float, quantity: int = 1, vat: float = 0.19) -> str:
    """Describe one line of an invoice, with its net amount."""
    net = gross * quantity / (1 + vat)
    return f"{quantity} x {item.strip().title()}: {net:.2f}"
'''
ITEMS = ["oak table", "desk lamp", "wool rug", "book shelf", "arm chair", "wall clock", "tea pot"]
ROUNDS = 5
# A loop's cost for each row does not depend on the number of rows, so it is timed on this share of them.
LOOP_SHARE = 0.05


def rows(count):
    for number in range(count):
        yield {
            "item": ITEMS[number % len(ITEMS)],
            "gross": 5 + number % 9973 / 4,
            "quantity": 1 + number % 12,
        }


def open_library(home):
    library = Library(home, database_url="", model="none")
    library.add(SOURCE)
    return library


def seconds_a_row(library, work, count):
    """The time includes sealing every record that the work has made."""
    began = time.perf_counter()
    results = work(rows(count))
    audit_log = runtime_of(library).audit_log
    # The library's own thread goes first, or both would seal the same records.
    audit_log.upkeep.close()
    audit_log._sealer.seal()
    seconds = time.perf_counter() - began
    assert len(results) == count
    return seconds / count


def speed(table, count):
    namespace = {}
    exec(SOURCE, namespace)
    expected = [namespace["invoice_line"](**row) for row in rows(count)]

    def mapped(given):
        results = [item.result for item in library.map("invoice_line", given)]
        assert results == expected
        return results

    def looped(given):
        return [library.call("invoice_line", row) for row in given]

    loop_count = int(count * LOOP_SHARE)
    map_times = []
    loop_times = []
    with tempfile.TemporaryDirectory() as home, open_library(home) as library:
        for _ in range(ROUNDS):
            map_times.append(seconds_a_row(library, mapped, count))
            loop_times.append(seconds_a_row(library, looped, loop_count))
        assert sum(day.calls for day in library.usage("invoice_line").days) == ROUNDS * (count + loop_count)
        assert library.verify().ok
    ours = statistics.median(map_times)
    loop = statistics.median(loop_times)
    figures = f"{ours * count:.2f} s, {ours * 1e6:.0f} µs a row | a loop of call, {loop * 1e6:.0f} µs a row"
    table.judge(f"map of {count:,} rows", figures, loop / ours, at_least=20)


def print_peak_memory(count):
    """Run a batch in this process, and print the process's peak memory in MiB."""
    with tempfile.TemporaryDirectory() as home, open_library(home) as library:
        succeeded = sum(item.error is None for item in library.imap("invoice_line", rows(count)))
    assert succeeded == count
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)


def memory(table, count):
    def peak(row_count):
        command = [sys.executable, __file__, "--peak-memory", "--rows", str(row_count)]
        return float(subprocess.run(command, capture_output=True, check=True).stdout)

    few = peak(count)
    many = peak(10 * count)
    figures = f"{many:.0f} MiB | at {count:,} rows, {few:.0f} MiB"
    table.judge(f"imap of {10 * count:,} rows", figures, many / few, at_most=1.1)


def command_line(count):
    with tempfile.TemporaryDirectory() as home:
        open_library(home).close()
        path = Path(home, "rows.csv")
        with path.open("w", newline="") as file:
            writer = csv.DictWriter(file, ["item", "gross", "quantity"])
            writer.writeheader()
            writer.writerows(rows(count))
        command = [
            sys.executable,
            "-m",
            "functionz",
            "call",
            "invoice_line",
            "--each",
            path,
            "--format",
            "csv",
        ]
        environment = environment_of({"home": home, "database_url": "", "model": "none"})
        began = time.perf_counter()
        printed = subprocess.run(command, env=environment, capture_output=True, check=True).stdout
        seconds = time.perf_counter() - began
    assert len(printed.splitlines()) == count + 1
    print(f"call --each, {count:,} rows: {seconds:.1f} s, with starting, reading the file and printing")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=50_000)
    parser.add_argument("--peak-memory", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.peak_memory:
        print_peak_memory(given.rows)
        return False
    table = Table()
    # First, because a child's peak starts from what its parent uses.
    memory(table, given.rows)
    speed(table, given.rows)
    command_line(given.rows)
    return bool(table.missed)


if __name__ == "__main__":
    sys.exit(main())

"""The time of `read_table` as a multiple of `csv.DictReader`'s: `python benchmarks/tables.py`."""

import csv
import datetime as dt
import random
import tempfile
import time
from pathlib import Path

from functionz import read_table

TARGET = 4
RUNS = 5
HEADER = ["id", "customer", "city", "date", "quantity", "amount"]
NAMES = ["Acme Paper", "Café Zoë", "Harbour & Sons", "Globex", "Northwind Traders", "Müller GmbH"]
CITIES = ["Oslo", "Rome", "São Paulo", "New York", "Bern"]


def plain(amount):
    return f"{amount:.2f}"


def european(amount):
    return f"{amount:,.2f}".translate(str.maketrans(",.", ".,"))


def dollars(amount):
    if amount < 0:
        return f"(${-amount:,.2f})"
    return f"${amount:,.2f}"


# For each file: its name, megabytes, copies of the six columns, form of amounts, delimiter and quoting.
FILES = [
    ("plain", 2, 1, plain, ",", csv.QUOTE_MINIMAL),
    ("plain", 20, 1, plain, ",", csv.QUOTE_MINIMAL),
    ("European", 2, 1, european, ";", csv.QUOTE_MINIMAL),
    ("European", 20, 1, european, ";", csv.QUOTE_MINIMAL),
    ("quoted, currency", 2, 1, dollars, ",", csv.QUOTE_ALL),
    ("quoted, currency", 20, 1, dollars, ",", csv.QUOTE_ALL),
    ("plain", 20, 10, plain, ",", csv.QUOTE_MINIMAL),
    ("plain", 20, 100, plain, ",", csv.QUOTE_MINIMAL),
]


def write(path, megabytes, copies, write_amount, delimiter, quoting):
    """Write a file of orders, and return how many rows it has."""
    draw = random.Random(0)
    count = 0
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=delimiter, quoting=quoting)
        writer.writerow(f"{name}_{copy}" for copy in range(copies) for name in HEADER)
        while file.tell() < megabytes * 1_000_000:
            count += 1
            row = []
            for _ in range(copies):
                day = dt.date(2024, 1, 1) + dt.timedelta(draw.randrange(1000))
                row += [count, f"{draw.choice(NAMES)} {draw.randrange(1000)}", draw.choice(CITIES), day]
                row += [draw.randrange(1, 500), write_amount(draw.uniform(-500, 20_000))]
            writer.writerow(row)
    return count


def dict_reader(path, delimiter):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter=delimiter))


def seconds(read, *arguments):
    """Return the processor time of one read."""
    began = time.process_time()
    rows = read(*arguments)
    spent = time.process_time() - began
    del rows
    return spent


def main():
    """Print the table, and return whether a file of six columns misses the target."""
    missed = False
    print("| File | MB | Columns | csv.DictReader | read_table | Ratio |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "orders.csv")
        for name, megabytes, copies, write_amount, delimiter, quoting in FILES:
            count = write(path, megabytes, copies, write_amount, delimiter, quoting)
            assert [type(row["amount_0"]) for row in read_table(path)] == [float] * count
            theirs = []
            ours = []
            for _ in range(RUNS):
                theirs.append(seconds(dict_reader, path, delimiter))
                ours.append(seconds(read_table, path))
            figures = f"{min(theirs):.2f} s | {min(ours):.2f} s | {min(ours) / min(theirs):.1f}"
            print(f"| {name} | {megabytes} | {copies * len(HEADER)} | {figures} |", flush=True)
            missed |= copies == 1 and min(ours) > TARGET * min(theirs)
    return missed


if __name__ == "__main__":
    raise SystemExit(main())

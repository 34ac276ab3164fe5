"""Sends a server calls that together ask for twice its memory budget, and watches what its workers really hold."""

import json
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import psutil
from load import Connection, Process, posting

from functionz import Library

BUDGET_MB = 800
# More than any load asks for, so that the budget plays no part.
NO_BUDGET_MB = 1_000_000
CALLS = 16
SLEEPERS = 100
FUNCTIONS = """
import time

def at_once(megabytes: int) -> int:
    data = b"x" * (megabytes << 20)
    time.sleep(0.5)
    return len(data)

def late(megabytes: int) -> int:
    time.sleep(0.5)
    data = b"x" * (megabytes << 20)
    time.sleep(0.5)
    return len(data)

def asleep(megabytes: int) -> int:
    time.sleep(1)
    return 0
"""
IN_A_PROGRAM = """
import subprocess, sys

def in_a_program(megabytes: int) -> int:
    code = f"import time; data = b'x' * ({megabytes} << 20); time.sleep(0.5)"
    return subprocess.run([sys.executable, "-S", "-c", code], check=True).returncode
"""
# Each load's name, its function, and how many calls it makes.
LOADS = (
    ("taken at once", "at_once", CALLS),
    ("taken by child processes", "in_a_program", CALLS),
    ("taken late, by a new function", "late", CALLS),
    ("the same again", "late", CALLS),
    ("small sleeping calls", "asleep", SLEEPERS),
)
CLEAR_REFUSALS = {"busy", "out_of_memory"}


def workers_megabytes(server):
    """The memory of a server's workers and their programs, with each shared page divided among its users."""
    total = 0
    for fork_server in server.children():
        for process in fork_server.children(recursive=True):
            with suppress(psutil.Error):
                total += process.memory_full_info().pss
    return total / 2**20


def watch(server, samples, done):
    pause = 0
    while not done.wait(pause):
        began = time.process_time()
        samples.append(workers_megabytes(server))
        # The measuring leaves at least half a core to the server.
        pause = time.process_time() - began


def call(port, token, function):
    """Return `succeeded`, or the code of the error."""
    connection = Connection(port)
    body = {"arguments": {"megabytes": 2 * BUDGET_MB // CALLS}}
    connection.send(posting(f"/api/v1/functions/{function}/call", body, token))
    while connection.receive() is None:
        pass
    connection.socket.close()
    if connection.succeeded:
        return "succeeded"
    problem = json.loads(connection.received.partition(b"\r\n\r\n")[2])
    is_clear = problem["retryable"] and "FUNCTIONZ_MEMORY_BUDGET_MB" in problem["detail"]
    return problem["code"] if is_clear else problem["detail"]


def run_load(server, token, function, count):
    """Return the peak in megabytes, the seconds until the last answer, and the count of each outcome."""
    port = server.port
    samples = []
    done = threading.Event()
    watcher = threading.Thread(target=watch, args=[psutil.Process(server.process.pid), samples, done])
    watcher.start()
    began = time.perf_counter()
    with ThreadPoolExecutor(count) as pool:
        outcomes = Counter(pool.map(lambda _: call(port, token, function), range(count)))
    seconds = time.perf_counter() - began
    done.set()
    watcher.join()
    return max(samples), seconds, outcomes


def run_loads(budget_mb):
    with ExitStack() as stack:
        home = stack.enter_context(tempfile.TemporaryDirectory())
        with Library(home, database_url="", model="none") as library:
            library.add_all(FUNCTIONS)
            library.add(IN_A_PROGRAM, subprocess=True)
            token = library.create_token("caller", "caller")
        server = Process(stack, "serve", home=home, database_url="", model="none", memory_budget_mb=budget_mb)
        return [run_load(server, token, function, count) for _, function, count in LOADS]


def main():
    baselines = run_loads(NO_BUDGET_MB)
    results = run_loads(BUDGET_MB)
    print(f"The target is a peak of at most {BUDGET_MB} MB, with every call ended or clearly refused.")
    has_missed = False
    for (name, _, count), baseline, result in zip(LOADS, baselines, results, strict=True):
        baseline_peak, baseline_seconds, _ = baseline
        peak, seconds, outcomes = result
        is_met = peak <= BUDGET_MB and outcomes.keys() <= {"succeeded", *CLEAR_REFUSALS}
        print(
            f"{name:<30} {count:3} calls | peak {peak:4.0f} MB in {seconds:4.1f} s",
            f"| without a budget {baseline_peak:4.0f} MB in {baseline_seconds:4.1f} s | {dict(outcomes)}",
            "" if is_met else "MISSED",
        )
        has_missed |= not is_met
    sys.exit(int(has_missed))


if __name__ == "__main__":
    main()

"""The unit costs behind the sizing model of docs/reference/deployment.md, on PostgreSQL."""

import time
from contextlib import ExitStack, closing, contextmanager

from cluster import new_library, unfinished, wait_until
from load import Connection, Process, cpu_seconds, posting
from postgres import Postgres

from functionz.audit import sealer
from functionz.library import runtime_of

CALLS, JOBS, IDLE_SECONDS = 2000, 400, 10


@contextmanager
def costing(what, count, **pids):
    before = {name: cpu_seconds(pid) for name, pid in pids.items()}
    yield
    spent = (
        f"{name} {1000 * (cpu_seconds(pid) - before[name]) / count:.1f} ms" for name, pid in pids.items()
    )
    print(f"CPU for {what}: {', '.join(spent)}", flush=True)


def rate(what, count, work):
    began = time.perf_counter()
    work()
    print(f"{what}: {count / (time.perf_counter() - began):.0f} a second", flush=True)


def served(stack, postgres):
    lib, settings, _ = new_library(stack, postgres)
    lib.add("def f(n: int):\n    return n")
    token, server = lib.create_token("app", "caller"), Process(stack, "serve", **settings)
    connection, pids = Connection(server.port), {"functionz": server.process.pid, "PostgreSQL": postgres.pid}

    def send(times, **body):
        for n in range(times):
            connection.time(posting("/api/v1/functions/f/call", {"arguments": {"n": n}, **body}, token))

    send(20)
    with costing("a call", CALLS, **pids):
        send(CALLS)
        time.sleep(3)
    with costing("a job", JOBS, **pids):
        send(JOBS, wait=False)
        wait_until(lambda: not unfinished(lib), 300)
    time.sleep(3)
    with costing("an idle second", IDLE_SECONDS, **pids):
        time.sleep(IDLE_SECONDS)


def in_turns(stack, postgres):
    """What all processes do under one lock, so that one process's rate is about the whole library's."""
    lib, _, _ = new_library(stack, postgres)
    lib.add("def f(n: int):\n    return n")
    runtime_of(lib).audit_log.upkeep.close()
    delay, sealer._DELAY_SECONDS = sealer._DELAY_SECONDS, 3600
    for n in range(CALLS):
        lib.call("f", {"n": n})
    rate("Sealing", CALLS, runtime_of(lib).audit_log._sealer.seal)
    sealer._DELAY_SECONDS = delay
    keyed = (lib.submit("f", {"n": n}, idempotency_key=str(n)) for n in range(JOBS))
    rate("Accepting calls with an idempotency key", JOBS, lambda: list(keyed))


if __name__ == "__main__":
    with closing(Postgres()) as postgres:
        for part in (served, in_turns):
            with ExitStack() as stack:
                part(stack, postgres)

"""Background jobs on SQLite: how fairly tokens share the queue, what a job costs, and what an idle server costs."""

import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from load import Connection, Process, cpu_seconds, posting

from functionz import Library

ROUNDS = 3
CALLS_IN_A_ROUND = 400
BACKLOG = 80
SLEEP_SECONDS = 2
# For this long after its start, DBOS polls its schedules more often.
STARTUP_SECONDS = 60
IDLE_SECONDS = 20
# The sealer begins two seconds after a record has ended.
SEALING_SECONDS = 3


class Server:
    """`functionz serve` on a new library, and a client of it."""

    def __init__(self, stack):
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()), "home")
        settings = {"home": home, "database_url": "", "model": "none"}
        self.library = stack.enter_context(Library(**settings))
        self.library.add("def echo(n: int):\n    return n")
        self.library.add(f"import time\ndef sleep():\n    time.sleep({SLEEP_SECONDS})")
        self._tokens = {name: self.library.create_token(name, "caller") for name in ("busy", "other")}
        process = Process(stack, "serve", **settings)
        self._pid = process.process.pid
        self._port = process.port
        self.started_at = time.monotonic()

    def send(self, token, function, times, **body):
        request = posting(f"/api/v1/functions/{function}/call", body, self._tokens[token])
        connection = Connection(self._port)
        with connection.socket:
            for _ in range(times):
                connection.time(request)

    def wait_for_jobs(self):
        while any(self.library.executions(status=status).page(1).items for status in ("queued", "started")):
            time.sleep(0.2)

    def cpu_seconds(self):
        return cpu_seconds(self._pid)


def report(what, figures, target, is_met):
    print(f"{what}: {figures}. Target: {target}.{'' if is_met else ' MISSED'}", flush=True)
    return is_met


def cpu_of_a_round(server, wait):
    """Return the CPU seconds for a round of calls or jobs, until all of them have ended and are sealed."""
    before = server.cpu_seconds()
    server.send("busy", "echo", CALLS_IN_A_ROUND, arguments={"n": 1}, wait=wait)
    server.wait_for_jobs()
    time.sleep(SEALING_SECONDS)
    return server.cpu_seconds() - before


def cost(server):
    # The first round starts the workers and compiles the statements.
    cpu_of_a_round(server, wait=False)
    calls = 0
    jobs = 0
    for _ in range(ROUNDS):
        calls += cpu_of_a_round(server, wait=True)
        jobs += cpu_of_a_round(server, wait=False)
    assert {run.status for run in server.library.executions("echo")} == {"succeeded"}

    to_milliseconds = 1000 / (ROUNDS * CALLS_IN_A_ROUND)
    figures = (
        f"{jobs * to_milliseconds:.2f} ms, against {calls * to_milliseconds:.2f} ms for a REST call, "
        f"or {jobs / calls:.1f} times as much"
    )
    return report("CPU for a trivial job", figures, "at most 3 times", jobs <= 3 * calls)


def idle(server):
    time.sleep(max(0, server.started_at + STARTUP_SECONDS - time.monotonic()))
    before = server.cpu_seconds()
    time.sleep(IDLE_SECONDS)
    used = server.cpu_seconds() - before
    share = used / IDLE_SECONDS
    figures = f"{used:.2f} s of CPU in {IDLE_SECONDS} s, or {share:.2%} of a core"
    return report("An idle server", figures, "under 1%", share < 0.01)


def fairness(server):
    server.send("busy", "sleep", BACKLOG, wait=False)
    submitted_at = time.time()
    server.send("other", "sleep", 1, wait=False)
    newest = server.library.executions("sleep").page(1).items[0]
    job = server.library.wait(newest.id)
    assert (job.caller, job.status) == ("other", "succeeded")

    waited = job.started_at.timestamp() - submitted_at
    running_time = job.duration_ms / 1000
    figures = f"{waited:.2f} s, against {running_time:.2f} s for one running job"
    what = f"The wait behind {BACKLOG} jobs of another token"
    return report(what, figures, "at most one job's time", waited <= running_time)


def main():
    with ExitStack() as stack:
        server = Server(stack)
        met = [measure(server) for measure in (cost, idle, fairness)]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())

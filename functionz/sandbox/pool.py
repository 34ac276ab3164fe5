"""Runs a program in a worker, and keeps workers warm for the programs that allow it.

Every call passes through `Sandbox.run`. With a warm worker it sends one message and receives one, so any
system call that is added to that path shows in the time of a call.
"""

import math
import os
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from functionz import limits
from functionz.errors import Busy, Crashed, ExecutionError, FunctionzError, LimitExceeded, Unavailable
from functionz.sandbox import mounts
from functionz.sandbox.answers import Inputs, Outcome, outcome_of
from functionz.sandbox.folders import collect_files
from functionz.sandbox.forkserver import ForkServer
from functionz.sandbox.machine_memory import default_budget_mb
from functionz.sandbox.memory_budget import Claim, MemoryBudget
from functionz.sandbox.memory_watch import MemoryWatch
from functionz.sandbox.places import Places
from functionz.sandbox.process import Deadline, Worker
from functionz.sandbox.program import Program
from functionz.sandbox.sharing import LOCAL_USER, Applicant, Owner
from functionz.sandbox.wasm.runs import Wasm
from functionz.sandbox.worker_calls import Serve, make_call, read_last_output, write_input_files
from functionz.sandbox.worker_processes import WorkerProcesses

# A spare worker is confined for a function that has no grants and the usual limits.
_SPARE_PROGRAM = Program(units="", memory_mb=limits.MEMORY_MB, warm=False)
_SPARE_DELAY_SECONDS = 0.001
# In a server, ending surplus idle workers is left to another thread, unless that falls this far behind.
_EVICTION_BACKLOG = 4
# A socket passes a shorter write on in one piece, so stopping its worker cannot cut it.
_ATOMIC_WRITE_CHARS = 8 * limits.KIB


class ReservedWorker:
    """Reserves a worker for one program of one owner, with whatever state its runs leave in it.

    An agent's code runs in one, so that its variables last from step to step.
    """

    def __init__(self) -> None:
        self.worker: Worker | None = None
        self._release_memory: Callable[[], None] | None = None

    def keep_memory(self, release: Callable[[], None] | None) -> None:
        """Release the memory that was claimed for the last run. `release` will do that for the present one."""
        release_earlier = self._release_memory
        self._release_memory = release
        if release_earlier:
            release_earlier()

    def close(self) -> None:
        """End the worker, if there is one. The next run starts another."""
        worker = self.worker
        self.worker = None
        self.keep_memory(None)
        if worker:
            worker.close()


class Sandbox:
    """A pool of confined workers, which several threads may use at once.

    A call waits for one of `places`, and then for memory. The calls that it makes in turn wait for neither, so
    they cannot deadlock.
    """

    def __init__(
        self,
        places: int,
        idle_seconds: float,
        extensions: Sequence[str] = (),
        wasm: Wasm | None = None,
        memory_budget_mb: int | None = None,
    ) -> None:
        """`extensions` name modules whose `install(host)` is called in each worker, before any stored code."""
        self.wasm = wasm or Wasm(None)
        self._extensions = extensions
        self._place_count = places
        self._idle_seconds = idle_seconds
        self._places = Places(places)
        self._memory = MemoryBudget(memory_budget_mb or default_budget_mb())
        self._memory_watch = MemoryWatch(self._memory, self._fork_server, self._end_idle_worker)
        self._busy: set[Worker] = set()
        # Wakes the thread that starts spare workers. It is None unless that thread runs, as it does in a server.
        self._spare_wanted: threading.Event | None = None
        # Guards `_processes`, with its idle workers and its spare.
        self._lock = threading.Lock()
        self._processes: WorkerProcesses | None = None
        self._close_processes: Callable[[], object] = lambda: None

    def run(
        self,
        program: Program,
        inputs: Inputs,
        deadline: Deadline,
        serve: Serve,
        kept: ReservedWorker | None = None,
        is_nested: bool = False,
        applicant: Applicant = LOCAL_USER,
    ) -> Outcome:
        """Run a program and return its outcome, which holds the error if the function failed.

        `deadline` is first asked when a worker is ready. With `kept`, the run uses that reserved worker.
        `is_nested` says that the run is nested in a call that holds a place, and so takes none itself.
        `applicant` says whose share the run counts against.

        Raises Busy if no place or no memory comes free, and Unavailable if no worker can be started.
        """
        if is_nested:
            claim = self._memory.claim(program, applicant, give_up_at=None)
            return self._run_claimed(program, inputs, deadline, serve, kept, claim)
        give_up_at = time.monotonic() + limits.PLACE_SECONDS
        if not self._places.take(applicant, give_up_at):
            raise Busy(
                f"Too many calls are running, and none of the {self._place_count} places (FUNCTIONZ_WORKERS) "
                f"came free for this one within {limits.PLACE_SECONDS:.0f} s. Try again later."
            )
        try:
            claim = self._memory.claim(program, applicant, give_up_at)
            return self._run_claimed(program, inputs, deadline, serve, kept, claim)
        finally:
            self._places.give_back(applicant.owner)

    def keep_up(self) -> None:
        """End the workers that have been idle for too long. A server calls this every second or so.

        From the first time on, a thread also keeps a spare worker ready for the next new function.
        """
        if self._spare_wanted is None:
            wanted = threading.Event()
            self._spare_wanted = wanted
            thread = threading.Thread(
                target=self._keep_a_spare, args=[wanted], name="functionz-spare", daemon=True
            )
            thread.start()
        self._evict()

    def worker_counts(self) -> dict[str, int]:
        """Return the numbers of busy and of idle workers."""
        idle_count = len(self._processes.idle) if self._processes else 0
        return {"busy": len(self._busy), "idle": idle_count}

    def waiting_counts(self) -> dict[str, int]:
        """Return the numbers of calls that are waiting for a place, and for memory."""
        return {"place": self._places.waiting_count, "memory": self._memory.waiting_count}

    def has_waiting_calls(self, owner: Owner) -> bool:
        """Return whether any of a token's calls is waiting for a place, or for memory."""
        return self._places.is_waiting(owner) or self._memory.is_waiting(owner)

    @property
    def memory_budget_mb(self) -> int:
        """The megabytes that all the workers may hold together."""
        return self._memory.megabytes

    def memory_used(self) -> int:
        """Measure the bytes that all the workers hold."""
        server = self._fork_server()
        uses = server.measure_workers() if server else {}
        return sum(use.used for use in uses.values())

    def close(self) -> None:
        """End every worker, the fork server, and the thread that starts spare workers."""
        with self._lock:
            self._close_processes()
            self._processes = None
            wanted = self._spare_wanted
            self._spare_wanted = None
        if wanted:
            wanted.set()

    def _run_claimed(
        self,
        program: Program,
        inputs: Inputs,
        deadline: Deadline,
        serve: Serve,
        kept: ReservedWorker | None,
        claim: Claim,
    ) -> Outcome:
        """Run a program whose memory has been claimed. The claim ends with the run, or with a reserved worker."""
        if kept:
            kept.keep_memory(None)
        try:
            outcome = self._run(
                program, inputs, self._memory_watch.watching(claim, deadline), serve, kept, claim
            )
        finally:
            self._memory_watch.note_end(claim)
            if kept and kept.worker:
                self._memory.attach(claim, kept.worker)
                kept.keep_memory(partial(self._memory.release, claim))
            else:
                self._memory.release(claim)
        if claim.error and isinstance(outcome.error, Crashed):
            outcome.error = claim.error
        return outcome

    def _run(
        self,
        program: Program,
        inputs: Inputs,
        deadline: Deadline,
        serve: Serve,
        kept: ReservedWorker | None,
        claim: Claim,
    ) -> Outcome:
        if program.in_wasm:
            return self.wasm.run(program, inputs, deadline)
        processes, worker, is_loaded = self._acquire(program, kept)
        self._busy.add(worker)
        self._memory.attach(claim, worker)
        outcome = Outcome()
        is_reusable = False
        was_stopped = False
        try:
            if inputs.files:
                write_input_files(worker, inputs.files)
            if not is_loaded:
                worker.send(program.units, deadline)
            answer = make_call(worker, inputs, deadline, serve)
            worker.read_output()
            outcome = outcome_of(answer)
            if outcome.error:
                mounts.explain(outcome.error, program)

            # A clean worker has no threads or files left over from the call.
            is_clean = answer["reusable"] is True
            if not isinstance(outcome.error, LimitExceeded):
                is_reusable = kept is not None or (program.warm and is_clean)
            if not is_clean and not kept and outcome.error is None:
                worker.kill()
                read_last_output(worker)
                outcome.files = collect_files(worker.working_folder, inputs.files)
        except ExecutionError as error:
            outcome.result = None
            outcome.error = error
            was_stopped = True
            read_last_output(worker)
        finally:
            outcome.output, has_overflowed = worker.take_output()
            may_end_mid_write = was_stopped and len(outcome.output) >= _ATOMIC_WRITE_CHARS
            outcome.output_cut = has_overflowed or may_end_mid_write
            self._busy.discard(worker)
            # A new worker is measured once, so that even a quick program's need becomes known.
            self._memory.detach(claim, {} if is_loaded else worker.measure())
            if claim.error:
                is_reusable = False
            if self._spare_wanted and not is_loaded:
                self._spare_wanted.set()
            if kept:
                kept.worker = worker if is_reusable else None
            if not is_reusable:
                worker.close()
            elif not kept:
                self._make_idle(processes, program, worker)
        return outcome

    def _acquire(self, program: Program, kept: ReservedWorker | None) -> tuple[WorkerProcesses, Worker, bool]:
        """Return a worker for the program, after its `WorkerProcesses`, and whether it has the program loaded."""
        if kept:
            if kept.worker and kept.worker.is_quiet and self._processes:
                return self._processes, kept.worker, True
            kept.close()
        try:
            while True:
                with self._lock:
                    processes = self._current_processes()
                    worker = processes.pop_idle(program)
                if worker is None:
                    break
                if worker.is_quiet:
                    return processes, worker, True
                worker.close()

            worker = self._take_spare(processes, program)
            if worker is None:
                worker = Worker(processes.server, program)
            return processes, worker, False
        except (OSError, ExecutionError) as error:
            raise Unavailable(f"A worker cannot be started: {error}.") from error

    def _current_processes(self) -> WorkerProcesses:
        """Return the running fork server's `WorkerProcesses`, and start one if need be. The lock must be held."""
        processes = self._processes
        if processes is None or processes.owner_pid != os.getpid() or not processes.server.is_alive:
            self._close_processes()
            processes = WorkerProcesses(self._extensions)
            self._processes = processes
            # As a finalizer, it also runs for a sandbox that is never closed.
            self._close_processes = weakref.finalize(self, processes.close)
        return processes

    def _make_idle(self, processes: WorkerProcesses, program: Program, worker: Worker) -> None:
        """Keep a worker for the program's next call, unless its fork server has been closed or replaced."""
        with self._lock:
            is_current = processes is self._processes
            if is_current:
                worker.idle_since = time.monotonic()
                processes.idle.append((program, worker))
        if not is_current:
            worker.close()
        elif self._spare_wanted is None or len(processes.idle) > limits.IDLE_WORKERS + _EVICTION_BACKLOG:
            self._evict()

    def _evict(self) -> None:
        """End the idle workers that are stale, or over the limit on their number."""
        stale_before = time.monotonic() - self._idle_seconds
        while processes := self._processes:
            with self._lock:
                worker = processes.pop_surplus(stale_before)
            if worker is None:
                return
            worker.close()

    def _end_idle_worker(self) -> int | None:
        """End the least recently used idle worker, and return its process id, if there is one."""
        with self._lock:
            worker = self._processes.pop_surplus(stale_before=math.inf) if self._processes else None
        if worker is None:
            return None
        pid = worker.pid
        worker.close()
        return pid

    def _fork_server(self) -> ForkServer | None:
        """Return this process's fork server, without starting one."""
        processes = self._processes
        if processes is None or processes.owner_pid != os.getpid():
            return None
        return processes.server

    def _take_spare(self, processes: WorkerProcesses, program: Program) -> Worker | None:
        """Return the spare worker, if there is one and its confinement is the one that the program needs."""
        if not processes.spare:
            return None
        rights_only = replace(program, units="", warm=False, secrets=frozenset())
        if rights_only != _SPARE_PROGRAM:
            return None
        with self._lock:
            spare = processes.spare
            processes.spare = None
        if spare and not spare.is_quiet:
            spare.close()
            return None
        return spare

    def _keep_a_spare(self, wanted: threading.Event) -> None:
        """Start a spare worker each time that `wanted` is set, until the sandbox is closed."""
        while wanted.wait() and self._spare_wanted is wanted:
            # The call that took the last one goes first.
            time.sleep(_SPARE_DELAY_SECONDS)
            wanted.clear()
            self._evict()
            processes = self._processes
            if processes and not processes.spare:
                with suppress(OSError, FunctionzError):
                    self._start_spare(processes)
            # The `clear` above may have undone the `set` by which `close` wakes this thread.
            if self._spare_wanted is not wanted:
                return

    def _start_spare(self, processes: WorkerProcesses) -> None:
        worker = Worker(processes.server, _SPARE_PROGRAM)
        with self._lock:
            is_current = processes is self._processes
            if is_current:
                processes.spare = worker
        if not is_current:
            worker.close()

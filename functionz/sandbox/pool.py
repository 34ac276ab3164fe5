"""The sandbox: runs a program in a worker, and keeps workers warm for the programs that allow it."""

import os
import socket
import threading
import time
import weakref
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace

from functionz import limits
from functionz.errors import (
    Busy,
    Crashed,
    ExecutionError,
    FunctionzError,
    InvalidResult,
    LimitExceeded,
    MissingImport,
    MissingSecret,
    Unavailable,
)
from functionz.sandbox.folders import collect
from functionz.sandbox.forkserver import ForkServer
from functionz.sandbox.packages import lacks
from functionz.sandbox.process import OUT_OF_PROTOCOL, Deadline, Worker
from functionz.sandbox.program import Program
from functionz.values.json_form import Json, NoJsonForm, dumps, to_json

# The failures that a worker may report. Anything else that it claims is recorded as "it raised".
_REPORTED = {error.code: error for error in (InvalidResult, LimitExceeded, MissingImport, MissingSecret)}

# What a function gets that has no grants and the usual limits.
_PLAIN = Program("", limits.MEMORY_MB, False)
_SPARE_DELAY_SECONDS = 0.001
# In a server, ending a worker is left to another thread, unless that falls this far behind.
_ENDED_LATER = 4
# A socket passes a shorter write on in one piece, so stopping its worker cannot cut it.
_WHOLE_WRITE_CHARS = 8 * limits.KIB

Serve = Callable[[dict[str, Json]], tuple[Json, socket.socket | None]]
"""Answers what a running function asks of the host, perhaps with a connection to pass to it."""


@dataclass(frozen=True, slots=True)
class Inputs:
    arguments: dict[str, Json]
    secrets: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, bytes] = field(default_factory=dict)


@dataclass(slots=True)
class Outcome:
    result: Json = None
    error: ExecutionError | None = None
    output: str = ""
    output_cut: bool = False
    """Whether the output ends where it reached its limit, or may end within a write that was interrupted."""
    files: dict[str, bytes] = field(default_factory=dict)
    linked: Json = field(default_factory=dict)
    """The worker's own account of its linked calls, not yet checked."""


class Kept:
    """Holds a worker for one program of one owner, with whatever its runs leave in it."""

    def __init__(self) -> None:
        self.worker: Worker | None = None

    def close(self) -> None:
        worker, self.worker = self.worker, None
        if worker:
            worker.end()


class _Processes:
    """The fork server and its idle workers, least recently used first."""

    def __init__(self, extensions: Sequence[str]) -> None:
        self.owner = os.getpid()
        self.server = ForkServer(extensions)
        self.idle: list[tuple[Program, Worker]] = []
        self.spare: Worker | None = None
        """Confined, and not yet given any code."""

    def close(self) -> None:
        # A forked copy of the host must leave its parent's processes alone.
        if self.owner == os.getpid():
            self.server.close()
            while self.idle:
                self.idle.pop()[1].end()
            if spare := self.spare:
                self.spare = None
                spare.end()


class Sandbox:
    """A call waits for one of `places`. What it calls in turn needs none, so nested calls cannot deadlock."""

    def __init__(self, places: int, idle_seconds: float, extensions: Sequence[str] = ()) -> None:
        """`extensions` name modules whose `install(host)` is called in each worker, before any stored code."""
        self._extensions = extensions
        self._size, self._idle_seconds = places, idle_seconds
        self._places = threading.Semaphore(places)
        self._busy: set[Worker] = set()
        self._wants_spare: threading.Event | None = None
        self._lock = threading.Lock()
        self._processes: _Processes | None = None
        self._close_processes: Callable[[], object] = lambda: None

    def run(
        self,
        program: Program,
        inputs: Inputs,
        deadline: Deadline,
        serve: Serve,
        kept: Kept | None = None,
        within: bool = False,
    ) -> Outcome:
        """Run to an outcome. `deadline` is first asked when a worker is ready. `within` a call, it takes no place."""
        if not within and not self._places.acquire(timeout=limits.PLACE_SECONDS):
            raise self.full()
        try:
            return self._run(program, inputs, deadline, serve, kept)
        finally:
            if not within:
                self._places.release()

    def _run(
        self, program: Program, inputs: Inputs, deadline: Deadline, serve: Serve, kept: Kept | None
    ) -> Outcome:
        processes, worker, loaded = self._acquire(program, kept)
        self._busy.add(worker)
        outcome, reusable = Outcome(), False
        stopped = False
        try:
            _hand_in(worker, inputs.files)
            if not loaded:
                worker.send(program.units, deadline)
            worker.send(dumps({"arguments": inputs.arguments, "secrets": inputs.secrets}), deadline)
            while "reusable" not in (message := worker.receive(deadline)):
                reply, connection = serve(message)
                with connection or nullcontext():
                    worker.send(dumps(reply), deadline, connection)
            worker.read_output()
            outcome = _outcome(message)
            clean = message["reusable"] is True
            reusable = bool(kept or (program.warm and clean)) and not isinstance(outcome.error, LimitExceeded)
            if not (clean or kept) and outcome.error is None:
                worker.kill()
                outcome.files = collect(worker.folder, inputs.files)
        except ExecutionError as error:
            outcome.result, outcome.error = None, error
            stopped = True
        finally:
            outcome.output, overflowed = worker.take_output()
            outcome.output_cut = overflowed or (stopped and len(outcome.output) >= _WHOLE_WRITE_CHARS)
            self._busy.discard(worker)
            if self._wants_spare and not loaded:
                self._wants_spare.set()
            if kept:
                kept.worker = worker if reusable else None
            if not (kept and reusable):
                self._release(processes, program, worker, reusable)
        return outcome

    def _acquire(self, program: Program, kept: Kept | None) -> tuple[_Processes, Worker, bool]:
        if kept:
            if kept.worker and kept.worker.is_quiet and self._processes:
                return self._processes, kept.worker, True
            kept.close()
        try:
            while True:
                with self._lock:
                    processes = self._current()
                    idle = processes.idle
                    position = next((i for i in reversed(range(len(idle))) if idle[i][0] == program), None)
                    if position is None:
                        break
                    worker = idle.pop(position)[1]
                if worker.is_quiet:
                    return processes, worker, True
                worker.end()
            return processes, self._take_spare(processes, program) or Worker(processes.server, program), False
        except (OSError, ExecutionError) as error:
            raise Unavailable(f"A worker cannot be started: {error}.") from error

    def _take_spare(self, processes: _Processes, program: Program) -> Worker | None:
        if not processes.spare or replace(program, units="", warm=False, secrets=frozenset()) != _PLAIN:
            return None
        with self._lock:
            spare, processes.spare = processes.spare, None
        if spare and not spare.is_quiet:
            spare.end()
            return None
        return spare

    def _keep_a_spare(self, wanted: threading.Event) -> None:
        while wanted.wait() and self._wants_spare is wanted:
            # The call that took the last one goes first.
            time.sleep(_SPARE_DELAY_SECONDS)
            wanted.clear()
            self._evict()
            if (processes := self._processes) and not processes.spare:
                with suppress(OSError, FunctionzError):
                    worker = Worker(processes.server, _PLAIN)
                    with self._lock:
                        if kept := processes is self._processes:
                            processes.spare = worker
                    if not kept:
                        worker.end()
            if self._wants_spare is not wanted:
                return

    def keep_up(self) -> None:
        """For a server, every second or so. From the first time on, a worker stands ready for the next new function."""
        if self._wants_spare is None:
            wanted = self._wants_spare = threading.Event()
            threading.Thread(
                target=self._keep_a_spare, args=[wanted], name="functionz-spare", daemon=True
            ).start()
        self._evict()

    def _evict(self) -> None:
        stale = time.monotonic() - self._idle_seconds
        while processes := self._processes:
            with self._lock:
                idle = processes.idle
                if not idle or (len(idle) <= limits.IDLE_WORKERS and idle[0][1].idle_since > stale):
                    return
                worker = idle.pop(0)[1]
            worker.end()

    def full(self) -> Busy:
        return Busy(
            f"{self._size} calls are running (FUNCTIONZ_WORKERS), and none has ended. Try again later."
        )

    def census(self) -> dict[str, int]:
        return {"busy": len(self._busy), "idle": len(self._processes.idle) if self._processes else 0}

    def _current(self) -> _Processes:
        current = self._processes
        if current is None or current.owner != os.getpid() or not current.server.alive:
            self._close_processes()
            current = self._processes = _Processes(self._extensions)
            self._close_processes = weakref.finalize(self, current.close)
        return current

    def _release(self, processes: _Processes, program: Program, worker: Worker, reusable: bool) -> None:
        with self._lock:
            if reusable := reusable and processes is self._processes:
                worker.idle_since = time.monotonic()
                processes.idle.append((program, worker))
        if not reusable:
            worker.end()
        elif self._wants_spare is None or len(processes.idle) > limits.IDLE_WORKERS + _ENDED_LATER:
            self._evict()

    def close(self) -> None:
        with self._lock:
            self._close_processes()
            self._processes = None
            wanted, self._wants_spare = self._wants_spare, None
        if wanted:
            wanted.set()


def _hand_in(worker: Worker, files: Mapping[str, bytes]) -> None:
    try:
        for name, data in files.items():
            (worker.folder / name).write_bytes(data)
    except OSError as error:
        raise Unavailable(f"A file cannot be written to the scratch folder: {error.strerror}.") from error


def _outcome(message: dict[str, Json]) -> Outcome:
    match message:
        case {"result": result}:
            try:
                return Outcome(result=to_json(result), linked=message.get("linked"))
            except NoJsonForm:
                pass
        case {"error": {"code": str(code), "message": str(said)} as failure}:
            traceback = failure.get("traceback")
            if code == MissingImport.code and said.isidentifier():
                said = f"it {lacks([said])}"
            error = _REPORTED.get(code, ExecutionError)(
                said, traceback=traceback if isinstance(traceback, str) else None
            )
            return Outcome(error=error, linked=message.get("linked"))
    raise Crashed(OUT_OF_PROTOCOL)

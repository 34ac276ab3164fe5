"""The sandbox: runs a program in a worker, and keeps workers warm for the programs that allow it."""

import os
import socket
import threading
import weakref
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field

from functionz import limits
from functionz.errors import (
    Crashed,
    ExecutionError,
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
from functionz.spec.values import Json, NoJsonForm, dumps, to_json

# The failures that a worker may report. Anything else that it claims is recorded as "it raised".
_REPORTED = {error.code: error for error in (InvalidResult, LimitExceeded, MissingImport, MissingSecret)}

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

    def __init__(self) -> None:
        self.owner = os.getpid()
        self.server = ForkServer()
        self.idle: list[tuple[Program, Worker]] = []

    def close(self) -> None:
        # A forked copy of the host must leave its parent's processes alone.
        if self.owner == os.getpid():
            self.server.close()
            while self.idle:
                self.idle.pop()[1].end()


class Sandbox:
    """Nothing waits for a worker: when none is idle another is forked, so nested calls cannot deadlock."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._processes: _Processes | None = None
        self._close_processes: Callable[[], object] = lambda: None

    def run(
        self, program: Program, inputs: Inputs, deadline: Deadline, serve: Serve, kept: Kept | None = None
    ) -> Outcome:
        """Run to an outcome. `deadline` is first asked when a worker is ready."""
        processes, worker, loaded = self._acquire(program, kept)
        outcome, reusable = Outcome(), False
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
        finally:
            outcome.output = worker.take_output()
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
            return processes, Worker(processes.server, program), False
        except (OSError, ExecutionError) as error:
            raise Unavailable(f"A worker cannot be started: {error}.") from error

    def _current(self) -> _Processes:
        current = self._processes
        if current is None or current.owner != os.getpid() or not current.server.alive:
            self._close_processes()
            current = self._processes = _Processes()
            self._close_processes = weakref.finalize(self, current.close)
        return current

    def _release(self, processes: _Processes, program: Program, worker: Worker, reusable: bool) -> None:
        with self._lock:
            if reusable and processes is self._processes:
                processes.idle.append((program, worker))
                if len(processes.idle) <= limits.IDLE_WORKERS:
                    return
                worker = processes.idle.pop(0)[1]
        worker.end()

    def close(self) -> None:
        with self._lock:
            self._close_processes()
            self._processes = None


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

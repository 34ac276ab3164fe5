"""Runs a program in a new process that holds CPython on WebAssembly. Whatever comes back is distrusted."""

import base64
import functools
import json
import os
import subprocess
import sys
import tempfile
import zoneinfo
from collections.abc import Iterable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import IO

from functionz import limits
from functionz.errors import Crashed, ExecutionError, LimitExceeded, Unavailable
from functionz.sandbox.answers import (
    OUT_OF_PROTOCOL,
    Inputs,
    Outcome,
    call_message,
    decode_answer,
    outcome_of,
)
from functionz.sandbox.process import Deadline, within
from functionz.sandbox.program import Program
from functionz.sandbox.worker.scratch import too_many_files
from functionz.values.calls import is_file_name
from functionz.values.json_form import Document, dumps

LABEL = "wasm"
"""The confinement that executions record."""

_PACKAGE = Path(__file__).parents[2]
# What the guest may import of functionz. The sources are sent with each job, so it needs no folder of the host.
_GUEST_FILES = (
    *("__init__.py", "_version.py", "authoring.py", "errors.py", "limits.py", "tables.py"),
    *("values/__init__.py", "values/json_form.py", "values/python_form.py"),
    *("sandbox/__init__.py", "sandbox/worker/*.py", "sandbox/wasm/__init__.py", "sandbox/wasm/guest.py"),
)
_BOOTSTRAP = """\
import json, os, sys
for path, source in json.loads({sources!r}).items():
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "w", encoding="utf-8") as file:
        file.write(source)
sys.path.append("/data/lib")
sys.dont_write_bytecode = True
from functionz.sandbox.wasm.guest import run
result = run(json.loads({message!r}))
"""
# These are absent from that build of Python, or need threads or processes, which it lacks.
_UNAVAILABLE_MODULES = {
    *("bz2", "concurrent", "ctypes", "curses", "fcntl", "grp", "lzma", "mmap", "multiprocessing"),
    *("pty", "pwd", "readline", "resource", "syslog", "termios", "tkinter", "tty", "turtle"),
}
# A result, the report of linked calls, the state, and files in base64.
_MAX_ANSWER_BYTES = 2 * limits.RESULT_BYTES + 2 * limits.FILE_BYTES
_START_SECONDS = 60
_POLL_SECONDS = 0.01
_LAST_WORDS_BYTES = 300


def unavailable_modules(modules: Iterable[str]) -> list[str]:
    """Return those of the top-level modules that a guest cannot use."""
    return [
        module
        for module in modules
        if module not in sys.stdlib_module_names or module in _UNAVAILABLE_MODULES
    ]


class Wasm:
    """The sandbox on WebAssembly. Every run gets a process of its own."""

    def __init__(self, python: Path | None):
        """`python` is an interpreter that has pyeryx. The default is this one, if it has."""
        self._python = python

    @property
    def is_installed(self) -> bool:
        """Whether there is an interpreter with pyeryx."""
        return self._python is not None or find_spec("eryx") is not None

    def run(self, program: Program, inputs: Inputs, deadline: Deadline) -> Outcome:
        """Do as `Sandbox.run` does, for a program that asks nothing of the host."""
        # Files, and not pipes, so that nothing can block.
        with (
            tempfile.TemporaryFile() as job,
            tempfile.TemporaryFile() as answer,
            tempfile.TemporaryFile() as printed,
        ):
            job.write(dumps(_job(program, inputs)).encode())
            job.seek(0)
            process = self._start(job, answer, printed)
            try:
                _wait_until_ready(process, answer, printed)
                _wait_until_ended(process, answer, printed, deadline)
                outcome = _read_outcome(answer)
            except ExecutionError as error:
                outcome = Outcome(error=error)
            finally:
                process.kill()
                process.wait()
            printed.seek(0)
            outcome.output = printed.read(limits.OUTPUT_BYTES).decode(errors="replace")
            outcome.output_cut = _size(printed) > limits.OUTPUT_BYTES
        return outcome

    def _start(self, job: IO[bytes], answer: IO[bytes], printed: IO[bytes]) -> "subprocess.Popen[bytes]":
        # The rest of the sandbox needs only the standard library and pyseccomp.
        import platformdirs

        command = [str(self._python or sys.executable), "-I", str(Path(__file__).with_name("launcher.py"))]
        try:
            # pyeryx unpacks its runtime into the temporary folder and trusts what it finds there later.
            cache = platformdirs.user_cache_path("functionz") / "wasm"
            cache.mkdir(mode=0o700, parents=True, exist_ok=True)
            environment = {"TMPDIR": str(cache), "ERYX_WARM_INSTANCES": "0"}
            return subprocess.Popen(
                command, stdin=job, stdout=answer, stderr=printed, env=environment, cwd=cache
            )
        except OSError as error:
            raise Unavailable(f"The sandbox on WebAssembly cannot be started: {error}.") from error


def _job(program: Program, inputs: Inputs) -> Document:
    files = {name: base64.b64encode(data).decode() for name, data in inputs.files.items()}
    message = {**json.loads(program.units), **json.loads(call_message(inputs)), "files": files}
    return {
        "code": _BOOTSTRAP.format(sources=_guest_sources(), message=dumps(message)),
        "host_pid": os.getpid(),
        # The host enforces the function's own limit. This only lifts pyeryx's shorter default.
        "milliseconds": int(limits.MAX_TIMEOUT_SECONDS * 1000),
        "memory_bytes": program.memory_mb * limits.MIB,
        "file_bytes": limits.SCRATCH_FILE_BYTES,
        "time_zones": [folder for folder in zoneinfo.TZPATH if os.path.isdir(folder)][:1],
    }


@functools.cache
def _guest_sources() -> str:
    sources = {}
    for pattern in _GUEST_FILES:
        for file in _PACKAGE.glob(pattern):
            sources[f"/data/lib/functionz/{file.relative_to(_PACKAGE).as_posix()}"] = file.read_text("utf-8")
    return dumps(sources)


def _size(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size


def _has_ended(process: "subprocess.Popen[bytes]") -> bool:
    """Wait a moment for the process, and return whether it has ended."""
    with suppress(subprocess.TimeoutExpired):
        process.wait(_POLL_SECONDS)
    return process.returncode is not None


def _wait_until_ready(process: "subprocess.Popen[bytes]", answer: IO[bytes], printed: IO[bytes]) -> None:
    starting = within(_START_SECONDS)
    while not _size(answer):
        starting()
        if _has_ended(process) and not _size(answer):
            printed.seek(max(0, _size(printed) - _LAST_WORDS_BYTES))
            last_line = printed.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise Unavailable(f"The sandbox on WebAssembly cannot be started: {last_line}.")


def _wait_until_ended(
    process: "subprocess.Popen[bytes]", answer: IO[bytes], printed: IO[bytes], deadline: Deadline
) -> None:
    has_ended = False
    while not has_ended:
        deadline()
        has_ended = _has_ended(process)
        if _size(printed) > limits.OUTPUT_BYTES:
            raise LimitExceeded(f"it printed more than {limits.OUTPUT_BYTES // limits.MIB} MiB of output")
        if _size(answer) > _MAX_ANSWER_BYTES:
            raise LimitExceeded(
                f"its process sent a message of more than {_MAX_ANSWER_BYTES // limits.MIB} MiB"
            )
    if process.returncode:
        raise Crashed("its interpreter on WebAssembly ended without an answer")


def _read_outcome(answer: IO[bytes]) -> Outcome:
    answer.seek(0)
    message = decode_answer(answer.read())
    outcome = outcome_of(message)
    if outcome.error is None:
        if len(dumps(outcome.result)) > limits.RESULT_BYTES:
            raise Crashed(OUT_OF_PROTOCOL)
        outcome.files = _checked_files(message.get("files"))
    return outcome


def _checked_files(reported: object) -> dict[str, bytes]:
    """Return the files whose paths are acceptable, as they would be collected from a worker's folder."""
    if not isinstance(reported, dict):
        raise Crashed(OUT_OF_PROTOCOL)
    files = {}
    for path, encoded in sorted(reported.items()):
        parts = path.split("/")
        if len(parts) <= limits.FILE_DEPTH + 1 and all(map(is_file_name, parts)):
            try:
                files[path] = base64.b64decode(encoded, validate=True)
            except (ValueError, TypeError):
                raise Crashed(OUT_OF_PROTOCOL) from None
    if len(files) > limits.FILES or sum(map(len, files.values())) > limits.FILE_BYTES:
        raise too_many_files()
    return files

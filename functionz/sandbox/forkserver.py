"""Starts and talks to the fork server: the clean process that workers fork from.

The code of that process is in `worker/parent.py`.
"""

import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from functionz.errors import Unavailable
from functionz.sandbox import policy
from functionz.sandbox.worker import scratch, wire
from functionz.values.json_form import Document

# Loads this very copy of functionz by its path, so that the folder above it need not be importable.
_BOOTSTRAP = """\
import sys
from importlib import util
spec = util.spec_from_file_location("functionz", sys.argv.pop())
sys.modules["functionz"] = util.module_from_spec(spec)
spec.loader.exec_module(sys.modules["functionz"])
from functionz.sandbox.worker.parent import main
main()
"""
# What every worker's environment holds. Each malloc arena and BLAS thread would
# take tens of megabytes of the address space that the memory limit counts.
_ENVIRONMENT = {
    "LC_CTYPE": "C.UTF-8",
    "MALLOC_ARENA_MAX": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
}
_TIMEOUT_SECONDS = 30


class MemoryUse(NamedTuple):
    """The bytes that a worker holds, together with the programs that it has started."""

    used: int
    new_peak: int
    """The most that it has held, if that was since it was last measured. Otherwise it is 0."""


class ForkServer:
    """The host's handle on one fork server. Several threads may use it at once."""

    def __init__(self, extensions: Sequence[str]) -> None:
        if sys.platform == "win32":
            raise Unavailable("Workers need fork, which Windows lacks. Run functionz in WSL 2.")
        self._lock = threading.Lock()
        self._control, server_end = socket.socketpair()
        self._control.settimeout(_TIMEOUT_SECONDS)
        with server_end:
            package_file = str(Path(__file__).parents[1] / "__init__.py")
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-S", "-X", "utf8", "-c", _BOOTSTRAP, package_file],
                stdin=server_end.fileno(),
                stdout=subprocess.DEVNULL,
                env=_ENVIRONMENT,
                cwd="/",
                start_new_session=True,
            )
        self.scratch_root = tempfile.mkdtemp(prefix="functionz-")
        settings: Document = {
            "module_paths": policy.module_paths(),
            "extensions": list(extensions),
            "scratch_root": self.scratch_root,
        }
        wire.send(self._control, settings)

    @property
    def is_alive(self) -> bool:
        """Whether the fork server's process is still running."""
        return self._process.poll() is None

    def start_worker(self, start_message: Document, descriptors: Sequence[int]) -> int:
        """Fork a worker and return its process id. `descriptors` are its channel and its output."""
        reply = self._exchange(start_message, descriptors)
        if "pid" not in reply:
            reason = reply.get("error", "its parent process ended")
            raise Unavailable(f"A worker cannot be started: {reason}.")
        return int(reply["pid"])

    def kill_worker(self, pid: int) -> int | None:
        """Kill a worker and return its exit code: negative for a signal, None if the fork server is gone."""
        reply = self._exchange({"end": pid}, descriptors=())
        return reply.get("exit")

    def measure_workers(self, pids: list[int] | None = None) -> dict[int, MemoryUse]:
        """Return the memory of these workers, or of all, by process id."""
        reply = self._exchange({"measure": pids}, descriptors=())
        return {pid: MemoryUse(used, new_peak) for pid, used, new_peak in reply.get("uses", ())}

    def reset_brake(self, orders: Document | None) -> None:
        """Let paused workers go on, and give the fork server's `Brake` its next orders, or none."""
        self._exchange({"brake": orders}, descriptors=())

    def close(self) -> None:
        """End every worker and remove their scratch folders."""
        with self._lock:
            self._stop()
        scratch.remove(self.scratch_root)

    def _exchange(self, message: Document, descriptors: Sequence[int]) -> Document:
        """Send a message and return the reply, which is empty if the fork server is gone."""
        with self._lock:
            try:
                # Descriptors cannot travel without data, so one byte carries them ahead of every message.
                socket.send_fds(self._control, [b"."], descriptors)
                wire.send(self._control, message)
                return wire.receive(self._control)
            except BaseException as error:
                # After half an exchange, replies would no longer match their messages.
                self._stop()
                if isinstance(error, OSError | EOFError):
                    return {}
                raise

    def _stop(self) -> None:
        """Close the control socket, at which the fork server ends its workers and exits."""
        with suppress(OSError):
            self._control.shutdown(socket.SHUT_RDWR)
        self._control.close()
        try:
            self._process.wait(_TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

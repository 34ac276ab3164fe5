"""The host's handle on the clean process that workers fork from."""

import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from functionz.errors import Unavailable
from functionz.sandbox import policy
from functionz.sandbox.worker import scratch, wire
from functionz.values.json_form import Json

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
_ANSWER_SECONDS = 30


class ForkServer:
    def __init__(self, extensions: Sequence[str]) -> None:
        if sys.platform == "win32":
            raise Unavailable("Workers need fork, which Windows lacks. Run functionz in WSL 2.")
        self._lock = threading.Lock()
        self._control, theirs = socket.socketpair()
        self._control.settimeout(_ANSWER_SECONDS)
        with theirs:
            package = str(Path(__file__).parents[1] / "__init__.py")
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-S", "-X", "utf8", "-c", _BOOTSTRAP, package],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                env=_ENVIRONMENT,
                cwd="/",
                start_new_session=True,
            )
        self.scratch_root = tempfile.mkdtemp(prefix="functionz-")
        settings = {
            "module_paths": policy.module_paths(),
            "extensions": list(extensions),
            "scratch_root": self.scratch_root,
        }
        wire.send(self._control, settings)

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def start(self, order: Json, descriptors: Sequence[int]) -> int:
        answer = self._ask(order, descriptors)
        if "pid" not in answer:
            raise Unavailable(
                f"A worker cannot be started: {answer.get('error', 'its parent process ended')}."
            )
        return int(answer["pid"])

    def end(self, pid: int) -> int | None:
        """Kill a worker, and give its exit code: negative for a signal, None if it is lost."""
        code: int | None = self._ask({"end": pid}, ()).get("exit")
        return code

    def _ask(self, order: Json, descriptors: Sequence[int]) -> Json:
        with self._lock:
            try:
                socket.send_fds(self._control, [b"."], descriptors)
                wire.send(self._control, order)
                return wire.receive(self._control)
            except BaseException as error:
                # After half an exchange, answers would no longer match their questions.
                self._stop()
                if isinstance(error, OSError | EOFError):
                    return {}
                raise

    def _stop(self) -> None:
        with suppress(OSError):
            self._control.shutdown(socket.SHUT_RDWR)
        self._control.close()
        try:
            self._process.wait(_ANSWER_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def close(self) -> None:
        """End every worker and remove their scratch folders."""
        with self._lock:
            self._stop()
        scratch.remove(self.scratch_root)

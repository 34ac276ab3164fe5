"""What is enforced on this machine, found by having a worker try each thing on targets made for it."""

import os
import socket
import tempfile
from pathlib import Path

from functionz import limits
from functionz.errors import FunctionzError
from functionz.sandbox.policy import confinement
from functionz.sandbox.pool import Inputs, Sandbox
from functionz.sandbox.process import within
from functionz.sandbox.program import Program
from functionz.values.json_form import dumps

_PROBE = """
import os, socket, subprocess, sys

def probe(file, port, host_pid, variables):
    def denied(action):
        try:
            action()
        except OSError as error:
            return isinstance(error, PermissionError)
        except MemoryError:
            return True
        return False

    return {
        "reading other files": denied(lambda: open(file).close()),
        "changing other files": denied(lambda: open(file, "a").close()),
        "the host's environment": not set(variables) & set(os.environ)
        and denied(lambda: open(f"/proc/{host_pid}/environ").close()),
        "connections": denied(lambda: socket.create_connection(("127.0.0.1", port)).close()),
        "starting programs": denied(lambda: subprocess.run([sys.executable, "-c", ""])),
        "signalling the host": denied(lambda: os.kill(host_pid, 0)),
        "memory past the limit": denied(lambda: bytes(2 * 1024**3)),
    }
"""
_UNIT = {
    "label": "probe",
    "entry": "probe",
    "source": _PROBE,
    "parameters": [],
    "input_schema": {},
    "dependencies": {},
    "classes": {},
}
_SECONDS = 20


def probe(sandbox: Sandbox) -> tuple[dict[str, bool], str | None]:
    """Whether a worker is denied each thing, and the reason if it is not confined."""
    program = Program(dumps({"units": [_UNIT]}), limits.MEMORY_MB, warm=False)
    own = [name for name in os.environ if name.startswith("FUNCTIONZ_") or name in ("PATH", "USER")]
    with tempfile.TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as listener:
        file = Path(folder, "private")
        file.touch()
        arguments = {
            "file": str(file),
            "port": listener.getsockname()[1],
            "host_pid": os.getpid(),
            "variables": own,
        }
        try:
            outcome = sandbox.run(program, Inputs(arguments), within(_SECONDS), lambda message: (None, None))
        except FunctionzError as error:
            return {}, str(error)
    failure = f"the check failed: {outcome.error}" if outcome.error else None
    return outcome.result or {}, confinement().problem or failure

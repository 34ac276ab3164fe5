"""Finds out what the sandbox enforces on this machine: a worker tries each thing, on targets made for it."""

import os
import socket
import tempfile
from pathlib import Path

from functionz import limits
from functionz.errors import FunctionzError
from functionz.sandbox.answers import Inputs
from functionz.sandbox.policy import confinement
from functionz.sandbox.pool import Sandbox
from functionz.sandbox.process import within
from functionz.sandbox.program import Program
from functionz.values.json_form import Document, Json, dumps

_PROBE_SOURCE = """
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
_PROBE_UNIT: Document = {
    "label": "probe",
    "entry": "probe",
    "source": _PROBE_SOURCE,
    "parameters": [],
    "input_schema": {},
    "dependencies": {},
    "classes": {},
}
_TIMEOUT_SECONDS = 20


def probe(sandbox: Sandbox) -> tuple[dict[str, bool], str | None]:
    """Return whether a worker is denied each thing, and the reason if workers are not confined."""
    program = Program(dumps({"units": [_PROBE_UNIT]}), limits.MEMORY_MB, warm=False)
    host_variables = [
        name for name in os.environ if name.startswith("FUNCTIONZ_") or name in ("PATH", "USER")
    ]
    with tempfile.TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as listener:
        private_file = Path(folder, "private")
        private_file.touch()
        arguments: dict[str, Json] = {
            "file": str(private_file),
            "port": listener.getsockname()[1],
            "host_pid": os.getpid(),
            "variables": host_variables,
        }
        try:
            outcome = sandbox.run(program, Inputs(arguments), within(_TIMEOUT_SECONDS), _serve_nothing)
        except FunctionzError as error:
            return {}, str(error)

    denials: dict[str, bool] = {}
    if isinstance(outcome.result, dict):
        denials = outcome.result
    problem = confinement().problem
    if outcome.error and not problem:
        problem = f"the check failed: {outcome.error}"
    return denials, problem


def _serve_nothing(message: Document) -> tuple[None, None]:
    """The probe asks nothing of the host."""
    return None, None

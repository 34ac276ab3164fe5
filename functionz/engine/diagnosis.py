"""What is enforced on this machine, found by having a worker try each thing."""

import os
import platform
import socket
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from functionz.catalog.closure import Node
from functionz.engine.runnable import Runnable
from functionz.errors import FunctionzError
from functionz.sandbox.policy import confinement
from functionz.sandbox.pool import Sandbox
from functionz.settings import Settings
from functionz.spec.definition import define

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


@dataclass(frozen=True, slots=True)
class Diagnosis:
    confined: bool
    confinement: str
    problem: str | None
    denied: dict[str, bool]
    """For each thing that a function must not reach, whether a worker that tried was stopped."""
    drafts_allowed: bool
    home: str
    database: str
    model: str
    embedding_model: str
    python: str
    notes: list[str]


def _probe(sandbox: Sandbox) -> tuple[dict[str, bool], str | None]:
    """What a worker is denied, and the reason if it is not confined. It aims only at what is made here."""
    runnable = Runnable(Node(define(_PROBE), None, approved=True))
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
            outcome = sandbox.run(runnable.program, arguments, 20, lambda message, seconds: None)
        except FunctionzError as error:
            return {}, str(error)
    failure = f"the check failed: {outcome.error}" if outcome.error else None
    return outcome.result or {}, confinement().problem or failure


def diagnose(sandbox: Sandbox, settings: Settings, database: str, notes: list[str]) -> Diagnosis:
    denied, problem = _probe(sandbox)
    return Diagnosis(
        confined=problem is None and all(denied.values()),
        confinement=confinement().label,
        problem=problem,
        denied=denied,
        drafts_allowed=confinement().problem is None or settings.allow_unconfined,
        home=str(settings.home),
        database=database,
        model=settings.model,
        embedding_model=settings.embedding_model,
        python=f"{platform.python_version()} ({sys.executable})",
        notes=notes,
    )

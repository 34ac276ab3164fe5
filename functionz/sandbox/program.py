"""What a worker is started for, and the order that confines it to that."""

import os
import sys
from dataclasses import dataclass, field
from pathlib import Path

from functionz.sandbox import policy
from functionz.values.json_form import Json


@dataclass(frozen=True, slots=True)
class Program:
    units: str
    """The JSON message that loads a worker. Two programs share warm workers only if they are equal."""
    memory_mb: int
    warm: bool
    folders: tuple[tuple[str, bool], ...] = ()
    """Granted folders, each with whether it may be written."""
    subprocess: bool = False
    network: bool = False
    certificates: str | None = None
    secrets: frozenset[tuple[str, str]] = field(default=frozenset(), repr=False)
    """Those that the run holds. One may linger in a warm worker, so a run that lacks it gets another worker."""

    def order(self, working: Path, temporary: Path) -> Json:
        own = [str(working), str(temporary)]
        environment = {"HOME": str(temporary), "TMPDIR": str(temporary)}
        paths = {
            "read": [*policy.readable_paths(), *(folder for folder, _ in self.folders)],
            "write": [*own, os.devnull, *(folder for folder, writable in self.folders if writable)],
            "run": policy.program_paths() if self.subprocess else [],
        }
        if self.subprocess:
            environment["PATH"] = f"{os.path.dirname(sys.executable)}:/usr/local/bin:/usr/bin:/bin"
            # git stops at a file in /etc that it may not read.
            environment["GIT_CONFIG_NOSYSTEM"] = "1"
        if self.certificates:
            paths["read"].append(self.certificates)
            environment |= {"SSL_CERT_FILE": self.certificates, "REQUESTS_CA_BUNDLE": self.certificates}
        kernel = policy.confinement()
        return {
            "folders": own,
            "environment": environment,
            "memory_mb": self.memory_mb,
            "network": self.network,
            "paths": paths,
            "filter": ""
            if kernel.problem
            else policy.seccomp_filter(kernel.landlock_abi, programs=self.subprocess),
        }

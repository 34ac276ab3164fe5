"""Describes what a worker is started for, and builds the message that confines it to that."""

import os
import sys
from dataclasses import dataclass, field
from pathlib import Path

from functionz.sandbox import policy
from functionz.values.json_form import Document


@dataclass(frozen=True, slots=True)
class Program:
    """The code that a worker loads, and the rights that it has. Only equal programs share warm workers."""

    units: str
    """The JSON message that loads a function and its linked dependencies into a worker."""
    memory_mb: int
    warm: bool
    """Whether its worker may be kept for later calls."""
    folders: tuple[tuple[str, bool], ...] = ()
    """Granted folders, each with whether it may be written."""
    subprocess: bool = False
    network: bool = False
    certificates: str | None = None
    """The file of CA certificates that the worker trusts."""
    packages: str | None = None
    """The folder of the environment whose packages it sees, in place of the server's own."""
    in_wasm: bool = False
    """Whether it runs on WebAssembly, because the kernel cannot confine it."""
    secrets: frozenset[tuple[str, str]] = field(default=frozenset(), repr=False)
    """Those that the run holds. One may linger in a warm worker, so a run that lacks it gets another worker."""

    def start_message(self, working_folder: Path, temporary_folder: Path) -> Document:
        """Return the message that has the fork server start a worker with this program's rights."""
        scratch_folders = [str(working_folder), str(temporary_folder)]
        return {
            "folders": scratch_folders,
            "environment": self._environment(temporary_folder),
            "module_paths": [*policy.standard_module_paths(), self.packages] if self.packages else None,
            "memory_mb": self.memory_mb,
            "network": self.network,
            "subprocess": self.subprocess,
            "paths": self._paths(scratch_folders),
            "filter": self._seccomp_filter(),
        }

    def _environment(self, temporary_folder: Path) -> dict[str, str]:
        environment = {"HOME": str(temporary_folder), "TMPDIR": str(temporary_folder)}
        if self.subprocess:
            environment["PATH"] = f"{os.path.dirname(sys.executable)}:/usr/local/bin:/usr/bin:/bin"
            if self.packages:
                environment["PYTHONPATH"] = self.packages
            # git stops at a file in /etc that it may not read.
            environment["GIT_CONFIG_NOSYSTEM"] = "1"
        if self.certificates:
            environment["SSL_CERT_FILE"] = self.certificates
            environment["REQUESTS_CA_BUNDLE"] = self.certificates
        return environment

    def _paths(self, scratch_folders: list[str]) -> dict[str, list[str]]:
        """Return the paths that the worker may read, write and run."""
        readable = policy.readable_paths()
        writable = [*scratch_folders, os.devnull]
        for folder, is_writable in self.folders:
            readable.append(folder)
            if is_writable:
                writable.append(folder)
        if self.certificates:
            readable.append(self.certificates)
        if self.packages:
            readable.append(self.packages)
        runnable = policy.program_paths() if self.subprocess else []
        return {"read": readable, "write": writable, "run": runnable}

    def _seccomp_filter(self) -> str:
        """Return the filter, or the empty string that leaves a worker unconfined where the kernel cannot confine."""
        confinement = policy.confinement()
        if confinement.problem:
            return ""
        return policy.seccomp_filter(confinement.landlock_abi, programs=self.subprocess)

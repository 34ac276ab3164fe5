"""Measures the memory that workers hold, from Linux's /proc. Elsewhere, every worker seems to be small.

This runs in the fork server. In the host, each read would have to wait for the interpreter's lock.
Pages of files are not counted, because the kernel can drop them.
"""

import os
from collections.abc import Iterable
from contextlib import suppress

from functionz import limits

# A worker's own copies of the fork server's pages, and its page tables. Neither shows in its resident size.
_COPIED_BYTES = 4 * limits.MIB


class Meter:
    """Measures workers, and remembers the peak of each so as to tell when it has risen."""

    def __init__(self) -> None:
        self._peaks: dict[int, int] = {}

    def measure(self, pids: Iterable[int]) -> list[tuple[int, int, int]]:
        """Return the process id of each worker, the bytes that it holds with its programs, and its peak.

        The peak is 0 unless it has risen since the worker was last measured.
        """
        inherited = _resident_size(_read_sizes("/proc/self/status"))
        groups = _process_groups()
        measurements = []
        for pid in pids:
            status = _read_sizes(f"/proc/{pid}/status")
            used = max(0, _resident_size(status) - inherited) + _COPIED_BYTES
            new_peak = 0
            if status.get("VmHWM", 0) > self._peaks.get(pid, 0):
                self._peaks[pid] = status["VmHWM"]
                new_peak = used + status["VmHWM"] - status["VmRSS"]
            members = groups.get(pid, [])
            if len(members) > 1:
                used = sum(map(_proportional_size, members))
            measurements.append((pid, used, new_peak))
        return measurements

    def forget(self, pid: int) -> None:
        """Forget a worker that has ended."""
        self._peaks.pop(pid, None)


def _proportional_size(pid: int) -> int:
    """Return a process's bytes, with each shared page divided among those who share it. That is slow to read."""
    sizes = _read_sizes(f"/proc/{pid}/smaps_rollup")
    if sizes:
        return sizes["Pss"] - sizes.get("Pss_File", 0)
    # A process can keep others from reading that file, but not this one.
    return _resident_size(_read_sizes(f"/proc/{pid}/status"))


def _resident_size(status: dict[str, int]) -> int:
    return status.get("VmRSS", 0) - status.get("RssFile", 0)


def _process_groups() -> dict[int, list[int]]:
    """Return the processes of each group. A worker leads one, which none of its programs can leave."""
    groups: dict[int, list[int]] = {}
    with suppress(OSError):
        for pid in map(int, filter(str.isdecimal, os.listdir("/proc"))):
            with suppress(OSError):
                groups.setdefault(os.getpgid(pid), []).append(pid)
    return groups


def _read_sizes(path: str) -> dict[str, int]:
    """Return the bytes in each line such as `VmRSS: 12 kB`, by name. A file that cannot be read has none."""
    sizes = {}
    with suppress(OSError), open(path, "rb", buffering=0) as file:
        for line in file.read().split(b"\n"):
            # A process chooses its own name, which may look like a size.
            if line.endswith(b" kB") and not line.startswith(b"Name:"):
                name, kilobytes, _ = line.split()
                sizes[name.decode().removesuffix(":")] = int(kilobytes) * limits.KIB
    return sizes

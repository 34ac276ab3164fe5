"""Finds how much memory this process may use: the machine's, or less if its control group has a limit."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from functionz import limits

# The rest is for the server itself, its models and the database's cache.
_SHARE_FOR_WORKERS = 0.5


def default_budget_mb(root: Path = Path("/")) -> int:
    """Return the megabytes that workers may use together, unless a setting says otherwise.

    `root` is the folder that holds `proc` and `sys`.
    """
    machine_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    available_bytes = min([machine_bytes, *_cgroup_limits(root)])
    return int(available_bytes * _SHARE_FOR_WORKERS) // limits.MIB


def _cgroup_limits(root: Path) -> Iterator[int]:
    """Yield the limits of this process's control groups, of version 1 or 2, and of all the groups above them."""
    try:
        memberships = (root / "proc/self/cgroup").read_text(errors="replace").splitlines()
    except OSError:
        return
    for membership in memberships:
        _, controllers, path = membership.split(":", 2)
        if not controllers:
            mount = root / "sys/fs/cgroup"
            file_name = "memory.max"
        elif "memory" in controllers.split(","):
            mount = root / "sys/fs/cgroup/memory"
            file_name = "memory.limit_in_bytes"
        else:
            continue
        # A container may have its own group at the top of the mount, whatever the path says.
        group = PurePosixPath(path.lstrip("/"))
        for folder in (group, *group.parents):
            # A group without a limit has no such file, or has "max" in it.
            with suppress(OSError, ValueError):
                yield int((mount / folder / file_name).read_text())

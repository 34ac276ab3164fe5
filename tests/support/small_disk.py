"""Runs a test in a process of its own, with the library's home on a file system of a few megabytes.

The mount is in that process's own namespace, so it ends with the process.
"""

import ctypes
import errno
import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest

from tests.support.forking import fork_server

_NEW_MOUNT_NAMESPACE = 0x20000
_NEW_USER_NAMESPACE = 0x10000000
_RECURSIVELY_PRIVATE = 0x4000 | 0x40000


class Disk:
    def __init__(self, folder):
        self.folder = folder
        self._filler = folder / "filler"

    def fill(self):
        """Leave no byte free."""
        with self._filler.open("ab", buffering=0) as file, pytest.raises(OSError) as raised:  # noqa: PT011, PT012
            while True:
                file.write(bytes(2**16))
        assert raised.value.errno == errno.ENOSPC

    def free(self):
        self._filler.unlink()


def _checked(result):
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _mount(folder):
    libc = ctypes.CDLL(None, use_errno=True)
    user = os.getuid()
    group = os.getgid()
    if libc.unshare(_NEW_MOUNT_NAMESPACE) != 0:
        _checked(libc.unshare(_NEW_USER_NAMESPACE | _NEW_MOUNT_NAMESPACE))
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    _checked(libc.mount(None, b"/", None, ctypes.c_ulong(_RECURSIVELY_PRIVATE), None))
    _checked(libc.mount(b"tmpfs", bytes(folder), b"tmpfs", ctypes.c_ulong(0), b"size=6m,mode=700"))


def _run(environment, folder, scenario, arguments):
    os.environ.clear()
    os.environ.update(environment)
    try:
        _mount(folder)
    except OSError as error:
        return f"this machine cannot mount a small file system: {error.strerror}"
    scenario(Disk(folder), *arguments)
    return None


def on_small_disk(home, scenario, *arguments):
    """Call a module's function with a Disk that is mounted on `home`, and with the arguments."""
    home.mkdir()
    with ProcessPoolExecutor(1, fork_server()) as pool:
        reason_to_skip = pool.submit(_run, dict(os.environ), home, scenario, arguments).result()
    if reason_to_skip:
        pytest.skip(reason_to_skip)

"""Lets `multiprocessing` work in a worker, which may not create the files in /dev/shm that its locks are."""

import _multiprocessing
import ctypes
import mmap
from typing import Any, Self

# Room for a `sem_t` of any C library.
_SEMAPHORE_BYTES = 256
_SHARED_BETWEEN_PROCESSES = 1

_libc = ctypes.CDLL(None, use_errno=True)


class _UnnamedSemLock(_multiprocessing.SemLock):  # type: ignore[misc]
    """A semaphore in anonymous shared memory. Only this process and those that it forks can reach it."""

    _memory: mmap.mmap

    def __new__(cls, kind: int, value: int, maxvalue: int, name: str, unlink: bool) -> Self:
        memory = mmap.mmap(-1, _SEMAPHORE_BYTES)
        address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
        if _libc.sem_init(ctypes.c_void_p(address), _SHARED_BETWEEN_PROCESSES, ctypes.c_uint(value)):
            raise OSError(ctypes.get_errno(), "A semaphore cannot be made.")
        # Without a name, this takes the address of a semaphore that exists.
        rebuild: Any = cls._rebuild
        lock: Self = rebuild(address, kind, maxvalue, None)
        lock._memory = memory
        return lock


def install(may_fork: bool) -> None:
    """Replace the semaphores for the rest of this process's life, and have pools of processes start by forking."""
    vars(_multiprocessing)["SemLock"] = _UnnamedSemLock
    if may_fork:
        import multiprocessing.heap

        # Only a fork has the stored function, and the semaphores.
        default_context: Any = multiprocessing.context._default_context
        default_context._default_context = multiprocessing.get_context("fork")
        # Shared values then go into the scratch folder.
        arena: Any = multiprocessing.heap.Arena
        arena._dir_candidates = []

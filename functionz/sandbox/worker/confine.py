"""Puts the calling process under the kernel's restrictions. None of them can be lifted afterwards."""

import ctypes
import os
import resource
import signal
import stat
import struct
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress

from functionz import limits

PID_PLACEHOLDER = 0x7A5EC0DE
"""Stands for the worker's own process id in the compiled seccomp filter."""

_libc = ctypes.CDLL(None, use_errno=True)

# Landlock's system calls have these numbers on every architecture.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION = _PATH_BENEATH = 1
_PR_SET_PDEATHSIG, _PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS = 1, 22, 38
_SECCOMP_MODE_FILTER = 2
_CAPABILITY_VERSION_3 = 0x20080522
_BPF_INSTRUCTION_BYTES = 8

_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR, _REMOVE_DIR, _REMOVE_FILE = (1 << bit for bit in range(6))
_MAKE_DIR, _MAKE_REGULAR, _REFER, _TRUNCATE = (1 << bit for bit in (7, 8, 13, 14))
_READ = _READ_FILE | _READ_DIR
# Not symbolic links, by which one function could redirect another's grant, or the host's reading.
_WRITE = _READ | _WRITE_FILE | _REMOVE_DIR | _REMOVE_FILE | _MAKE_DIR | _MAKE_REGULAR | _REFER | _TRUNCATE
_RIGHTS = {"read": _READ, "write": _WRITE, "run": _READ | _EXECUTE}
_ON_FILES = _EXECUTE | _READ_FILE | _WRITE_FILE | _TRUNCATE
# How many kinds of file access each ABI version knows. All of them are handled, and so denied unless granted.
_FILE_RIGHTS = {1: 13, 2: 14, 3: 15, 4: 15}
_TCP_BIND_AND_CONNECT = _ABSTRACT_SOCKETS_AND_SIGNALS = 0b11


def _checked(what: str, result: int) -> int:
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{what}: {os.strerror(number)}")
    return result


def _words(*arguments: object) -> list[object]:
    # A variadic C function would read rubbish in the upper half of a plain int.
    return [ctypes.c_long(argument) if isinstance(argument, int) else argument for argument in arguments]


def _prctl(what: str, *arguments: object) -> None:
    _checked(what, _libc.prctl(*_words(*arguments, 0, 0, 0)[:5]))


def landlock_abi() -> int:
    """The kernel's Landlock version, or 0."""
    if sys.platform != "linux":
        return 0
    return max(0, int(_libc.syscall(*_words(_CREATE_RULESET, None, 0, _ASK_VERSION))))


def die_with_parent() -> None:
    if sys.platform == "linux":
        _prctl("parent death signal", _PR_SET_PDEATHSIG, int(signal.SIGKILL))


def set_limits(memory_mb: int) -> None:
    for kind, value in (
        (resource.RLIMIT_AS, memory_mb * limits.MIB),
        (resource.RLIMIT_FSIZE, limits.SCRATCH_FILE_BYTES),
        (resource.RLIMIT_NOFILE, limits.OPEN_FILES),
        (resource.RLIMIT_CORE, 0),
    ):
        ceiling = resource.getrlimit(kind)[1]
        value = value if ceiling == resource.RLIM_INFINITY else min(value, ceiling)
        # macOS refuses to limit address space; `doctor` says so.
        with suppress(*(() if sys.platform == "linux" else (ValueError, OSError))):
            resource.setrlimit(kind, (value, value))


def confine(paths: Mapping[str, Iterable[str]], seccomp_filter: bytes) -> None:
    """`paths` lists what may be read, written and run."""
    _prctl("no_new_privs", _PR_SET_NO_NEW_PRIVS, 1)
    _landlock([(path, _RIGHTS[access]) for access in paths for path in paths[access]])
    # With no_new_privs, empty sets cannot be refilled, even by root.
    header = ctypes.create_string_buffer(struct.pack("Ii", _CAPABILITY_VERSION_3, 0))
    _checked("dropping capabilities", _libc.capset(header, bytes(struct.calcsize("6I"))))
    program = seccomp_filter.replace(struct.pack("I", PID_PLACEHOLDER), struct.pack("I", os.getpid()))
    held = ctypes.create_string_buffer(program)
    description = struct.pack("HP", len(program) // _BPF_INSTRUCTION_BYTES, ctypes.addressof(held))
    _prctl("seccomp", _PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, description)


def _landlock(rules: list[tuple[str, int]]) -> None:
    abi = landlock_abi()
    handled = (1 << _FILE_RIGHTS.get(abi, 16)) - 1
    attributes = struct.pack(
        "3Q", handled, _TCP_BIND_AND_CONNECT * (abi >= 4), _ABSTRACT_SOCKETS_AND_SIGNALS * (abi >= 6)
    )
    ruleset = _checked("Landlock", _libc.syscall(*_words(_CREATE_RULESET, attributes, len(attributes), 0)))
    for path, rights in rules:
        try:
            descriptor = os.open(path, os.O_PATH)
        except OSError:
            continue
        if not stat.S_ISDIR(os.fstat(descriptor).st_mode):
            rights &= _ON_FILES
        rule = struct.pack("=Qi", rights & handled, descriptor)
        _checked(
            f"Landlock rule for {path}", _libc.syscall(*_words(_ADD_RULE, ruleset, _PATH_BENEATH, rule, 0))
        )
        os.close(descriptor)
    _checked("Landlock", _libc.syscall(*_words(_RESTRICT_SELF, ruleset, 0)))
    os.close(ruleset)

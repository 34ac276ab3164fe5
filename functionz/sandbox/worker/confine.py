"""Puts the calling process under the kernel's restrictions. None of them can be lifted afterwards.

The numbers and structures are those of Linux's headers: landlock.h, prctl.h, capability.h and filter.h.
"""

import ctypes
import os
import resource
import signal
import stat
import struct
import sys
from collections.abc import Iterable, Mapping

from functionz import limits

PID_PLACEHOLDER = 0x7A5EC0DE
"""Stands for the worker's own process id in the compiled seccomp filter."""
ABI_WITH_SCOPES = 6
"""The first Landlock version that can keep signals and abstract sockets within a sandbox."""
_ABI_WITH_TCP = 4

_libc = ctypes.CDLL(None, use_errno=True)

_PR_SET_PDEATHSIG = 1
_PR_SET_SECCOMP = 22
_PR_SET_NO_NEW_PRIVS = 38
_PRCTL_ARGUMENT_COUNT = 5
_SECCOMP_MODE_FILTER = 2
_BPF_INSTRUCTION_BYTES = 8
_CAPABILITY_VERSION_3 = 0x20080522

# Landlock's system calls have these numbers on every architecture.
_LANDLOCK_CREATE_RULESET = 444
_LANDLOCK_ADD_RULE = 445
_LANDLOCK_RESTRICT_SELF = 446
_CREATE_RULESET_VERSION = 1
_RULE_PATH_BENEATH = 1
_TCP_BIND_AND_CONNECT = 0b11
_SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS = 0b11

# Landlock's rights to files and folders.
_EXECUTE = 1 << 0
_WRITE_FILE = 1 << 1
_READ_FILE = 1 << 2
_READ_DIR = 1 << 3
_REMOVE_DIR = 1 << 4
_REMOVE_FILE = 1 << 5
_MAKE_DIR = 1 << 7
_MAKE_REGULAR = 1 << 8
_REFER = 1 << 13
_TRUNCATE = 1 << 14

_READ = _READ_FILE | _READ_DIR
# Not symbolic links, by which one function could redirect another's grant, or the host's reading.
_WRITE = _READ | _WRITE_FILE | _REMOVE_DIR | _REMOVE_FILE | _MAKE_DIR | _MAKE_REGULAR | _REFER | _TRUNCATE
_RIGHTS_FOR_ACCESS = {"read": _READ, "write": _WRITE, "run": _READ | _EXECUTE}
# The kernel refuses a rule that gives any other right to something that is not a folder.
_FILE_RIGHTS = _EXECUTE | _READ_FILE | _WRITE_FILE | _TRUNCATE
# How many of these rights each ABI version knows. All of them are handled, and so denied unless granted.
_RIGHT_COUNT_BY_ABI = {1: 13, 2: 14, 3: 15, 4: 15}
_RIGHT_COUNT_OF_LATER_ABIS = 16


def landlock_abi() -> int:
    """Return the kernel's Landlock version, or 0 if it has none."""
    if sys.platform != "linux":
        return 0
    version = _syscall(_LANDLOCK_CREATE_RULESET, None, 0, _CREATE_RULESET_VERSION)
    return max(0, version)


def die_with_parent() -> None:
    """Have the kernel kill this process when its parent ends. Only Linux can."""
    if sys.platform == "linux":
        _prctl("parent death signal", _PR_SET_PDEATHSIG, int(signal.SIGKILL))


def set_limits(memory_mb: int) -> None:
    """Limit this process's memory, file size and open files, and turn off core dumps."""
    _set_limit(resource.RLIMIT_AS, memory_mb * limits.MIB)
    _set_limit(resource.RLIMIT_FSIZE, limits.SCRATCH_FILE_BYTES)
    _set_limit(resource.RLIMIT_NOFILE, limits.OPEN_FILES)
    _set_limit(resource.RLIMIT_CORE, 0)


def _set_limit(kind: int, value: int) -> None:
    _, hard_limit = resource.getrlimit(kind)
    if hard_limit != resource.RLIM_INFINITY:
        value = min(value, hard_limit)
    try:
        resource.setrlimit(kind, (value, value))
    except (ValueError, OSError):
        # macOS refuses to limit address space; `doctor` says so.
        if sys.platform == "linux":
            raise


def confine(paths: Mapping[str, Iterable[str]], seccomp_filter: bytes) -> None:
    """Restrict this process to `paths` and to the filter's system calls. Raises OSError if a step fails.

    `paths` lists what may be read, written and run, under the keys "read", "write" and "run".
    """
    _prctl("no_new_privs", _PR_SET_NO_NEW_PRIVS, 1)
    _apply_landlock(paths)
    _drop_capabilities()
    # This comes last, because the filter denies the system calls of the other steps.
    _apply_seccomp(seccomp_filter)


def _apply_landlock(paths: Mapping[str, Iterable[str]]) -> None:
    abi = landlock_abi()
    right_count = _RIGHT_COUNT_BY_ABI.get(abi, _RIGHT_COUNT_OF_LATER_ABIS)
    handled_rights = (1 << right_count) - 1
    handled_network = _TCP_BIND_AND_CONNECT if abi >= _ABI_WITH_TCP else 0
    scopes = _SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS if abi >= ABI_WITH_SCOPES else 0
    # struct landlock_ruleset_attr
    attributes = struct.pack("3Q", handled_rights, handled_network, scopes)
    ruleset = _syscall(_LANDLOCK_CREATE_RULESET, attributes, len(attributes), 0)
    _check("Landlock", ruleset)

    for access, granted_paths in paths.items():
        for path in granted_paths:
            _add_path_rule(ruleset, path, _RIGHTS_FOR_ACCESS[access] & handled_rights)
    _check("Landlock", _syscall(_LANDLOCK_RESTRICT_SELF, ruleset, 0))
    os.close(ruleset)


def _add_path_rule(ruleset: int, path: str, rights: int) -> None:
    """Grant rights to a path and to all that is beneath it. A path that cannot be opened is left out."""
    try:
        descriptor = os.open(path, os.O_PATH)
    except OSError:
        return
    if not stat.S_ISDIR(os.fstat(descriptor).st_mode):
        rights &= _FILE_RIGHTS
    # struct landlock_path_beneath_attr
    rule = struct.pack("=Qi", rights, descriptor)
    _check(f"Landlock rule for {path}", _syscall(_LANDLOCK_ADD_RULE, ruleset, _RULE_PATH_BENEATH, rule, 0))
    os.close(descriptor)


def _drop_capabilities() -> None:
    # With no_new_privs, empty sets cannot be refilled, even by root.
    header = ctypes.create_string_buffer(struct.pack("Ii", _CAPABILITY_VERSION_3, 0))
    empty_sets = bytes(struct.calcsize("6I"))
    _check("dropping capabilities", _libc.capset(header, empty_sets))


def _apply_seccomp(seccomp_filter: bytes) -> None:
    program = seccomp_filter.replace(struct.pack("I", PID_PLACEHOLDER), struct.pack("I", os.getpid()))
    # Only its address is passed on, so this variable must keep the buffer alive until the call returns.
    buffer = ctypes.create_string_buffer(program)
    # struct sock_fprog
    description = struct.pack("HP", len(program) // _BPF_INSTRUCTION_BYTES, ctypes.addressof(buffer))
    _prctl("seccomp", _PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, description)


def _syscall(*arguments: object) -> int:
    return int(_libc.syscall(*_as_c_arguments(arguments)))


def _prctl(step: str, *arguments: object) -> None:
    # The kernel wants the unused arguments to be zero.
    padding = [0] * (_PRCTL_ARGUMENT_COUNT - len(arguments))
    _check(step, _libc.prctl(*_as_c_arguments([*arguments, *padding])))


def _as_c_arguments(arguments: Iterable[object]) -> list[object]:
    # A variadic C function would read rubbish in the upper half of a plain int.
    return [ctypes.c_long(argument) if isinstance(argument, int) else argument for argument in arguments]


def _check(step: str, result: int) -> None:
    """Raise an OSError that names the step, if the C function that has just returned `result` failed."""
    if result < 0:
        error_number = ctypes.get_errno()
        raise OSError(error_number, f"{step}: {os.strerror(error_number)}")

"""Compiles the seccomp filter: the system calls that a worker may make. Any other fails with EPERM."""

import errno
import fcntl
import os
import socket
import tempfile
import termios
from typing import NamedTuple

from functionz.sandbox.worker.confine import PID_PLACEHOLDER

# Allowed with any arguments. The keys only group them for the reader.
_ALLOWED = {
    # Landlock decides which paths these may touch.
    "files": """read readv pread64 preadv preadv2 write writev pwrite64 pwritev pwritev2 lseek close
        close_range dup dup2 dup3 stat lstat fstat newfstatat statx statfs fstatfs access faccessat faccessat2
        readlink readlinkat getdents getdents64 getcwd chdir fchdir mkdir mkdirat rmdir unlink unlinkat rename
        renameat renameat2 link linkat ftruncate fsync fdatasync fadvise64 sendfile umask
        flock""",
    "memory": "brk mmap munmap mremap mprotect madvise msync",
    "threads": """futex set_robust_list set_tid_address rseq sched_yield sched_getaffinity getcpu exit
        exit_group""",
    "signals": """rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend rt_sigtimedwait
        sigaltstack restart_syscall alarm setitimer getitimer pause""",
    "time": "clock_gettime clock_getres clock_nanosleep nanosleep gettimeofday time times getrusage",
    "itself": "getpid gettid getppid getuid geteuid getgid getegid getrlimit uname sysinfo getrandom",
    "waiting": """poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait
        epoll_pwait2 eventfd2 pipe pipe2""",
    # Only sockets that are already connected exist: those from the host, and asyncio's own pair.
    "sockets": "recvfrom recvmsg getsockname getpeername getsockopt shutdown",
}
# Their arguments are out of the filter's sight. ENOSYS makes the C library fall back to the older call.
_REPORTED_ABSENT = "clone3 openat2"
# Not F_SETOWN, F_SETSIG or F_SETLEASE, by which a descriptor signals or stalls another process.
_FCNTL_COMMANDS = "F_DUPFD F_DUPFD_CLOEXEC F_GETFD F_SETFD F_GETFL F_SETFL F_GETLK F_SETLK F_SETLKW"
_IOCTL_REQUESTS = "FIONBIO FIONREAD FIOCLEX FIONCLEX TCGETS TIOCGWINSZ"

_ALLOWED_FOR_PROGRAMS = """execve fork vfork wait4 waitid arch_prctl getpgrp getpgid getsid getgroups getresuid
    getresgid copy_file_range splice timer_create timer_settime timer_delete creat"""
# Landlock cannot keep these to a folder, and `touch`, `cp -p` and `tar` fail without them. They succeed and do nothing.
_IGNORED_FOR_PROGRAMS = "chmod fchmod fchmodat chown fchown fchownat"
# `ls -l` is quiet about a file system that has no extended attributes, and not about one that refuses.
_UNSUPPORTED_FOR_PROGRAMS = """getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr setxattr lsetxattr
    fsetxattr"""

_CLONE_THREAD = 0x10000
_CLONE_NAMESPACES_OR_PARENT = 0x7E028080
_SOCKET_TYPE_MASK = 0xF
_INT_MASK = 0xFFFFFFFF
_POINTER_MASK = 2**64 - 1


class _Argument(NamedTuple):
    """A condition on a system call: its argument at `position`, under `mask`, must equal `value`."""

    position: int
    value: int
    mask: int = _INT_MASK


class _Filter:
    """A seccomp filter that is being built. A rule applies when all of its conditions hold."""

    def __init__(self) -> None:
        import pyseccomp

        self._seccomp = pyseccomp
        self._rules = pyseccomp.SyscallFilter(pyseccomp.ERRNO(errno.EPERM))

    def allow(self, names: str, *conditions: _Argument) -> None:
        """Let the system calls through. `names` are separated by white space."""
        self._add(self._seccomp.ALLOW, names, conditions)

    def fail(self, names: str, error_number: int) -> None:
        """Make the system calls fail with another error than EPERM."""
        self._add(self._seccomp.ERRNO(error_number), names, ())

    def ignore(self, names: str, *conditions: _Argument) -> None:
        """Make the system calls report success, and do nothing."""
        self._add(self._seccomp.ERRNO(0), names, conditions)

    def to_bpf(self) -> bytes:
        """Return the filter as the BPF program that the kernel takes."""
        # libseccomp writes only to a descriptor. Not `os.memfd_create`, which conda's Python lacks.
        with tempfile.TemporaryFile(buffering=0) as exported:
            self._rules.export_bpf(exported)
            exported.seek(0)
            return exported.read()

    def _add(self, action: int, names: str, conditions: tuple[_Argument, ...]) -> None:
        seccomp = self._seccomp
        comparisons = [
            seccomp.Arg(argument.position, seccomp.MASKED_EQ, argument.mask, argument.value)
            for argument in conditions
        ]
        for name in names.split():
            number = seccomp.resolve_syscall(seccomp.Arch.NATIVE, name)
            # Negative where the architecture lacks the call, or libseccomp is older than it.
            if number >= 0:
                self._rules.add_rule(action, number, *comparisons)


def compile_filter(*, allows_programs: bool, are_signals_scoped: bool) -> bytes:
    """Return the filter as BPF. Raises RuntimeError where libseccomp is not installed.

    `are_signals_scoped` says that Landlock already keeps a worker's signals within its own sandbox.
    """
    rules = _Filter()
    _add_basic_rules(rules)
    if allows_programs:
        _add_program_rules(rules)
    if allows_programs and are_signals_scoped:
        rules.allow("kill tgkill")
    else:
        rules.allow("kill tgkill", _Argument(position=0, value=PID_PLACEHOLDER))
    _add_descriptor_rules(rules)
    return rules.to_bpf()


def _add_basic_rules(rules: _Filter) -> None:
    for names in _ALLOWED.values():
        rules.allow(names)
    rules.fail(_REPORTED_ABSENT, errno.ENOSYS)
    # Threads, and not processes.
    rules.allow("clone", _Argument(position=0, mask=_CLONE_THREAD, value=_CLONE_THREAD))
    # Streams only: a datagram pair could still send to any socket file.
    rules.allow(
        "socketpair",
        _Argument(position=0, value=socket.AF_UNIX),
        _Argument(position=1, mask=_SOCKET_TYPE_MASK, value=socket.SOCK_STREAM),
    )
    # On process id 0, which is the caller itself.
    rules.allow("prlimit64", _Argument(position=0, value=0))
    # Without an address. With one, TCP Fast Open would connect a closed socket to anywhere.
    rules.allow("sendto", _Argument(position=4, mask=_POINTER_MASK, value=0))


def _add_program_rules(rules: _Filter) -> None:
    """Add what the grant `subprocess` needs."""
    rules.allow(_ALLOWED_FOR_PROGRAMS)
    rules.ignore(_IGNORED_FOR_PROGRAMS)
    rules.fail(_UNSUPPORTED_FOR_PROGRAMS, errno.ENOTSUP)
    # On an open file only. By path, `touch` would report success for a file that it could not make.
    rules.ignore("utimensat", _Argument(position=1, mask=_POINTER_MASK, value=0))
    rules.allow("clone", _Argument(position=0, mask=_CLONE_NAMESPACES_OR_PARENT, value=0))


def _add_descriptor_rules(rules: _Filter) -> None:
    """Allow opening files and controlling descriptors, apart from the unsafe ways to do so."""
    # Before ABI 3, Landlock lets O_RDONLY | O_TRUNC empty a file that may only be read.
    for name, flags_position in (("open", 1), ("openat", 2)):
        rules.allow(name, _Argument(flags_position, mask=os.O_TRUNC, value=0))
        rules.allow(name, _Argument(flags_position, mask=os.O_ACCMODE, value=os.O_WRONLY))
        rules.allow(name, _Argument(flags_position, mask=os.O_ACCMODE, value=os.O_RDWR))
    for command in _FCNTL_COMMANDS.split():
        rules.allow("fcntl", _Argument(position=1, value=getattr(fcntl, command)))
    for request in _IOCTL_REQUESTS.split():
        rules.allow("ioctl", _Argument(position=1, value=getattr(termios, request)))

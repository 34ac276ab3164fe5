"""The seccomp allow list. Any other system call fails with EPERM."""

import errno
import fcntl
import os
import socket
import tempfile
import termios

from functionz.sandbox.worker.confine import PID_PLACEHOLDER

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
_ABSENT = ("clone3", "openat2")
_CLONE_THREAD = 0x10000
_CLONE_NAMESPACES_OR_PARENT = 0x7E028080
_FOR_PROGRAMS = """execve fork vfork wait4 waitid arch_prctl getpgrp getpgid getsid getgroups getresuid
    getresgid copy_file_range splice timer_create timer_settime timer_delete creat"""
# Landlock cannot keep these to a folder, and `touch`, `cp -p` and `tar` fail without them. They succeed and do nothing.
_IGNORED_FOR_PROGRAMS = "chmod fchmod fchmodat chown fchown fchownat"
# `ls -l` is quiet about a file system that has none, and not about one that refuses.
_ATTRIBUTES = "getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr setxattr lsetxattr fsetxattr"
_SOCKET_TYPE_MASK = 0xF
_INT_MASK = 0xFFFFFFFF


def compile_filter(programs: bool, signals_are_scoped: bool) -> bytes:
    """The filter as BPF. Raises RuntimeError where libseccomp is not installed."""
    import pyseccomp as seccomp

    rules = seccomp.SyscallFilter(seccomp.ERRNO(errno.EPERM))

    def allow(name: str, *conditions: tuple[int, int, int], action: int = seccomp.ALLOW) -> None:
        """Each condition is an argument's position, a mask, and what the masked argument must equal."""
        number = seccomp.resolve_syscall(seccomp.Arch.NATIVE, name)
        # Negative where the architecture lacks the call, or libseccomp is older than it.
        if number >= 0:
            rules.add_rule(
                action, number, *(seccomp.Arg(i, seccomp.MASKED_EQ, m, v) for i, m, v in conditions)
            )

    for name in " ".join(_ALLOWED.values()).split():
        allow(name)
    for name in _ABSENT:
        allow(name, action=seccomp.ERRNO(errno.ENOSYS))
    allow("clone", (0, _CLONE_THREAD, _CLONE_THREAD))
    # A datagram pair could still send to any socket file.
    allow("socketpair", (0, _INT_MASK, socket.AF_UNIX), (1, _SOCKET_TYPE_MASK, socket.SOCK_STREAM))
    allow("prlimit64", (0, _INT_MASK, 0))
    # With an address, TCP Fast Open would connect a closed socket to anywhere.
    allow("sendto", (4, 2**64 - 1, 0))
    if programs:
        for name in _FOR_PROGRAMS.split():
            allow(name)
        for names, code in ((_IGNORED_FOR_PROGRAMS, 0), (_ATTRIBUTES, errno.ENOTSUP)):
            for name in names.split():
                allow(name, action=seccomp.ERRNO(code))
        # On an open file only. By path, `touch` would report success for a file that it could not make.
        allow("utimensat", (1, 2**64 - 1, 0), action=seccomp.ERRNO(0))
        allow("clone", (0, _CLONE_NAMESPACES_OR_PARENT, 0))
    for name in ("kill", "tgkill"):
        allow(name, *([] if programs and signals_are_scoped else [(0, _INT_MASK, PID_PLACEHOLDER)]))
    # Before ABI 3, Landlock lets O_RDONLY | O_TRUNC empty a file that may only be read.
    for name, position in (("open", 1), ("openat", 2)):
        allow(name, (position, os.O_TRUNC, 0))
        allow(name, (position, os.O_ACCMODE, os.O_WRONLY))
        allow(name, (position, os.O_ACCMODE, os.O_RDWR))
    # Not F_SETOWN, F_SETSIG or F_SETLEASE, by which a descriptor signals or stalls another process.
    for command in ("DUPFD", "DUPFD_CLOEXEC", "GETFD", "SETFD", "GETFL", "SETFL", "GETLK", "SETLK", "SETLKW"):
        allow("fcntl", (1, _INT_MASK, getattr(fcntl, f"F_{command}")))
    for request in ("FIONBIO", "FIONREAD", "FIOCLEX", "FIONCLEX", "TCGETS", "TIOCGWINSZ"):
        allow("ioctl", (1, _INT_MASK, getattr(termios, request)))

    # libseccomp writes only to a descriptor. Not `os.memfd_create`, which conda's Python lacks.
    with tempfile.TemporaryFile(buffering=0) as exported:
        rules.export_bpf(exported)
        exported.seek(0)
        return exported.read()

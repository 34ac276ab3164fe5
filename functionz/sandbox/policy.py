"""Says which paths workers may read and run, and whether this kernel can hold them to that."""

import functools
import os
import site
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

from functionz.errors import Unavailable

# Shared libraries, certificates, time zones and the like, which every worker may read.
_SYSTEM_PATHS = (
    "/lib",
    "/lib64",
    "/usr/lib",
    "/usr/lib64",
    "/usr/local/lib",
    "/etc/ld.so.cache",
    "/etc/localtime",
    "/etc/mime.types",
    "/etc/ssl/certs",
    "/etc/pki/tls/certs",
    "/etc/pki/ca-trust/extracted",
    "/usr/share/ca-certificates",
    "/usr/local/share/ca-certificates",
    "/usr/share/zoneinfo",
    "/dev/urandom",
    "/dev/zero",
)
# Programs, with the loaders and data that they need.
_PROGRAM_PATHS = (
    "/bin",
    "/usr/bin",
    "/usr/local/bin",
    "/usr/libexec",
    "/usr/share",
    "/lib",
    "/lib64",
    "/usr/lib",
)


@dataclass(frozen=True, slots=True)
class Confinement:
    """What this kernel offers for confining workers."""

    landlock_abi: int = 0
    problem: str | None = None
    """Why workers cannot be confined, or None if they can."""

    @property
    def label(self) -> str:
        """The name under which executions record this confinement."""
        if self.problem:
            return "none"
        return f"landlock-{self.landlock_abi}+seccomp"


@functools.cache
def confinement() -> Confinement:
    """Return what this kernel offers. It is found out once for each process."""
    if sys.platform != "linux":
        return Confinement(problem=f"{sys.platform} has neither Landlock nor seccomp")
    from functionz.sandbox.worker.confine import landlock_abi

    abi = landlock_abi()
    if not abi:
        return Confinement(
            problem="Landlock is off, or blocked by a container's profile; it needs Linux 5.13"
        )
    try:
        seccomp_filter(abi, programs=False)
    except (RuntimeError, OSError) as error:
        return Confinement(abi, problem=f"seccomp cannot be set up ({error}); install libseccomp2")
    return Confinement(abi)


@functools.cache
def seccomp_filter(landlock_abi: int, *, programs: bool) -> str:
    """Return the compiled seccomp filter in hexadecimal. With `programs`, it lets a worker start programs."""
    from functionz.sandbox.syscalls import compile_filter
    from functionz.sandbox.worker.confine import ABI_WITH_SCOPES

    are_signals_scoped = landlock_abi >= ABI_WITH_SCOPES
    return compile_filter(allows_programs=programs, are_signals_scoped=are_signals_scoped).hex()


def readable_paths() -> list[str]:
    """Return the paths that every worker may read.

    They are never taken from `sys.path`: an editable install puts a project's root, and its .env, there.
    """
    # Where this build of Python looks for time zones. conda's has a folder of its own.
    time_zone_path = sysconfig.get_config_var("TZPATH") or ""
    time_zone_folders = [folder for folder in time_zone_path.split(os.pathsep) if folder]
    return _without_duplicates([*map(str, _python_folders()), *time_zone_folders, *_SYSTEM_PATHS])


def program_paths() -> list[str]:
    """Return the paths that the grant `subprocess` lets a function run: this Python, and the system's programs."""
    python = Path(sys.executable)
    python_paths = (python.parent, python.parents[1] / "pyvenv.cfg", python.resolve())
    return [*map(str, python_paths), *_PROGRAM_PATHS]


@functools.cache
def module_paths() -> list[str]:
    """Return a worker's `sys.path`, which is the part of the host's that a worker may read."""
    entries = [Path(entry).resolve() for entry in sys.path if entry]
    readable = []
    for entry in entries:
        if any(entry.is_relative_to(folder) for folder in _python_folders()):
            readable.append(str(entry))
    return _without_duplicates(readable)


@functools.cache
def standard_module_paths() -> list[str]:
    """Return the part of `module_paths` that is the standard library."""
    return [
        entry for entry in module_paths() if not {"site-packages", "dist-packages"} & set(Path(entry).parts)
    ]


def trusted_certificates(configured: Path | None) -> str | None:
    """Return the file of CA certificates for functions: the configured one, else the host's, else the system's."""
    import ssl

    bundle = configured or os.environ.get("REQUESTS_CA_BUNDLE") or ssl.get_default_verify_paths().cafile
    if not bundle:
        return None
    return os.path.abspath(bundle)


def check_private(path: Path) -> None:
    """Raise Unavailable if functions could read `path`, in which a library is to keep its data."""
    for readable in readable_paths():
        if path.resolve().is_relative_to(os.path.realpath(readable)):
            raise Unavailable(
                f"{path} is inside {readable}, which functions can read. Keep the library elsewhere."
            )


@functools.cache
def _python_folders() -> list[Path]:
    """Return the folders of the standard library and of the installed packages."""
    standard_library = Path(sysconfig.get_path("stdlib"))
    # The interpreter's whole lib folder, since conda and pyenv keep libssl and its like there.
    folders = [standard_library.parent, standard_library]
    folders.extend(map(Path, site.getsitepackages()))
    if site.ENABLE_USER_SITE:
        folders.append(Path(site.getusersitepackages()))
    return [folder.resolve() for folder in folders]


def _without_duplicates(paths: list[str]) -> list[str]:
    return list(dict.fromkeys(paths))

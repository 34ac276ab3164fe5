"""What workers may read, and whether this kernel can hold them to it."""

import functools
import os
import site
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

from functionz.errors import Unavailable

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


@dataclass(frozen=True, slots=True)
class Confinement:
    """What the kernel offers. `problem` says why it cannot confine, where it cannot."""

    landlock_abi: int = 0
    problem: str | None = None

    @property
    def label(self) -> str:
        return "none" if self.problem else f"landlock-{self.landlock_abi}+seccomp"


@functools.cache
def confinement() -> Confinement:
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
    from functionz.sandbox.syscalls import compile_filter

    return compile_filter(programs, signals_are_scoped=landlock_abi >= 6).hex()


def site_folders() -> list[str]:
    return [*site.getsitepackages(), *([site.getusersitepackages()] if site.ENABLE_USER_SITE else [])]


@functools.cache
def _python_folders() -> list[Path]:
    # The interpreter's whole lib folder, since conda and pyenv keep libssl and its like there.
    standard = Path(sysconfig.get_path("stdlib"))
    return [folder.resolve() for folder in (standard.parent, standard, *map(Path, site_folders()))]


def readable_paths() -> list[str]:
    """Never taken from `sys.path`: an editable install puts a project's root, and its .env, there."""
    # Where this build of Python looks for time zones. conda's has a folder of its own.
    time_zones = (sysconfig.get_config_var("TZPATH") or "").split(os.pathsep)
    return list(dict.fromkeys([*map(str, _python_folders()), *filter(None, time_zones), *_SYSTEM_PATHS]))


def program_paths() -> list[str]:
    """What the grant `subprocess` lets a function run, with the loaders and data that programs need."""
    python = Path(sys.executable)
    own = (python.parent, python.parents[1] / "pyvenv.cfg", python.resolve())
    system = (
        "/bin",
        "/usr/bin",
        "/usr/local/bin",
        "/usr/libexec",
        "/usr/share",
        "/lib",
        "/lib64",
        "/usr/lib",
    )
    return [*map(str, own), *system]


def trusted_certificates(configured: Path | None) -> str | None:
    """The file of CA certificates for functions: the configured one, else the host's, else the system's."""
    import ssl

    found = configured or os.environ.get("REQUESTS_CA_BUNDLE") or ssl.get_default_verify_paths().cafile
    return os.path.abspath(found) if found else None


@functools.cache
def module_paths() -> list[str]:
    """The worker's `sys.path`: the part of the host's that a worker may read."""
    entries = (Path(entry).resolve() for entry in sys.path if entry)
    inside = (path for path in entries if any(path.is_relative_to(root) for root in _python_folders()))
    return list(dict.fromkeys(map(str, inside)))


def check_private(path: Path) -> None:
    """Refuse to keep a library's data where functions could read it."""
    for readable in readable_paths():
        if path.resolve().is_relative_to(os.path.realpath(readable)):
            raise Unavailable(
                f"{path} is inside {readable}, which functions can read. Keep the library elsewhere."
            )

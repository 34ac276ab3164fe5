"""Turns what a function raised into the failure that the host records."""

import errno
import linecache
import socket
import traceback

from functionz.errors import ExecutionError, FunctionzError, LimitExceeded, MissingImport
from functionz.spec.values import Json, shorten

FILE_PREFIX = "<function "
_MESSAGE_CHARS = 2000
_TRACEBACK_CHARS = 8000


def register_source(label: str, source: str) -> str:
    """A file name under which tracebacks find the stored lines."""
    filename = f"{FILE_PREFIX}{label}>"
    linecache.cache[filename] = (len(source), None, [f"{line}\n" for line in source.split("\n")], filename)
    return filename


def summary(error: BaseException) -> str:
    try:
        said = str(error)
    except Exception:
        said = ""
    return shorten(f"{type(error).__name__}: {said}" if said else type(error).__name__, _MESSAGE_CHARS)


def describe(error: BaseException, confined: bool) -> Json:
    if isinstance(error, MemoryError):
        return {
            "code": LimitExceeded.code,
            "message": "MemoryError: it went past its memory limit (option memory_mb)",
        }
    code, message = ExecutionError.code, summary(error)
    if isinstance(error, ExecutionError):
        code, message = error.code, shorten(str(error), _MESSAGE_CHARS)
    elif isinstance(error, FunctionzError):
        pass
    elif isinstance(error, ModuleNotFoundError):
        code, message = MissingImport.code, f"{message}. Nothing is installed at run time"
    elif confined and _looks_denied(error):
        message += (
            " (the sandbox allows no network, no other programs, and no files outside the scratch folder)"
        )
    return {"code": code, "message": message, "traceback": _traceback(error)}


def _looks_denied(error: BaseException) -> bool:
    cause: BaseException | None = error
    # Libraries wrap the system's error in a few layers of their own.
    for _ in range(8):
        if isinstance(cause, socket.gaierror) or getattr(cause, "errno", None) in (errno.EPERM, errno.EACCES):
            return True
        cause = cause and (cause.__cause__ or cause.__context__)
    return False


def _traceback(error: BaseException) -> str:
    report = traceback.TracebackException.from_exception(error, lookup_lines=False)
    ours = __file__.removesuffix("sandbox/worker/failures.py")
    frames = [frame for frame in report.stack if not frame.filename.startswith(ours)]
    first = next((i for i, frame in enumerate(frames) if frame.filename.startswith(FILE_PREFIX)), 0)
    report.stack = traceback.StackSummary.from_list(frames[first:])
    return "".join(report.format())[-_TRACEBACK_CHARS:]

"""Turns what a function raised into the failure that the host records."""

import linecache
import socket
import traceback

from functionz import limits
from functionz.errors import ExecutionError, LimitExceeded, MissingImport
from functionz.sandbox.worker.builtin_errors import STANDS_FOR
from functionz.values.json_form import Json

FILE_PREFIX = "<function "


def register_source(label: str, source: str) -> str:
    """A file name under which tracebacks find the stored lines."""
    filename = f"{FILE_PREFIX}{label}>"
    linecache.cache[filename] = (len(source), None, [f"{line}\n" for line in source.split("\n")], filename)
    return filename


def summary(error: BaseException) -> str:
    """The exception's class and its whole message."""
    try:
        said = str(error)
    except Exception:
        said = ""
    return f"{type(error).__name__}: {said}" if said else type(error).__name__


def describe(error: BaseException, confined: bool) -> Json:
    if isinstance(error, MemoryError):
        return {
            "code": LimitExceeded.code,
            "message": "MemoryError: it went past its memory limit (option memory_mb)",
        }
    error = vars(error).get(STANDS_FOR, error)
    failure = {"code": ExecutionError.code, "message": summary(error), "traceback": _traceback(error)}
    causes = _causes(error)
    absent = next((cause.name for cause in causes if isinstance(cause, ModuleNotFoundError)), None)
    if isinstance(error, ExecutionError):
        failure |= {"code": error.code, "message": str(error)}
    elif isinstance(error, ImportError) and absent:
        failure |= {"code": MissingImport.code, "message": absent.partition(".")[0]}
    elif confined and any(map(_looks_denied, causes)) and "network grant" not in failure["message"]:
        failure["message"] += " (the sandbox allows no network, programs or outside files without a grant)"
    failure["message"] = failure["message"][: limits.REPORTED_FAILURE_CHARS]
    return failure


def _causes(error: BaseException) -> list[BaseException]:
    """Libraries wrap the system's error in a few layers of their own."""
    causes = [error]
    while len(causes) < 8 and (cause := causes[-1].__cause__ or causes[-1].__context__):
        causes.append(cause)
    return causes


def _looks_denied(error: BaseException) -> bool:
    return isinstance(error, socket.gaierror | PermissionError)


def _traceback(error: BaseException) -> str:
    report = traceback.TracebackException.from_exception(error, lookup_lines=False)
    ours = __file__.removesuffix("sandbox/worker/failures.py")
    frames = [frame for frame in report.stack if not frame.filename.startswith(ours)]
    first = next((i for i, frame in enumerate(frames) if frame.filename.startswith(FILE_PREFIX)), 0)
    report.stack = traceback.StackSummary.from_list(frames[first:])
    return "".join(report.format())[-limits.REPORTED_FAILURE_CHARS :]

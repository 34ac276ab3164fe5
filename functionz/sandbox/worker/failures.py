"""Turns what a function raised into the failure that the host records."""

import linecache
import socket
import traceback

from functionz import limits
from functionz.errors import ExecutionError, LimitExceeded, MissingImport
from functionz.sandbox.worker.arguments import Unfit
from functionz.sandbox.worker.builtin_errors import ORIGINAL_ERROR

_STORED_FILE_PREFIX = "<function "
_PACKAGE_FOLDER = __file__.removesuffix("sandbox/worker/failures.py")
_MAX_CAUSES = 8
_DENIAL_HINT = " (the sandbox allows no network, programs or outside files without a grant)"


def register_source(label: str, source: str) -> str:
    """Let tracebacks show the lines of stored source, and return the file name to compile it under."""
    filename = f"{_STORED_FILE_PREFIX}{label}>"
    lines = [f"{line}\n" for line in source.split("\n")]
    linecache.cache[filename] = (len(source), None, lines, filename)
    return filename


def summary(error: BaseException) -> str:
    """Return the exception's class name and its whole message."""
    try:
        message = str(error)
    except Exception:
        message = ""
    if not message:
        return type(error).__name__
    return f"{type(error).__name__}: {message}"


def describe(error: BaseException, is_confined: bool) -> dict[str, str]:
    """Return the `error` field of a worker's answer: a code, a message, and usually a traceback."""
    if isinstance(error, MemoryError):
        return {
            "code": LimitExceeded.code,
            "message": "MemoryError: it went past its memory limit (option memory_mb)",
        }
    if isinstance(error, Unfit):
        return {"code": error.code, "message": str(error)[: limits.REPORTED_FAILURE_CHARS]}
    error = vars(error).get(ORIGINAL_ERROR, error)
    code = ExecutionError.code
    message = summary(error)
    traceback_text = _format_traceback(error)
    causes = _with_causes(error)
    missing_module = _missing_module(causes)

    if isinstance(error, ExecutionError):
        code = error.code
        message = str(error)
    elif isinstance(error, ImportError) and missing_module:
        # The host makes a sentence of the top-level module's name.
        code = MissingImport.code
        message = missing_module.partition(".")[0]
    elif is_confined and any(map(_looks_denied, causes)) and "network grant" not in message:
        message += _DENIAL_HINT
    return {"code": code, "message": message[: limits.REPORTED_FAILURE_CHARS], "traceback": traceback_text}


def _with_causes(error: BaseException) -> list[BaseException]:
    """Return the error and those behind it. Libraries wrap the system's error in a few layers of their own."""
    chain = [error]
    while len(chain) < _MAX_CAUSES:
        cause = error.__cause__ or error.__context__
        if not cause:
            break
        chain.append(cause)
        error = cause
    return chain


def _missing_module(causes: list[BaseException]) -> str | None:
    for cause in causes:
        if isinstance(cause, ModuleNotFoundError):
            return cause.name
    return None


def _looks_denied(error: BaseException) -> bool:
    return isinstance(error, socket.gaierror | PermissionError)


def _format_traceback(error: BaseException) -> str:
    """Return the end of the traceback, from the first frame of stored code on and without functionz's frames."""
    report = traceback.TracebackException.from_exception(error, lookup_lines=False)
    frames = [frame for frame in report.stack if not frame.filename.startswith(_PACKAGE_FOLDER)]
    for position, frame in enumerate(frames):
        if frame.filename.startswith(_STORED_FILE_PREFIX):
            frames = frames[position:]
            break
    report.stack = traceback.StackSummary.from_list(frames)
    text = "".join(report.format())
    return text[-limits.REPORTED_FAILURE_CHARS :]

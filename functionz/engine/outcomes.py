"""Masks what a run gave back, for its record and for the function that called it.

A run holds the secrets that it was granted, and those of the functions that called it, which may have passed
them on. These are masked and no others: masking any other would tell a caller when it had guessed that one.
"""

from collections.abc import Mapping

from functionz import limits
from functionz.errors import ExecutionError
from functionz.sandbox.pool import Outcome
from functionz.spec.masking import Masker
from functionz.spec.values import shorten
from functionz.store.executions import Execution, File


def record_outcome(record: Execution, outcome: Outcome, masker: Masker) -> dict[str, bytes]:
    """Put the masked result, output and file names in the record. Returns the masked files."""
    record.result = masker.value(outcome.result)
    if outcome.output_cut:
        record.output = masker.head(outcome.output)
    else:
        record.output = masker.text(outcome.output)
    files = masked_files(outcome.files, masker)
    record.files = [File(name, len(data)) for name, data in files.items()]
    return files


def masked_files(files: Mapping[str, bytes], masker: Masker) -> dict[str, bytes]:
    return {masker.text(name): masker.data(data) for name, data in files.items()}


def masked_failure(error: ExecutionError, label: str, masker: Masker) -> ExecutionError:
    """The error of the version `label`, with its message and traceback masked and then shortened."""
    message = str(error)
    if len(message) >= limits.REPORTED_FAILURE_CHARS:
        message = masker.head(message)
    else:
        message = masker.text(message)
    error.args = (f"{label} failed: {shorten(message, limits.ERROR_CHARS)}",)

    if error.traceback:
        if len(error.traceback) >= limits.REPORTED_FAILURE_CHARS:
            traceback = masker.tail(error.traceback)
        else:
            traceback = masker.text(error.traceback)
        error.traceback = traceback[-limits.TRACEBACK_CHARS :]
    return error

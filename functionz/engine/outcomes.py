"""Masks what a run gave back, for its record and for the function that called it.

A run holds the secrets that it was granted, and those of the functions that called it, which may have passed
them on. These are masked and no others: masking any other would tell a caller when it had guessed that one.
"""

from collections.abc import Mapping

from functionz import limits
from functionz.errors import FunctionzError, InvalidArguments
from functionz.records.executions import Execution, File
from functionz.sandbox.answers import Outcome
from functionz.values.display import shorten
from functionz.values.masks import Masker


def record_outcome(record: Execution, outcome: Outcome, masker: Masker) -> dict[str, bytes]:
    """Put the masked result, output and file names in the record. Return the masked files."""
    record.result = masker.value(outcome.result)
    if outcome.output_cut:
        record.output = masker.head(outcome.output)
    else:
        record.output = masker.text(outcome.output)
    if not outcome.files:
        return {}
    files = masked_files(outcome.files, masker)
    record.files = [File(name, len(data)) for name, data in files.items()]
    return files


def masked_files(files: Mapping[str, bytes], masker: Masker) -> dict[str, bytes]:
    """Return the files with their names and contents masked."""
    return {masker.text(name): masker.data(data) for name, data in files.items()}


def mask_error(error: FunctionzError, masker: Masker) -> None:
    """Mask an error's message and traceback in place, because this very error is about to be raised."""
    error.args = (masker.text(str(error)),)
    if error.traceback:
        error.traceback = masker.text(error.traceback)


def masked_failure(error: FunctionzError, label: str, masker: Masker) -> FunctionzError:
    """Return the error that the version `label` raised, with its text first masked and then shortened."""
    message = str(error)
    if len(message) >= limits.REPORTED_FAILURE_CHARS:
        message = masker.head(message)
    else:
        message = masker.text(message)
    opening = f"Wrong arguments for {label}" if isinstance(error, InvalidArguments) else f"{label} failed"
    error.args = (f"{opening}: {shorten(message, limits.ERROR_CHARS)}",)
    if error.traceback:
        if len(error.traceback) >= limits.REPORTED_FAILURE_CHARS:
            traceback = masker.tail(error.traceback)
        else:
            traceback = masker.text(error.traceback)
        error.traceback = traceback[-limits.TRACEBACK_CHARS :]
    return error

"""The exchange with a worker that makes up one call: its files, its arguments, what it asks for, and its answer."""

import socket
import time
from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress

from functionz import limits
from functionz.errors import Crashed, LimitExceeded, Unavailable
from functionz.sandbox.answers import OUT_OF_PROTOCOL, Inputs, call_message, result_of_row
from functionz.sandbox.process import Deadline, Worker
from functionz.values.json_form import Document, Json, dumps

# The results of a batch gather for this long. Waking the host for each would cost more than a quick row does.
_ROWS_PAUSE_SECONDS = 0.001

Serve = Callable[[Document], tuple[Json, socket.socket | None]]
"""Answers what a running function asks of the host, perhaps with a connection to pass to it."""


def write_input_files(worker: Worker, files: Mapping[str, bytes]) -> None:
    """Put a call's files into the worker's working folder. Raises Unavailable if they cannot be written."""
    try:
        for name, data in files.items():
            (worker.working_folder / name).write_bytes(data)
    except OSError as error:
        raise Unavailable(f"A file cannot be written to the scratch folder: {error.strerror}.") from error


def read_last_output(worker: Worker) -> None:
    """Collect what a worker printed before it was stopped, as far as that can be done."""
    with suppress(LimitExceeded, OSError):
        worker.read_output()


def make_call(worker: Worker, inputs: Inputs, deadline: Deadline, serve: Serve) -> Document:
    """Send the arguments, serve whatever the function asks of the host, and return the worker's final answer."""
    worker.send(call_message(inputs), deadline)
    rows_left = len(inputs.later_rows)
    most_bytes = worker.received_bytes + limits.BLOCK_BYTES
    while True:
        message = worker.receive(deadline)
        # Only a final answer says whether the worker can be used again.
        if "reusable" in message:
            return message
        if "result" in message and inputs.on_result:
            if not rows_left or worker.received_bytes > most_bytes:
                raise Crashed(OUT_OF_PROTOCOL)
            rows_left -= 1
            inputs.on_result(result_of_row(message))
            if worker.is_quiet:
                time.sleep(_ROWS_PAUSE_SECONDS)
            continue
        reply, connection = serve(message)
        with connection or nullcontext():
            worker.send(dumps(reply), deadline, connection)

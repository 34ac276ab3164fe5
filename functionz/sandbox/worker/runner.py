"""The worker's loop: take a call, run it, answer. It starts once the process is confined."""

import _thread
import io
import os
import socket
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from functionz import limits
from functionz.errors import FunctionzError, InvalidResult, LimitExceeded
from functionz.sandbox.worker import failures, wire
from functionz.sandbox.worker.linked import Recorder
from functionz.sandbox.worker.program import Program
from functionz.spec.restore import NOT_RESTORABLE, restore
from functionz.spec.values import Json, NoJsonForm, dumps, to_json


def serve(channel: socket.socket, scratch: str, confined: bool) -> None:
    # By line, so that what was printed before a timeout or a crash reaches the record.
    stream = io.TextIOWrapper(
        io.FileIO(1, "w", closefd=False), "utf-8", "backslashreplace", line_buffering=True
    )
    host = _Host(channel)
    vars(sys.modules["functionz"])["call"] = host.call
    if confined:
        _ignore_metadata_changes()
    program = None
    while True:
        order = wire.receive(channel)
        if "units" in order:
            program = Program(order["units"], host.ask)
            continue
        assert program is not None
        sys.stdout = sys.stderr = stream
        recorder = Recorder()
        try:
            outcome = f'"result":{_result(program.call(order["arguments"], recorder))}'
        except BaseException as error:
            outcome = f'"error":{dumps(failures.describe(error, confined))}'
        with suppress(ValueError):
            stream.flush()
        # Whatever would be left over for the next call makes this worker's last.
        reusable = not (_thread._count() or os.listdir(scratch) or stream.closed)
        os.chdir(scratch)
        host.finish(f'{{{outcome},"reusable":{dumps(reusable)},"linked":{_linked(recorder)}}}')


def _result(value: object) -> str:
    try:
        text = dumps(to_json(value))
    except NoJsonForm as error:
        raise InvalidResult(f"its result cannot be returned: {error}") from None
    if len(text) > limits.RESULT_BYTES:
        raise LimitExceeded(f"its result is larger than {limits.RESULT_BYTES // limits.MIB} MiB as JSON")
    return text


def _linked(recorder: Recorder) -> str:
    report = recorder.report()
    text = dumps(report)
    return text if len(text) <= limits.RESULT_BYTES else dumps({**report, "calls": []})


def _ignore_metadata_changes() -> None:
    """The filter denies these, since Landlock cannot limit them to a folder. `shutil.copy` calls them."""

    def ignore(*args: Any, **kwargs: Any) -> None:
        return None

    vars(os).update(dict.fromkeys(("chmod", "fchmod", "utime", "setxattr"), ignore))
    vars(os)["listxattr"] = lambda *args, **kwargs: []


class _Host:
    """Calls that go back through the host, one at a time."""

    def __init__(self, channel: socket.socket):
        self._channel = channel
        self._lock = _thread.allocate_lock()

    def call(self, name: str, arguments: Mapping[str, Any] | None = None) -> Any:
        return self.ask({"dynamic": to_json(name), "arguments": to_json(arguments)})

    def ask(self, message: Json) -> Any:
        with self._lock:
            wire.send(self._channel, message)
            reply = wire.receive(self._channel)
        if "error" in reply:
            raise FunctionzError.for_code(reply["code"])(reply["error"], execution_id=reply["execution_id"])
        try:
            return restore(reply["result"], reply["schema"], {})
        except NOT_RESTORABLE:
            # The callee's annotation was not true of what it returned.
            return reply["result"]

    def finish(self, answer: str) -> None:
        with self._lock:
            self._channel.sendall(wire.frame(answer))

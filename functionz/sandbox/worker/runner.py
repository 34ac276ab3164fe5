"""The worker's loop: take a call, run it, answer. It starts once the process is confined."""

import _thread
import io
import os
import socket
import sys
from contextlib import suppress
from types import ModuleType
from typing import Any

from functionz import limits
from functionz.errors import InvalidResult, LimitExceeded
from functionz.sandbox.worker import failures, sockets, wire
from functionz.sandbox.worker.host import Host
from functionz.sandbox.worker.linked import Recorder
from functionz.sandbox.worker.program import Program
from functionz.sandbox.worker.script import Script
from functionz.values.json_form import NoJsonForm, dumps, to_json


def serve(
    channel: socket.socket, folders: list[str], extensions: list[ModuleType], confined: bool, network: bool
) -> None:
    # By line, so that what was printed before a timeout or a crash reaches the record.
    stream = io.TextIOWrapper(
        io.FileIO(1, "w", closefd=False), "utf-8", "backslashreplace", line_buffering=True
    )
    host = Host(channel)
    vars(sys.modules["functionz"]).update(
        call=host.call, secret=host.secret, ask=host.ask, _step=Script(host).step
    )
    for extension in extensions:
        extension.install(host)
    if network:
        sockets.install(host.connect)
    if confined:
        _ignore_metadata_changes()
    program = None
    while True:
        order = wire.receive(channel)
        if "units" in order:
            program = Program(order["units"], host)
            continue
        assert program is not None
        sys.stdout = sys.stderr = stream
        recorder, host.secrets = Recorder(), order["secrets"]
        try:
            outcome = f'"result":{_result(program.call(order["arguments"], recorder), folders[0])}'
        except BaseException as error:
            outcome = f'"error":{dumps(failures.describe(error, confined))}'
        with suppress(ValueError):
            stream.flush()
        # Whatever would be left over for the next call makes this worker's last.
        reusable = not (_thread._count() or any(map(os.listdir, folders)) or stream.closed)
        os.chdir(folders[0])
        host.finish(f'{{{outcome},"reusable":{dumps(reusable)},"linked":{_linked(recorder)}}}')


def _result(value: object, folder: str) -> str:
    try:
        text = dumps(to_json(value))
    except NoJsonForm as error:
        raise InvalidResult(f"its result cannot be returned: {error}") from None
    if len(text) > limits.RESULT_BYTES:
        raise LimitExceeded(f"its result is larger than {limits.RESULT_BYTES // limits.MIB} MiB as JSON")
    # The working folder is about to go. What is left of a path within it is the name of the file handed back.
    return text.replace(dumps(folder + "/")[:-1], '"')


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

"""Runs one call inside WebAssembly, with the same code that any worker uses."""

import asyncio
import base64
import os
import sys
import tempfile
import time
from typing import Any, NoReturn

from functionz import limits
from functionz.errors import ExecutionError, LimitExceeded
from functionz.sandbox.worker import calls
from functionz.sandbox.worker.loader import LoadedProgram
from functionz.sandbox.worker.scratch import too_many_files
from functionz.values.json_form import Document, dumps

# pyeryx keeps the files under /data in memory.
_WORKING_FOLDER = "/data/work"
_TEMPORARY_FOLDER = "/data/tmp"
_ZONES = "/zoneinfo"


class _NoHost:
    """Stands in for the host, which a guest cannot reach."""

    def __init__(self) -> None:
        self.secrets: dict[str, str] = {}

    def refuse(self, *arguments: object) -> NoReturn:
        """Raise, for whatever the function has asked of the host."""
        raise ExecutionError("a draft on WebAssembly cannot call through the host")

    result_of = refuse


class _Loop(asyncio.BaseEventLoop):
    """An event loop that only keeps time. The usual one needs sockets."""

    def __init__(self) -> None:
        super().__init__()
        self._selector = self

    def select(self, seconds: float | None) -> list[object]:
        """Wait for the next timer, since nothing else can happen."""
        time.sleep(1 if seconds is None else seconds)
        return []

    def _process_events(self, events: list[object]) -> None:
        pass

    def _write_to_self(self) -> None:
        pass


def run(message: Document) -> str:
    """Make the call that the message describes, and return the answer as JSON text, with the files that it left."""
    host: Any = _NoHost()
    vars(sys.modules["functionz"]).update(call=host.refuse, secret=host.refuse, ask=host.refuse)
    os.environ["PYTHONTZPATH"] = _ZONES
    # pyeryx runs this within a loop of its own, and the function may start one.
    own_loop = asyncio.get_running_loop()
    asyncio._set_running_loop(None)
    vars(asyncio.events)["new_event_loop"] = _Loop

    for folder in (_WORKING_FOLDER, _TEMPORARY_FOLDER):
        os.makedirs(folder)
    tempfile.tempdir = _TEMPORARY_FOLDER
    os.chdir(_WORKING_FOLDER)
    for name, encoded in message["files"].items():
        with open(name, "wb") as file:
            file.write(base64.b64decode(encoded))

    fields = calls.run_call(LoadedProgram(message["units"], host), message, _WORKING_FOLDER, is_confined=True)
    asyncio._set_running_loop(own_loop)
    try:
        return f'{{{fields},"files":{dumps(_new_files(message["files"]))}}}'
    except LimitExceeded as error:
        return dumps({"error": {"code": error.code, "message": str(error)}})


def _new_files(given: dict[str, str]) -> dict[str, str]:
    """Return the files that the function has made or changed, in base64. The host checks them again."""
    files = {}
    bytes_left = limits.FILE_BYTES
    for parent, _, names in os.walk(_WORKING_FOLDER):
        for name in names:
            path = os.path.join(parent, name)
            with open(path, "rb") as file:
                data = file.read(limits.FILE_BYTES + 1)
            relative = os.path.relpath(path, _WORKING_FOLDER)
            encoded = base64.b64encode(data).decode()
            if given.get(relative) != encoded:
                files[relative] = encoded
                bytes_left -= len(data)
            if bytes_left < 0 or len(files) > limits.FILES:
                raise too_many_files()
    return files

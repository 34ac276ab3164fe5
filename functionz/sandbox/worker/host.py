"""What a running function asks of the host, one thing at a time. The host checks the right to each."""

import _thread
import os
import socket
from collections.abc import Mapping
from typing import Any

from functionz.errors import FunctionzError, MissingSecret
from functionz.sandbox.worker import wire
from functionz.values.json_form import Json, to_json
from functionz.values.python_form import NOT_RESTORABLE, restore


class Host:
    def __init__(self, channel: socket.socket):
        self._channel = channel
        self._lock = _thread.allocate_lock()
        self.secrets: dict[str, str] = {}

    def call(self, name: str, arguments: Mapping[str, Any] | None = None) -> Any:
        return self.result_of({"dynamic": to_json(name), "arguments": to_json(arguments)})

    def ask(self, prompt: str) -> Any:
        return self.result_of({"ask": str(prompt)})

    def secret(self, name: str) -> str:
        if name not in self.secrets:
            raise MissingSecret(f"it asked for the secret {name!r}, which is not in its option secrets")
        return self.secrets[name]

    def connect(self, host: str, port: int, seconds: float | None) -> int:
        reply, descriptors = self._exchange({"connect": host, "port": port, "seconds": seconds})
        if descriptors:
            return descriptors[0]
        if reply["errno"] is None:
            raise TimeoutError(reply["error"])
        raise (socket.gaierror if reply["errno"] < 0 else OSError)(reply["errno"], reply["error"])

    def result_of(self, message: Json, classes: Mapping[str, Any] | None = None) -> Any:
        reply = self._exchange(message)[0]
        if "error" in reply:
            raise FunctionzError.for_code(reply["code"])(reply["error"], execution_id=reply["execution_id"])
        for name, text in reply.get("files", {}).items():
            _save(name, bytes.fromhex(text))
        try:
            return restore(reply["result"], reply["schema"], classes or {})
        except NOT_RESTORABLE:
            # The callee's annotation was not true of what it returned.
            return reply["result"]

    def _exchange(self, message: Json) -> tuple[Json, list[int]]:
        with self._lock:
            wire.send(self._channel, message)
            return wire.receive_with_descriptors(self._channel)

    def finish(self, answer: str) -> None:
        with self._lock:
            self._channel.sendall(wire.frame(answer))


def _save(name: str, data: bytes) -> None:
    """A file that a callee handed back appears here, as it would have had the callee run in this process."""
    os.makedirs(os.path.dirname(name) or ".", exist_ok=True)
    with open(name, "wb") as file:
        file.write(data)

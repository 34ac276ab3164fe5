"""Sends the host what a running function asks of it. The host checks the right to each thing."""

import _thread
import os
import socket
from collections.abc import Mapping
from typing import Any

from functionz.errors import FunctionzError, MissingSecret
from functionz.sandbox.worker import wire
from functionz.values.json_form import Document, Json, to_json
from functionz.values.python_form import NOT_RESTORABLE, restore


class Host:
    """The host, as a worker sees it. A function's threads take turns, so that each gets its own reply."""

    def __init__(self, channel: socket.socket):
        self._channel = channel
        self._lock = _thread.allocate_lock()
        self.secrets: dict[str, str] = {}
        """The secrets of the call that is running."""

    def call(self, name: str, arguments: Mapping[str, Any] | None = None) -> Any:
        """Call a stored function by name and return its result. Stored code knows this as `functionz.call`."""
        return self.result_of({"dynamic": to_json(name), "arguments": to_json(arguments)})

    def ask(self, prompt: str) -> Any:
        """Return the model's reply to a prompt. Stored code knows this as `functionz.ask`."""
        return self.result_of({"ask": str(prompt)})

    def secret(self, name: str) -> str:
        """Return one of the call's secrets. Stored code knows this as `functionz.secret`."""
        if name not in self.secrets:
            raise MissingSecret(f"it asked for the secret {name!r}, which is not in its option secrets")
        return self.secrets[name]

    def connect(self, host: str, port: int, seconds: float | None) -> int:
        """Have the host open a connection, and return its descriptor. Raises what `socket` would have raised."""
        reply, descriptors = self._exchange({"connect": host, "port": port, "seconds": seconds})
        if descriptors:
            return descriptors[0]
        error_number = reply["errno"]
        if error_number is None:
            raise TimeoutError(reply["error"])
        # The errors of name resolution have negative numbers.
        if error_number < 0:
            raise socket.gaierror(error_number, reply["error"])
        raise OSError(error_number, reply["error"])

    def result_of(self, message: Json, classes: Mapping[str, Any] | None = None) -> Any:
        """Send a message, and return the result in its declared Python types or raise the host's error.

        `classes` is the namespace in which the classes that the result's schema names are looked up.
        """
        reply, _ = self._exchange(message)
        if "error" in reply:
            error_class = FunctionzError.for_code(reply["code"])
            raise error_class(reply["error"], execution_id=reply["execution_id"])
        for name, hexadecimal in reply.get("files", {}).items():
            _save_file(name, bytes.fromhex(hexadecimal))
        try:
            return restore(reply["result"], reply["schema"], classes or {})
        except NOT_RESTORABLE:
            # The callee's annotation was not true of what it returned.
            return reply["result"]

    def send_answer(self, answer: str) -> None:
        """Send the JSON text that ends a call. The host does not reply to it."""
        with self._lock:
            self._channel.sendall(wire.frame(answer))

    def _exchange(self, message: Json) -> tuple[Document, list[int]]:
        with self._lock:
            wire.send(self._channel, message)
            return wire.receive_with_descriptors(self._channel)


def _save_file(name: str, data: bytes) -> None:
    """Put a file that a callee handed back where it would be had the callee run in this process."""
    os.makedirs(os.path.dirname(name) or ".", exist_ok=True)
    with open(name, "wb") as file:
        file.write(data)

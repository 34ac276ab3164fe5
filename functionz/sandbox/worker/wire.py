"""Messages between host and worker: a four-byte length, then JSON. Nothing is ever unpickled."""

import json
import socket
import struct

from functionz.values.json_form import Json, dumps

HEADER = struct.Struct("!I")


def frame(text: str) -> bytes:
    return HEADER.pack(len(text)) + text.encode("ascii")


def send(channel: socket.socket, message: Json) -> None:
    channel.sendall(frame(dumps(message)))


def _exactly(channel: socket.socket, size: int) -> bytes:
    parts = []
    while size:
        parts.append(channel.recv(size, socket.MSG_WAITALL))
        if not parts[-1]:
            raise EOFError
        size -= len(parts[-1])
    return b"".join(parts)


def receive(channel: socket.socket) -> Json:
    """Wait for a message from a side that is trusted. The host reads workers through `process.Worker`."""
    (size,) = HEADER.unpack(_exactly(channel, HEADER.size))
    return json.loads(_exactly(channel, size))


def receive_with_descriptors(channel: socket.socket) -> tuple[Json, list[int]]:
    first, descriptors, _, _ = socket.recv_fds(channel, 1, 1)
    (size,) = HEADER.unpack(first + _exactly(channel, HEADER.size - len(first)))
    return json.loads(_exactly(channel, size)), descriptors

"""Frames the messages between host and worker: a four-byte length, then JSON. Nothing is ever unpickled.

The functions that receive are for messages from a trusted side. The host reads workers through `process.Worker`.
"""

import json
import socket
import struct

from functionz.values.json_form import Document, Json, dumps

HEADER = struct.Struct("!I")


def frame(text: str) -> bytes:
    """Return the bytes to send for a message that is already JSON text, in ASCII."""
    return HEADER.pack(len(text)) + text.encode("ascii")


def send(channel: socket.socket, message: Json) -> None:
    """Send a message on a blocking socket."""
    channel.sendall(frame(dumps(message)))


def receive(channel: socket.socket) -> Document:
    """Wait for a message and return it. Raises EOFError if the other side has closed the channel."""
    header = _read_exactly(channel, HEADER.size)
    return _read_body(channel, header)


def receive_with_descriptors(channel: socket.socket) -> tuple[Document, list[int]]:
    """Wait for a message, and return it with the descriptor that came with its first byte, if one did."""
    first_byte, descriptors, _, _ = socket.recv_fds(channel, bufsize=1, maxfds=1)
    header = first_byte + _read_exactly(channel, HEADER.size - len(first_byte))
    return _read_body(channel, header), descriptors


def _read_body(channel: socket.socket, header: bytes) -> Document:
    (size,) = HEADER.unpack(header)
    message: Document = json.loads(_read_exactly(channel, size).decode("ascii"))
    return message


def _read_exactly(channel: socket.socket, size: int) -> bytes:
    parts = []
    while size:
        part = channel.recv(size, socket.MSG_WAITALL)
        if not part:
            raise EOFError
        parts.append(part)
        size -= len(part)
    return b"".join(parts)

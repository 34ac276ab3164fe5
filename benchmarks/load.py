"""Servers and workers as processes, and an HTTP client that leaves the cores to them."""

import json
import os
import re
import selectors
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil


class Process:
    """`functionz serve`, or `worker`, on a free port."""

    def __init__(self, stack, command, *flags, **settings):
        environment = os.environ | {
            f"FUNCTIONZ_{name.upper()}": str(value) for name, value in settings.items()
        }
        self.log = Path(stack.enter_context(tempfile.TemporaryDirectory()), "log")
        with self.log.open("w") as log:
            # Linux shares the cores between sessions, so a server in the client's session would compete with it.
            self.process = subprocess.Popen(
                [sys.executable, "-m", "functionz", command, "--port", "0", *flags],
                stderr=log,
                env=environment,
                start_new_session=True,
            )
        stack.enter_context(self.process)
        stack.callback(self.process.terminate)

    @property
    def port(self):
        while not (found := re.search(r"http://127.0.0.1:(\d+)", self.log.read_text())):
            assert self.process.poll() is None, self.log.read_text()
            time.sleep(0.05)
        return int(found[1])


def cpu_seconds(pid):
    """With its children, the living and the dead."""
    total, root = 0, psutil.Process(pid)
    for process in (root, *root.children(recursive=True)):
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return total


def posting(path, body, token=""):
    data = json.dumps(body)
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\nContent-Type: application/json"
    return f"{head}\r\nContent-Length: {len(data)}\r\n\r\n{data}".encode()


class Connection:
    def __init__(self, port):
        self.socket = socket.create_connection(("127.0.0.1", port))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def send(self, request):
        self.began, self.received = time.perf_counter(), b""
        self.socket.sendall(request)

    def receive(self):
        """The seconds, once the answer is whole."""
        data = self.socket.recv(65536)
        assert data, "the server hung up"
        self.received += data
        head, blank, body = self.received.partition(b"\r\n\r\n")
        if blank and len(body) >= int(re.search(rb"(?i)content-length: (\d+)", head)[1]):
            return time.perf_counter() - self.began
        return None

    @property
    def succeeded(self):
        return self.received[9:12] in (b"200", b"202")

    def time(self, request):
        self.send(request)
        while (seconds := self.receive()) is None:
            pass
        assert self.succeeded, self.received
        return seconds


def hammer(port, request, seconds, connections=32):
    """How long each successful answer took, how many failed, and the seconds in all."""
    took, failed, began = [], 0, time.perf_counter()
    with selectors.DefaultSelector() as waiting:

        def begin(connection):
            connection.send(request)
            waiting.register(connection.socket, selectors.EVENT_READ, connection)

        for _ in range(connections):
            begin(Connection(port))
        while waiting.get_map():
            for connection in (key.data for key, _ in waiting.select()):
                if (answered := connection.receive()) is not None:
                    took += [answered] * connection.succeeded
                    failed += not connection.succeeded
                    waiting.unregister(connection.socket)
                    goes_on, closes = (
                        time.perf_counter() - began < seconds,
                        b"onnection: close" in connection.received,
                    )
                    if closes or not goes_on:
                        connection.socket.close()
                    if goes_on:
                        begin(Connection(port) if closes else connection)
    return took, failed, time.perf_counter() - began

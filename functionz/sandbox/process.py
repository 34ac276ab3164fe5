"""The host's side of one worker. Whatever comes from it is bounded in time and size, and distrusted."""

import json
import math
import select
import signal
import socket
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from functionz import limits
from functionz.errors import Crashed, LimitExceeded, TimedOut, Unavailable
from functionz.sandbox.forkserver import ForkServer
from functionz.sandbox.program import Program
from functionz.sandbox.worker import scratch, wire
from functionz.values.json_form import Json

# A result, the report of linked calls, and room for the rest.
_MESSAGE_BYTES = 2 * limits.RESULT_BYTES + limits.MIB
_CHUNK_BYTES = 64 * limits.KIB
_START_SECONDS = 30
# How soon a cancellation is noticed.
_WAKE_SECONDS = 0.2
OUT_OF_PROTOCOL = "its process sent something that is not an answer"


Deadline = Callable[[], float]
"""Gives the seconds that are left. It raises an ExecutionError when the worker is to be stopped."""


def within(seconds: float) -> Deadline:
    end = time.monotonic() + seconds

    def left() -> float:
        if (remaining := end - time.monotonic()) <= 0:
            raise TimedOut(f"it did not answer in {seconds:g} s")
        return remaining

    return left


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return number


_decode = json.JSONDecoder(parse_float=_finite, parse_constant=_finite).decode


class Worker:
    def __init__(self, server: ForkServer, program: Program):
        self.idle_since = 0.0
        self._server = server
        self._received = bytearray()
        self._printed = bytearray()
        self._pid: int | None = None
        self._scratch = tempfile.mkdtemp(dir=server.scratch_root)
        self.folder, temporary = Path(self._scratch, "work").resolve(), Path(self._scratch, "tmp")
        self.folder.mkdir()
        temporary.mkdir()
        self._channel, their_channel = socket.socketpair()
        self._output, their_output = socket.socketpair()
        try:
            with their_channel, their_output:
                descriptors = [their_channel.fileno(), their_output.fileno()]
                self._pid = server.start(program.order(self.folder, temporary), descriptors)
            self._poll = select.poll()
            for stream in (self._channel, self._output):
                stream.setblocking(False)
                self._poll.register(stream, select.POLLIN)
            # This message precedes any stored code, so it can be believed.
            if "ready" not in (greeting := self.receive(within(_START_SECONDS))):
                raise Unavailable(
                    f"A worker cannot be confined: {greeting['error']}. See `functionz doctor`."
                )
        except BaseException:
            self.end()
            raise

    @property
    def is_quiet(self) -> bool:
        """Whether it is alive and has sent nothing since its last answer."""
        return not self._received and not self._poll.poll(0)

    def send(self, text: str, deadline: Deadline, passing: socket.socket | None = None) -> None:
        unsent = memoryview(wire.frame(text))
        while unsent:
            try:
                if passing:
                    sent, passing = socket.send_fds(self._channel, [unsent], [passing.fileno()]), None
                else:
                    sent = self._channel.send(unsent)
                unsent = unsent[sent:]
            except BlockingIOError:
                self._poll.modify(self._channel, select.POLLOUT)
                self._wait(deadline)
                self._poll.modify(self._channel, select.POLLIN)
            except OSError:
                raise self._crash() from None

    def receive(self, deadline: Deadline) -> dict[str, Json]:
        while (body := self._take_frame()) is None:
            self._wait(deadline)
            try:
                data = self._channel.recv(_CHUNK_BYTES)
            except BlockingIOError:
                continue
            except OSError:
                data = b""
            if not data:
                raise self._crash()
            self._received += data
        with suppress(ValueError, RecursionError):
            if isinstance(message := _decode(body.decode("ascii")), dict):
                return message
        raise Crashed(OUT_OF_PROTOCOL)

    def _take_frame(self) -> bytearray | None:
        if len(self._received) < wire.HEADER.size:
            return None
        end = wire.HEADER.size + wire.HEADER.unpack_from(self._received)[0]
        if end > _MESSAGE_BYTES:
            raise LimitExceeded(f"its process sent a message of more than {_MESSAGE_BYTES // limits.MIB} MiB")
        if len(self._received) < end:
            return None
        body = self._received[wire.HEADER.size : end]
        del self._received[:end]
        return body

    def _wait(self, deadline: Deadline) -> None:
        ready = self._poll.poll(min(deadline(), _WAKE_SECONDS) * 1000)
        if any(descriptor == self._output.fileno() for descriptor, _ in ready):
            self.read_output()

    def read_output(self) -> None:
        """Collect what has been printed so far. Raises LimitExceeded past the limit."""
        with suppress(BlockingIOError):
            while len(self._printed) <= limits.OUTPUT_BYTES:
                if not (data := self._output.recv(_CHUNK_BYTES)):
                    with suppress(KeyError):
                        self._poll.unregister(self._output)
                    return
                self._printed += data
            raise LimitExceeded(f"it printed more than {limits.OUTPUT_BYTES // limits.MIB} MiB of output")

    def take_output(self) -> tuple[str, bool]:
        """What has been printed since the last time, and whether it was cut off at the limit."""
        with suppress(LimitExceeded, OSError):
            self.read_output()
        printed, self._printed = self._printed, bytearray()
        return printed[: limits.OUTPUT_BYTES].decode(errors="replace"), len(printed) > limits.OUTPUT_BYTES

    def kill(self) -> int | None:
        pid, self._pid = self._pid, None
        return self._server.end(pid) if pid else None

    def _crash(self) -> Crashed:
        code = self.kill()
        if code is None:
            return Crashed("its process was ended from outside")
        if code >= 0:
            return Crashed(f"its process exited with code {code} and no answer")
        name = signal.Signals(-code).name if -code in set(signal.Signals) else f"signal {-code}"
        return Crashed(f"its process was killed by {name} ({signal.strsignal(-code)})")

    def end(self) -> None:
        self.kill()
        self._channel.close()
        self._output.close()
        scratch.remove(self._scratch)

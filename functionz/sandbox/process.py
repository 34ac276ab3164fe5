"""The host's side of one worker. Whatever comes from it is bounded in time and size, and distrusted.

Every call goes through `Worker.send` and `Worker.receive`. They use non-blocking sockets and one `poll`,
and not threads or asyncio, to keep a warm call to a few system calls.
"""

import os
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
from functionz.sandbox.answers import decode_answer
from functionz.sandbox.forkserver import ForkServer, MemoryUse
from functionz.sandbox.program import Program
from functionz.sandbox.worker import scratch, wire
from functionz.values.json_form import Document

# A result, the report of linked calls, and room for the rest.
_MAX_MESSAGE_BYTES = 2 * limits.RESULT_BYTES + limits.MIB
_CHUNK_BYTES = 64 * limits.KIB
_START_TIMEOUT_SECONDS = 30
# The deadline is asked this often, so this is how soon a cancellation is noticed.
_POLL_SECONDS = 0.2

Deadline = Callable[[], float]
"""Returns the seconds that are left. It raises an ExecutionError when the worker is to be stopped."""


def within(seconds: float) -> Deadline:
    """Return a deadline that raises TimedOut once `seconds` have passed from now."""
    expires_at = time.monotonic() + seconds

    def seconds_left() -> float:
        remaining = expires_at - time.monotonic()
        if remaining <= 0:
            raise TimedOut(f"it did not answer in {seconds:g} s")
        return remaining

    return seconds_left


class Worker:
    """A confined process, with a channel for messages, a socket for what it prints, and a scratch folder.

    One thread may use it at a time.
    """

    def __init__(self, server: ForkServer, program: Program):
        """Start the process with the program's rights, and wait until it is confined. No code is loaded yet."""
        self.idle_since = 0.0
        self.received_bytes = 0
        """The size of all the messages that `receive` has returned, without their headers."""
        self._server = server
        self._received = bytearray()
        self._printed = bytearray()
        self._pid: int | None = None

        self._scratch_folder = tempfile.mkdtemp(dir=server.scratch_root)
        self.working_folder = Path(self._scratch_folder, "work").resolve()
        temporary_folder = Path(self._scratch_folder, "tmp")
        scratch.make(self.working_folder)
        scratch.make(temporary_folder)

        self._channel, worker_channel = socket.socketpair()
        self._output, worker_output = socket.socketpair()
        try:
            with worker_channel, worker_output:
                start_message = program.start_message(self.working_folder, temporary_folder)
                descriptors = [worker_channel.fileno(), worker_output.fileno()]
                self._pid = server.start_worker(start_message, descriptors)
            self._poll = select.poll()
            for stream in (self._channel, self._output):
                stream.setblocking(False)
                self._poll.register(stream, select.POLLIN)
            self._output_poll = select.poll()
            self._output_poll.register(self._output, select.POLLIN)
            self._wait_until_confined()
        except BaseException:
            self.close()
            raise

    @property
    def pid(self) -> int | None:
        """The process's id, until `kill` or `close` is called."""
        return self._pid

    @property
    def is_quiet(self) -> bool:
        """Whether the process is alive and has sent nothing since its last answer."""
        return not self._received and not self._poll.poll(0)

    def send(self, text: str, deadline: Deadline, connection: socket.socket | None = None) -> None:
        """Send a message that is already JSON text, and pass `connection` to the worker with it."""
        unsent = memoryview(wire.frame(text))
        while unsent:
            try:
                if connection:
                    sent_bytes = socket.send_fds(self._channel, [unsent], [connection.fileno()])
                    # It travels with the first bytes only.
                    connection = None
                else:
                    sent_bytes = self._channel.send(unsent)
                unsent = unsent[sent_bytes:]
            except BlockingIOError:
                self._poll.modify(self._channel, select.POLLOUT)
                self._wait(deadline)
                self._poll.modify(self._channel, select.POLLIN)
            except OSError:
                raise self._kill_and_explain() from None

    def receive(self, deadline: Deadline) -> Document:
        """Wait for the next message. Raises Crashed if the process ends, or sends anything but a JSON object."""
        while (body := self._take_frame()) is None:
            self._wait(deadline)
            try:
                data = self._channel.recv(_CHUNK_BYTES)
            except BlockingIOError:
                continue
            except OSError:
                data = b""
            if not data:
                raise self._kill_and_explain()
            self._received += data

        self.received_bytes += len(body)
        return decode_answer(body)

    def read_output(self) -> None:
        """Collect what has been printed so far. Raises LimitExceeded past the limit."""
        while len(self._printed) <= limits.OUTPUT_BYTES:
            # Asking first is much quicker than the error that an empty socket would raise.
            if not self._output_poll.poll(0):
                return
            data = self._output.recv(_CHUNK_BYTES)
            if not data:
                # A closed socket is always ready, and would keep `poll` from waiting.
                self._poll.unregister(self._output)
                self._output_poll.unregister(self._output)
                return
            self._printed += data
        raise LimitExceeded(f"it printed more than {limits.OUTPUT_BYTES // limits.MIB} MiB of output")

    def take_output(self) -> tuple[str, bool]:
        """Return what `read_output` has collected since the last time, and whether it was cut off at the limit."""
        printed = self._printed
        if not printed:
            return "", False
        self._printed = bytearray()
        text = printed[: limits.OUTPUT_BYTES].decode(errors="replace")
        return text, len(printed) > limits.OUTPUT_BYTES

    def kill(self) -> int | None:
        """Kill the process and return its exit code, if that is known. The scratch folder stays."""
        pid = self._pid
        self._pid = None
        if not pid:
            return None
        return self._server.kill_worker(pid)

    def measure(self) -> dict[int, MemoryUse]:
        """Return the process's memory under its id, or nothing if it has been killed."""
        return self._server.measure_workers([self._pid]) if self._pid else {}

    def abort(self) -> None:
        """Kill the process and its programs, from any thread. The thread that uses the worker sees a crash."""
        pid = self._pid
        if pid:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(pid, signal.SIGKILL)

    def close(self) -> None:
        """Kill the process, close its sockets and remove its scratch folder."""
        self.kill()
        self._channel.close()
        self._output.close()
        scratch.remove(self._scratch_folder)

    def _wait_until_confined(self) -> None:
        # This message precedes any stored code, so it can be believed.
        greeting = self.receive(within(_START_TIMEOUT_SECONDS))
        if "ready" not in greeting:
            raise Unavailable(f"A worker cannot be confined: {greeting['error']}. See `functionz doctor`.")

    def _take_frame(self) -> bytearray | None:
        """Remove the first message from the buffer and return its body, or None if it is not complete yet."""
        if len(self._received) < wire.HEADER.size:
            return None
        (body_size,) = wire.HEADER.unpack_from(self._received)
        frame_size = wire.HEADER.size + body_size
        if frame_size > _MAX_MESSAGE_BYTES:
            raise LimitExceeded(
                f"its process sent a message of more than {_MAX_MESSAGE_BYTES // limits.MIB} MiB"
            )
        if len(self._received) < frame_size:
            return None
        body = self._received[wire.HEADER.size : frame_size]
        del self._received[:frame_size]
        return body

    def _wait(self, deadline: Deadline) -> None:
        """Wait briefly for the channel. Output is read meanwhile, so that a worker that prints cannot block."""
        milliseconds = min(deadline(), _POLL_SECONDS) * 1000
        for descriptor, _ in self._poll.poll(milliseconds):
            if descriptor == self._output.fileno():
                self.read_output()

    def _kill_and_explain(self) -> Crashed:
        """Return the error for a worker whose channel has broken, which says how its process ended."""
        exit_code = self.kill()
        if exit_code is None:
            return Crashed("its process was ended from outside")
        if exit_code >= 0:
            return Crashed(f"its process exited with code {exit_code} and no answer")
        signal_number = -exit_code
        if signal_number in set(signal.Signals):
            name = signal.Signals(signal_number).name
        else:
            name = f"signal {signal_number}"
        return Crashed(f"its process was killed by {name} ({signal.strsignal(signal_number)})")

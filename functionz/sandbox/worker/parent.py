"""The fork server: the process that workers fork from. It never sees a key, a database, a function or an argument.

The host sends a message that starts a worker, with that worker's two descriptors, and `measure`, `brake` and `end`.
A worker is not reaped before `end`, so its process id cannot pass to another process while the host still
uses it. The host's side is `sandbox/forkserver.py`.
"""

import gc
import os
import select
import signal
import socket
import sys
from contextlib import suppress
from importlib import import_module
from types import ModuleType
from typing import NoReturn

from functionz.sandbox.worker import confine, memory_brake, memory_use, runner, scratch, wire
from functionz.values.json_form import Document

_STDIN = 0
_STDOUT = 1
_STDERR = 2
_CHANNEL = 3
# The fork server holds only a few descriptors, so all of them are below this.
_DESCRIPTOR_BOUND = 64


def main() -> None:
    """Serve the host on the socket that is standard input. When it closes, end every worker and exit."""
    control = socket.socket(fileno=os.dup(_STDIN))
    try:
        settings = wire.receive(control)
    except (EOFError, ConnectionError):
        return
    sys.path[:] = settings["module_paths"]
    extensions = [import_module(name) for name in settings["extensions"]]
    # Keeps the collector from touching, and so copying, the pages that workers share with this process.
    gc.freeze()

    worker_pids: set[int] = set()
    try:
        _serve_host(control, extensions, worker_pids)
    except (EOFError, ConnectionError):
        pass
    finally:
        for pid in worker_pids:
            _kill_and_reap(pid)
        scratch.remove(settings["scratch_root"])
    # The host is waiting, and nothing is left to tidy.
    os._exit(0)


def _serve_host(control: socket.socket, extensions: list[ModuleType], worker_pids: set[int]) -> None:
    """Start and end workers until the host closes the socket. `worker_pids` is kept up to date."""
    meter = memory_use.Meter()
    brake = memory_brake.Brake(worker_pids)
    while True:
        if brake.seconds_until_check == 0:
            brake.check()
        has_message, _, _ = select.select([control], [], [], brake.seconds_until_check)
        if not has_message:
            continue
        # One byte precedes each message, and carries its descriptors.
        marker, descriptors, _, _ = socket.recv_fds(control, bufsize=1, maxfds=2)
        if not marker:
            return
        message = wire.receive(control)
        if "end" in message:
            worker_pids.remove(message["end"])
            meter.forget(message["end"])
            wire.send(control, {"exit": _kill_and_reap(message["end"])})
            continue
        if "measure" in message:
            wire.send(control, {"uses": meter.measure(message["measure"] or worker_pids)})
            continue
        if "brake" in message:
            brake.reset(message["brake"])
            wire.send(control, {})
            continue

        try:
            pid = os.fork()
        except OSError as error:
            wire.send(control, {"error": error.strerror})
        else:
            if pid == 0:
                # The worker closes this descriptor by its number, and may then reuse that number.
                control.detach()
                _become_worker(message, extensions, *descriptors)
            worker_pids.add(pid)
            wire.send(control, {"pid": pid})
        for descriptor in descriptors:
            os.close(descriptor)


def _kill_and_reap(pid: int) -> int:
    """Kill a worker with the programs that it has started, and return its exit code."""
    # The group holds every one of those programs: the filter lets none leave it.
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)
    # A worker that has only just been forked has no group of its own yet.
    with suppress(ProcessLookupError, PermissionError):
        os.kill(pid, signal.SIGKILL)
    _, wait_status = os.waitpid(pid, 0)
    return os.waitstatus_to_exitcode(wait_status)


def _become_worker(
    start_message: Document, extensions: list[ModuleType], channel_descriptor: int, output_descriptor: int
) -> NoReturn:
    """Confine the newly forked process, tell the host whether that worked, and serve its calls."""
    try:
        channel = _replace_descriptors(channel_descriptor, output_descriptor)
        try:
            _restrict(start_message)
        except OSError as error:
            wire.send(channel, {"error": str(error)})
        else:
            wire.send(channel, {"ready": True})
            runner.serve(
                channel,
                start_message["folders"],
                extensions,
                is_confined=bool(start_message["filter"]),
                has_network=start_message["network"],
                may_fork=start_message["subprocess"],
            )
    finally:
        # Whatever happens, a worker must not return into the fork server's loop.
        os._exit(1)


def _replace_descriptors(channel_descriptor: int, output_descriptor: int) -> socket.socket:
    """Leave the worker with no input, its output and its channel, and return the channel."""
    os.dup2(os.open(os.devnull, os.O_RDONLY), _STDIN)
    os.dup2(output_descriptor, _STDOUT)
    os.dup2(output_descriptor, _STDERR)
    os.dup2(channel_descriptor, _CHANNEL, inheritable=False)
    os.closerange(_CHANNEL + 1, _DESCRIPTOR_BOUND)
    return socket.socket(fileno=_CHANNEL)


def _restrict(start_message: Document) -> None:
    """Give the worker its own session, folder, environment and limits, and confine it where the kernel can."""
    os.setsid()
    confine.die_with_parent()
    working_folder = start_message["folders"][0]
    os.chdir(working_folder)
    os.environ.update(start_message["environment"])
    if start_message["module_paths"]:
        sys.path[:] = start_message["module_paths"]
    confine.set_limits(start_message["memory_mb"])
    if start_message["filter"]:
        confine.confine(start_message["paths"], bytes.fromhex(start_message["filter"]))

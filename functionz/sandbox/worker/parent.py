"""The process that workers fork from. It never sees a key, a database, a function or an argument.

The host sends `start`, with a worker's two descriptors, and `end`. A worker is not reaped before `end`,
so its process id cannot pass to another process while the host still uses it.
"""

import gc
import os
import signal
import socket
import sys
from contextlib import suppress
from importlib import import_module
from types import ModuleType
from typing import NoReturn

from functionz.sandbox.worker import confine, runner, scratch, wire
from functionz.values.json_form import Json

_CHANNEL = 3


def main() -> None:
    control = socket.socket(fileno=os.dup(0))
    workers: set[int] = set()
    try:
        policy = wire.receive(control)
    except (EOFError, ConnectionError):
        return
    sys.path[:] = policy["module_paths"]
    extensions = [import_module(name) for name in policy["extensions"]]
    # Keeps the collector from touching, and so copying, the pages that workers share with this process.
    gc.freeze()
    try:
        while True:
            marker, descriptors, _, _ = socket.recv_fds(control, 1, 2)
            if not marker:
                break
            order = wire.receive(control)
            if "end" in order:
                workers.remove(order["end"])
                wire.send(control, {"exit": _end(order["end"])})
                continue
            try:
                pid = os.fork()
            except OSError as error:
                wire.send(control, {"error": error.strerror})
            else:
                if pid == 0:
                    control.detach()
                    _become_worker(order, extensions, *descriptors)
                workers.add(pid)
                wire.send(control, {"pid": pid})
            for descriptor in descriptors:
                os.close(descriptor)
    except (EOFError, ConnectionError):
        pass
    finally:
        for pid in workers:
            _end(pid)
        scratch.remove(policy["scratch_root"])
    # The host is waiting, and nothing is left to tidy.
    os._exit(0)


def _end(pid: int) -> int:
    # The group holds every program that the worker has started: the filter lets none leave it.
    for kill in (os.killpg, os.kill):
        with suppress(ProcessLookupError, PermissionError):
            kill(pid, signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def _become_worker(
    order: Json, extensions: list[ModuleType], channel_descriptor: int, output: int
) -> NoReturn:
    try:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.dup2(channel_descriptor, _CHANNEL, inheritable=False)
        os.closerange(_CHANNEL + 1, 64)
        channel = socket.socket(fileno=_CHANNEL)
        try:
            os.setsid()
            confine.die_with_parent()
            os.chdir(order["folders"][0])
            os.environ.update(order["environment"])
            confine.set_limits(order["memory_mb"])
            if order["filter"]:
                confine.confine(order["paths"], bytes.fromhex(order["filter"]))
        except OSError as error:
            wire.send(channel, {"error": str(error)})
        else:
            wire.send(channel, {"ready": True})
            runner.serve(
                channel,
                order["folders"],
                extensions,
                confined=bool(order["filter"]),
                network=order["network"],
            )
    finally:
        os._exit(1)

"""The worker's main loop: take a call, run it, answer. It starts once the process is confined."""

import _thread
import io
import os
import socket
import sys
from contextlib import suppress
from types import ModuleType
from typing import Any, NoReturn

from functionz.sandbox.worker import calls, pools, sockets, wire
from functionz.sandbox.worker.host import Host
from functionz.sandbox.worker.loader import LoadedProgram
from functionz.sandbox.worker.script import Script
from functionz.values.json_form import dumps

_STDOUT = 1


def serve(
    channel: socket.socket,
    scratch_folders: list[str],
    extensions: list[ModuleType],
    *,
    is_confined: bool,
    has_network: bool,
    may_fork: bool,
) -> NoReturn:
    """Load the program that the host sends, and answer its calls until the process is killed.

    The first of `scratch_folders` is the working folder.
    """
    working_folder = scratch_folders[0]
    output = _open_output()
    host = Host(channel)
    _install_functionz_api(host)
    for extension in extensions:
        extension.install(host)
    if has_network:
        sockets.install(host.connect)
    if is_confined:
        _ignore_metadata_changes()
        pools.install(may_fork)

    program = None
    while True:
        message = wire.receive(channel)
        if "units" in message:
            program = LoadedProgram(message["units"], host)
            continue
        assert program is not None

        # The previous call may have replaced these.
        sys.stdout = output
        sys.stderr = output
        host.secrets = message["secrets"]
        fields = calls.run_call(program, message, working_folder, is_confined)
        # The function may have closed it.
        with suppress(ValueError):
            output.flush()
        is_reusable = not _has_leftovers(scratch_folders, output)
        os.chdir(working_folder)
        host.send_answer(f'{{{fields},"reusable":{dumps(is_reusable)}}}')


def _open_output() -> io.TextIOWrapper:
    # By line, so that what was printed before a timeout or a crash reaches the record.
    file = io.FileIO(_STDOUT, "w", closefd=False)
    return io.TextIOWrapper(file, encoding="utf-8", errors="backslashreplace", line_buffering=True)


def _install_functionz_api(host: Host) -> None:
    """Make `functionz.call` and its like work in stored code, and `functionz._step` in an agent's."""
    package = sys.modules["functionz"]
    vars(package).update(call=host.call, secret=host.secret, ask=host.ask, _step=Script(host).step)


def _ignore_metadata_changes() -> None:
    """Make `os.chmod` and its like do nothing, because `shutil.copy` calls them.

    The filter denies them, since Landlock cannot limit them to a folder.
    """

    def ignore(
        path: Any, *args: Any, dir_fd: int | None = None, follow_symlinks: bool = True, **kwargs: Any
    ) -> None:
        # An absent file is still an error. That is how `Path.touch` learns that it must create one.
        os.stat(path, dir_fd=dir_fd, follow_symlinks=follow_symlinks)

    def list_no_attributes(*args: Any, **kwargs: Any) -> list[str]:
        return []

    vars(os).update(chmod=ignore, fchmod=ignore, utime=ignore, setxattr=ignore, listxattr=list_no_attributes)


def _has_leftovers(scratch_folders: list[str], output: io.TextIOWrapper) -> bool:
    """Whether the call left threads, files or a closed output, any of which makes it this worker's last."""
    return _thread._count() > 0 or any(map(os.listdir, scratch_folders)) or output.closed

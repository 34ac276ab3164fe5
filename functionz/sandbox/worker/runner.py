"""The worker's main loop: take a call, run it, answer. It starts once the process is confined."""

import _thread
import io
import os
import socket
import sys
from types import ModuleType
from typing import Any, NoReturn

from functionz import limits
from functionz.sandbox.worker import calls, pools, scratch, sockets, wire
from functionz.sandbox.worker.host import Host
from functionz.sandbox.worker.loader import LoadedProgram
from functionz.sandbox.worker.script import Script
from functionz.values.json_form import Document, dumps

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
    output = _Output()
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

        host.secrets = message["secrets"]
        _answer_calls(program, message, host, output, scratch_folders, is_confined)


class _OutputFile(io.FileIO):
    """Standard output, which notes that it has been written to."""

    was_written = False

    def write(self, data: Any) -> int:
        """Write the bytes, and return how many were written."""
        self.was_written = True
        return super().write(data)


class _Output:
    """What functions print to."""

    def __init__(self) -> None:
        self.file = _OutputFile(_STDOUT, "w", closefd=False)
        # By line, so that what was printed before a timeout or a crash reaches the record.
        self.text = io.TextIOWrapper(
            self.file, encoding="utf-8", errors="backslashreplace", line_buffering=True
        )

    def flush(self) -> bool:
        """Pass on what is left. Return False if the function has closed or detached the stream."""
        try:
            self.text.flush()
        except ValueError:
            return False
        return True


def _answer_calls(
    program: LoadedProgram,
    message: Document,
    host: Host,
    output: _Output,
    scratch_folders: list[str],
    is_confined: bool,
) -> None:
    """Make the message's call, and those of its later rows for as long as each leaves nothing but a result."""
    working_folder = scratch_folders[0]
    output.file.was_written = False
    result_bytes = 0
    for next_arguments in [*message["later_rows"], None]:
        # The previous call may have replaced these.
        sys.stdout = output.text
        sys.stderr = output.text
        fields = calls.run_call(program, message, working_folder, is_confined)
        is_output_open = output.flush()
        os.chdir(working_folder)

        answer = f"{{{fields}}}"
        result_bytes += len(answer)
        if next_arguments is None or result_bytes > limits.BLOCK_BYTES or not calls.is_bare_result(fields):
            break
        # A file in the temporary folder is no result, so that folder is looked at only after the last call.
        if output.file.was_written or not is_output_open or _has_leftovers([working_folder]):
            break
        host.send_answer(answer)
        message["arguments"] = next_arguments

    is_reusable = is_output_open and not _has_leftovers(scratch_folders)
    host.send_answer(f'{{{fields},"reusable":{dumps(is_reusable)}}}')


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


def _has_leftovers(folders: list[str]) -> bool:
    """Whether a call left threads or files, either of which makes it this worker's last."""
    return _thread._count() > 0 or any(map(scratch.holds_anything, folders))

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
from functionz.values.json_form import Document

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

    `scratch_folders` are the working folder and the temporary one.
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

    working_path, temporary_folder = scratch_folders
    working_folder = scratch.WorkingFolder(working_path)
    program = None
    while True:
        message = wire.receive(channel)
        if "units" in message:
            program = LoadedProgram(message["units"], host)
            continue
        assert program is not None

        host.secrets = message.get("secrets", {})
        _answer_calls(program, message, host, output, working_folder, temporary_folder, is_confined)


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
    working_folder: scratch.WorkingFolder,
    temporary_folder: str,
    is_confined: bool,
) -> None:
    """Make the message's call, and those of its later rows for as long as each leaves nothing but a result."""
    output.file.was_written = False
    result_bytes = 0
    for next_arguments in [*message.get("later_rows", ()), None]:
        # The previous call may have replaced these.
        sys.stdout = output.text
        sys.stderr = output.text
        fields = calls.run_call(program, message, working_folder.path, is_confined)
        is_output_open = output.flush()
        is_folder_empty = working_folder.reenter()
        # A call that leaves threads or files is this worker's last.
        is_clean = is_output_open and is_folder_empty and not _thread._count()

        answer = f"{{{fields}}}"
        result_bytes += len(answer)
        if next_arguments is None or result_bytes > limits.BLOCK_BYTES or not calls.is_bare_result(fields):
            break
        if output.file.was_written or not is_clean:
            break
        host.send_answer(answer)
        message["arguments"] = next_arguments

    # A file in the temporary folder is no result, so that folder is looked at only after the last call.
    is_reusable = is_clean and not scratch.holds_anything(temporary_folder)
    reusable_text = "true" if is_reusable else "false"
    host.send_answer(f'{{{fields},"reusable":{reusable_text}}}')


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

"""The worker's main loop: take a call, run it, answer. It starts once the process is confined."""

import _thread
import io
import os
import socket
import sys
from contextlib import suppress
from types import ModuleType
from typing import Any, NoReturn

from functionz import limits
from functionz.errors import InvalidResult, LimitExceeded
from functionz.sandbox.worker import failures, sockets, state, wire
from functionz.sandbox.worker.host import Host
from functionz.sandbox.worker.linked import Recorder
from functionz.sandbox.worker.loader import LoadedProgram
from functionz.sandbox.worker.script import Script
from functionz.values.json_form import Document, NoJsonForm, dumps, to_json

_STDOUT = 1


def serve(
    channel: socket.socket,
    scratch_folders: list[str],
    extensions: list[ModuleType],
    *,
    is_confined: bool,
    has_network: bool,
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
        recorder = Recorder()
        outcome_fields = _run_call(program, message, recorder, working_folder, is_confined)
        # The function may have closed it.
        with suppress(ValueError):
            output.flush()
        is_reusable = not _has_leftovers(scratch_folders, output)
        os.chdir(working_folder)
        # For speed, the answer is put together as text: its large parts were already encoded, to be measured.
        host.send_answer(
            f'{{{outcome_fields},"reusable":{dumps(is_reusable)},"linked":{_encode_report(recorder)}}}'
        )


def _run_call(
    program: LoadedProgram,
    message: Document,
    recorder: Recorder,
    working_folder: str,
    is_confined: bool,
) -> str:
    """Call the function, and return the answer's fields as JSON text: `result` and perhaps `state`, or `error`."""
    state.install(message["state"], message["headers"])
    try:
        result = program.call(message["arguments"], recorder)
        fields = f'"result":{_encode_result(result, working_folder)}'
        if message["state"] is not None:
            fields += f',"state":{state.encode_state()}'
        return fields
    except BaseException as error:
        failure = failures.describe(error, is_confined)
        return f'"error":{dumps(failure)}'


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


def _encode_result(value: object, working_folder: str) -> str:
    try:
        text = dumps(to_json(value))
    except NoJsonForm as error:
        raise InvalidResult(f"its result cannot be returned: {error}") from None
    if len(text) > limits.RESULT_BYTES:
        raise LimitExceeded(f"its result is larger than {limits.RESULT_BYTES // limits.MIB} MiB as JSON")
    # The working folder is about to go, so a path within it is cut down to the name of the file handed back.
    # For speed, that is done on the JSON text, where such a string starts with a quote and the folder.
    start_of_path = dumps(working_folder + "/").removesuffix('"')
    return text.replace(start_of_path, '"')


def _encode_report(recorder: Recorder) -> str:
    """Return the report of linked calls as JSON. If it is too large, only its counts are kept."""
    report = recorder.report()
    text = dumps(report)
    if len(text) > limits.RESULT_BYTES:
        return dumps({**report, "calls": []})
    return text

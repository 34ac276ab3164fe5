"""Makes one call of a loaded program, and encodes how it ended. Every kind of worker does that in this way."""

import sys

from functionz import limits
from functionz.errors import InvalidResult, LimitExceeded
from functionz.sandbox.worker import failures, state
from functionz.sandbox.worker.linked import Recorder
from functionz.sandbox.worker.loader import LoadedProgram
from functionz.values.json_form import Document, NoJsonForm, dumps, to_json_uncopied


def run_call(program: LoadedProgram, message: Document, working_folder: str, is_confined: bool) -> str:
    """Call the function, and return the answer's fields as JSON text, without the braces around them.

    They are `linked`, and either `error` or `result`, perhaps with `state`. For speed they are put together as
    text, since the large ones have already been encoded in order to be measured.
    """
    state.install(message.get("state"), message.get("headers", {}))
    recorder = Recorder()
    module_paths = list(sys.path)
    try:
        result = program.call(message["arguments"], recorder, working_folder)
        fields = f'"result":{_encode_result(result, working_folder)}'
        if "state" in message:
            fields += f',"state":{state.encode_state()}'
    except BaseException as error:
        fields = f'"error":{dumps(failures.describe(error, is_confined))}'
    # The source runs anew for each call, so what it adds to these would pile up.
    sys.path[:] = module_paths
    _remove_log_handlers()
    return f'{fields},"linked":{_encode_report(recorder)}'


def is_bare_result(fields: str) -> bool:
    """Return whether the fields from `run_call` hold a result, and no linked calls."""
    return fields.startswith('"result":') and fields.endswith(',"linked":{}')


def _remove_log_handlers() -> None:
    logging = sys.modules.get("logging")
    if logging is None:
        return
    for logger in (logging.root, *logging.root.manager.loggerDict.values()):
        # A name under which there are only other loggers has a placeholder, without handlers.
        for handler in list(getattr(logger, "handlers", ())):
            if not isinstance(handler, logging.NullHandler):
                logger.removeHandler(handler)


def _encode_result(value: object, working_folder: str) -> str:
    try:
        text = dumps(to_json_uncopied(value))
    except NoJsonForm as error:
        raise InvalidResult(f"its result cannot be returned: {error}") from None
    if len(text) > limits.RESULT_BYTES:
        raise LimitExceeded(f"its result is larger than {limits.RESULT_BYTES // limits.MIB} MiB as JSON")
    if "/" not in text:
        return text
    # The working folder is about to go, so a path within it is cut down to the name of the file handed back.
    # For speed, that is done on the JSON text, where such a string starts with a quote and the folder.
    start_of_path = dumps(working_folder + "/").removesuffix('"')
    return text.replace(start_of_path, '"')


def _encode_report(recorder: Recorder) -> str:
    """Return the report of linked calls as JSON. If it is too large, only its counts are kept."""
    report = recorder.report()
    if not report:
        return "{}"
    text = dumps(report)
    if len(text) > limits.RESULT_BYTES:
        return dumps({**report, "calls": []})
    return text

"""What one run of a program is given, and how its answer is read. An answer comes from untrusted code."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from functionz.errors import (
    Crashed,
    ExecutionError,
    FunctionzError,
    InvalidArguments,
    InvalidResult,
    LimitExceeded,
    MissingImport,
    MissingSecret,
)
from functionz.sandbox.packages import missing_modules_message
from functionz.values.json_form import (
    Document,
    Json,
    NoJsonForm,
    dict_to_json,
    dumps,
    to_json,
    to_json_uncopied,
)

OUT_OF_PROTOCOL = "its process sent something that is not an answer"

# The errors that a worker may report. Any other code that it claims is recorded as a plain ExecutionError.
_REPORTABLE_ERRORS: dict[str, type[FunctionzError]] = {
    error.code: error
    for error in (InvalidArguments, InvalidResult, LimitExceeded, MissingImport, MissingSecret)
}


@dataclass(slots=True)
class Inputs:
    """What one run of a program is given. The files are written to its working folder."""

    arguments: dict[str, Json]
    secrets: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, bytes] = field(default_factory=dict)
    state: dict[str, Json] | None = None
    """None for a function that uses no state."""
    headers: Mapping[str, str] = field(default_factory=dict)
    arguments_text: str | None = None
    """The arguments as JSON text, if that is at hand."""
    later_rows: Sequence[str] = ()
    """Further calls' arguments, as JSON text. The worker goes on while a call leaves nothing but a result."""
    on_result: Callable[[Json], None] | None = None
    """Is given the result of each call that another follows."""


@dataclass(slots=True)
class Outcome:
    """How one run of a program ended, and what it left behind. Secrets are not masked yet."""

    result: Json = None
    error: FunctionzError | None = None
    """An ExecutionError, or InvalidArguments for what only the worker could find wrong with them."""
    output: str = ""
    output_cut: bool = False
    """Whether the output ends where it reached its limit, or may end within a write that was interrupted."""
    files: dict[str, bytes] = field(default_factory=dict)
    linked: Json = field(default_factory=dict)
    """The worker's own report of its linked calls, not yet checked."""
    state: dict[str, Json] | None = None
    """The state that the function has left, if it was given any and has returned."""


def call_message(inputs: Inputs) -> str:
    """Return the JSON text that has a worker make the call. What the call does not have is left out."""
    arguments_text = inputs.arguments_text or dumps(inputs.arguments)
    fields = [f'"arguments":{arguments_text}']
    if inputs.secrets:
        fields.append(f'"secrets":{dumps(inputs.secrets)}')
    if inputs.state is not None:
        fields.append(f'"state":{dumps(inputs.state)}')
    if inputs.headers:
        fields.append(f'"headers":{dumps(inputs.headers)}')
    if inputs.later_rows:
        fields.append(f'"later_rows":[{",".join(inputs.later_rows)}]')
    return "{" + ",".join(fields) + "}"


def _parse_finite_float(text: str) -> float:
    number = float(text)
    if not math.isfinite(number):
        raise ValueError(text)
    return number


# Python's own decoder would accept NaN, Infinity and 1e999, which have no JSON form.
_decode_json = json.JSONDecoder(parse_float=_parse_finite_float, parse_constant=_parse_finite_float).decode


def decode_answer(body: bytes | bytearray) -> Document:
    """Return a worker's message. Raises Crashed for anything but a JSON object."""
    try:
        message = _decode_json(body.decode("ascii"))
    except (ValueError, RecursionError):
        raise Crashed(OUT_OF_PROTOCOL) from None
    if not isinstance(message, dict):
        raise Crashed(OUT_OF_PROTOCOL)
    return message


def outcome_of(answer: Document) -> Outcome:
    """Read a worker's final answer. Raises Crashed if it holds neither a valid result nor an error."""
    match answer:
        case {"result": result}:
            try:
                result = to_json_uncopied(result)
                return Outcome(result=result, linked=answer.get("linked"), state=_state_in(answer))
            except NoJsonForm:
                # An honest worker would have reported this as an error.
                pass
        case {"error": {"code": str(code), "message": str(message)} as failure}:
            error = _reported_error(code, message, failure.get("traceback"))
            return Outcome(error=error, linked=answer.get("linked"))
    raise Crashed(OUT_OF_PROTOCOL)


def result_of_row(message: Document) -> Json:
    """Read the result of a call that another follows. Raises Crashed if it is not a valid one."""
    try:
        return to_json(message["result"])
    except NoJsonForm:
        raise Crashed(OUT_OF_PROTOCOL) from None


def _state_in(answer: Document) -> dict[str, Json] | None:
    state = answer.get("state")
    return dict_to_json(state) if isinstance(state, dict) else None


def _reported_error(code: str, message: str, traceback: object) -> FunctionzError:
    if code == MissingImport.code and message.isidentifier():
        # The worker sends only the module's name. The host knows how to install it.
        message = f"it {missing_modules_message([message])}"
    if not isinstance(traceback, str):
        traceback = None
    error_class = _REPORTABLE_ERRORS.get(code, ExecutionError)
    return error_class(message, traceback=traceback)

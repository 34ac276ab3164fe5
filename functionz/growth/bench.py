"""Runs stored versions and new code in the sandbox, and remembers what each did on each input."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from functionz.access.callers import Caller
from functionz.catalog.dependencies import Trial
from functionz.definitions.arguments import by_name
from functionz.engine.attempts import Attempt, attempt
from functionz.engine.engine import Engine
from functionz.engine.modes import Mode
from functionz.engine.runs import RunOptions
from functionz.errors import Conflict, Forbidden, InvalidArguments, TimedOut
from functionz.store.versions import StoredVersion
from functionz.values.calls import Call, Upload
from functionz.values.examples import Example
from functionz.values.json_form import Json

Subject = StoredVersion | Trial
"""What the bench can run: a stored version, or code that is not stored."""

# Examples are small. A function that needs longer for one is looping, or is the wrong function.
_EXAMPLE_SECONDS = 5.0
_SAMPLE_SECONDS = 2.0
_FILE_SECONDS = 30.0


class Bench:
    """Runs functions on examples for one request. The same code is run on the same input only once."""

    def __init__(
        self,
        engine: Engine,
        caller: Caller,
        request_id: str | None = None,
        seconds_left: Callable[[], float] = lambda: _FILE_SECONDS,
        files: Mapping[str, bytes] | None = None,
    ):
        """`seconds_left` caps the time of each run, and may raise to stop it. `files` are the request's."""
        self._engine = engine
        self._caller = caller
        self._request_id = request_id
        self._seconds_left = seconds_left
        self.files = files or {}
        self._attempts: dict[tuple[str, str], Attempt] = {}
        self._slow_code: set[str] = set()

    def run(self, subject: Subject, example: Example, mode: Mode = Mode.PROBE) -> Attempt:
        """Run the subject on an example or a real input. Its error is part of the result, and is not raised."""
        return self._cached_attempt(subject, example, mode, _EXAMPLE_SECONDS)

    def run_sample(self, subject: Subject, sample: Example) -> Attempt:
        """Run the subject on a generated input. Code that has timed out on one is not run on any more of them."""
        code_key = _code_key(subject)
        if (code_key, sample.key) not in self._attempts and code_key in self._slow_code:
            return Attempt(sample, error=TimedOut("it was too slow on an earlier input"))
        outcome = self._cached_attempt(subject, sample, Mode.PROBE, _SAMPLE_SECONDS)
        if isinstance(outcome.error, TimedOut):
            self._slow_code.add(code_key)
        return outcome

    def _cached_attempt(self, subject: Subject, example: Example, mode: Mode, seconds: float) -> Attempt:
        cache_key = (_code_key(subject), example.key)
        if cache_key not in self._attempts:
            self._attempts[cache_key] = self._new_attempt(subject, example, mode, seconds)
        # An example with the same arguments may expect another result.
        return replace(self._attempts[cache_key], example=example)

    def _new_attempt(self, subject: Subject, example: Example, mode: Mode, seconds: float) -> Attempt:
        if self.files:
            seconds = _FILE_SECONDS
        options = RunOptions(mode, self._request_id, min(seconds, self._seconds_left()))
        target = subject if isinstance(subject, Trial) else subject.reference
        try:
            call = None
            if self.files:
                arguments = by_name(subject.definition, example.args, example.kwargs)
                call = call_with_files(arguments, self.files)
            return attempt(self._engine, self._caller, target, example, options, call)
        except (Conflict, Forbidden, InvalidArguments) as error:
            # A candidate that may not run, such as a draft in a cycle, is no reason to give up.
            return Attempt(example, error=error)


def call_with_files(arguments: Mapping[str, Json], files: Mapping[str, bytes]) -> Call:
    """Return a call in which each argument that is the name of one of the files stands for that file."""
    values: dict[str, Json] = {}
    uploads: dict[str, Upload] = {}
    for parameter, value in arguments.items():
        if isinstance(value, str) and value in files:
            uploads[parameter] = (value, files[value])
        else:
            values[parameter] = value
    return Call(values, (), uploads)


def _code_key(subject: Subject) -> str:
    """Identify the subject's code, together with that of the unstored helpers that it runs with."""
    definitions = [subject.definition]
    if isinstance(subject, Trial):
        definitions.extend(subject.replacing.values())
    return "".join(definition.content_hash for definition in definitions)

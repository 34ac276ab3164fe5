"""Runs stored versions and candidates on inputs, each pair once."""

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
from functionz.values.calls import Call
from functionz.values.examples import Example
from functionz.values.json_form import Json

Subject = StoredVersion | Trial

# Examples are small. A function that needs longer for one is looping, or is the wrong function.
_EXAMPLE_SECONDS = 5.0
_SAMPLE_SECONDS = 2.0
_FILE_SECONDS = 30.0


def with_files(arguments: Mapping[str, Json], files: Mapping[str, bytes]) -> Call:
    """An argument that is the name of one of the files stands for that file."""
    handed = {
        key: (name, files[name]) for key, name in arguments.items() if isinstance(name, str) and name in files
    }
    return Call({key: value for key, value in arguments.items() if key not in handed}, (), handed)


class Bench:
    def __init__(
        self,
        engine: Engine,
        caller: Caller,
        request_id: str | None = None,
        seconds_left: Callable[[], float] = lambda: _FILE_SECONDS,
        files: Mapping[str, bytes] | None = None,
    ):
        self._engine = engine
        self._caller = caller
        self._request_id = request_id
        self._seconds_left = seconds_left
        self.files = files or {}
        self._seen: dict[tuple[str, str], Attempt] = {}
        self._slow: set[str] = set()

    def run(self, subject: Subject, example: Example, mode: Mode = Mode.PROBE) -> Attempt:
        return self._attempt(subject, example, mode, _EXAMPLE_SECONDS)

    def sample(self, subject: Subject, example: Example) -> Attempt:
        """On an input that was made up. What has once been too slow for one gets no more of them."""
        key = _key(subject, example)
        if key not in self._seen and key[0] in self._slow:
            return Attempt(example, error=TimedOut("it was too slow on an earlier input"))
        tried = self._attempt(subject, example, Mode.PROBE, _SAMPLE_SECONDS)
        if isinstance(tried.error, TimedOut):
            self._slow.add(key[0])
        return tried

    def _attempt(self, subject: Subject, example: Example, mode: Mode, seconds: float) -> Attempt:
        key = _key(subject, example)
        if key not in self._seen:
            target, call = subject if isinstance(subject, Trial) else subject.reference, None
            options = RunOptions(
                mode, self._request_id, min(_FILE_SECONDS if self.files else seconds, self._seconds_left())
            )
            try:
                if self.files:
                    call = with_files(by_name(subject.definition, example.args, example.kwargs), self.files)
                self._seen[key] = attempt(self._engine, self._caller, target, example, options, call)
            except (Conflict, Forbidden, InvalidArguments) as error:
                # A candidate that may not run, such as a draft in a cycle, is no reason to give up.
                self._seen[key] = Attempt(example, error=error)
        return replace(self._seen[key], example=example)


def _key(subject: Subject, example: Example) -> tuple[str, str]:
    parts = (subject.definition, *(subject.replacing.values() if isinstance(subject, Trial) else ()))
    return "".join(part.content_hash for part in parts), example.key

"""Runs the examples of functions as tests: without grants, with an empty state, and firing no trigger."""

import time
from collections.abc import Iterator

from functionz.access.callers import Caller
from functionz.access.visibility import shown_message
from functionz.catalog.dependencies import Resolver, Trial
from functionz.catalog.lookup import look_up
from functionz.definitions.definition import Definition
from functionz.definitions.names import Reference
from functionz.engine.attempts import attempt
from functionz.engine.engine import Engine
from functionz.engine.modes import Mode
from functionz.engine.preparation import Preparation
from functionz.engine.runnable import Runnable
from functionz.engine.runs import RunOptions, Target
from functionz.errors import Conflict, ExecutionError, NeedsGrants
from functionz.records.example_runs import ExampleReport, ExampleRun
from functionz.store import answers, versions
from functionz.store.database import Database
from functionz.store.versions import StoredVersion
from functionz.values.examples import Example

_TEST = RunOptions(Mode.TEST)


class ExampleRunner:
    """Goes on after a failure, so that one report shows all that is wrong."""

    def __init__(self, database: Database, engine: Engine, preparation: Preparation):
        self._preparation = preparation
        self._database = database
        self._engine = engine

    def test(self, caller: Caller, name: str | None) -> ExampleReport:
        """Test one function or version or, with None, every active version that the caller sees."""
        with self._database.snapshot() as connection:
            if name is None:
                chosen = [version for version in versions.all_active(connection) if caller.sees(version.name)]
            else:
                chosen = [look_up(connection, caller, Reference.parse(name))]
        runs: list[ExampleRun] = []
        for version in sorted(chosen, key=lambda version: version.name):
            runs += self.runs_of(caller, version, str(version.reference))
        return ExampleReport.of(runs)

    def runs_of(self, caller: Caller, version: StoredVersion, subject: str) -> Iterator[ExampleRun]:
        """Yield how each example of a version goes. One that lacks a dependency or a package fails as a whole."""
        try:
            with self._database.snapshot() as connection:
                examples = answers.with_own_examples(connection, version)
                self._preparation.place(Runnable(Resolver(connection).stored(version)))
        except (Conflict, ExecutionError) as error:
            yield ExampleRun(subject, "", "failed", shown_message(caller, str(error)))
            return
        if not examples:
            yield ExampleRun(subject, "", "skipped", "It has no examples.")
        for example in examples:
            yield self._run(caller, version.reference, version.name, subject, example)

    def test_unstored(self, caller: Caller, definition: Definition) -> ExampleReport:
        """Test code that is not stored, on its own examples."""
        caller.require("preview")
        name = definition.name
        caller.require_name(name)
        runs = [self._run(caller, Trial(definition), name, name, example) for example in definition.examples]
        return ExampleReport.of(runs or [ExampleRun(name, "", "skipped", "It has no examples.")])

    def _run(self, caller: Caller, target: Target, name: str, subject: str, example: Example) -> ExampleRun:
        began = time.monotonic()
        tried = attempt(self._engine, caller, target, example, _TEST)
        seconds = round(time.monotonic() - began, 3)
        call = example.call_text(name)
        if isinstance(tried.error, NeedsGrants):
            return ExampleRun(subject, call, "skipped", str(tried.error))
        if tried.passed:
            return ExampleRun(subject, call, "passed", seconds=seconds)
        return ExampleRun(subject, call, "failed", tried.describe(name), seconds)

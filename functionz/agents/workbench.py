"""Searches the library, reads its functions and runs trial code, for a model that is writing a function."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from functionz import limits
from functionz.access.callers import Caller
from functionz.access.visibility import shown_output
from functionz.agents.tool_schemas import function_name, prompt_line
from functionz.catalog.dependencies import Trial
from functionz.catalog.lookup import Functions
from functionz.definitions.arguments import by_name
from functionz.definitions.names import Reference
from functionz.engine.attempts import Attempt
from functionz.engine.runs import RunOptions
from functionz.errors import ExecutionError, InvalidInput, NeedsGrants
from functionz.growth.bench import call_with_files
from functionz.growth.context import Services
from functionz.records.phrases import grants_text
from functionz.records.statuses import VersionStatus
from functionz.store import executions, versions
from functionz.store.versions import StoredVersion
from functionz.telemetry import report_loading
from functionz.values import inputs
from functionz.values.display import shorten
from functionz.values.examples import Example
from functionz.values.json_form import Document, Json, dumps, record_to_json

_MAX_FOUND = 50
_SHOWN_EXAMPLES = 20
_EXAMPLE_CHARS = 600
_SHOWN_FAILURES = 5
_RESULT_CHARS = 6000
_OUTPUT_CHARS = 6000
_TRACEBACK_CHARS = 1500


@dataclass(frozen=True, slots=True)
class _Run:
    attempt: Attempt
    output: str


class Workbench:
    """Does what the authoring tools offer, with one caller's rights."""

    def __init__(self, services: Services, caller: Caller):
        self._services = services
        self._caller = caller

    def search(self, query: str, limit: int) -> list[StoredVersion]:
        """Return the nearest of the active functions and of the caller's own drafts, the best first."""
        caller = self._caller
        limit = inputs.count(limit, limits.PAGE_ITEMS)
        # Other people's drafts are left out below, so more are fetched.
        hits = self._services.index.search(caller, query, max(limit, _MAX_FOUND), report_loading)
        with self._services.database.snapshot() as connection:
            found = [versions.find(connection, Reference(hit.name, hit.version)) for hit in hits]
        return [one for one in found if one and (one.active or one.created_by == caller.name)][:limit]

    def read_function(self, name: str) -> Document:
        """Return what a writer needs to know in order to call a function, or to change it."""
        # A model may know the function by its name as a tool.
        plain_name = function_name(name, known=list)
        function = Functions(self._services.database).get(self._caller, Reference.parse(plain_name))
        examples = function.examples[:_SHOWN_EXAMPLES]
        return {
            "name": function.name,
            "version": function.version,
            "status": "active" if function.active else function.status,
            "description": function.description,
            "code": function.code,
            "examples": [shorten(example.as_text(), _EXAMPLE_CHARS) for example in examples],
            "grants": grants_text(record_to_json(function.grants)),
            "drafts": function.drafts,
        }

    def test(
        self,
        trial: Trial,
        examples: Sequence[Example],
        calls: Sequence[Example],
        files: Mapping[str, bytes],
        options: RunOptions,
    ) -> Document:
        """Run code on the examples and the further calls, and report its failures and what each call gave.

        Code that is given neither is run once, without arguments.
        """
        self._caller.require("preview")
        name = trial.definition.entry
        report: Document = {}
        if examples:
            runs = [self._run(trial, example, files, options) for example in examples]
            failures = [run for run in runs if not run.attempt.passed]
            report["passed"] = len(runs) - len(failures)
            report["failed"] = len(failures)
            report["failures"] = [
                {"problem": run.attempt.describe(name), **_details(run)} for run in failures[:_SHOWN_FAILURES]
            ]
        elif not calls:
            calls = [Example()]
        if calls:
            report["calls"] = [_call_report(self._run(trial, call, files, options), name) for call in calls]
        return report

    def _run(self, trial: Trial, example: Example, files: Mapping[str, bytes], options: RunOptions) -> _Run:
        try:
            call = call_with_files(by_name(trial.definition, example.args, example.kwargs), files)
            result = self._services.engine.run(self._caller, trial, call, options)
        except (ExecutionError, InvalidInput, NeedsGrants) as error:
            return _Run(Attempt(example, error=error), self._output_of(error.execution_id))
        return _Run(Attempt(example, result.result), result.output)

    def _output_of(self, execution_id: str | None) -> str:
        if execution_id is None:
            return ""
        with self._services.database.connect() as connection:
            record = executions.get(connection, execution_id)
        return "\n".join([shown_output(self._caller, record.output, record), *record.notes]).strip()


def listing_line(version: StoredVersion) -> str:
    """Return a function as one line of a search's results."""
    line = prompt_line(version.definition, version.name)
    if version.status == VersionStatus.DRAFT:
        line += " (a draft)"
    if not version.definition.harmless:
        line += " (it acts on the outside, so it cannot be run here)"
    return line


def _call_report(run: _Run, name: str) -> Document:
    report: Document = {"call": run.attempt.example.call_text(name)}
    if run.attempt.error:
        report["error"] = str(run.attempt.error)
    else:
        report["result"] = _shortened(run.attempt.actual)
    return report | _details(run)


def _shortened(result: Json) -> Json:
    text = dumps(result)
    if len(text) <= _RESULT_CHARS:
        return result
    return f"JSON of {len(text):,} characters, which begins: {text[:_RESULT_CHARS]}"


def _details(run: _Run) -> Document:
    details = {}
    if run.output:
        details["printed"] = shorten(run.output, _OUTPUT_CHARS)
    error = run.attempt.error
    if error and error.traceback:
        details["traceback"] = error.traceback[-_TRACEBACK_CHARS:]
    return details

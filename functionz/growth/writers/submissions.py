"""Judges code that a model hands in whole: the `tools` writer's, or a coding agent's.

Such a writer can run its code on the examples until it passes, so they alone do not verify it. It also needs tests
by a model that has not seen the code.
"""

from collections.abc import Sequence
from dataclasses import replace

from functionz import limits
from functionz.access.callers import Caller
from functionz.catalog.dependencies import Resolver, Trial
from functionz.definitions.advice import calls_by_name
from functionz.definitions.definition import Definition
from functionz.definitions.grants import Grants
from functionz.definitions.reader import define
from functionz.errors import BudgetExceeded, Conflict, InvalidInput, ModelUnavailable, TooLarge
from functionz.growth.checks.candidate_tests import run_model_tests, verify
from functionz.growth.checks.candidates import Candidate, Fault
from functionz.growth.context import RequestContext
from functionz.growth.model_replies import read_code
from functionz.growth.requirements import Requirements
from functionz.growth.writers.model_tests import ask_for_thorough_tests
from functionz.growth.writers.new_names import name_allowed_for
from functionz.growth.writers.reply_definitions import definition_from_reply, without_functionz_decorators
from functionz.records.requests import Request
from functionz.records.statuses import VersionStatus
from functionz.store import versions
from functionz.store.database import Connection
from functionz.values.examples import Example

_MIN_INDEPENDENT_TESTS = 2
_NOT_TESTED_INDEPENDENTLY = "No tests that are independent of its writer have checked it."


def _as_reply(code: str) -> str:
    """Return code as a model's reply would hold it. Without a fence, lines above the first import would be lost."""
    if code.lstrip().startswith("```"):
        return code
    return f"```python\n{code}\n```"


def read_on_its_own(caller: Caller, code: str) -> Definition:
    """Return the function in code that belongs to no request. It has no grants. Raises InvalidInput."""
    _check_size(code)
    try:
        entry, source = read_code(_as_reply(code), wanted_name=None, existing=())
    except ValueError as error:
        raise InvalidInput(_about_code(error)) from None
    return define(without_functionz_decorators(source), {"name": name_allowed_for(caller, entry)}, entry)


def _check_size(code: str) -> None:
    """Raise TooLarge for code whose end the reader of replies would pass over."""
    if len(code) > limits.SUBMITTED_CODE_CHARS:
        raise TooLarge(f"The code is longer than {limits.SUBMITTED_CODE_CHARS:,} characters.")


def _about_code(error: ValueError) -> str:
    return str(error).replace("The reply", "The code", 1)


def trial_with_drafts(connection: Connection, caller: Caller, definition: Definition) -> Trial:
    """Return the code ready to run, with the pending draft of each dependency that has no active version."""
    drafts = {}
    for dependency in definition.dependencies:
        version = versions.shown(connection, dependency.name) if caller.sees(dependency.name) else None
        if version and version.status == VersionStatus.DRAFT:
            drafts[version.name] = version.number
    return Trial(definition, drafts=drafts)


def read_submission(context: RequestContext, requirements: Requirements, code: str) -> Trial:
    """Return the code ready to run, with the requirements' grants and no others. Raises InvalidInput."""
    _check_size(code)
    try:
        definition = definition_from_reply(context, requirements, _as_reply(code), taken_names=())
    except ValueError as error:
        raise InvalidInput(_about_code(error)) from None
    with context.services.database.snapshot() as connection:
        return trial_with_drafts(connection, context.caller, definition)


def examine_submission(context: RequestContext, requirements: Requirements, code: str) -> Candidate | Fault:
    """Return the code as a candidate if it meets the requirements, or else its first fault."""
    try:
        trial = read_submission(context, requirements, code)
        _check_dependencies(context, requirements, trial)
    except (InvalidInput, Conflict) as error:
        return Fault(str(error))
    return verify(context, requirements, trial)


def has_only_named_grants(definition: Definition, request: Request) -> bool:
    """Return whether a function reaches nothing but the hosts and secrets that the requester has named."""
    grants = definition.grants
    named = Grants(
        network=[host for host in grants.network if host in request.network],
        secrets=[secret for secret in grants.secrets if secret in request.secrets],
    )
    return grants == named and definition.risk == "low"


def _check_dependencies(context: RequestContext, requirements: Requirements, trial: Trial) -> None:
    """Raise InvalidInput if a file or a response may have talked the writer into using another function's grants."""
    request = context.request
    if not (request.files or context.docs or request.responses or request.failed_try):
        return
    base = requirements.base
    if calls_by_name(trial.definition.source) and not (base and calls_by_name(base.source)):
        raise InvalidInput(
            "In this request, the code may not use functionz.call. Call a function by its bare name."
        )
    known = {dependency.name for dependency in base.dependencies} if base else set()
    with context.services.database.snapshot() as connection:
        root = Resolver(connection).trial(trial)
    for name, dependency in root.dependencies.items():
        if name not in known and not all(
            has_only_named_grants(node.definition, request) for node in dependency.closure()
        ):
            raise InvalidInput(
                f"{name} has grants that the requester has not named, so this request's code may not call it."
            )


class IndependentTests:
    """Has a model write tests with no sight of the code, once for each list of parameters, and runs them."""

    def __init__(self, context: RequestContext):
        self._context = context
        self._tests_by_parameters: dict[tuple[str, ...], Sequence[Example]] = {}

    def run_on(self, candidate: Candidate) -> Candidate:
        """Return the candidate with its results on the tests, or with a reservation if there are too few."""
        requirements = candidate.requirements
        if not candidate.can_run:
            return candidate
        # A model cannot know what a file holds or a host answers. Only the requester can bear such code out.
        if requirements.real_inputs or not candidate.definition.harmless:
            return replace(
                candidate, reservation=None if requirements.is_confirmed else _NOT_TESTED_INDEPENDENTLY
            )
        candidate = run_model_tests(self._context, candidate, self._tests_for(candidate))
        if len(candidate.test_attempts) < _MIN_INDEPENDENT_TESTS:
            return replace(candidate, reservation=_NOT_TESTED_INDEPENDENTLY)
        return candidate

    def _tests_for(self, candidate: Candidate) -> Sequence[Example]:
        context = self._context
        definition = candidate.definition
        parameters = tuple(parameter.name for parameter in definition.parameters)
        if parameters not in self._tests_by_parameters:
            tests: Sequence[Example] = ()
            if context.services.model.is_at_provider and context.caller.can("request"):
                try:
                    tests = ask_for_thorough_tests(context, candidate.requirements, definition)
                except (BudgetExceeded, ModelUnavailable) as error:
                    context.add_step("test", str(error))
            self._tests_by_parameters[parameters] = tests
        return self._tests_by_parameters[parameters]

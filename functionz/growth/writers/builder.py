"""Plans and writes the code for a request that nothing serves yet: as one function, or as several small ones."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from functionz.catalog.dependencies import Trial
from functionz.definitions.definition import Definition
from functionz.errors import BudgetExceeded, RequestFailed
from functionz.growth.checks.candidate_tests import verify
from functionz.growth.checks.candidates import Candidate
from functionz.growth.checks.evidence import is_strong
from functionz.growth.context import RequestContext
from functionz.growth.questions.choice import ABOUT_NEW_CODE, examples_to_ask_about
from functionz.growth.requirements import Requirements
from functionz.growth.reuse.duplicates import find_duplicate
from functionz.growth.reuse.matches import Match
from functionz.growth.reuse.nominees import find_related, nominate
from functionz.growth.writers.pipelines import define_pipeline
from functionz.growth.writers.plans import Planned, ask_for_plan, has_several_steps
from functionz.growth.writers.writer import Undecided, Writer
from functionz.records.requests import Question
from functionz.store.versions import StoredVersion

# A stored function this close to the request may be a part of its answer.
_BUILDING_BLOCK_SCORE = 0.5


@dataclass(slots=True)
class Solution:
    """Holds a request's new code: the entry point, and the helpers that were written for it."""

    entry: Candidate
    helpers: dict[str, Candidate] = field(default_factory=dict)


def build_solution(
    context: RequestContext, requirements: Requirements, nominees: Sequence[StoredVersion]
) -> Solution | Match:
    """Return tested new code, or a nominee that the model's tests singled out on the way.

    The guided writer tries one function and a plan of several, the likelier first. Raises RequestFailed if
    nothing works.
    """
    if context.uses_tools_writer():
        written = context.services.write_with_tools(context, requirements)
        assert isinstance(written, Candidate | Match)
        return written if isinstance(written, Match) else Solution(written)
    # A helper would have neither the file nor the grants, and a planner would know of no correction or document.
    if requirements.real_inputs or requirements.options or requirements.changes or context.docs:
        return _write_one_function(context, requirements, nominees)
    if has_several_steps(requirements.text):
        return _try_plan_then_one_function(context, requirements, nominees)
    return _try_one_function_then_plan(context, requirements, nominees)


def _try_plan_then_one_function(
    context: RequestContext, requirements: Requirements, nominees: Sequence[StoredVersion]
) -> Solution | Match:
    try:
        return _write_by_plan(context, requirements, nominees)
    except BudgetExceeded:
        raise
    except RequestFailed as error:
        context.add_step("plan", f"{error} Trying it as one function.")
    return _write_one_function(context, requirements, nominees)


def _try_one_function_then_plan(
    context: RequestContext, requirements: Requirements, nominees: Sequence[StoredVersion]
) -> Solution | Match:
    try:
        return _write_one_function(context, requirements, nominees)
    except BudgetExceeded:
        raise
    except RequestFailed as error:
        if not _is_plan_promising(context, requirements):
            raise
        context.add_step("plan", f"{error} Trying it as smaller steps.")
        first_failure = error

    try:
        return _write_by_plan(context, requirements, nominees)
    except BudgetExceeded:
        raise
    except RequestFailed as error:
        context.add_step("plan", str(error))
        # What went wrong with the function itself says more than what went wrong with a plan for it.
        raise first_failure from None


def _is_plan_promising(context: RequestContext, requirements: Requirements) -> bool:
    """Return whether there is a close function to build on, and examples that can judge the result."""
    # A small model plans a copy of whatever it is shown, which only the requester's examples would expose.
    if not is_strong(requirements.examples):
        return False
    return bool(find_related(context, requirements.text, _BUILDING_BLOCK_SCORE))


def _write_one_function(
    context: RequestContext, requirements: Requirements, nominees: Sequence[StoredVersion]
) -> Solution | Match:
    try:
        result = Writer(context, requirements, nominees).write()
    except Undecided as error:
        examples = examples_to_ask_about(context, error.candidate)
        if examples:
            context.request.question = Question(ABOUT_NEW_CODE, examples, error.candidate.definition.name)
        raise
    if isinstance(result, Match):
        return result
    return Solution(result)


def _write_by_plan(
    context: RequestContext, requirements: Requirements, nominees: Sequence[StoredVersion]
) -> Solution | Match:
    related = find_related(context, requirements.text)
    context.add_step("plan", "Asking for a plan.")
    *steps, entry = ask_for_plan(context, [version.definition for version in related])
    headings = [step.heading for step in steps]
    headings.append(f"{entry.name} (entry point)")
    context.add_step("plan", f"Plan: {', '.join(headings)}.")

    builder = _PlanBuilder(context, related)
    for step in steps:
        builder.provide_step(step)
    return builder.write_entry(entry, requirements, nominees)


class _PlanBuilder:
    """Provides the functions of a plan one by one, so that each can call those before it."""

    def __init__(self, context: RequestContext, related: Sequence[StoredVersion]):
        self._context = context
        # What a step may call, under the name that the plan uses. The function's own name may be another.
        self._available = {version.name: version.definition for version in related}
        self._draft_numbers = {version.name: version.number for version in related if not version.active}
        self._helpers: dict[str, Candidate] = {}

    def provide_step(self, step: Planned) -> None:
        """Write a function for the step, and use it unless a stored function does the same."""
        nominees = nominate(self._context, f"{step.name}: {step.description}")
        requirements = Requirements(step.description, name=step.name, heading=step.heading)
        result = self._write(step, requirements, nominees)
        if isinstance(result, Candidate):
            result = find_duplicate(self._context, result, nominees) or result

        if isinstance(result, Candidate):
            self._helpers[result.definition.name] = result
            self._available[step.name] = result.definition
        else:
            version = result.version
            if not version.active:
                self._draft_numbers[version.name] = version.number
            self._available[step.name] = version.definition

    def write_entry(
        self, entry: Planned, requirements: Requirements, nominees: Sequence[StoredVersion]
    ) -> Solution | Match:
        """Make the entry point: a pipeline of the steps if that passes the examples, or else the model's code."""
        steps = list(self._dependencies_of(entry).values())
        if len(steps) > 1 and requirements.examples:
            pipeline = self._try_pipeline(entry.name, steps, requirements)
            if pipeline:
                return Solution(pipeline, self._helpers)

        heading = _entry_heading(entry, steps, requirements)
        result = self._write(entry, replace(requirements, name=entry.name, heading=heading), nominees)
        if isinstance(result, Match):
            return result
        return Solution(result, self._helpers)

    def _try_pipeline(
        self, name: str, steps: list[Definition], requirements: Requirements
    ) -> Candidate | None:
        definition = define_pipeline(self._context, requirements, name, steps, taken_names=self._helpers)
        trial = Trial(definition, self._helper_definitions(), self._draft_numbers)
        result = verify(self._context, requirements, trial)
        if not isinstance(result, Candidate):
            return None
        self._context.add_step("test", f"With each step run on the last one's result, {result.summary()}")
        return result

    def _write(
        self, planned: Planned, requirements: Requirements, nominees: Sequence[StoredVersion]
    ) -> Candidate | Match:
        writer = Writer(
            self._context,
            replace(requirements, uses=self._dependencies_of(planned)),
            nominees,
            helpers=self._helper_definitions(),
            drafts=self._draft_numbers,
        )
        return writer.write()

    def _dependencies_of(self, planned: Planned) -> dict[str, Definition]:
        return {
            name: self._available[name]
            for name in planned.dependencies
            if name in self._available and name != planned.name
        }

    def _helper_definitions(self) -> dict[str, Definition]:
        return {name: helper.definition for name, helper in self._helpers.items()}


def _entry_heading(entry: Planned, steps: list[Definition], requirements: Requirements) -> str | None:
    """Return the entry point's name and parameters, or None if nothing says what its parameters are."""
    # The requester's own names for the arguments outrank the planner's.
    if requirements.arguments:
        parameters = list(requirements.arguments)
    elif entry.parameters:
        parameters = entry.parameters
    elif steps and steps[0].required:
        parameters = list(steps[0].required)
    else:
        return None
    return f"{entry.name}({', '.join(parameters)})"

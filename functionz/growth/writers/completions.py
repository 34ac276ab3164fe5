"""Makes a candidate of a reply's function, and supplies what the examples show and the model need not write.

That is the types, the names of keyword arguments, the reading of numbers from text, and the format of the result.
"""

import keyword
import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

from functionz.catalog.dependencies import Trial
from functionz.definitions.definition import Definition
from functionz.engine.attempts import Attempt
from functionz.engine.modes import Mode
from functionz.errors import InvalidInput, MissingImport
from functionz.growth.adapters.cores import Core, find_core, source_around_core
from functionz.growth.adapters.example_types import source_with_example_types
from functionz.growth.adapters.factors import describe_factor
from functionz.growth.adapters.result_formats import find_format
from functionz.growth.checks.candidate_tests import verify
from functionz.growth.checks.candidates import Candidate, Fault
from functionz.growth.checks.hard_coded_answers import has_hard_coded_answers
from functionz.growth.context import RequestContext
from functionz.growth.model_replies import split_off_arguments
from functionz.growth.requirements import Requirements
from functionz.growth.writers.reply_definitions import definition_from_reply, with_source
from functionz.sandbox.environments import Needs
from functionz.values.examples import Example

# A result this close to the expected one differs only by rounding, so another example shows the fault better.
_ROUNDING_TOLERANCE = 0.01


def core_of(requirements: Requirements, *, reads_numbers: bool = True) -> Core | None:
    """Return the core that the examples show, unless the function must be written whole."""
    # A function that is changed or planned has its form already, and a file's name is no value to look into.
    if requirements.base or requirements.heading or requirements.real_inputs:
        return None
    return find_core(requirements.examples, reads_numbers=reads_numbers)


def examine_reply(
    context: RequestContext,
    requirements: Requirements,
    reply: str,
    asked_core: Core | None = None,
    helpers: Mapping[str, Definition] | None = None,
    drafts: Mapping[str, int] | None = None,
) -> Candidate | Fault:
    """Return the reply's function as a candidate, as it is or as the core of a larger one, or else its fault.

    `asked_core` is the core that the model was asked for, if it was not asked for the whole function. The fault
    is worded in terms of what it was asked. `helpers` and `drafts` are what the code may call.
    """
    reply, offered_arguments = split_off_arguments(reply)
    try:
        definition = definition_from_reply(context, requirements, reply, taken_names=helpers or ())
        context.services.preparation.environments.choose(Needs.of(definition.name, definition))
        written = Trial(definition, dict(helpers or {}), dict(drafts or {}))
        completed = _complete(context, requirements, written, asked_core)
    except MissingImport as error:
        return Fault(str(error), lacks_package=True)
    except (ValueError, InvalidInput) as error:
        return Fault(str(error), holds_code=False)
    if isinstance(completed, Candidate) and completed.definition.parameters == definition.parameters:
        return replace(completed, offered_arguments=offered_arguments)
    return completed


def _complete(
    context: RequestContext, requirements: Requirements, written: Trial, asked_core: Core | None
) -> Candidate | Fault:
    whole = _with_types(written, requirements, list(requirements.examples))
    whole_or_fault = verify(context, requirements, whole)
    if (
        isinstance(whole_or_fault, Candidate)
        or not written.definition.testable
        or written.definition.is_async
    ):
        return whole_or_fault
    if requirements.objection(whole.definition):
        # Code that a reviewer has rejected is no better with other code around it.
        return whole_or_fault

    fault = whole_or_fault
    for core in _cores_to_try(requirements):
        core_trial = _with_types(written, requirements, core.examples)
        if has_hard_coded_answers(core_trial.definition, core.examples):
            continue
        attempts = _run_until_error(context, core_trial, core.examples)
        candidate = _wrap(context, requirements, core_trial, core, attempts)
        if candidate:
            return candidate
        if core == asked_core:
            fault = _worst_fault(attempts, written.definition.entry) or fault

    core_with_numbers = core_of(requirements)
    factor = describe_factor(core_with_numbers) if core_with_numbers else None
    if factor:
        return replace(fault, text=f"{fault.text.rstrip('.')}. {factor}")
    return fault


def _with_types(trial: Trial, requirements: Requirements, examples: list[Example]) -> Trial:
    definition = trial.definition
    if requirements.base:
        # The callers of a function that is changed rely on the types that it has.
        return trial
    source = source_with_example_types(definition, examples)
    if source == definition.source:
        return trial
    return replace(trial, definition=with_source(definition, requirements, source))


def _cores_to_try(requirements: Requirements) -> Iterator[Core]:
    """Yield the core that gets numbers in place of texts and, if that is another, the one that gets the texts."""
    core = core_of(requirements)
    if core:
        yield core
    if core and any(core.columns):
        text_core = core_of(requirements, reads_numbers=False)
        assert text_core is not None
        yield text_core


def _run_until_error(context: RequestContext, trial: Trial, examples: list[Example]) -> list[Attempt]:
    attempts = []
    for example in examples:
        attempts.append(context.bench.run(trial, example, Mode.TEST))
        if attempts[-1].error:
            break
    return attempts


def _wrap(
    context: RequestContext,
    requirements: Requirements,
    core_trial: Trial,
    core: Core,
    attempts: list[Attempt],
) -> Candidate | None:
    """Return a function around the core that meets the requirements, if a format gives the examples' results."""
    if attempts[-1].error:
        return None
    expected = [example.result for example in core.originals]
    result_format = find_format([attempt.actual for attempt in attempts], expected)
    parameters = _parameter_names(core_trial.definition, core, requirements)
    if result_format is None or parameters is None:
        return None

    # A float serves more inputs. An int is for a core that counts or indexes with its argument.
    for number_type in ("float", "int"):
        source = source_around_core(core_trial.definition, core, parameters, number_type, result_format)
        trial = replace(core_trial, definition=with_source(core_trial.definition, requirements, source))
        candidate_or_fault = verify(context, requirements, trial)
        if isinstance(candidate_or_fault, Candidate):
            return candidate_or_fault
    return None


def _parameter_names(core_function: Definition, core: Core, requirements: Requirements) -> list[str] | None:
    """Name the whole function's parameters: as the requester does, or else as the core does."""
    first = core.originals[0]
    own_names = [parameter.name for parameter in core_function.parameters]
    names = [*own_names[: len(first.args)], *first.kwargs]
    if requirements.arguments and len(requirements.arguments) == len(names) and not first.kwargs:
        names = list(requirements.arguments)
    are_usable = all(name.isidentifier() and not keyword.iskeyword(name) for name in names)
    if are_usable and len(set(names)) == len(first.inputs):
        return names
    return None


def _worst_fault(attempts: list[Attempt], name: str) -> Fault | None:
    """Describe a failed run, by preference one that rounding would not mend."""
    failed = [attempt for attempt in attempts if not attempt.passed]
    clearly_failed = [attempt for attempt in failed if not _is_close(attempt)]
    if not failed:
        return None
    worst = (clearly_failed or failed)[0]
    return Fault(worst.describe(name), passed_count=len(attempts) - len(clearly_failed))


def _is_close(attempt: Attempt) -> bool:
    actual = attempt.actual
    expected = attempt.example.result
    if not isinstance(actual, float) or not isinstance(expected, float):
        return False
    return math.isclose(actual, expected, rel_tol=_ROUNDING_TOLERANCE)

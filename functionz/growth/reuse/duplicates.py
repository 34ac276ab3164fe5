"""Finds a stored function that behaves like newly written code, so that the library does not get it twice."""

import ast
from collections.abc import Sequence
from dataclasses import replace

from functionz.definitions.definition import Definition
from functionz.errors import RequestFailed
from functionz.growth.checks.candidates import Candidate
from functionz.growth.checks.comparison import can_stand_in, comparison_inputs
from functionz.growth.context import RequestContext
from functionz.growth.questions.choice import examples_to_ask_about, question_naming
from functionz.growth.reuse.matches import Match, match_if_passes
from functionz.growth.reuse.nominees import worth_trying
from functionz.store.versions import StoredVersion


def find_duplicate(
    context: RequestContext, candidate: Candidate, nominees: Sequence[StoredVersion]
) -> Match | None:
    """Return a nominee that behaves like the candidate, on the examples of both and on generated inputs.

    Raises RequestFailed if there is one, but the model's other tries and its tests speak against the candidate.
    """
    if not candidate.definition.harmless:
        return None
    known_inputs = [*candidate.passed_examples, *candidate.requirements.real_inputs]

    if not known_inputs:
        parameter_count = len(candidate.definition.required)
        nominees = [version for version in nominees if _takes_count(version.definition, parameter_count)]
    if context.bench.files:
        # One file is too little to compare them on. If all of its rows are paid, code that sums the paid rows
        # agrees with code that sums them all.
        criteria = _criteria(candidate.definition)
        nominees = [version for version in nominees if _criteria(version.definition) == criteria]

    for version in worth_trying(nominees, known_inputs):
        match = match_if_passes(context, version, candidate.passed_examples)
        if match is None:
            continue
        inputs = comparison_inputs(context.bench, candidate.trial, version, known_inputs)
        if can_stand_in(context.bench, original=candidate.trial, substitute=version, inputs=inputs):
            return _accept_duplicate(context, candidate, match)
    return None


def _accept_duplicate(context: RequestContext, candidate: Candidate, match: Match) -> Match:
    """Return the match with the candidate's evidence. Raises RequestFailed, with a question, if that is contested."""
    version = match.version
    if candidate.is_contested:
        examples = examples_to_ask_about(context, candidate)
        if examples:
            context.request.question = question_naming(version, examples)
        raise RequestFailed(
            f"{version.name} may be what is wanted, but the model's tries and tests disagree."
        )

    reason = f"The new code behaves like {version.name}, which is used instead."
    context.add_step("dedup", reason)
    # The stored function is itself a second opinion, and it decides between tries that differ.
    seconded = replace(candidate, votes=candidate.votes + 1, rivals=[])
    if seconded.doubt:
        reason += f" {seconded.doubt}"
    attempts = [*match.attempts, *candidate.failed_tests]
    return Match(version, attempts, seconded.evidence, seconded.is_verified, reason)


def _takes_count(definition: Definition, argument_count: int) -> bool:
    return len(definition.required) <= argument_count <= len(definition.parameters)


def _criteria(definition: Definition) -> set[object]:
    """Return the columns that the code reads, and the values other than 0 and None that it compares anything with."""
    constants: list[object] = []
    for node in ast.walk(ast.parse(definition.source)):
        if isinstance(node, ast.Compare):
            constants += [part.value for part in ast.walk(node) if isinstance(part, ast.Constant)]
        elif isinstance(node, ast.Subscript):
            constants += _text_in(node.slice)
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.args:
            # As in `row.get("vendor")` and `name.startswith("A")`.
            constants += _text_in(node.args[0])
    return set(constants) - {0, None}


def _text_in(node: ast.expr) -> list[str]:
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return [node.value]
    return []

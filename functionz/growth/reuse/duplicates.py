"""Finds a stored function that behaves like newly written code, so that the library does not get it twice."""

import ast
from collections.abc import Sequence
from dataclasses import replace

from functionz.definitions.definition import Definition
from functionz.errors import RequestFailed
from functionz.growth.checks.candidates import Candidate
from functionz.growth.checks.comparison import can_stand_in, comparison_inputs
from functionz.growth.context import RequestContext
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
        constants = _constants(candidate.definition)
        nominees = [version for version in nominees if _constants(version.definition) == constants]

    for version in worth_trying(nominees, known_inputs):
        match = match_if_passes(context, version, candidate.passed_examples)
        if match is None:
            continue
        inputs = comparison_inputs(context.bench, candidate.trial, version, known_inputs)
        if can_stand_in(context.bench, original=candidate.trial, substitute=version, inputs=inputs):
            return _accept_duplicate(context, candidate, match)
    return None


def _accept_duplicate(context: RequestContext, candidate: Candidate, match: Match) -> Match:
    """Return the match with the candidate's evidence."""
    name = match.version.name
    if candidate.is_contested:
        raise RequestFailed(f"{name} may be what is wanted, but the model's tries and tests disagree.")
    context.add_step("dedup", f"The new code behaves like {name}, which is used instead.")
    evidence = candidate.evidence
    if evidence == "none":
        # The stored function is itself a second opinion.
        evidence = "agreement"
    return replace(match, evidence=evidence, is_verified=candidate.is_verified)


def _takes_count(definition: Definition, argument_count: int) -> bool:
    return len(definition.required) <= argument_count <= len(definition.parameters)


def _constants(definition: Definition) -> set[object]:
    """Return the columns and values that the code mentions, apart from docstrings, 0 and None."""
    nodes = list(ast.walk(ast.parse(definition.source)))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    values: set[object] = {
        node.value for node in nodes if isinstance(node, ast.Constant) and node not in docstrings
    }
    return values - {0, None}

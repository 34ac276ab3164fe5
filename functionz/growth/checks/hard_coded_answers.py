"""Detects code that looks the examples' answers up instead of computing them."""

import ast
from collections.abc import Iterator, Sequence
from contextlib import suppress

from functionz.definitions.definition import Definition, top_functions
from functionz.values.examples import Example, same
from functionz.values.json_form import Json, to_json
from functionz.values.literals import evaluate

# Real code has cases for these: the ends of a recursion, and empty input.
_BASE_CASES: tuple[Json, ...] = (0, 1, 2, -1, "", [], {}, None, True, False)


def _among(value: Json, values: Sequence[Json]) -> bool:
    return any(same(value, other) for other in values)


def _literals(nodes: Sequence[ast.AST | None]) -> Iterator[Json]:
    for node in nodes:
        if isinstance(node, ast.expr):
            with suppress(ValueError):
                yield to_json(evaluate(node))


def _tested_values(test: ast.AST) -> list[Json]:
    values: list[Json] = []
    for node in ast.walk(test):
        if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Eq):
            values += _literals([node.left, *node.comparators])
        elif isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.In):
            values += _literals(getattr(node.comparators[0], "elts", ()))
        elif isinstance(node, ast.MatchValue):
            values += _literals([node.value])
    return values


def _cases(tree: ast.AST) -> Iterator[tuple[list[Json], Json]]:
    """Each place where being equal to a literal leads to a literal: the values tested, and the answer."""
    for node in ast.walk(tree):
        branches: list[tuple[list[Json], ast.AST | None]] = []
        if isinstance(node, ast.If | ast.match_case):
            test = node.test if isinstance(node, ast.If) else node.pattern
            branches = [(_tested_values(test), getattr(node.body[-1], "value", None))]
        elif isinstance(node, ast.Return) and isinstance(node.value, ast.Compare | ast.BoolOp):
            branches = [(_tested_values(node.value), ast.Constant(True))]
        elif isinstance(node, ast.IfExp):
            branches = [(_tested_values(node.test), node.body)]
        elif isinstance(node, ast.Dict):
            branches = [
                (list(_literals([key])), value) for key, value in zip(node.keys, node.values, strict=True)
            ]
        yield from (
            (tested, answer) for tested, result in branches if tested for answer in _literals([result])
        )


def memorises(definition: Definition, examples: Sequence[Example]) -> bool:
    tree = ast.parse(definition.source)
    used = {node.id for node in ast.walk(top_functions(tree)[definition.entry]) if isinstance(node, ast.Name)}
    if definition.parameters and not any(parameter.name in used for parameter in definition.parameters):
        return True
    cases = list(_cases(tree))

    def is_input(tested: Json, example: Example) -> bool:
        return _among(tested, [*example.inputs, example.inputs])

    # A table that goes well beyond the examples, such as the names of the months, is the function itself.
    others = [
        v for tested, _ in cases for v in tested if not any(is_input(v, example) for example in examples)
    ]
    if sum(2 if isinstance(v, str) else 1 for v in others if not _among(v, _BASE_CASES)) >= 2:
        return False
    looked_up = [
        example
        for example in examples
        if any(
            same(answer, example.result)
            and all(_among(given, tested) for given in example.inputs) | _among(example.inputs, tested)
            for tested, answer in cases
        )
        and not all(_among(given, _BASE_CASES) for given in example.inputs)
    ]
    # `if n == 3: return True` is part of many an honest test for primes.
    if all(isinstance(example.result, bool) for example in looked_up):
        if all(isinstance(given, str) for example in looked_up for given in example.inputs):
            # A category, such as the days of the weekend, is nothing but a list of its members.
            return False
        true_ones = [example for example in examples if example.result is True]
        return bool(looked_up) and len(looked_up) >= max(2, len(true_ones))
    return True

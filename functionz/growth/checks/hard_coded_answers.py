"""Detects code that fits the examples without computing their answers: it looks them up, or ignores an argument."""

import ast
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from functionz.definitions.arguments import by_name
from functionz.definitions.definition import Definition
from functionz.definitions.reader import top_functions
from functionz.values.examples import Example, is_same_result
from functionz.values.json_form import Json, to_json
from functionz.values.literals import evaluate

# Real code has cases for these: the ends of a recursion, and empty input.
_BASE_CASES: tuple[Json, ...] = (0, 1, 2, -1, "", [], {}, None, True, False)


@dataclass(frozen=True, slots=True)
class _Case:
    """A place in the code where being equal to a literal leads to a literal, as in `if n == 5: return 120`."""

    tested_values: list[Json]
    answer: Json


def has_hard_coded_answers(definition: Definition, examples: Sequence[Example]) -> bool:
    """Return whether the code ignores its parameters, or has special cases that give the examples' results."""
    tree = ast.parse(definition.source)
    if definition.parameters and len(_unused_parameters(definition, tree)) == len(definition.parameters):
        return True
    cases = _find_cases(tree)
    if _goes_beyond_examples(cases, examples):
        return False

    looked_up = [example for example in examples if not example.raises and _is_looked_up(example, cases)]
    if not looked_up:
        return False
    if all(isinstance(example.result, bool) for example in looked_up):
        return _memorises_booleans(looked_up, examples)
    return True


def ignored_argument(definition: Definition, examples: Sequence[Example]) -> str | None:
    """Return a parameter that an example gives and the code never reads. One that only gives a length is not missed."""
    unused = _unused_parameters(definition, ast.parse(definition.source))
    for example in examples:
        if not unused or example.raises:
            continue
        arguments = by_name(definition, example.args, example.kwargs)
        lengths = [len(value) for value in arguments.values() if isinstance(value, list | str)]
        for name in unused:
            if name in arguments and arguments[name] not in lengths:
                return name
    return None


def _unused_parameters(definition: Definition, tree: ast.Module) -> list[str]:
    function = top_functions(tree)[definition.entry]
    used_names = {node.id for node in ast.walk(function) if isinstance(node, ast.Name)}
    return [parameter.name for parameter in definition.parameters if parameter.name not in used_names]


def _goes_beyond_examples(cases: list[_Case], examples: Sequence[Example]) -> bool:
    """Return whether the cases test for a text, or for two other values, that no example has.

    Such a table, as of the names of the months, is the function itself.
    """
    expected_values = list(_BASE_CASES)
    for example in examples:
        expected_values.extend(example.inputs)
        # Code may also test all of its arguments at once, as a tuple.
        expected_values.append(example.inputs)

    other_values: list[Json] = []
    for case in cases:
        other_values.extend(value for value in case.tested_values if not _is_among(value, expected_values))
    return len(other_values) >= 2 or any(isinstance(value, str) for value in other_values)


def _is_looked_up(example: Example, cases: list[_Case]) -> bool:
    """Return whether a case tests for the example's arguments and gives its result. A base case does not count."""
    arguments = example.inputs
    if all(_is_among(argument, _BASE_CASES) for argument in arguments):
        return False
    for case in cases:
        if not is_same_result(case.answer, example.result):
            continue
        tests_each = all(_is_among(argument, case.tested_values) for argument in arguments)
        tests_all_at_once = _is_among(arguments, case.tested_values)
        if tests_each or tests_all_at_once:
            return True
    return False


def _memorises_booleans(looked_up: list[Example], examples: Sequence[Example]) -> bool:
    """Judge code that answers yes or no, in which a few special cases are usual."""
    arguments = []
    for example in looked_up:
        arguments.extend(example.inputs)
    # A category, such as the days of the weekend, is nothing but a list of its members.
    if all(isinstance(argument, str) for argument in arguments):
        return False
    # `if n == 3: return True` is part of many an honest test for primes.
    true_examples = [example for example in examples if example.result is True]
    return len(looked_up) >= max(2, len(true_examples))


def _find_cases(tree: ast.AST) -> list[_Case]:
    cases = []
    for node in ast.walk(tree):
        for tested_values, result in _branches_of(node):
            if not tested_values:
                continue
            for answer in _literal_values([result]):
                cases.append(_Case(tested_values, answer))
    return cases


def _branches_of(node: ast.AST) -> Iterator[tuple[list[Json], ast.AST | None]]:
    """Yield each choice that the node makes: the literals that it tests for, and the expression that follows."""
    if isinstance(node, ast.If):
        yield _tested_values(node.test), _final_value(node.body)
    elif isinstance(node, ast.match_case):
        yield _tested_values(node.pattern), _final_value(node.body)
    elif isinstance(node, ast.Return) and isinstance(node.value, ast.Compare | ast.BoolOp):
        yield _tested_values(node.value), ast.Constant(True)
    elif isinstance(node, ast.IfExp):
        yield _tested_values(node.test), node.body
    elif isinstance(node, ast.Dict):
        for key, value in zip(node.keys, node.values, strict=True):
            yield _literal_values([key]), value


def _final_value(body: list[ast.stmt]) -> ast.AST | None:
    """Return the expression that a block's last statement returns or assigns."""
    return getattr(body[-1], "value", None)


def _tested_values(condition: ast.AST) -> list[Json]:
    """Return the literals that a condition tests for with `==`, `in` or a pattern."""
    values: list[Json] = []
    for node in ast.walk(condition):
        if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Eq):
            values += _literal_values([node.left, *node.comparators])
        elif isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.In):
            container = node.comparators[0]
            if isinstance(container, ast.List | ast.Tuple | ast.Set):
                values += _literal_values(container.elts)
        elif isinstance(node, ast.MatchValue):
            values += _literal_values([node.value])
    return values


def _literal_values(nodes: Sequence[ast.AST | None]) -> list[Json]:
    """Return the values of those nodes that are literals."""
    values = []
    for node in nodes:
        if isinstance(node, ast.expr):
            with suppress(ValueError):
                values.append(to_json(evaluate(node)))
    return values


def _is_among(value: Json, values: Sequence[Json]) -> bool:
    return any(is_same_result(value, other) for other in values)

"""Checking and restoring by a schema that is read once. jsonschema is the oracle for the checks."""

from dataclasses import replace
from random import Random

import pytest
from jsonschema import Draft202012Validator, validators
from jsonschema.exceptions import best_match

from functionz.definitions import arguments, schema_judge
from functionz.definitions.reader import define
from functionz.errors import InvalidArguments
from functionz.values.python_form import KEYS, TYPE, Restorer
from functionz.values.quick_checks import QuickCheck
from tests.support import random_values

# jsonschema with our two keywords, and with none of the short cuts.
Oracle = validators.extend(
    Draft202012Validator, {TYPE: schema_judge._check_python_type, KEYS: schema_judge._check_python_keys}
)
DEFINITION = define("def f(x):\n    return x", {})


def validator_for(schema):
    input_schema = {**DEFINITION.input_schema, "properties": {"x": schema}}
    return arguments.Validator(replace(DEFINITION, input_schema=input_schema))


def restorer_for(annotation):
    return Restorer(random_values.schema_of(annotation))


def new_classes():
    namespace = {"__name__": __name__}
    exec(random_values.CLASSES, namespace)
    return namespace


def test_verdicts_and_messages_are_those_of_jsonschema():
    random = Random(1)
    verdicts = []
    for _ in range(200):
        schema = random_values.schema_of(random_values.annotation(random, depth=2))
        validator = validator_for(schema)
        quick_check = QuickCheck(schema)
        for _ in range(4):
            value = random_values.value_for(random, schema)
            error = best_match(Oracle(schema).iter_errors(value))
            verdicts.append(error is None)
            assert quick_check.accepts(value) == (error is None), (schema, value)
            assert validator.accepts("x", value) == (error is None), (schema, value)
            # Text that is given for a list or a dictionary is decoded first.
            if error is not None and not isinstance(value, str):
                with pytest.raises(InvalidArguments) as refusal:
                    validator.check({"x": value})
                assert str(refusal.value).endswith(f": {schema_judge._explain('x', error)}.")
    assert 0.2 < sum(verdicts) / len(verdicts) < 0.8


@pytest.mark.parametrize(
    ("schema", "fitting", "wrong"),
    [
        ({"type": "integer", "multipleOf": 2}, 4, 3),
        ({"type": "array", "items": {"not": {"type": "null"}}}, [1] * 20, [1] * 20 + [None]),
        ({"type": "array", "items": False}, [], [1] * 20),
        ({"enum": [[1]]}, [1.0], [True]),
    ],
)
def test_jsonschema_judges_what_the_quick_check_does_not_know(schema, fitting, wrong):
    validator = validator_for(schema)
    assert validator.check({"x": fitting}) == {"x": fitting}
    assert not validator.accepts("x", wrong)


@pytest.mark.parametrize(
    ("annotation", "value", "shown"),
    [
        ("list[dict[str, int]]", [{"a": 1}, {"a": 1, "b": 2.0}], "[{'a': 1}, {'a': 1, 'b': 2}]"),
        ("list[float | None]", [1.5, None, 2, 2**53 + 1], "[1.5, None, 2.0, 9007199254740993]"),
        ("list[int | float]", [1, 2.0], "[1, 2.0]"),
        ("dict[int, set[int]]", {"1": [2.0]}, "{1: {2}}"),
        ("list[Pair | Point]", [{"x": 1, "y": "a"}, {"x": 1}], "[Pair(x=1, y='a'), Point(x=1.0, y=0, z=1)]"),
        ("list[date | str]", ["2026-03-01", "soon"], "[datetime.date(2026, 3, 1), 'soon']"),
        (
            "Tree",
            {"x": 1, "children": [{"x": 2, "children": []}]},
            "Tree(x=1.0, children=[Tree(x=2.0, children=[], twin=None)], twin=None)",
        ),
    ],
)
def test_a_value_is_restored_and_left_as_it_was(annotation, value, shown):
    before = repr(value)
    assert repr(restorer_for(annotation).restore(value, new_classes())) == shown
    assert repr(value) == before


def test_a_restorer_uses_the_classes_of_each_call():
    restorer = restorer_for("list[Pair]")
    for classes in (new_classes(), new_classes()):
        pairs = restorer.restore([{"x": 1, "y": "a"}] * 2, classes)
        assert [type(pair) for pair in pairs] == [classes["Pair"]] * 2

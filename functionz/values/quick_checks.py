"""Compiles a JSON Schema into a check that accepts valid values many times faster than jsonschema does.

A check never accepts what jsonschema would refuse. It knows the keywords of functions' input schemas, and JSON's own
Python types. It accepts nothing else, so whatever it does not accept must go to jsonschema for the verdict.
"""

import operator
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial, reduce
from typing import Any

from functionz.values import python_form
from functionz.values.json_form import Schema

_Test = Callable[[Any], object]
"""Returns something true if a value passes. It is given values of one Python type."""

_JSON_TYPE_NAMES = ("null", "boolean", "integer", "number", "string", "array", "object")
_PYTHON_TYPES = python_form.python_types(_JSON_TYPE_NAMES)
# Each is called with the keyword's value first.
_BOUNDS = {
    "minimum": operator.le,
    "maximum": operator.ge,
    "exclusiveMinimum": operator.lt,
    "exclusiveMaximum": operator.gt,
}
_LENGTHS: dict[type, dict[str, Callable[[float, int], bool]]] = {
    str: {"minLength": operator.le, "maxLength": operator.ge},
    list: {"minItems": operator.le, "maxItems": operator.ge},
}
_KNOWN_KEYWORDS = {
    *("type", "enum", "anyOf", "pattern", *_BOUNDS, *_LENGTHS[str], *_LENGTHS[list]),
    *("items", "prefixItems", "properties", "required", "additionalProperties"),
    *(python_form.TYPE, python_form.KEYS),
    # These refuse no value.
    *("description", "default", "format", "contentEncoding"),
    *(python_form.CLASS, python_form.AGAIN, python_form.ANNOTATION, python_form.UNCHECKED),
}


class QuickCheck:
    """Accepts the values that are certain to fit one schema."""

    def __init__(self, schema: Schema | bool):
        self.accepted_types: set[type] = set()
        """Every value of exactly one of these types fits."""
        self._tests: dict[type, _Test] = {}
        if schema is True:
            schema = {}
        if not isinstance(schema, dict) or not _KNOWN_KEYWORDS.issuperset(schema):
            return

        branches = [QuickCheck(branch) for branch in schema.get("anyOf", ())]
        for value_type in _PYTHON_TYPES:
            tests = _tests_for(value_type, schema, branches)
            if tests:
                self._tests[value_type] = reduce(_both, tests)
            elif tests is not None:
                self.accepted_types.add(value_type)

    def accepts(self, value: object) -> bool:
        """Return True if the value is certain to fit. False means that jsonschema must decide."""
        if type(value) in self.accepted_types:
            return True
        test = self._tests.get(type(value))
        return test is not None and bool(test(value))

    def accepts_all(self, values: Iterable[object]) -> bool:
        """Return whether `accepts` holds for each of the values."""
        accepted_types = self.accepted_types
        for value in values:
            if type(value) not in accepted_types:
                test = self._tests.get(type(value))
                if test is None or not test(value):
                    return False
        return True


def _tests_for(value_type: type, schema: Schema, branches: list[QuickCheck]) -> list[_Test] | None:
    """Return the tests that a value of this type must pass, or None if no such value is accepted."""
    tests: list[_Test] = []
    declared = schema.get("type", _JSON_TYPE_NAMES)
    type_names = [declared] if isinstance(declared, str) else declared
    if value_type not in python_form.python_types(type_names):
        if value_type is not float or "integer" not in type_names:
            return None
        tests.append(float.is_integer)

    if "anyOf" in schema and not any(value_type in branch.accepted_types for branch in branches):
        branch_tests = [branch._tests[value_type] for branch in branches if value_type in branch._tests]
        if not branch_tests:
            return None
        tests.append(_any_of(branch_tests))

    if "enum" in schema:
        if value_type in (list, dict):
            # Within these, Python takes True for 1, and jsonschema does not.
            return None
        comparable_types = (int, float) if value_type in (int, float) else (value_type,)
        choices = {choice for choice in schema["enum"] if type(choice) in comparable_types}
        tests.append(choices.__contains__)

    tests += _limit_tests(value_type, schema)
    if value_type is list:
        tests += _list_tests(schema)
    elif value_type is dict:
        tests += _dict_tests(schema)
    if schema.get(python_form.TYPE) in python_form.SCALARS:
        tests.append(_is_taken_by(python_form.SCALARS[schema[python_form.TYPE]]))
    return tests


def _limit_tests(value_type: type, schema: Schema) -> Iterator[_Test]:
    """Yield the tests of a number's bounds, of a length, and of a pattern."""
    if value_type in (int, float):
        for keyword in _BOUNDS.keys() & schema.keys():
            yield partial(_BOUNDS[keyword], schema[keyword])
    for keyword, compare in _LENGTHS.get(value_type, {}).items():
        if keyword in schema:
            yield _length_test(compare, schema[keyword])
    if value_type is str and "pattern" in schema:
        yield partial(re.search, schema["pattern"])


def _length_test(compare: Callable[[float, int], bool], limit: float) -> _Test:
    return lambda value: compare(limit, len(value))


def _list_tests(schema: Schema) -> Iterator[_Test]:
    leading = [QuickCheck(item_schema) for item_schema in schema.get("prefixItems", ())]
    if leading:
        yield lambda items: all(map(QuickCheck.accepts, leading, items))
    if schema.get("items", {}) != {}:
        others = QuickCheck(schema["items"])
        if leading:
            yield lambda items: others.accepts_all(items[len(leading) :])
        else:
            yield others.accepts_all


def _dict_tests(schema: Schema) -> Iterator[_Test]:
    if schema.keys() & {"properties", "required", "additionalProperties"}:
        yield _fields_test(schema)
    if schema.get(python_form.KEYS):
        keys = python_form.Restorer(schema[python_form.KEYS])
        yield _is_taken_by(lambda items: [keys.restore_key(key, {}) for key in items])


def _fields_test(schema: Schema) -> _Test:
    required = frozenset(schema.get("required", ()))
    fields = {name: QuickCheck(field_schema) for name, field_schema in schema.get("properties", {}).items()}
    others = QuickCheck(schema.get("additionalProperties", True))

    def test(items: dict[str, object]) -> bool:
        for key, item in items.items():
            check = fields.get(key, others)
            if type(item) not in check.accepted_types and not check.accepts(item):
                return False
        return not required or items.keys() >= required

    return test


def _is_taken_by(construct: Callable[[Any], object]) -> _Test:
    def test(value: object) -> bool:
        try:
            construct(value)
        except (*python_form.NOT_RESTORABLE, RecursionError):
            return False
        return True

    return test


def _both(first: _Test, second: _Test) -> _Test:
    return lambda value: first(value) and second(value)


def _any_of(tests: list[_Test]) -> _Test:
    if len(tests) == 1:
        return tests[0]

    def passes_one(value: object) -> bool:
        # A loop takes half the time that `any` does with a generator.
        for test in tests:  # noqa: SIM110
            if test(value):
                return True
        return False

    return passes_one

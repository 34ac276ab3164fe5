"""Has jsonschema judge a value, and words what it finds. It is slow to import, and most calls never need it."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from jsonschema import Draft202012Validator, ValidationError, validators
from jsonschema.exceptions import best_match

from functionz.definitions.type_phrases import PYTHON_TYPE_PHRASES, describe_expected
from functionz.values import python_form
from functionz.values.display import brief, shorten
from functionz.values.json_form import Json, Schema
from functionz.values.quick_checks import QuickCheck

# jsonschema takes about as long over this many items or fields as it takes to compile a quick check for them.
_MANY_MEMBERS = 8


class SchemaJudge:
    """Judges values by one schema, which may use our own keywords."""

    def __init__(self, schema: Schema):
        self._validator = _SchemaValidator(schema)

    def accepts(self, value: Json) -> bool:
        """Return whether the value fits."""
        return bool(self._validator.is_valid(value))

    def problem_with(self, name: str, value: Json) -> str | None:
        """Return why the named argument does not fit, or None if it does."""
        error = best_match(self._validator.iter_errors(value))
        return None if error is None else _explain(name, error)


def _explain(name: str, error: Any) -> str:
    """Put one of jsonschema's errors about the named argument into words."""
    # For a value that fits no branch of a union, say what all of them would take.
    while error.parent is not None and not error.relative_path:
        error = error.parent
    path = name + "".join(f"[{brief(step, 40)}]" for step in error.absolute_path)
    missing_field_errors = [cause for cause in error.context if cause.validator == "required"]

    if error.validator in ("type", "enum", "anyOf") and not missing_field_errors:
        return f"{path} must be {describe_expected(error.schema)}, not {brief(error.instance, 60)}"
    if error.validator in (python_form.TYPE, python_form.KEYS):
        return f"{path} {error.message}"
    if missing_field_errors:
        error = missing_field_errors[0]
    return f"{path}: {shorten(error.message, 160)}"


def _check_python_type(
    validator: Any, type_name: str, value: Json, schema: Schema
) -> Iterator[ValidationError]:
    """Check our keyword `python_form.TYPE`: the named type must be able to take the value."""
    if type_name not in python_form.SCALARS:
        return
    # A value that fails the schema's other keywords is reported by those.
    other_keywords = validator.evolve(schema={**schema, python_form.TYPE: ""})
    if not other_keywords.is_valid(value):
        return
    try:
        python_form.SCALARS[type_name](value)
    except python_form.NOT_RESTORABLE:
        phrase = PYTHON_TYPE_PHRASES.get(type_name, f"a {type_name}")
        yield ValidationError(f"must be {phrase}, not {brief(value, 60)}")


def _check_python_keys(
    validator: Any, key_schema: Schema, value: Json, schema: Schema
) -> Iterator[ValidationError]:
    """Check our keyword `python_form.KEYS`: each of a dictionary's keys must be of the declared type."""
    if not key_schema or not isinstance(value, dict):
        return
    keys = python_form.Restorer(key_schema)
    for key in value:
        try:
            keys.restore_key(key, {})
        except (*python_form.NOT_RESTORABLE, RecursionError):
            yield ValidationError(
                f"has the key {brief(key, 60)}, which is not {describe_expected(key_schema)}"
            )


def _check_items(
    validator: Any, item_schema: Schema, value: Json, schema: Schema
) -> Iterator[ValidationError]:
    """Check the keyword `items` as jsonschema does, but pass over the items of a long list that are sure to fit."""
    has_one_schema = isinstance(item_schema, dict) and "prefixItems" not in schema
    if not has_one_schema or not isinstance(value, list) or len(value) < _MANY_MEMBERS:
        yield from _STANDARD_KEYWORDS["items"](validator, item_schema, value, schema)
        return
    quick_check = QuickCheck(item_schema)
    for index, item in enumerate(value):
        if not quick_check.accepts(item):
            yield from validator.descend(item, item_schema, path=index)


def _check_other_fields(
    validator: Any, field_schema: Schema, value: Json, schema: Schema
) -> Iterator[ValidationError]:
    """Check the keyword `additionalProperties`, and pass over fields as `_check_items` does over items."""
    if isinstance(value, dict) and len(value) >= _MANY_MEMBERS:
        quick_check = QuickCheck(field_schema)
        value = {key: item for key, item in value.items() if not quick_check.accepts(item)}
    yield from _STANDARD_KEYWORDS["additionalProperties"](validator, field_schema, value, schema)


_STANDARD_KEYWORDS: Mapping[str, Callable[..., Any]] = Draft202012Validator.VALIDATORS
_OUR_KEYWORDS = {
    python_form.TYPE: _check_python_type,
    python_form.KEYS: _check_python_keys,
    "items": _check_items,
    "additionalProperties": _check_other_fields,
}
# jsonschema gives this function no types.
_extend_validator: Callable[..., Any] = validators.extend
_SchemaValidator = _extend_validator(Draft202012Validator, _OUR_KEYWORDS)

"""Names a call's arguments after the function's parameters, and checks them against its schema."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from jsonschema import Draft202012Validator, ValidationError, validators
from jsonschema.exceptions import best_match

from functionz import limits
from functionz.definitions.definition import POSITIONAL_KINDS, Definition
from functionz.errors import InvalidArguments, TooLarge
from functionz.values import python_form
from functionz.values.display import brief, shorten
from functionz.values.json_form import Json, NoJsonForm, Schema, TooDeep, dict_to_json, dumps, to_json
from functionz.values.literals import AmbiguousNumber, parse_literal
from functionz.values.quick_checks import QuickCheck
from functionz.values.sizes import is_surely_larger

_TOO_LARGE = f"The arguments are larger than {limits.ARGUMENT_BYTES // limits.MIB} MiB as JSON."
_MAX_PROBLEMS_SHOWN = 5
# jsonschema takes about as long over this many items or fields as it takes to compile a quick check for them.
_MANY_MEMBERS = 8
# How a message speaks of a type. One that is not listed is called "a" and its name.
_JSON_TYPE_PHRASES = {"integer": "an integer", "array": "a list", "object": "a dictionary", "null": "null"}
_PYTHON_TYPE_PHRASES = {
    "datetime": "a date and time such as 2026-03-01T08:30:00Z",
    "date": "a date such as 2026-03-01",
    "time": "a time such as 08:30:00",
    "timedelta": "a number of seconds",
    "bytes": "base64 text",
}


def json_arguments(arguments: object) -> dict[str, Json]:
    """Return a caller's arguments in their JSON form.

    Raises InvalidArguments if they have none or are not given by name, and TooLarge beyond the limits.
    """
    converted, _ = json_arguments_and_size(arguments)
    return converted


def json_arguments_and_size(arguments: object) -> tuple[dict[str, Json], int]:
    """Do as `json_arguments` does, and also return the length of their JSON text."""
    if arguments is None:
        arguments = {}
    if not isinstance(arguments, (dict, Mapping)):
        raise InvalidArguments(f'Arguments go by name, as in {{"width": 2}}, not as {brief(arguments, 60)}.')
    arguments = dict(arguments)
    if is_surely_larger(arguments, limits.ARGUMENT_BYTES):
        raise TooLarge(_TOO_LARGE)
    try:
        converted = dict_to_json(arguments, finite=True)
    except NoJsonForm as error:
        error_type = TooLarge if isinstance(error, TooDeep) else InvalidArguments
        raise error_type(f"The arguments cannot be passed: {error}.") from None
    size = len(dumps(converted))
    if size > limits.ARGUMENT_BYTES:
        raise TooLarge(_TOO_LARGE)
    return converted, size


def by_name(definition: Definition, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """Return positional and keyword arguments as one dictionary. `*args` is a list under its own name."""
    names = [parameter.name for parameter in definition.parameters if parameter.kind in POSITIONAL_KINDS]
    named = dict(zip(names, args, strict=False))
    if len(args) > len(names):
        variadic_name = _variadic_name(definition)
        if variadic_name is None:
            raise InvalidArguments(
                f"{definition.signature} takes at most {len(names)} by position, and got {len(args)}."
            )
        named[variadic_name] = list(args[len(names) :])

    if not kwargs:
        return named
    given_twice = named.keys() & kwargs.keys()
    if given_twice:
        raise InvalidArguments(f"{definition.signature} got two values for {min(given_twice)!r}.")
    return {**named, **kwargs}


def _variadic_name(definition: Definition) -> str | None:
    for parameter in definition.parameters:
        if parameter.kind == "*":
            return parameter.name
    return None


def parameter_schema(input_schema: Schema, name: str) -> Schema:
    """Return the schema of the named parameter, or else that of `**kwargs`, or else an empty one."""
    fallback = input_schema["additionalProperties"] or {}
    schema: Schema = input_schema["properties"].get(name, fallback)
    return schema


def from_text(text: str, schema: Schema) -> Json:
    """Read an argument that was typed. It stays text wherever the parameter takes text. Raises InvalidArguments."""
    if "string" in python_form.json_types(schema):
        return text
    try:
        return to_json(parse_literal(text))
    except AmbiguousNumber as error:
        raise InvalidArguments(f"{error}.") from None
    except ValueError:
        return text


def describe_expected(schema: Schema) -> str:
    """Say in words what a schema takes, as in "an integer or null"."""
    if "anyOf" in schema:
        return " or ".join(map(describe_expected, schema["anyOf"]))
    if "enum" in schema:
        choices = ", ".join(map(repr, schema["enum"]))
        return f"one of {shorten(choices, 200)}"
    python_type = schema.get(python_form.TYPE)
    if python_type in _PYTHON_TYPE_PHRASES:
        return _PYTHON_TYPE_PHRASES[python_type]
    json_types = sorted(python_form.json_types(schema))
    return " or ".join(_JSON_TYPE_PHRASES.get(name, f"a {name}") for name in json_types)


class Validator:
    """Checks arguments for one definition. It is built once, and serves every call."""

    def __init__(self, definition: Definition):
        self._definition = definition
        schema = definition.input_schema
        self._required = schema["required"]
        self._parameters = {
            name: _Parameter({} if python_form.UNCHECKED in one else one)
            for name, one in schema["properties"].items()
        }
        self._kwargs: _Parameter | None = None
        if schema["additionalProperties"] is not False:
            self._kwargs = _Parameter(schema["additionalProperties"])

    def accepts(self, parameter: str, value: Json) -> bool:
        """Return whether a value fits one of the named parameters."""
        return self._parameters[parameter].accepts(value)

    def check(self, arguments: dict[str, Json]) -> dict[str, Json]:
        """Return the arguments as the function should get them. Raises InvalidArguments."""
        problems = [f"{name} is missing" for name in self._required if name not in arguments]
        checked = {}
        for name, value in arguments.items():
            parameter = self._parameters.get(name, self._kwargs)
            if parameter is None:
                problems.append(f"there is no parameter {brief(name, 60)}")
                continue
            if isinstance(value, str) and parameter.takes_json_text:
                try:
                    value = to_json(parse_literal(value))
                except ValueError as error:
                    expected = describe_expected(parameter.schema)
                    problems.append(f"{name} must be {expected}; its text is not JSON ({error})")
                    continue
            mismatch = parameter.mismatch(value)
            if mismatch is not None:
                problems.append(_explain(name, mismatch))
            checked[name] = value

        if problems:
            shown = "; ".join(problems[:_MAX_PROBLEMS_SHOWN])
            raise InvalidArguments(f"Wrong arguments for {self._definition.signature}: {shown}.")
        return checked


class _Parameter:
    """Checks the values of one parameter. jsonschema judges only those that the quick check does not accept."""

    def __init__(self, schema: Schema):
        self.schema = schema
        self._quick_check = QuickCheck(schema)
        self._validator = _SchemaValidator(schema)

    @cached_property
    def takes_json_text(self) -> bool:
        """Whether only a list or a dictionary will do. Models and some clients send those as JSON text."""
        types = python_form.json_types(self.schema)
        return bool(types & {"array", "object"}) and "string" not in types

    def accepts(self, value: Json) -> bool:
        """Return whether the value fits."""
        return self._quick_check.accepts(value) or self._validator.is_valid(value)

    def mismatch(self, value: Json) -> ValidationError | None:
        """Return the error that best explains why the value does not fit, or None if it fits."""
        if self._quick_check.accepts(value):
            return None
        error: ValidationError | None = best_match(self._validator.iter_errors(value))
        return error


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
        phrase = _PYTHON_TYPE_PHRASES.get(type_name, f"a {type_name}")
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

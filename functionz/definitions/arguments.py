"""Arguments: named after a function's parameters, and checked against its schema."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from jsonschema import Draft202012Validator, ValidationError, validators
from jsonschema.exceptions import best_match

from functionz import limits
from functionz.definitions.definition import Definition
from functionz.errors import InvalidArguments, TooLarge
from functionz.values import python_form
from functionz.values.display import brief, shorten
from functionz.values.json_form import Json, NoJsonForm, Schema, TooDeep, dumps, to_json
from functionz.values.literals import parse_literal
from functionz.values.sizes import is_surely_larger

_TOO_LARGE = f"The arguments are larger than {limits.ARGUMENT_BYTES // limits.MIB} MiB as JSON."
_ARTICLES = {"integer": "an integer", "array": "a list", "object": "a dictionary", "null": "null"}
_FORMS = {
    "datetime": "a date and time such as 2026-03-01T08:30:00Z",
    "date": "a date such as 2026-03-01",
    "time": "a time such as 08:30:00",
    "timedelta": "a number of seconds",
    "bytes": "base64 text",
}


def _python_type(validator: Any, name: str, value: Json, schema: Schema) -> Iterator[ValidationError]:
    if name in python_form.SCALARS and validator.evolve(schema={**schema, python_form.TYPE: ""}).is_valid(
        value
    ):
        try:
            python_form.SCALARS[name](value)
        except python_form.NOT_RESTORABLE:
            yield ValidationError(f"must be {_FORMS.get(name, f'a {name}')}, not {brief(value, 60)}")


def _python_keys(validator: Any, keys: Schema, value: Json, schema: Schema) -> Iterator[ValidationError]:
    for key in value if isinstance(value, dict) else ():
        try:
            python_form.restore_key(key, keys, {})
        except (*python_form.NOT_RESTORABLE, RecursionError):
            yield ValidationError(f"has the key {brief(key, 60)}, which is not {expected(keys)}")


_Validator = validators.extend(  # type: ignore[no-untyped-call]
    Draft202012Validator, {python_form.TYPE: _python_type, python_form.KEYS: _python_keys}
)


def json_arguments(arguments: object) -> dict[str, Json]:
    """A caller's arguments in their JSON form, within the limits."""
    if arguments is None:
        return {}
    if not isinstance(arguments, Mapping):
        raise InvalidArguments(f'Arguments go by name, as in {{"width": 2}}, not as {brief(arguments, 60)}.')
    arguments = dict(arguments)
    if is_surely_larger(arguments, limits.ARGUMENT_BYTES):
        raise TooLarge(_TOO_LARGE)
    try:
        converted: dict[str, Json] = to_json(arguments, finite=True)
    except NoJsonForm as error:
        refusal = TooLarge if isinstance(error, TooDeep) else InvalidArguments
        raise refusal(f"The arguments cannot be passed: {error}.") from None
    if len(dumps(converted)) > limits.ARGUMENT_BYTES:
        raise TooLarge(_TOO_LARGE)
    return converted


def by_name(definition: Definition, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """Positional and keyword arguments as one dictionary. `*args` is a list under its own name."""
    names = [p.name for p in definition.parameters if p.kind in ("positional", "either")]
    named = dict(zip(names, args, strict=False))
    if len(args) > len(names):
        rest = next((p.name for p in definition.parameters if p.kind == "*"), None)
        if rest is None:
            raise InvalidArguments(
                f"{definition.signature} takes at most {len(names)} by position, and got {len(args)}."
            )
        named[rest] = list(args[len(names) :])
    if twice := named.keys() & kwargs.keys():
        raise InvalidArguments(f"{definition.signature} got two values for {min(twice)!r}.")
    return {**named, **kwargs}


def parameter_schema(input_schema: Schema, name: str) -> Schema:
    schema: Schema = input_schema["properties"].get(name, input_schema["additionalProperties"] or {})
    return schema


def from_text(text: str, schema: Schema) -> Json:
    """An argument typed on a command line. It stays text wherever the parameter takes text."""
    if "string" not in python_form.json_types(schema):
        with suppress(ValueError):
            return to_json(parse_literal(text))
    return text


class Validator:
    """Checks arguments for one definition."""

    def __init__(self, definition: Definition):
        self._definition = definition
        self._schema = definition.input_schema
        self._validators: dict[str | None, Any] = {
            name: _Validator(schema) for name, schema in self._schema["properties"].items()
        }
        self._validators[None] = _Validator(self._schema["additionalProperties"])

    def check(self, arguments: dict[str, Json]) -> dict[str, Json]:
        """The arguments as the function should get them. Raises InvalidArguments."""
        problems = [f"{name} is missing" for name in self._schema["required"] if name not in arguments]
        checked = {}
        for name, value in arguments.items():
            validator = self._validators.get(name, self._validators[None])
            if validator.schema is False:
                problems.append(f"there is no parameter {brief(name, 60)}")
                continue
            try:
                checked[name] = _decoded(value, validator.schema) if isinstance(value, str) else value
            except ValueError as error:
                problems.append(
                    f"{name} must be {expected(validator.schema)}; its text is not JSON ({error})"
                )
                continue
            if not validator.is_valid(checked[name]):
                problems.append(_explain(name, best_match(validator.iter_errors(checked[name]))))
        if problems:
            raise InvalidArguments(
                f"Wrong arguments for {self._definition.signature}: {'; '.join(problems[:5])}."
            )
        return checked


def _decoded(text: str, schema: Schema) -> Json:
    """Models and some clients send a list or a dictionary as JSON text."""
    types = python_form.json_types(schema)
    return to_json(parse_literal(text)) if types & {"array", "object"} and "string" not in types else text


def expected(schema: Schema) -> str:
    if "anyOf" in schema:
        return " or ".join(map(expected, schema["anyOf"]))
    if "enum" in schema:
        return "one of " + shorten(", ".join(map(repr, schema["enum"])), 200)
    if schema.get(python_form.TYPE) in _FORMS:
        return _FORMS[schema[python_form.TYPE]]
    return " or ".join(_ARTICLES.get(name, f"a {name}") for name in sorted(python_form.json_types(schema)))


def _explain(name: str, error: Any) -> str:
    # For a value that fits no branch of a union, say what all of them would take.
    while error.parent is not None and not error.relative_path:
        error = error.parent
    place = name + "".join(f"[{brief(step, 40)}]" for step in error.absolute_path)
    if error.validator in ("type", "enum", "anyOf") and all(e.validator != "required" for e in error.context):
        return f"{place} must be {expected(error.schema)}, not {brief(error.instance, 60)}"
    if error.validator in (python_form.TYPE, python_form.KEYS):
        return f"{place} {error.message}"
    cause = next((e for e in error.context if e.validator == "required"), error)
    return f"{place}: {shorten(cause.message, 160)}"

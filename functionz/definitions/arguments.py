"""Names a call's arguments after the function's parameters, and checks them against its schema."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from functionz import limits
from functionz.definitions.definition import POSITIONAL_KINDS, Definition
from functionz.definitions.type_phrases import describe_expected
from functionz.errors import InvalidArguments, TooLarge
from functionz.values import python_form
from functionz.values.display import brief
from functionz.values.json_form import Json, NoJsonForm, Schema, TooDeep, dict_to_json, dumps, to_json
from functionz.values.literals import AmbiguousNumber, parse_literal
from functionz.values.quick_checks import QuickCheck
from functionz.values.sizes import is_surely_larger

if TYPE_CHECKING:
    from functionz.definitions.schema_judge import SchemaJudge

_TOO_LARGE = f"The arguments are larger than {limits.ARGUMENT_BYTES // limits.MIB} MiB as JSON."
_MAX_PROBLEMS_SHOWN = 5
# Arguments within these bounds are far within every limit.
_FEW_ARGUMENTS = 100
_SHORT_TEXT_CHARS = 10_000
_SHORT_NUMBER = 1e100


@dataclass(slots=True)
class EncodedArguments:
    """Arguments in their JSON form, with their JSON text. The record and the worker get that same text."""

    values: dict[str, Json]
    text: str


def json_arguments(arguments: object) -> dict[str, Json]:
    """Return a caller's arguments in their JSON form.

    Raises InvalidArguments if they have none or are not given by name, and TooLarge beyond the limits.
    """
    return encode_arguments(arguments).values


def encode_arguments(arguments: object) -> EncodedArguments:
    """Do as `json_arguments` does, and also return the JSON text by which they were measured."""
    if arguments is None:
        arguments = {}
    if not isinstance(arguments, (dict, Mapping)):
        raise InvalidArguments(f'Arguments go by name, as in {{"width": 2}}, not as {brief(arguments, 60)}.')
    converted = dict(arguments)
    if not _are_short_scalars(converted):
        converted = _json_form(converted)
    text = dumps(converted)
    if len(text) > limits.ARGUMENT_BYTES:
        raise TooLarge(_TOO_LARGE)
    return EncodedArguments(converted, text)


def _are_short_scalars(arguments: dict[Any, Any]) -> bool:
    """Return True only if the arguments are their own JSON form, and small. Most are, and this is quick to see."""
    if len(arguments) > _FEW_ARGUMENTS:
        return False
    for name, value in arguments.items():
        value_type = type(value)
        if value_type is str:
            is_short = len(value) < _SHORT_TEXT_CHARS
        elif value_type is int or value_type is float:
            # NaN fails this too.
            is_short = abs(value) < _SHORT_NUMBER
        else:
            is_short = value is None or value_type is bool
        if not is_short or type(name) is not str:
            return False
    return True


def _json_form(arguments: dict[Any, Any]) -> dict[str, Json]:
    if is_surely_larger(arguments, limits.ARGUMENT_BYTES):
        raise TooLarge(_TOO_LARGE)
    try:
        return dict_to_json(arguments, finite=True)
    except NoJsonForm as error:
        error_type = TooLarge if isinstance(error, TooDeep) else InvalidArguments
        raise error_type(f"The arguments cannot be passed: {error}.") from None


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
        """Return the arguments as the function should get them: the very same object, unless one had to be parsed.

        Raises InvalidArguments.
        """
        problems = []
        for name in self._required:
            if name not in arguments:
                problems.append(f"{name} is missing")
        parsed = {}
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
                parsed[name] = value
            problem = parameter.problem_with(name, value)
            if problem:
                problems.append(problem)

        if problems:
            shown = "; ".join(problems[:_MAX_PROBLEMS_SHOWN])
            raise InvalidArguments(f"Wrong arguments for {self._definition.signature}: {shown}.")
        return arguments | parsed if parsed else arguments


class _Parameter:
    """Checks the values of one parameter. jsonschema judges only those that the quick check does not accept."""

    def __init__(self, schema: Schema):
        self.schema = schema
        self._quick_check = QuickCheck(schema)

    @cached_property
    def _judge(self) -> "SchemaJudge":
        from functionz.definitions.schema_judge import SchemaJudge

        return SchemaJudge(self.schema)

    @cached_property
    def takes_json_text(self) -> bool:
        """Whether only a list or a dictionary will do. Models and some clients send those as JSON text."""
        types = python_form.json_types(self.schema)
        return bool(types & {"array", "object"}) and "string" not in types

    def accepts(self, value: Json) -> bool:
        """Return whether the value fits."""
        return self._quick_check.accepts(value) or self._judge.accepts(value)

    def problem_with(self, name: str, value: Json) -> str | None:
        """Return why the value does not fit, or None if it does."""
        if self._quick_check.accepts(value):
            return None
        return self._judge.problem_with(name, value)

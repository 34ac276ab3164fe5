"""Examples: arguments with the result that they should give, or the error that they should raise."""

import keyword
import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import cast

from functionz import limits
from functionz.errors import InvalidInput, TooLarge
from functionz.values.display import brief, shorten
from functionz.values.example_text import FORMAT_HINT, read_example_texts, read_outcome
from functionz.values.json_form import OMITTED_AT_DEFAULT, Json, NoJsonForm, dumps, to_json
from functionz.values.sizes import is_surely_larger

THE_MODEL = "the model"
"""The `given_by` of an example that a model wrote. No caller has this name, since it holds a space."""

# Enough for the rounding of floating-point arithmetic, and for nothing that a person would write.
_RELATIVE_TOLERANCE = 1e-9
# No number is relatively close to zero.
_TOLERANCE_AT_ZERO = _RELATIVE_TOLERANCE / 1000

_FIELDS = {"args", "kwargs", "result", "raises", "given_by"}
_TOO_LARGE = f"The examples are larger than {limits.EXAMPLES_BYTES // limits.MIB} MiB."


@dataclass(frozen=True, slots=True)
class Example:
    """The arguments of a call, and the result that it should give."""

    args: list[Json] = field(default_factory=list)
    kwargs: dict[str, Json] = field(default_factory=dict)
    result: Json = None
    # Content hashes cover an example's JSON form, so a field that it does not use must stay out of that.
    raises: bool | str = field(default=False, metadata=OMITTED_AT_DEFAULT)
    """Whether the call should raise and give no result. A text names the exception's class."""
    given_by: str | None = field(default=None, compare=False, metadata=OMITTED_AT_DEFAULT)
    """The caller who gave it in a request or a reply, or `the model`. None for an author's own example."""

    @property
    def inputs(self) -> list[Json]:
        """Return the values of all arguments, the positional ones first."""
        return [*self.args, *self.kwargs.values()]

    @property
    def key(self) -> str:
        """Return a text that is equal for two examples with the same arguments."""
        return dumps([self.args, sorted(self.kwargs.items())])

    @property
    def is_guess(self) -> bool:
        """Return whether a model wrote it, so that anything a person says outranks it."""
        return self.given_by == THE_MODEL

    def call_text(self, name: str, width: int = 200) -> str:
        """Return the call as it would be written in Python, with its arguments shortened to `width`."""
        return f"{name}({shorten(self._arguments_text(), width)})"

    def outcome_text(self, width: int | None = 200) -> str:
        """Return the result as Python would write it, shortened to `width`, or `raises` with the exception's class."""
        if self.raises is True:
            return "raises"
        if self.raises:
            return f"raises {self.raises}"
        return brief(self.result, width) if width else repr(self.result)

    def as_text(self) -> str:
        """Return one line that `read_examples` reads back."""
        if all(_is_plain_identifier(name) for name in self.kwargs):
            return f"{self._arguments_text()} -> {self.outcome_text(width=None)}".lstrip()
        return repr(to_json(replace(self, given_by=None)))

    def is_same_call(self, other: "Example") -> bool:
        """Return whether both have the same arguments, even if one gives by name what the other gives by position."""
        if self.kwargs and other.kwargs:
            return self.key == other.key
        return dumps(self.inputs) == dumps(other.inputs)

    def has_same_outcome(self, other: "Example") -> bool:
        """Return whether both give the same result, or both raise and do not name different classes."""
        if isinstance(self.raises, str) and isinstance(other.raises, str):
            return self.raises == other.raises
        if self.raises or other.raises:
            return bool(self.raises and other.raises)
        return is_same_result(self.result, other.result)

    def _arguments_text(self) -> str:
        positional = [repr(value) for value in self.args]
        named = [f"{name}={value!r}" for name, value in self.kwargs.items()]
        return ", ".join(positional + named)


def _is_plain_identifier(name: str) -> bool:
    return name.isascii() and name.isidentifier() and not keyword.iskeyword(name)


def is_same_result(left: Json, right: Json) -> bool:
    """Return whether two JSON values are one result: 2 is 2.0 and 0.1 + 0.2 is 0.3, but True is not 1."""
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(is_same_result, left, right))
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(is_same_result(left[key], right[key]) for key in left)
    if isinstance(left, int | float) and isinstance(right, int | float):
        return _is_same_number(left, right)
    return type(left) is type(right) and bool(left == right)


def _is_same_number(left: float, right: float) -> bool:
    # Two integers, and booleans, are compared exactly. So is an integer that is too large for a float.
    if {type(left), type(right)} in ({float}, {int, float}):
        absolute_tolerance = _TOLERANCE_AT_ZERO if left == 0 or right == 0 else 0
        with suppress(OverflowError):
            return math.isclose(left, right, rel_tol=_RELATIVE_TOLERANCE, abs_tol=absolute_tolerance)
    return type(left) is type(right) and bool(left == right)


def read_examples(given: object) -> tuple[Example, ...]:
    """Read a list of examples, each a dictionary or a text such as `100 -> 212`, and drop repeats.

    Raises InvalidInput if one cannot be read or two contradict each other, and TooLarge beyond the limits.
    """
    if given is None:
        return ()
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        raise InvalidInput(f"Examples must be a list. {FORMAT_HINT}")
    items = list(given)
    if len(items) > limits.EXAMPLES:
        raise TooLarge(f"There are more than {limits.EXAMPLES} examples.")
    # As text, an example may take more room than it does once it has been read.
    if is_surely_larger(items, 2 * limits.EXAMPLES_BYTES):
        raise TooLarge(_TOO_LARGE)

    by_arguments: dict[str, Example] = {}
    for item, fields in zip(items, read_example_texts(items), strict=True):
        example = _read_example(item, fields)
        earlier = by_arguments.setdefault(example.key, example)
        if not earlier.has_same_outcome(example):
            raise InvalidInput(
                f"Two examples contradict each other: {example.call_text('f')} cannot give both "
                f"{earlier.outcome_text(80)} and {example.outcome_text(80)}."
            )

    size = sum(len(arguments) + len(dumps(example.result)) for arguments, example in by_arguments.items())
    if size > limits.EXAMPLES_BYTES:
        raise TooLarge(_TOO_LARGE)
    return tuple(by_arguments.values())


def _read_example(item: object, fields: object) -> Example:
    """Check the fields that an item holds, or that were read from its text, and make an example of them."""
    if isinstance(item, Example):
        return item
    if not isinstance(fields, Mapping) or ("result" not in fields and not fields.get("raises")):
        raise InvalidInput(f"The example {brief(item)} has no result. {FORMAT_HINT}")
    unknown_fields = set(fields) - _FIELDS
    if unknown_fields:
        raise InvalidInput(f"An example has the unknown field {brief(unknown_fields.pop())}. {FORMAT_HINT}")

    args = fields.get("args")
    kwargs = fields.get("kwargs")
    if not isinstance(args, list | tuple | None) or not isinstance(kwargs, Mapping | None):
        raise InvalidInput(f"In the example {brief(item)}, args must be a list and kwargs a dictionary.")
    given_by = fields.get("given_by")
    if not isinstance(given_by, str | None) or len(given_by or "") > limits.LINE_CHARS:
        raise InvalidInput(f"In the example {brief(item)}, given_by must be a name.")
    try:
        return Example(
            args=cast(list[Json], to_json(args or [])),
            kwargs=cast(dict[str, Json], to_json(kwargs or {})),
            result=to_json(fields.get("result")),
            raises=_read_raises(item, fields),
            given_by=given_by,
        )
    except NoJsonForm as error:
        raise InvalidInput(f"An example cannot be stored: {error}.") from None


def _read_raises(item: object, fields: Mapping[str, object]) -> bool | str:
    raises = fields.get("raises")
    if raises is None or raises is False:
        return False
    if fields.get("result") is not None:
        raise InvalidInput(f"The example {brief(item)} cannot both give a result and raise.")
    if raises is True:
        return True
    if isinstance(raises, str) and raises.isidentifier() and len(raises) <= limits.NAME_CHARS:
        return raises
    raise InvalidInput(
        f'In the example {brief(item)}, raises must be true or the name of a class, such as "ValueError".'
    )


def with_typed_outcome(example: Example, typed: str) -> Example:
    """Return the example with the result that a person has typed in place of its own, or with `raises`.

    Where its own result is text, digits without quotes are text too. Raises InvalidInput.
    """
    fields = read_outcome(typed.strip(), digits_are_text=isinstance(example.result, str))
    return _read_example(typed, {"args": example.args, "kwargs": example.kwargs, **fields})


def without_calls_of(examples: Iterable[Example], others: Sequence[Example]) -> list[Example]:
    """Return the examples whose arguments none of the others has."""
    return [example for example in examples if not any(map(example.is_same_call, others))]


def given_by(examples: Iterable[Example], name: str) -> list[Example]:
    """Return the examples, marked as given by the named caller or by `THE_MODEL`."""
    return [replace(example, given_by=name) for example in examples]

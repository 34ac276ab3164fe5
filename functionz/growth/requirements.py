"""What one new function must do. A writer is told this, and its candidates are checked against it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from functionz.definitions.definition import Definition
from functionz.values.examples import Example
from functionz.values.json_form import Json

Objection = Callable[[Definition], str | None]
"""Reads code without running it. Returns what is wrong with it, worded for the model, or None."""


def _no_objection(definition: Definition) -> None:
    return None


@dataclass(frozen=True, slots=True)
class Requirements:
    """Describes one function that is wanted. The prompts read these fields by name, as `need.<field>`."""

    text: str
    """What it should do, in words."""
    examples: Sequence[Example] = ()
    """The requester's examples. They outrank the model's tests."""
    arguments: Mapping[str, Json] | None = None
    """The arguments that it will be called with. Their names become its parameters."""
    name: str | None = None
    """Its name, if a plan or an earlier version has fixed that."""
    heading: str | None = None
    """Its name and parameters, such as `total(prices)`, if a plan has fixed them."""
    uses: Mapping[str, Definition] = field(default_factory=dict)
    """The functions that it should call, under the names that the plan gave them."""
    real_inputs: Sequence[Example] = ()
    """Real arguments, such as a file, for which it must give a result that nobody has stated."""
    facts: Sequence[str] = ()
    """Further lines for the writer's prompt."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """The options of the new version. They hold its grants, in which the model has no say."""
    base: Definition | None = None
    """In a repair, the version that it replaces."""
    reads_table: bool = False
    """Whether one of the request's files is a table."""
    objection: Objection = _no_objection
    """A check for faults that running the code would not show."""

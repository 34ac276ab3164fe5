"""What one new function must do. A writer is told this, and its candidates are checked against it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from functionz.definitions.definition import Definition
from functionz.definitions.names import Reference
from functionz.growth.bench import Subject
from functionz.values.examples import Example
from functionz.values.json_form import Json

Objection = Callable[[Definition], str | None]
"""Reads code without running it. Returns what is wrong with it, worded for the model, or None."""


def no_objection(definition: Definition) -> None:
    """Accept any code."""
    return


@dataclass(frozen=True, slots=True)
class Requirements:
    """Describes one function that is wanted. The prompts read these fields by name, as `need.<field>`."""

    text: str
    """What it should do, in words."""
    examples: Sequence[Example] = ()
    """The examples that it must pass. They outrank the model's tests."""
    changes: Sequence[str] = ()
    """What a person has said in words must be different from before."""
    shows_change: bool = False
    """Whether one of the new examples shows what must be different."""
    older_examples: Sequence[Example] = ()
    """Examples from before, which it should pass unless the changes or the new examples make them untrue."""
    is_confirmed: bool = False
    """Whether the examples answer a question in full, so that code which passes them needs no second opinion."""
    arguments: Mapping[str, Json] | None = None
    """The arguments that it will be called with. Their names become its parameters."""
    asks_for_arguments: bool = False
    """Whether the guided writer also reads the arguments from the words, which saves a call for them."""
    name: str | None = None
    """Its name, if a plan or an earlier version has fixed that."""
    keeps_its_name: bool = False
    """Whether the name after `def` is an author's choice, which is not to be made more descriptive."""
    heading: str | None = None
    """Its name and parameters, such as `total(prices)`, if a plan has fixed them."""
    replaces: str | None = None
    """The stored function that it will be the next version of."""
    extends: Reference | None = None
    """The version that its writer has chosen to revise, where the request named none."""
    uses: Mapping[str, Definition] = field(default_factory=dict)
    """The functions that it should call, under the names that the plan gave them."""
    real_inputs: Sequence[Example] = ()
    """Real arguments, such as a file, for which it must give a result that nobody has stated."""
    facts: Sequence[str] = ()
    """Further lines for the writer's prompt."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """The options of the new version. They hold its grants, in which the model has no say."""
    base: Definition | None = None
    """The code that the model is to change. Without it, the model writes from the words alone."""
    differs_from: Sequence[Subject] = ()
    """The version that the changes are about. A question shows where the new code differs from it."""
    earlier_tries: Sequence[str] = ()
    """What the model wrote for the requests that this one follows. That code is tried before any more is written."""
    lacks_files: bool = False
    """Whether it reads files that are not at hand, so that it cannot be run."""
    reads_table: bool = False
    """Whether one of the request's files is a table."""
    objection: Objection = no_objection
    """A check for faults that running the code would not show."""

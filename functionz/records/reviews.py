"""What a reviewer is shown about a draft."""

from dataclasses import dataclass, field

from functionz.definitions.advice import Advice
from functionz.definitions.grants import Grants
from functionz.records.executions import HttpExchange
from functionz.records.functions import Version
from functionz.records.requests import Request
from functionz.values.json_form import Json


@dataclass(frozen=True, slots=True)
class Test:
    """One call that a draft was checked with."""

    call: str
    expected: object
    passed: bool | None
    """None if it was not run."""
    actual: object
    error: str | None
    written_by: str
    """`requester`, `model`, `earlier_version`, `author`, or `reviewer` for a try that was kept."""
    given_by: str | None = None
    """Whoever gave or wrote the example, or `the model`."""
    raises: bool | str = False
    """Whether an error was expected, and not a result. A text names the exception's class."""


@dataclass(frozen=True, slots=True)
class Member:
    """One of the versions that an approval covers."""

    version: Version
    compared_with: int | None
    """The active version or, with none, the draft that this one was made from."""
    diff: str
    tests: list[Test]
    doubtful: bool
    """Whether its request found too little evidence to call it verified."""
    warnings: list[Advice]
    dependents: list[str]
    """The active functions that would call it from now on, directly or through others."""
    newer_drafts: list[int] = field(default_factory=list)
    """The pending drafts that were made from it."""


@dataclass(frozen=True, slots=True)
class Review:
    """Everything that bears on the approval of a draft."""

    members: list[Member]
    """The version, and then the drafts that approving it approves too."""
    request: Request | None
    grants: dict[str, Grants]
    """Of every version in the closure that has any."""
    high_risk: list[str]
    dynamic: list[str]
    """The versions in the closure that call a function by its name, and so may reach any that their caller may."""
    obstacles: list[str]
    """What will stop this caller's approval, as far as that shows without replaying examples."""


@dataclass(frozen=True, slots=True)
class Try:
    """What came of running a draft once with its grants."""

    function: str
    version: int
    execution_id: str
    arguments: dict[str, Json]
    result: Json
    error: str | None
    """What the function raised, or which example its result contradicts."""
    exchanges: list[HttpExchange]
    warnings: list[str]
    kept_version: int | None = None
    """The draft that has the responses as its test responses, and has taken this one's place."""
    repair: Request | None = None
    """The request in which a failure went back to the writer."""

"""A function's state, and the pause of its triggers."""

import datetime as dt
from dataclasses import dataclass

from functionz.values.json_form import Json


@dataclass(frozen=True, slots=True)
class State:
    """What a function keeps in `functionz.state`."""

    function: str
    values: dict[str, Json]
    changed_at: dt.datetime | None = None
    execution_id: str | None = None
    """The run that made the last change, unless a person made it."""


@dataclass(frozen=True, slots=True)
class Pause:
    """Who paused a function's schedule, triggers and webhook, and when."""

    by: str
    at: dt.datetime

# Exported by functionz, format 1.
from __future__ import annotations

from .unit import unit

__functionz__ = {
    "name": "is_kg",
}

# --- The source. Edit it, or the settings above, and `functionz import` makes a new version.

import enum


class Unit(enum.Enum):
    KG = "kg"


def is_kg() -> Undefined:
    return unit() is Unit.KG


# --- The end of the source.
from .unit import Unit

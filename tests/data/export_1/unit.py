# Exported by functionz, format 1.
from __future__ import annotations

__functionz__ = {
    "name": "unit",
}

# --- The source. Edit it, or the settings above, and `functionz import` makes a new version.

import enum


class Unit(enum.Enum):
    KG = "kg"


def unit() -> Unit:
    return Unit.KG

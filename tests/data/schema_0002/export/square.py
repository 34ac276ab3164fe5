# Exported by functionz, format 1.
from __future__ import annotations

from .area import area

__functionz__ = {
    "name": "square",
    "idempotent": True,
}

# --- The source. Edit it, or the settings above, and `functionz import` makes a new version.

def square(side: float) -> float:
    """Area of a square."""
    return area(side, side)

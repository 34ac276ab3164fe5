# Exported by functionz, format 1.
from __future__ import annotations

__functionz__ = {
    "name": "area",
    "labels": ["geometry"],
    "examples": [{"args": [2, 3], "result": 6}],
}

# --- The source. Edit it, or the settings above, and `functionz import` makes a new version.

def area(width: float, height: float) -> float:
    """Area of a rectangle."""
    return width * height

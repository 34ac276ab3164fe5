# Exported by functionz, format 1.
from __future__ import annotations

from .rate__v2 import rate

__functionz__ = {
    "name": "old_rate",
    "depends": ["rate@2"],
    "examples": [{"result": 2}],
}

# --- The source. Edit it, or the settings above, and `functionz import` makes a new version.

def old_rate():
    return rate()

# Exported by functionz, format 1.
from __future__ import annotations

__functionz__ = {
    "name": "pending",
    "status": "draft",
}

# --- The source. Edit it, or the settings above, and `functionz import` makes a new version.

def pending(n: int) -> int:
    return n + 1

# Exported by functionz, format 1.
from __future__ import annotations

__functionz__ = {
    "name": "wipe",
    "risk": "high",
}

# --- The source. Edit it, or the settings above, and `functionz import` makes a new version.

def wipe(folder: str) -> str:
    return f"wiped {folder}"

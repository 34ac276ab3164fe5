# Exported by functionz, format 1.
from __future__ import annotations

__functionz__ = {
    "name": "rate",
    "status": "pinned",
    "version": 2,
}

# --- The source. Edit it, or the settings above, and `functionz import` makes a new version.

def rate():
    return 2

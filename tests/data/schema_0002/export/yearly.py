# Exported by functionz, format 1.
from __future__ import annotations

__functionz__ = {
    "name": "yearly",
    "cron": "30 2 1 1 *",
    "timezone": "Europe/Berlin",
}

# --- The source. Edit it, or the settings above, and `functionz import` makes a new version.

def yearly() -> int:
    return 1

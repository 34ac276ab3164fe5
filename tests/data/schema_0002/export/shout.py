# Exported by functionz, format 1.
from __future__ import annotations

__functionz__ = {
    "name": "shout",
}

# --- The source. Edit it, or the settings above, and `functionz import` makes a new version.

def shout(path: str) -> int:
    return open("loud.txt", "w").write(open(path).read().upper())

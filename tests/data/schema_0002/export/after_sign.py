# Exported by functionz, format 1.
from __future__ import annotations

__functionz__ = {
    "name": "after_sign",
    "after": ["sign"],
}

# --- The source. Edit it, or the settings above, and `functionz import` makes a new version.

def after_sign(signed: str) -> str:
    return signed.upper()

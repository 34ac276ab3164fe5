# Exported by functionz, format 1.
from __future__ import annotations

from . import _functionz

globals().update(_functionz.secrets("signing_key"))

__functionz__ = {
    "name": "sign",
    "secrets": ["signing_key"],
}

# --- The source. Edit it, or the settings above, and `functionz import` makes a new version.

def sign(name: str) -> str:
    """A name with the length of the key."""
    return f"{name}:{len(signing_key)}"

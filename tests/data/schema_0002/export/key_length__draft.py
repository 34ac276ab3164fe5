# Exported by functionz, format 1.
from __future__ import annotations

from . import _functionz

globals().update(_functionz.secrets("signing_key"))

__functionz__ = {
    "name": "key_length",
    "status": "draft",
    "secrets": ["signing_key"],
}

# --- The source. Edit it, or the settings above, and `functionz import` makes a new version.

from . import _functionz as functionz


def key_length(extra: int) -> int:
    """The length of the key, plus some."""
    return len(functionz.secret("signing_key")) + extra

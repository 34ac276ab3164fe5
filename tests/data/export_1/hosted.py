# Exported by functionz, format 1.
from __future__ import annotations

from . import _functionz

globals().update(_functionz.secrets("key"))

__functionz__ = {
    "name": "hosted",
    "secrets": ["key"],
}

# --- The source. Edit it, or the settings above, and `functionz import` makes a new version.

from . import _functionz as functionz
from ._functionz import read_table as table
from ._functionz.errors import ExecutionError

def hosted(path):
    # import functionz
    return [len(functionz.secret("key") + key), functionz.call("area", {"width": 1, "height": 2}), len(table(path))]

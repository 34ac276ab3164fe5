# Exported by functionz, format 1.
from __future__ import annotations

__functionz__ = {
    "name": "crm.search",
    "entry": "lookup",
    "description": "Find\n\n'it'.",
    "network": ["a.example", "b.example"],
}

# --- The source. Edit it, or the settings above, and `functionz import` makes a new version.

def lookup():
    return 'found'

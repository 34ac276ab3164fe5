"""The difference between two versions: of their code, and of everything else that approval binds."""

import difflib

from functionz.records.functions import Version
from functionz.values.json_form import dumps, record_to_json

_OPTIONS = ("timeout", "memory_mb", "fresh", "idempotent", "risk", "keep_payloads")


def unified(old: str, new: str, old_label: str, new_label: str, context: int = 3) -> str:
    lines = difflib.unified_diff(
        old.split("\n"), new.split("\n"), old_label, new_label, n=context, lineterm=""
    )
    return "\n".join(lines)


def _options(version: Version) -> str:
    lists: dict[str, list[object]] = {
        **{f"grant {kind}": [held] * bool(held) for kind, held in record_to_json(version.grants).items()},
        "trigger": list(version.triggers),
        "depends": list(version.dependencies),
        "label": list(version.labels),
        "example": [f"{e.call_text(version.name, 10_000)} -> {e.result!r}" for e in version.examples],
        "response": [f"{url} {dumps(body)}" for url, body in version.responses.items()],
        "description": [version.description] * (version.description not in version.code),
        **{name: [getattr(version, name)] for name in _OPTIONS},
    }
    return "\n".join(f"{name}: {value}" for name, values in lists.items() for value in values)


def between(old: Version, new: Version) -> str:
    labels = [f"{version.name}@{version.version}" for version in (old, new)]
    code = unified(old.code.rstrip("\n"), new.code.rstrip("\n"), labels[0], labels[1])
    options = unified(_options(old), _options(new), f"{labels[0]} options", f"{labels[1]} options", context=0)
    return "\n".join(filter(None, (code, options)))

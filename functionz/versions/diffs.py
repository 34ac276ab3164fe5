"""The difference between two versions: of their code, and of everything else that an approval binds."""

import difflib
from collections.abc import Iterator

from functionz.records.functions import Version
from functionz.values.json_form import dumps, record_to_json

_SIMPLE_OPTIONS = (
    "timeout",
    "memory_mb",
    "fresh",
    "idempotent",
    "risk",
    "keep_payloads",
    "retries",
    "concurrency",
    "overlap",
)
# A reviewer must see a changed argument, however far into an example it stands.
_EXAMPLE_CHARS = 10_000


def unified(old: str, new: str, old_label: str, new_label: str, context: int = 3) -> str:
    """Return the unified diff of two texts, which is empty if they are the same."""
    lines = difflib.unified_diff(
        old.split("\n"), new.split("\n"), old_label, new_label, n=context, lineterm=""
    )
    return "\n".join(lines)


def between(old: Version, new: Version) -> str:
    """Return the diff of the code, followed by the diff of the options."""
    old_label = f"{old.name}@{old.version}"
    new_label = f"{new.name}@{new.version}"
    code = unified(old.code.rstrip("\n"), new.code.rstrip("\n"), old_label, new_label)
    old_options = "\n".join(_option_lines(old))
    new_options = "\n".join(_option_lines(new))
    options = unified(old_options, new_options, f"{old_label} options", f"{new_label} options", context=0)
    return "\n".join(diff for diff in (code, options) if diff)


def _option_lines(version: Version) -> Iterator[str]:
    for kind, granted in record_to_json(version.grants).items():
        if granted:
            yield f"grant {kind}: {granted}"
    for trigger in version.triggers:
        yield f"trigger: {trigger}"
    if version.webhook:
        yield f"webhook secret: {version.webhook.secret}"
    for dependency in version.dependencies:
        yield f"depends: {dependency}"
    for requirement in version.requirements:
        yield f"requirement: {requirement}"
    for label in version.labels:
        yield f"label: {label}"
    for example in version.examples:
        yield f"example: {example.call_text(version.name, _EXAMPLE_CHARS)} -> {example.outcome_text(width=None)}"
    for url, body in version.responses.items():
        yield f"response: {url} {dumps(body)}"
    if version.description not in version.code:
        yield f"description: {version.description}"
    for name in _SIMPLE_OPTIONS:
        yield f"{name}: {getattr(version, name)}"

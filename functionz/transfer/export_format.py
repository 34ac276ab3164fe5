"""One exported file. Between two marker lines stands the stored source, with only its imports of functionz changed.

Above it are the settings, and the imports that plain Python needs. Of those, only the settings are read back.
"""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass

from functionz.definitions import scope, source_text
from functionz.definitions.definition import Definition, define
from functionz.definitions.names import Reference, local_name
from functionz.errors import InvalidSource, TooLarge
from functionz.transfer.source_folders import FILE_BYTES, MARK
from functionz.values.display import brief
from functionz.values.json_form import Json, record_to_json
from functionz.values.literals import evaluate

FORMAT = 1
HEADING = f"{MARK}{FORMAT}.\n"
_SETTINGS = "__functionz__"
_BEGIN = "# --- The source. Edit it, or the settings above, and `functionz import` makes a new version."
_END = "# --- The end of the source."
_GENERATED = re.compile(rf"from (\.|__future__ )|{_SETTINGS} = |(globals\(\)\.update\(|\w+ = )_functionz\.")
_WIDTH = 100
# Each as it is stored, and as it is exported.
_IMPORTS = (
    ("import functionz as ", "from . import _functionz as "),
    ("import functionz", "from . import _functionz as functionz"),
    ("from functionz", "from ._functionz"),
    ("from __future__ import", "from ._functionz.future import"),
)


@dataclass(frozen=True, slots=True)
class Exported:
    definition: Definition
    draft: bool = False
    active: bool = True
    version: int | None = None
    """Its number, where another function is pinned to that."""


def literal(value: Json, indent: str = "", taken: int = 0) -> str:
    """As Python, on one line where that fits and otherwise an item to a line."""
    if isinstance(value, str):
        shown = repr(value)
        return shown if '"' in value or "'" in value else f'"{shown[1:-1]}"'
    if not isinstance(value, list | dict):
        return repr(value)
    opening, closing = "[]" if isinstance(value, list) else "{}"
    pairs = (
        [(f"{literal(k)}: ", v) for k, v in value.items()]
        if isinstance(value, dict)
        else [("", v) for v in value]
    )
    inner = f"{indent}    "
    items = [key + literal(item, inner, len(key)) for key, item in pairs]
    flat = f"{opening}{', '.join(items)}{closing}"
    if not items or ("\n" not in flat and len(indent) + taken + len(flat) <= _WIDTH):
        return flat
    return f"{opening}\n" + "".join(f"{inner}{item},\n" for item in items) + indent + closing


def _with_imports(source: str, forms: Sequence[tuple[str, str]]) -> str:
    edits = []
    for node in ast.walk(source_text.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            written = ast.get_source_segment(source, node) or ""
            for old, new in forms:
                # `import functionz` must be the whole statement, and `from functionz` a whole word.
                ending = (
                    "$" if old.endswith(("import functionz", "as functionz")) else r"\b" * (old[-1] != " ")
                )
                if re.match(re.escape(old) + ending, written):
                    edits.append((node, new + written.removeprefix(old)))
                    break
    return source_text.replaced(source, edits)


def render(exported: Exported, above: Sequence[str], below: Sequence[str]) -> str:
    definition = exported.definition
    options = record_to_json(definition.stated_options())
    if examples := options.pop("examples", None):
        options["examples"] = [{k: v for k, v in e.items() if v or k == "result"} for e in examples]
    settings = {
        "name": definition.name,
        **({"entry": definition.entry} if definition.entry != local_name(definition.name) else {}),
        **({"status": "draft" if exported.draft else "pinned"} if not exported.active else {}),
        **({"version": exported.version} if exported.version else {}),
        **{name: value for name, value in options.items() if name != "name"},
    }
    source = _with_imports(definition.source, _IMPORTS)
    blocks = [
        f"{HEADING}from __future__ import annotations\n",
        "".join(f"{line}\n" for line in above),
        f"{_SETTINGS} = {literal(settings, taken=_WIDTH)}\n",
        f"{_BEGIN}\n\n{source}",
        "".join(f"{line}\n" for line in (f"\n{_END}", *below)) if below or _END in source else "",
    ]
    return "\n".join(filter(None, blocks))


def parse(data: str | bytes) -> Exported | None:
    """None for a file of the package that holds no function."""
    if len(data) > FILE_BYTES:
        raise TooLarge("It is larger than a function with its examples can be.")
    whole = re.sub(
        r"\r\n?", "\n", (source_text.decoded(data) if isinstance(data, bytes) else data).lstrip("\ufeff")
    )
    if (written := re.search(rf"{MARK}(\d+)", whole)) and int(written[1][:9]) > FORMAT:
        raise InvalidSource(f"It was exported by a newer functionz (format {written[1]}). Upgrade functionz.")
    if not re.search(rf"^{_SETTINGS}\b|^{_BEGIN[:17]}", whole, re.MULTILINE):
        return None
    head, *rest = re.split(rf"^{_BEGIN[:17]}.*\n", whole, maxsplit=1, flags=re.MULTILINE)
    if not rest:
        raise InvalidSource(
            f"The line that begins with {_BEGIN[:17]!r} is gone. Put it back above the source."
        )
    body, _, foot = rest[0].rpartition(f"\n{_END}") if f"\n{_END}" in rest[0] else (rest[0], "", "")
    around = source_text.parse(head + foot).body
    if stray := next((node for node in around if not _GENERATED.match(ast.unparse(node))), None):
        raise InvalidSource(f"{brief(ast.unparse(stray), 60)} would be lost. Move it below {_BEGIN[:16]!r}.")
    assigned = (node for node in around if isinstance(node, ast.Assign))
    try:
        settings = dict(evaluate(next(n.value for n in assigned if scope.dotted(n.targets[0]) == _SETTINGS)))
    except (StopIteration, ValueError, TypeError):
        raise InvalidSource(f"{_SETTINGS} must be a dictionary of literals, above the source.") from None
    status, version, entry = (settings.pop(key, None) for key in ("status", "version", "entry"))
    if status not in (None, "draft", "pinned") or (status == "pinned" and version is None):
        raise InvalidSource(f'The status is "draft", or "pinned" with a version, and not {brief(status)}.')
    # The blank lines keep the numbers in an error true of the file.
    source = _with_imports("\n" * (head.count("\n") + 1) + body, [form[::-1] for form in reversed(_IMPORTS)])
    definition = define(source, settings, str(entry))
    return Exported(
        definition, status == "draft", status is None, Reference.parse(definition.name, version).version
    )

"""Lays active functions out as Agent Skills: a folder for each, with a SKILL.md and, where it can run, its code."""

import hashlib
import json
import re
import shlex
from collections import Counter
from collections.abc import Sequence
from importlib import resources

from functionz.agents.tool_schemas import tool_name
from functionz.catalog.dependencies import Node
from functionz.definitions.advice import calls_by_name
from functionz.definitions.arguments import by_name
from functionz.definitions.definition import Definition
from functionz.definitions.names import Reference
from functionz.records.phrases import grants_text
from functionz.store.versions import StoredVersion
from functionz.transfer.export_package import ExportPackage
from functionz.transfer.skill_folders import SKILL_MARK
from functionz.values.display import printable, shorten
from functionz.values.json_form import dumps, record_to_json
from functionz.values.portable_schemas import portable, type_text

# The format's limits.
_NAME_CHARS = 64
_DESCRIPTION_CHARS = 1024
_DIGEST_CHARS = 8
_SHOWN_EXAMPLES = 5
_EXAMPLE_CHARS = 400
# The script converts arguments and results with the library's own modules, which need only the standard library.
_BUNDLED_MODULES = ("limits.py", "values/json_form.py", "values/python_form.py")


def skill_files(roots: Sequence[Node], exportable: Sequence[StoredVersion]) -> dict[str, str]:
    """Return the text of each file by its path. `roots` are the functions, and `exportable` all whose code may go."""
    by_reference = {version.reference: version for version in exportable}
    skill_names = _skill_names([root.definition.name for root in roots])
    files = {}
    for root in roots:
        folder = skill_names[root.definition.name]
        closure = root.closure()
        has_script = _can_run_alone(root) and all(node.reference in by_reference for node in closure)
        files[f"{folder}/SKILL.md"] = _front_matter(folder, root, has_script) + _instructions(
            root, has_script
        )
        if has_script:
            for path, text in _script_files(root, [by_reference[node.reference] for node in closure]).items():
                files[f"{folder}/scripts/{path}"] = text
    return files


def _skill_names(function_names: list[str]) -> dict[str, str]:
    """Return a name of lowercase letters, digits and hyphens for each function. One that is not unique gets a hash."""
    plain_names = {name: "-".join(re.findall("[a-z0-9]+", name.lower())) for name in function_names}
    counts = Counter(plain_names.values())
    names = {}
    for function, plain in plain_names.items():
        if plain and counts[plain] == 1 and function.isascii():
            names[function] = plain
        else:
            digest = hashlib.sha256(function.encode()).hexdigest()[:_DIGEST_CHARS]
            stem = plain[: _NAME_CHARS - _DIGEST_CHARS - 1].strip("-") or "function"
            names[function] = f"{stem}-{digest}"
    return names


def _can_run_alone(root: Node) -> bool:
    """Return whether the function only computes. Any other needs the library, for its secrets, sandbox and log."""
    if any(parameter.kind in ("positional", "*") for parameter in root.definition.parameters):
        return False
    return all(
        node.definition.harmless and not calls_by_name(node.definition.source) for node in root.closure()
    )


def _script_files(root: Node, versions: list[StoredVersion]) -> dict[str, str]:
    pins: set[Reference] = set()
    for version in versions:
        pins.update(dependency for dependency in version.definition.dependencies if dependency.version)
    package = ExportPackage(sorted(versions, key=lambda version: (version.name, version.number)), pins)
    files = {f"functions/{name}": text for name, text in package.files().items()}

    files["run.py"] = (resources.files("functionz.transfer") / "skill_script.py").read_text("utf-8")
    files["function.json"] = dumps(
        {"name": root.definition.name, "input_schema": root.definition.input_schema}
    )
    files["functionz/__init__.py"] = ""
    files["functionz/values/__init__.py"] = ""
    for path in _BUNDLED_MODULES:
        files[f"functionz/{path}"] = resources.files("functionz").joinpath(path).read_text("utf-8")
    return files


# SKILL.md


def _front_matter(skill_name: str, root: Node, has_script: bool) -> str:
    definition = root.definition
    advice = " Use it for this job, in place of writing code or working the result out."
    summary = definition.summary or f"Runs the function {definition.signature}."
    # Some agents refuse a description with a tag in it.
    summary = re.sub(r"<(/?\w[^<>]*)>", r"[\1]", summary)
    needs = (
        "Needs Python 3.11 or later."
        if has_script
        else "Needs the functionz command, with access to the library."
    )
    lines = [
        "---",
        f"name: {_yaml_text(skill_name)}",
        f"description: {_yaml_text(shorten(printable(summary), _DESCRIPTION_CHARS - len(advice)) + advice)}",
        f"compatibility: {needs}",
        "metadata:",
        f"  {SKILL_MARK}",
        f"  function: {_yaml_text(root.label)}",
        f"  content-hash: {_yaml_text(definition.content_hash)}",
        "---",
    ]
    return "\n".join(lines) + "\n\n"


def _yaml_text(text: str) -> str:
    """Return a text in quotes. Readers end the front matter at any three hyphens, so those are escaped."""
    return json.dumps(text, ensure_ascii=False).replace("---", r"-\x2d-")


def _instructions(root: Node, has_script: bool) -> str:
    definition = root.definition
    parts = [
        f"# {definition.name}",
        printable(definition.description),
        _fenced(definition.signature, "python"),
    ]
    if definition.input_schema["properties"]:
        parts += ["## Arguments", _argument_list(definition)]
    parts += ["## Run it", *_ways_to_run(root, has_script)]
    if definition.examples:
        lines = [
            f"{example.call_text(definition.name, _EXAMPLE_CHARS)} -> {example.outcome_text(_EXAMPLE_CHARS)}"
            for example in definition.examples[:_SHOWN_EXAMPLES]
        ]
        parts += ["## Examples", _fenced("\n".join(lines), "text")]
    return "\n\n".join(part for part in parts if part) + "\n"


def _argument_list(definition: Definition) -> str:
    lines = []
    for name, schema in portable(definition.input_schema)["properties"].items():
        need = "required" if name in definition.required else "optional"
        description = " ".join(printable(schema.get("description", "")).split())
        lines.append(f"- `{name}` ({type_text(schema)}, {need}). {description}".rstrip())
    return "\n".join(lines)


def _ways_to_run(root: Node, has_script: bool) -> list[str]:
    definition = root.definition
    arguments = shlex.quote(_sample_arguments(definition))
    through_library = _fenced(f"functionz call {shlex.quote(definition.name)} --args {arguments}", "sh")
    as_tool = f"Over MCP, it is the tool `{tool_name(definition.name)}`."
    if has_script:
        return [
            "From this skill's folder, give the arguments as one JSON object. The result is printed as JSON.",
            _fenced(f"python scripts/run.py {arguments}", "sh"),
            f"Where the functionz library is at hand, prefer this, which is sandboxed and logged. {as_tool}",
            through_library,
        ]

    parts = [
        f"Call it through the functionz library, with the arguments as one JSON object. {as_tool}",
        through_library,
    ]
    grants = grants_text(record_to_json(definition.grants))
    if grants:
        parts.append(f"It has been granted {', '.join(grants)}.")
    if any(node.definition.risk == "high" for node in root.closure()):
        parts.append(
            "It is high risk, so a person must confirm each call. Tell the user, and never confirm it."
        )
    return parts


def _sample_arguments(definition: Definition) -> str:
    for example in definition.examples:
        text = json.dumps(by_name(definition, example.args, example.kwargs))
        if not example.raises and len(text) <= _EXAMPLE_CHARS:
            return text
    return json.dumps(dict.fromkeys(definition.required, "..."))


def _fenced(text: str, language: str) -> str:
    """Return a block of code, whose fence is longer than any run of backticks in it."""
    longest_run = max((len(run) for run in re.findall("`+", text)), default=0)
    fence = "`" * max(3, longest_run + 1)
    return f"{fence}{language}\n{printable(text)}\n{fence}"

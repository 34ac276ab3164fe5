"""Makes functions of the methods of a class `Tools`, which is how Open WebUI's tools are written."""

import ast
import re
from dataclasses import dataclass, field

from functionz.definitions import scope
from functionz.definitions.decorators import Declared, as_arguments, declared_parameters

CLASS_NAME = "Tools"

_IGNORE_EVENT = "\n\nasync def _ignore_event(event):\n    pass\n"
# Open WebUI fills the parameters whose names begin and end with two underscores. Any other of them gets None.
_STAND_INS = {
    "__event_emitter__": "_ignore_event",
    "__user__": "{}",
    "__metadata__": "{}",
    "__model__": "{}",
    "__messages__": "[]",
    "__files__": "[]",
}
_NEEDS_OPEN_WEBUI = ("__event_call__", "__request__")
_REQUIREMENTS_LINE = re.compile(r"^requirements:(.*)$", re.MULTILINE)


@dataclass(slots=True)
class Expansion:
    """What a file's class `Tools` gives."""

    source: str = ""
    """Source to append to the file, with a function for each method."""
    skipped: dict[str, str] = field(default_factory=dict)
    """The methods that cannot be made functions, each with the reason."""
    requirements: list[str] = field(default_factory=list)
    """The packages that the file's docstring names."""


def expand_tools_class(tree: ast.Module) -> Expansion:
    """Return a function for each public method, which calls it on a new instance of the class."""
    expansion = Expansion()
    classes = [node for node in tree.body if isinstance(node, ast.ClassDef) and node.name == CLASS_NAME]
    if not classes:
        return expansion
    methods = {node.name: node for node in classes[-1].body if isinstance(node, scope.Function)}
    taken_names = scope.global_names(tree)[0] | scope.free_names(tree)
    constructor = methods.get("__init__")

    for name, method in methods.items():
        if name.startswith("_") or _has_decorator(method, "property", "cached_property", "setter"):
            continue
        reason = _obstacle(method, constructor)
        if reason:
            expansion.skipped[name] = reason
        else:
            # The method may call a function that has its own name.
            function_name = f"tools_{name}" if name in taken_names else name
            expansion.source += f"\n\n{_function_for(method, function_name)}\n"
    if "_ignore_event" in expansion.source:
        expansion.source = _IGNORE_EVENT + expansion.source

    listed = _REQUIREMENTS_LINE.search(ast.get_docstring(tree) or "")
    if listed:
        expansion.requirements = [item for item in re.split(r",\s*(?=\w)", listed[1].strip()) if item]
    return expansion


def _has_decorator(method: scope.Function, *names: str) -> bool:
    return any(scope.last_part(scope.decorator_name(one, {})) in names for one in method.decorator_list)


def _parameters_of(method: scope.Function) -> list[Declared]:
    parameters = declared_parameters(method.args)
    return parameters if _has_decorator(method, "staticmethod") else parameters[1:]


def _obstacle(method: scope.Function, constructor: scope.Function | None) -> str | None:
    for parameter in _parameters_of(constructor) if constructor else []:
        if parameter.default is None and parameter.kind not in ("*", "**"):
            return f"{CLASS_NAME} cannot be made without a value for {parameter.name}."
    for parameter in _parameters_of(method):
        if parameter.name in _NEEDS_OPEN_WEBUI and parameter.default is None:
            return f"It needs {parameter.name}, which only Open WebUI can give."
    return None


def _function_for(method: scope.Function, function_name: str) -> str:
    own = []
    arguments = []
    for parameter in _parameters_of(method):
        name = parameter.name
        is_filled = name.startswith("__") and name.endswith("__")
        value = _STAND_INS.get(name, "None") if is_filled else name
        forms = {"keyword": f"{name}={value}", "*": f"*{value}", "**": f"**{value}"}
        arguments.append(forms.get(parameter.kind, value))
        if not is_filled:
            own.append(parameter)

    is_awaited = scope.is_coroutine(method)
    heading = f"{'async def' if is_awaited else 'def'} {function_name}({ast.unparse(as_arguments(own))})"
    if method.returns:
        heading += f" -> {ast.unparse(method.returns)}"
    lines = [f"{heading}:"]
    if ast.get_docstring(method):
        # As the docstring of a module, it is written between triple quotes.
        lines.append(f"    {ast.unparse(ast.Module(method.body[:1], []))}")
    lines.append(
        f"    return {'await ' if is_awaited else ''}{CLASS_NAME}().{method.name}({', '.join(arguments)})"
    )
    return "\n".join(lines)

"""A definition: everything that a version says about its function, read from source and options."""

import ast
import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

from functionz.definitions import scope, source_text
from functionz.definitions.docstrings import Documentation, read_docstring
from functionz.definitions.grants import Grants
from functionz.definitions.mock_responses import read_responses
from functionz.definitions.names import Reference, check_name, is_name, local_name
from functionz.definitions.options import declared_options, marker, read_options
from functionz.definitions.triggers import Trigger
from functionz.definitions.type_schemas import Annotations
from functionz.errors import InvalidInput, InvalidSource
from functionz.values.display import brief
from functionz.values.examples import Example, read_examples
from functionz.values.json_form import Json, Schema, record_to_json

Kind = Literal["positional", "either", "keyword", "*", "**"]


@dataclass(frozen=True, slots=True)
class Parameter:
    name: str
    kind: Kind


@dataclass(frozen=True, slots=True)
class RemoteTool:
    """The tool of another MCP server that a version stands for."""

    url: str
    tool: str
    secret: str | None
    """The one that holds the server's bearer token."""
    digest: str
    """Of the tool's definition, as it was approved."""


@dataclass(frozen=True)
class Definition:
    name: str
    entry: str
    source: str
    description: str
    signature: str
    is_async: bool
    parameters: tuple[Parameter, ...]
    input_schema: Schema
    output_schema: Schema
    imports: tuple[str, ...]
    dependencies: tuple[Reference, ...]
    examples: tuple[Example, ...]
    timeout: float
    memory_mb: int
    fresh: bool
    labels: tuple[str, ...]
    idempotent: bool
    risk: str
    grants: Grants
    responses: dict[str, Json]
    triggers: tuple[Trigger, ...]
    content_hash: str
    keep_payloads: bool = True
    remote: RemoteTool | None = None
    babyagi: dict[str, Json] | None = None

    @property
    def harmless(self) -> bool:
        """Whether it may be run just to see what it does."""
        return not self.grants and self.risk == "low"

    @property
    def testable(self) -> bool:
        """Whether it is harmless, or is so with its responses for a network and placeholders for secrets."""
        grants = self.grants
        others = grants.files or grants.subprocess or grants.model
        return self.harmless or (bool(self.responses) and not others and self.risk == "low")

    def options(self) -> dict[str, Any]:
        """What `define` needs, beside a source, to make another version like this one."""
        if self.remote:
            raise InvalidInput(
                f"{self.name} is a tool of an MCP server. Only `functionz connect` changes it."
            )
        plain = (
            "name",
            "description",
            "timeout",
            "memory_mb",
            "fresh",
            "idempotent",
            "risk",
            "keep_payloads",
        )
        options: dict[str, Any] = {name: getattr(self, name) for name in plain}
        options |= {name: value for name, value in record_to_json(self.grants).items() if value}
        options |= {"examples": self.examples, "labels": list(self.labels), "responses": self.responses}
        options["depends"] = list(map(str, self.dependencies))
        options |= {"babyagi": self.babyagi} if self.babyagi else {}
        for trigger in self.triggers:
            if trigger.kind == "cron":
                options |= {"cron": trigger.source, "timezone": trigger.timezone}
            else:
                options.setdefault(trigger.kind, []).append(trigger.source)
        return options

    def stated_options(self) -> dict[str, Any]:
        """As `options`, without those that its source says by itself or that are at their defaults."""
        read = define(self.source, {"name": self.name, **record_to_json(self.grants)}, self.entry)
        options = self.options() | {
            "depends": [str(d) for d in self.dependencies if d not in read.dependencies]
        }
        usual = read_options({}).model_dump() | {
            "description": read.description,
            "examples": (),
            "responses": {},
        }
        return {name: value for name, value in options.items() if value != usual[name]}

    def remote_options(self) -> dict[str, Any]:
        """What the operator has said of a remote tool, which its next version keeps."""
        return {"risk": self.risk, "timeout": self.timeout, "keep_payloads": self.keep_payloads}

    @property
    def required(self) -> list[str]:
        return list(self.input_schema["required"])

    @property
    def summary(self) -> str:
        """The description's first paragraph, on one line."""
        return " ".join(self.description.split("\n\n")[0].split())

    @classmethod
    def from_json(cls, data: dict[str, Json]) -> Self:
        rebuilt: dict[str, Any] = {
            "parameters": tuple(Parameter(**item) for item in data["parameters"]),
            "dependencies": tuple(Reference(**item) for item in data["dependencies"]),
            "examples": tuple(Example(**item) for item in data["examples"]),
            "imports": tuple(data["imports"]),
            "labels": tuple(data["labels"]),
            "grants": Grants(**data["grants"]),
            "triggers": tuple(Trigger(**item) for item in data["triggers"]),
            "remote": RemoteTool(**data["remote"]) if data.get("remote") else None,
        }
        return cls(**data | rebuilt)


def define(
    source: str | bytes, options: Mapping[str, Any] | None = None, entry: str | None = None
) -> Definition:
    """Read one function. Options given here take the place of those on its decorator."""
    try:
        return _define(source_text.clean(source), options or {}, None, entry)
    except (RecursionError, ValueError) as error:
        raise unreadable(error) from None


def redefine(base: Definition, source: str | bytes, options: Mapping[str, Any]) -> Definition:
    """An edit of a version. It keeps the options that neither `options` nor its decorator sets anew."""
    try:
        return _define(
            source_text.clean(source), {**options, "name": base.name}, base.stated_options(), base.entry
        )
    except (RecursionError, ValueError) as error:
        raise unreadable(error) from None


def unreadable(error: Exception) -> InvalidSource:
    """For valid Python that Python's own tools for syntax trees give up on."""
    cause = "is nested too deeply" if isinstance(error, RecursionError) else "holds too long a number"
    return InvalidSource(f"The source {cause} to be read.")


def _define(
    source: str, given: Mapping[str, Any], inherited: Mapping[str, Any] | None, entry: str | None
) -> Definition:
    tree = source_text.parse(source)
    aliases = scope.import_aliases(tree)
    function = top_functions(tree).get(entry or "") or _entry(tree, given.get("name"))
    _check_statements(tree, function)
    decorator = marker(function, aliases)
    options = read_options(
        {
            **given,
            **(inherited or {}),
            **declared_options(decorator),
            **{k: v for k, v in given.items() if v is not None},
        }
    )
    name = check_name(options.name or function.name)
    # The options are stored as fields; left in the text they could contradict them.
    source = source_text.trim(
        source_text.without_lines(source, source_text.line_range(decorator) if decorator else ())
    )
    runtime = scope.runtime_tree(source)
    documentation = read_docstring(ast.get_docstring(function))
    annotations = Annotations(tree)
    description = documentation.description if options.description is None else options.description
    grants = options.grants()
    _check_declared(tree, aliases, grants)
    free = {used for used in scope.outside_functions(runtime) if used.partition(".")[0] not in grants.secrets}
    dependencies = _dependencies(name, free, options.depends)
    examples = read_examples(options.examples)
    # Options at their defaults stay out, so that a new option changes no existing hash.
    content = options.model_dump(exclude_defaults=True, exclude={"examples", "depends", "responses"})
    responses = read_responses(options.responses)
    content |= {"responses": responses} if responses else {}
    content |= {"name": name, "source": source, "description": description}
    content |= {"examples": record_to_json(examples), "depends": list(map(str, dependencies))}
    returns = f" -> {ast.unparse(function.returns)}" if function.returns else ""
    definition = Definition(
        name=name,
        entry=function.name,
        source=source,
        description=description,
        signature=f"{name}({ast.unparse(function.args)}){returns}",
        is_async=isinstance(function, ast.AsyncFunctionDef),
        parameters=tuple(Parameter(argument.arg, kind) for argument, kind, _ in _parameters(function.args)),
        input_schema=_input_schema(function.args, annotations, documentation),
        output_schema=_described(annotations.schema(function.returns), documentation.returns),
        imports=tuple(sorted(set(scope.required_modules(runtime)) - {"functionz", "__future__"})),
        dependencies=dependencies,
        examples=examples,
        timeout=float(options.timeout),
        memory_mb=options.memory_mb,
        fresh=options.fresh,
        labels=tuple(options.labels),
        content_hash=hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest(),
        idempotent=options.idempotent,
        risk=options.risk,
        keep_payloads=options.keep_payloads,
        grants=grants,
        responses=responses,
        triggers=options.triggers(),
        babyagi=options.babyagi,
    )
    _check_triggers(definition)
    return definition


def _check_triggers(definition: Definition) -> None:
    first = [p.name for p in definition.parameters[:1] if p.kind in ("positional", "either")]
    for trigger in definition.triggers:
        passed = [] if trigger.kind == "cron" else first
        if unfilled := [name for name in definition.required if name not in passed]:
            what = "no argument" if trigger.kind == "cron" else "one argument, the first"
            raise InvalidInput(
                f"The trigger `{trigger.kind}` passes {what}, so {unfilled[0]} needs a default."
            )


def top_functions(tree: ast.Module) -> dict[str, scope.Function]:
    return {node.name: node for node in tree.body if isinstance(node, scope.Function)}


def offered_functions(tree: ast.Module) -> list[scope.Function]:
    """The functions that a source offers: the decorated ones, or else the public ones."""
    functions, aliases = list(top_functions(tree).values()), scope.import_aliases(tree)
    offered = [function for function in functions if marker(function, aliases)]
    offered = offered or [function for function in functions if not function.name.startswith("_")]
    if not functions:
        raise InvalidSource("The source defines no function. It needs a `def` at the top level.")
    return offered or functions


def _entry(tree: ast.Module, name: object) -> scope.Function:
    if isinstance(name, str) and (named := top_functions(tree).get(local_name(name))):
        return named
    offered = offered_functions(tree)
    if len(offered) > 1:
        raise InvalidSource(
            f"The source defines several functions ({', '.join(f.name for f in offered)}). Start the "
            "helpers' names with an underscore, pick one with the option `name`, or add them all as a batch."
        )
    return offered[0]


def calls(node: ast.AST, name: str) -> bool:
    return any(isinstance(part, ast.Call) and scope.dotted(part.func) == name for part in ast.walk(node))


def _check_statements(tree: ast.Module, function: scope.Function) -> None:
    for statement in tree.body:
        if isinstance(statement, ast.Expr | ast.Assert) and calls(statement, function.name):
            raise InvalidSource(
                f"Line {statement.lineno} calls {function.name} at the top level, so it would run on every "
                'call. Remove it, or put it under `if __name__ == "__main__":`.'
            )
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and (node.level or node.names[0].name == "*"):
            raise InvalidSource(
                f"Line {node.lineno}: relative imports and `import *` hide what a function depends on. "
                "Import each name from an installed module."
            )


def _check_declared(tree: ast.Module, aliases: dict[str, str], grants: Grants) -> None:
    """Catches a forgotten grant early. The host checks again when the function asks."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Call):
            used, first = scope.full_name(node.func, aliases), next(iter(node.args), None)
            if used == "functionz.ask" and not grants.model:
                raise InvalidSource(
                    f"Line {node.lineno} asks the model. Declare that with the option model=True."
                )
            if (
                used == "functionz.secret"
                and isinstance(first, ast.Constant)
                and first.value not in grants.secrets
            ):
                raise InvalidSource(
                    f"Line {node.lineno} uses a secret. Declare it: secrets=[{brief(first.value)}]."
                )


def _dependencies(name: str, read: set[str], declared: list[str]) -> tuple[Reference, ...]:
    references = {reference.name: reference for reference in map(Reference.parse, declared)}
    if len(references) < len(set(declared)):
        raise InvalidInput("Option depends names one function with two different versions.")
    if name in references:
        raise InvalidInput(f"{name} cannot depend on itself. It can call itself without that.")
    namespaces = {dependency.partition(".")[0] for dependency in references}
    for free in read - namespaces - {name}:
        if not is_name(free):
            raise InvalidSource(f"The source uses {brief(free)}, which it does not define.")
        references.setdefault(free, Reference(free))
    return tuple(references[key] for key in sorted(references))


def _parameters(arguments: ast.arguments) -> Iterator[tuple[ast.arg, Kind, ast.expr | None]]:
    positional = [*arguments.posonlyargs, *arguments.args]
    defaults = [None] * (len(positional) - len(arguments.defaults)) + list(arguments.defaults)
    for argument, default in zip(positional, defaults, strict=True):
        yield argument, "positional" if argument in arguments.posonlyargs else "either", default
    if arguments.vararg:
        yield arguments.vararg, "*", None
    for argument, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True):
        yield argument, "keyword", default
    if arguments.kwarg:
        yield arguments.kwarg, "**", None


def _described(schema: Schema, description: str | None) -> Schema:
    return {**schema, "description": description} if description else schema


def _input_schema(arguments: ast.arguments, annotations: Annotations, documentation: Documentation) -> Schema:
    result: Schema = {"type": "object", "properties": {}, "required": [], "additionalProperties": False}
    for argument, kind, default in _parameters(arguments):
        schema = annotations.field(argument.annotation, default)
        description = documentation.parameters.get(argument.arg)
        if kind == "**":
            result["additionalProperties"] = _described(schema, description)
            continue
        if kind == "*":
            schema = {"type": "array", "items": schema}
        elif default is None:
            result["required"].append(argument.arg)
        result["properties"][argument.arg] = _described(schema, description)
    return result

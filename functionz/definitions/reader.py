"""Reads a definition from a function's source and options, without running the source."""

import ast
import hashlib
import json
from collections.abc import Mapping
from typing import Any, Literal

from functionz.definitions import scope, source_text
from functionz.definitions.decorators import Declared, as_arguments, called_parameters
from functionz.definitions.definition import POSITIONAL_KINDS, Definition, Parameter
from functionz.definitions.docstrings import Documentation, read_docstring
from functionz.definitions.grants import Grants
from functionz.definitions.mock_responses import read_responses
from functionz.definitions.names import Reference, check_name, is_name, local_name
from functionz.definitions.options import (
    Options,
    declared_options,
    function_decorator,
    read_options,
    without_none,
)
from functionz.definitions.requirements import inline_requirements, read_requirements
from functionz.definitions.type_schemas import Annotations
from functionz.errors import InvalidInput, InvalidSource
from functionz.values.display import brief
from functionz.values.examples import Example, read_examples
from functionz.values.json_form import Json, Schema, record_to_json


def define(
    source: str | bytes, options: Mapping[str, Any] | None = None, entry: str | None = None
) -> Definition:
    """Read one function from its source. Options given here take the place of those on its decorator.

    `entry` names the `def` to use, where the source has several. Raises InvalidSource, InvalidInput or TooLarge.
    """
    try:
        return _define(source_text.clean(source), given=options or {}, inherited={}, entry=entry)
    except (RecursionError, ValueError) as error:
        raise unreadable(error) from None


def redefine(base: Definition, source: str | bytes, options: Mapping[str, Any]) -> Definition:
    """Read an edit of a version. It keeps the options that neither `options` nor its decorator sets anew."""
    try:
        return _define(
            source_text.clean(source),
            given={**options, "name": base.name},
            inherited=stated_options(base),
            entry=base.entry,
        )
    except (RecursionError, ValueError) as error:
        raise unreadable(error) from None


def stated_options(definition: Definition) -> dict[str, Any]:
    """Return a definition's options, without those that the source implies or that are at their defaults."""
    options = definition.options()
    runtime_code = scope.runtime_code(definition.source)
    used_names = _used_functions(runtime_code, definition.grants)
    implied_dependencies = _dependencies(definition.name, used_names, declared=[])
    options["depends"] = [str(one) for one in definition.dependencies if one not in implied_dependencies]
    implied_requirements = inline_requirements(definition.source)
    options["requirements"] = [one for one in definition.requirements if one not in implied_requirements]

    function = top_functions(runtime_code.tree)[definition.entry]
    defaults = read_options({}).model_dump()
    defaults.update(description=read_docstring(ast.get_docstring(function)).description)
    defaults.update(examples=(), responses={})
    return {name: value for name, value in options.items() if value != defaults[name]}


def unreadable(error: Exception) -> InvalidSource:
    """Return the error to raise for valid Python that Python's own tools for syntax trees give up on."""
    if isinstance(error, RecursionError):
        return InvalidSource("The source is nested too deeply to be read.")
    return InvalidSource("The source holds too long a number to be read.")


def top_functions(tree: ast.Module) -> dict[str, scope.Function]:
    """Return the functions at the top level of a source, by name."""
    return {node.name: node for node in tree.body if isinstance(node, scope.Function)}


def offered_functions(tree: ast.Module) -> list[scope.Function]:
    """Return the functions that a source offers: the decorated ones, or else the public ones, or else all."""
    functions = list(top_functions(tree).values())
    if not functions:
        raise InvalidSource("The source defines no function. It needs a `def` at the top level.")
    aliases = scope.import_aliases(tree)
    decorated = [function for function in functions if function_decorator(function, aliases)]
    public = [function for function in functions if not function.name.startswith("_")]
    return decorated or public or functions


def called_names(node: ast.AST) -> set[str]:
    """Return the dotted name of everything that the code calls."""
    return {scope.dotted(part.func) for part in ast.walk(node) if isinstance(part, ast.Call)}


def calls_function(node: ast.AST, name: str) -> bool:
    """Return whether the code calls the function of this name anywhere."""
    return name in called_names(node)


def _define(
    source: str, *, given: Mapping[str, Any], inherited: Mapping[str, Any], entry: str | None
) -> Definition:
    tree = source_text.parse(source)
    aliases = scope.import_aliases(tree)
    function = _find_entry(tree, entry, given.get("name"))
    _check_not_called_on_loading(tree, function)
    _check_imports(tree)

    decorator = function_decorator(function, aliases)
    options = _merge_options(given=given, declared=declared_options(decorator), inherited=inherited)
    name = check_name(options.name or function.name)
    if decorator:
        # The options are stored as fields; left in the text they could contradict them.
        source = source_text.without_lines(source, source_text.line_range(decorator))
    source = source_text.trim(source)

    runtime_code = scope.runtime_code(source)
    documentation = read_docstring(ast.get_docstring(function))
    description = documentation.description if options.description is None else options.description
    annotations = Annotations(tree)
    parameters = called_parameters(function, tree)
    grants = options.grants()
    _check_grants_declared(tree, aliases, grants)
    dependencies = _dependencies(name, _used_functions(runtime_code, grants), options.depends)
    examples = read_examples(options.examples)
    responses = read_responses(options.responses)

    definition = Definition(
        name=name,
        entry=function.name,
        source=source,
        description=description,
        signature=_signature(name, parameters, function.returns),
        is_async=scope.is_coroutine(function),
        parameters=tuple(Parameter(parameter.name, parameter.kind) for parameter in parameters),
        input_schema=_input_schema(parameters, annotations, documentation),
        output_schema=_with_description(annotations.result(function), documentation.returns),
        imports=_imported_packages(runtime_code.tree),
        dependencies=dependencies,
        examples=examples,
        timeout=float(options.timeout),
        memory_mb=options.memory_mb,
        fresh=options.fresh,
        labels=tuple(options.labels),
        content_hash=_content_hash(
            options,
            name=name,
            source=source,
            description=description,
            examples=examples,
            dependencies=dependencies,
            responses=responses,
        ),
        idempotent=options.idempotent,
        risk=options.risk,
        keep_payloads=options.keep_payloads,
        grants=grants,
        responses=responses,
        triggers=options.triggers(),
        babyagi=options.babyagi,
        webhook=options.checked_webhook(),
        retries=options.retries,
        concurrency=options.concurrency,
        overlap=options.overlap,
        requirements=read_requirements([*inline_requirements(source), *options.requirements]),
        uses_state=_uses_state(runtime_code, aliases),
    )
    _check_triggers(definition)
    return definition


def _find_entry(tree: ast.Module, entry: str | None, name: object) -> scope.Function:
    """Return the function called `entry`, or else the one called `name`, or else the only one on offer."""
    functions = top_functions(tree)
    if entry and entry in functions:
        return functions[entry]
    if isinstance(name, str) and local_name(name) in functions:
        return functions[local_name(name)]
    offered = offered_functions(tree)
    if len(offered) > 1:
        names = ", ".join(function.name for function in offered)
        raise InvalidSource(
            f"The source defines several functions ({names}). Start the "
            "helpers' names with an underscore, pick one with the option `name`, or add them all as a batch."
        )
    return offered[0]


def _merge_options(
    *, given: Mapping[str, Any], declared: Mapping[str, Any], inherited: Mapping[str, Any]
) -> Options:
    """Read the options. Those given outrank those declared on the decorator, which outrank inherited ones."""
    # An option given as None overrides nothing. It is still passed on, so that an unknown name is refused.
    return read_options({**given, **inherited, **declared, **without_none(given)})


def _content_hash(
    options: Options,
    *,
    name: str,
    source: str,
    description: str,
    examples: tuple[Example, ...],
    dependencies: tuple[Reference, ...],
    responses: dict[str, Json],
) -> str:
    """Return the hash that identifies a version's content. It is stored, so what goes into it must not change."""
    # Options at their defaults stay out, so that a new option changes no existing hash.
    content = options.model_dump(exclude_defaults=True, exclude={"examples", "depends", "responses"})
    content["name"] = name
    content["source"] = source
    content["description"] = description
    content["examples"] = record_to_json(examples)
    content["depends"] = [str(dependency) for dependency in dependencies]
    if responses:
        content["responses"] = responses
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


# Checks


def _check_not_called_on_loading(tree: ast.Module, function: scope.Function) -> None:
    for statement in tree.body:
        if isinstance(statement, ast.Expr | ast.Assert) and calls_function(statement, function.name):
            raise InvalidSource(
                f"Line {statement.lineno} calls {function.name} at the top level, so it would run on every "
                'call. Remove it, or put it under `if __name__ == "__main__":`.'
            )


def _check_imports(tree: ast.Module) -> None:
    for node in scope.walk_statements(tree):
        if isinstance(node, ast.ImportFrom) and (node.level or node.names[0].name == "*"):
            raise InvalidSource(
                f"Line {node.lineno}: relative imports and `import *` hide what a function depends on. "
                "Import each name from an installed module."
            )


def _check_grants_declared(tree: ast.Module, aliases: dict[str, str], grants: Grants) -> None:
    """Catch a forgotten grant early. The host checks again when the function asks."""
    for node in ast.walk(tree):
        if not isinstance(node, ast.Call):
            continue
        called = scope.full_name(node.func, aliases)
        if called == "functionz.ask" and not grants.model:
            raise InvalidSource(
                f"Line {node.lineno} asks the model. Declare that with the option model=True."
            )
        if called == "functionz.secret" and node.args:
            secret_name = node.args[0]
            if isinstance(secret_name, ast.Constant) and secret_name.value not in grants.secrets:
                raise InvalidSource(
                    f"Line {node.lineno} uses a secret. Declare it: secrets=[{brief(secret_name.value)}]."
                )


def _check_triggers(definition: Definition) -> None:
    """Raise InvalidInput if a trigger would leave a required parameter without a value."""
    first_parameter = [
        parameter.name for parameter in definition.parameters[:1] if parameter.kind in POSITIONAL_KINDS
    ]
    for trigger in definition.triggers:
        if trigger.kind == "cron":
            filled = []
            passes = "no argument"
        else:
            filled = first_parameter
            passes = "one argument, the first"
        for name in definition.required:
            if name not in filled:
                raise InvalidInput(
                    f"The trigger `{trigger.kind}` passes {passes}, so {name} needs a default."
                )


# Imports and dependencies


def _imported_packages(runtime_tree: ast.Module) -> tuple[str, ...]:
    modules = set(scope.required_modules(runtime_tree))
    return tuple(sorted(modules - {"functionz", "__future__"}))


def _uses_state(runtime_code: scope.RuntimeCode, aliases: dict[str, str]) -> bool:
    return any(scope.full_name(node, aliases) == "functionz.state" for node in runtime_code.references)


def _used_functions(runtime_code: scope.RuntimeCode, grants: Grants) -> set[str]:
    """Return the names that the code needs from the library. A secret is a global too, but no function."""
    names = runtime_code.outside_functions()
    return {name for name in names if scope.first_part(name) not in grants.secrets}


def _dependencies(name: str, used: set[str], declared: list[str]) -> tuple[Reference, ...]:
    """Return the declared dependencies and those that the code uses, sorted by name."""
    references = {reference.name: reference for reference in map(Reference.parse, declared)}
    if len(references) < len(set(declared)):
        raise InvalidInput("Option depends names one function with two different versions.")
    if name in references:
        raise InvalidInput(f"{name} cannot depend on itself. It can call itself without that.")

    # With `crm.search` declared, a bare `crm` in the code is its namespace, and no function of its own.
    namespaces = {scope.first_part(declared_name) for declared_name in references}
    for used_name in used - namespaces - {name}:
        if not is_name(used_name):
            raise InvalidSource(f"The source uses {brief(used_name)}, which it does not define.")
        references.setdefault(used_name, Reference(used_name))
    return tuple(references[dependency] for dependency in sorted(references))


# The signature and its schemas


def _signature(name: str, parameters: list[Declared], returns: ast.expr | None) -> str:
    signature = f"{name}({ast.unparse(as_arguments(parameters))})"
    if returns:
        signature += f" -> {ast.unparse(returns)}"
    return signature


def _input_schema(
    parameters: list[Declared], annotations: Annotations, documentation: Documentation
) -> Schema:
    properties = {}
    required = []
    kwargs_schema: Schema | Literal[False] = False
    for parameter in parameters:
        name = parameter.name
        schema = annotations.parameter(parameter.node.annotation, parameter.default, parameter.kind == "*")
        schema = _with_description(schema, documentation.parameters.get(name))
        if parameter.kind == "**":
            kwargs_schema = schema
            continue
        properties[name] = schema
        if parameter.kind != "*" and annotations.is_required(parameter.default):
            required.append(name)
    return {
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": kwargs_schema,
    }


def _with_description(schema: Schema, description: str | None) -> Schema:
    if not description:
        return schema
    return {**schema, "description": description}

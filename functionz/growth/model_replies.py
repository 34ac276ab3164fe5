"""Reads the code, tests or JSON in a model's reply. A ValueError from this module is worded for the model."""

import ast
import json
import re
import sys
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import cast

from functionz.definitions import scope, source_text
from functionz.definitions.reader import calls_function, top_functions
from functionz.definitions.slicer import extract
from functionz.errors import InvalidSource
from functionz.growth.code_blocks import Block, find_blocks, split_prose_and_script
from functionz.values.examples import Example
from functionz.values.json_form import Document, Json, Schema, to_json
from functionz.values.literals import call_arguments, evaluate, parse_expression, parse_literal

_ARGUMENTS_COMMENT = re.compile(r"^[ \t]*# arguments: *\{.*$", re.MULTILINE)
_DEMONSTRATION_NAME = re.compile(r"main|test.*|demo.*|example.*")


def without_thinking(reply: str) -> str:
    """Return the reply without the reasoning that some models put first, between <think> tags."""
    # Some servers strip the opening tag, and a reply that was cut short lacks the closing one.
    if reply.lstrip().startswith("<think>") or re.search(r"^</think>", reply, re.MULTILINE):
        _, _, answer = reply.partition("</think>")
        return answer
    return reply


# Code


def read_code(
    reply: str, wanted_name: str | None, existing: Collection[str], base_source: str = ""
) -> tuple[str, str]:
    """Return the entry function's name, and its source without demonstrations or copies of `existing` functions.

    The reply may rely on the imports, constants and helpers of `base_source`, the code that it repairs.
    """
    blocks = list(find_blocks(without_thinking(reply)))
    source = "\n".join(block for block in blocks if isinstance(block, str))
    try:
        tree = source_text.parse(source)
        source = _without_superseded_functions(source, tree)
        functions = _possible_entries(tree, existing)
        if not functions:
            raise ValueError(f"The reply defines no function. {_last_syntax_error(blocks)}".strip())
        entry = _choose_entry(functions, wanted_name)
        if base_source:
            source = _without_redefined(base_source, new_source=source) + "\n" + source
        source = extract(source, entry, outside=existing)
        return entry, _with_missing_imports(source, existing)
    except (InvalidSource, RecursionError) as error:
        raise ValueError(str(error)) from None


def split_off_arguments(reply: str) -> tuple[str, Document | None]:
    """Return the reply without its comment `# arguments: {…}`, and the object in that comment if there is one."""
    comment = _ARGUMENTS_COMMENT.search(reply)
    if comment is None:
        return reply, None
    rest = reply[: comment.start()] + reply[comment.end() :]
    try:
        return rest, read_object(comment[0])
    except ValueError:
        return rest, None


def read_script(reply: str) -> tuple[str, str | None]:
    """Return the prose before an agent's first block of Python, and that block if there is one.

    What follows the block is dropped: the code has not run yet, so the model can only have imagined it.
    """
    return split_prose_and_script(without_thinking(reply).strip())


def without_nodes(source: str, nodes: Iterable[ast.stmt | ast.expr]) -> str:
    """Return the source without the lines on which these nodes of its syntax tree stand."""
    line_numbers: set[int] = set()
    for node in nodes:
        line_numbers.update(source_text.line_range(node))
    return source_text.without_lines(source, line_numbers)


def _without_superseded_functions(source: str, tree: ast.Module) -> str:
    """Where a function is written twice, keep the second, which is the model's last word."""
    final_functions = top_functions(tree)
    functions = [node for node in tree.body if isinstance(node, scope.Function)]
    superseded = [function for function in functions if final_functions[function.name] is not function]
    return without_nodes(source, superseded)


def _possible_entries(tree: ast.Module, existing: Collection[str]) -> dict[str, scope.Function]:
    """Return the new functions. A demonstration such as `main()` counts only if there is nothing else."""
    new_functions = {name: node for name, node in top_functions(tree).items() if name not in existing}
    without_demonstrations = {
        name: node
        for name, node in new_functions.items()
        if node.args.args or not _DEMONSTRATION_NAME.fullmatch(name)
    }
    return without_demonstrations or new_functions


def _choose_entry(functions: Mapping[str, scope.Function], wanted_name: str | None) -> str:
    """Choose the function with the wanted name, or else the last that no other calls, or else the last."""
    if wanted_name is not None and wanted_name in functions:
        return wanted_name
    last_first = list(reversed(list(functions)))
    for name in last_first:
        others = [node for other_name, node in functions.items() if other_name != name]
        if not any(calls_function(other, name) for other in others):
            return name
    return last_first[0]


def _last_syntax_error(blocks: list[Block]) -> str:
    for block in reversed(blocks):
        if isinstance(block, InvalidSource):
            return str(block)
    return ""


def _without_redefined(base_source: str, new_source: str) -> str:
    """Return the base source without the statements whose names the new source all defines again."""
    new_names: set[str] = set()
    for statement in source_text.parse(new_source).body:
        bound_names, _ = scope.global_names(statement)
        new_names |= bound_names

    redefined = []
    for statement in source_text.parse(base_source).body:
        bound_names, _ = scope.global_names(statement)
        if bound_names and bound_names <= new_names:
            redefined.append(statement)
    return without_nodes(base_source, redefined)


def _with_missing_imports(source: str, existing: Collection[str]) -> str:
    """Add the imports that the code lacks. Small models often use `math` or `re` without importing it."""
    unbound_names = scope.runtime_code(source).outside_functions() - set(existing)
    first_parts = {name.partition(".")[0] for name in unbound_names}
    modules = first_parts & {*sys.stdlib_module_names, "functionz"}
    if not modules:
        return source
    imports = "".join(f"import {module}\n" for module in sorted(modules))
    return f"{imports}\n\n{source}"


# Tests


def read_tests(reply: str) -> tuple[str, list[Example]]:
    """Return the name that most of the reply's asserts call, and those asserts as examples.

    An assert whose arguments or expected result are not literals is ignored. Of two with the same call, the
    first counts.
    """
    tests_by_function: dict[str, dict[str, Example]] = {}
    for line in without_thinking(reply).split("\n"):
        statement = line.strip()
        if not statement.startswith("assert "):
            continue
        with suppress(ValueError):
            name, test = _read_assertion(statement.removeprefix("assert "))
            tests_by_call = tests_by_function.setdefault(name, {})
            tests_by_call.setdefault(test.call_text(name), test)
    if not tests_by_function:
        raise ValueError("The reply has no line of the form: assert name(arguments) == value")
    most_tested = max(tests_by_function, key=lambda name: len(tests_by_function[name]))
    return most_tested, list(tests_by_function[most_tested].values())


def _read_assertion(condition: str) -> tuple[str, Example]:
    """Read `f(1) == 2`, `f(1) is None`, `not f(1)` or `f(1)` as a function's name and an example."""
    node = parse_expression(condition)
    # With its message, `assert condition, "message"` reads as a tuple.
    if isinstance(node, ast.Tuple) and node.elts:
        node = node.elts[0]
    match node:
        case ast.Compare(left=call, ops=[ast.Eq() | ast.Is()], comparators=[expected]):
            result = evaluate(expected)
        case ast.UnaryOp(op=ast.Not(), operand=call):
            result = False
        case call:
            result = True
    args, kwargs = call_arguments(call)
    example = Example(
        args=cast(list[Json], to_json(args)),
        kwargs=cast(dict[str, Json], to_json(kwargs)),
        result=to_json(result),
    )
    return scope.decorator_name(call, {}), example


# JSON


def object_shape(properties: dict[str, Schema]) -> Schema:
    """Return the schema that holds a model's reply to an object with exactly these properties."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def read_object(reply: str) -> Document:
    """Return the JSON object in the reply, with or without a fence or prose around it."""
    reply = without_thinking(reply)
    start = reply.find("{")
    if start < 0:
        raise ValueError("The reply holds no JSON object.")
    try:
        value, _ = json.JSONDecoder().raw_decode(reply, start)
    except (ValueError, RecursionError) as error:
        # The model may have written a Python dictionary.
        end = reply.rfind("}") + 1
        try:
            value = parse_literal(reply[start:end])
        except ValueError:
            raise ValueError(f"The reply is not complete JSON: {error}") from None
    if not isinstance(value, dict):
        raise ValueError("The reply holds no JSON object.")
    return cast(Document, to_json(value))

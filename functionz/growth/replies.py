"""Finds the code, tests or JSON in what a model replied. A ValueError here is worded for the model."""

import ast
import json
import re
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

from functionz import limits
from functionz.definitions import scope, source_text
from functionz.definitions.definition import calls, top_functions
from functionz.definitions.slicer import extract
from functionz.errors import InvalidSource
from functionz.values.examples import Example
from functionz.values.json_form import to_json
from functionz.values.literals import call_arguments, evaluate, parse_expression, parse_literal

_FENCE = re.compile(r"\s*(```+|~~~+)\s*([\w+-]*)\s*")
_CODE_START = re.compile(r"(async def|def|import|from|class) |@")
_DEMONSTRATION = re.compile(r"main|test.*|demo.*|example.*")


def without_thinking(reply: str) -> str:
    # Some servers strip the opening tag, and a reply that was cut short lacks the closing one.
    if reply.lstrip().startswith("<think>") or re.search(r"^</think>", reply, re.MULTILINE):
        return reply.partition("</think>")[2]
    return reply


def _first_that_parses(lines: list[str], ends: list[int]) -> tuple[str | InvalidSource, int]:
    errors = []
    for end in ends:
        try:
            block = source_text.clean("\n".join(lines[:end]))
            source_text.parse(block)
            return block, end
        except InvalidSource as error:
            errors.append(error)
    return errors[0], ends[0]


def _blocks(reply: str) -> Iterator[str | InvalidSource]:
    """Each fenced block, or why it is not Python. A fence inside a string does not end its block."""
    lines = reply[: limits.SOURCE_BYTES // 4].replace("\r\n", "\n").split("\n")
    first = next((i for i, line in enumerate(lines) if _CODE_START.match(line) or _FENCE.fullmatch(line)), 0)
    if not _FENCE.fullmatch(lines[first]):
        # Code with no fence before it runs on until prose begins.
        lines = lines[first:]
        margins = [i for i, line in enumerate(lines) if i and line[:1].strip()]
        block, end = _first_that_parses(lines, [len(lines), *reversed(margins[:40])])
        yield block
        lines = lines[end:] if isinstance(block, str) else lines
    while (start := next((i for i, line in enumerate(lines) if _FENCE.fullmatch(line)), None)) is not None:
        lines = lines[start + 1 :]
        ends = [i for i, line in enumerate(lines) if _FENCE.fullmatch(line)]
        block, end = _first_that_parses(lines, [*ends[:10], len(lines)])
        yield block
        lines = lines[end + 1 :]


def read_code(reply: str, wanted: str | None, existing: Collection[str], before: str = "") -> tuple[str, str]:
    """The entry function's name, and its source without demonstrations or copies of `existing` functions.

    The reply may rely on the imports, constants and helpers of the source `before`.
    """
    blocks = list(_blocks(without_thinking(reply)))
    source = "\n".join(block for block in blocks if isinstance(block, str))
    try:
        tree = source_text.parse(source)
        functions = top_functions(tree)
        # Where a function is written twice, the second is the model's last word.
        drafts = [
            node
            for node in tree.body
            if isinstance(node, scope.Function) and functions[node.name] is not node
        ]
        source = source_text.without_lines(
            source, {number for node in drafts for number in source_text.line_range(node)}
        )
        real = {name: node for name, node in functions.items() if name not in existing}
        real = {
            n: node for n, node in real.items() if node.args.args or not _DEMONSTRATION.fullmatch(n)
        } or real
        if not real:
            error = next((block for block in reversed(blocks) if isinstance(block, InvalidSource)), None)
            raise ValueError(f"The reply defines no function. {error or ''}".strip())
        roots = [
            name for name in real if not any(calls(real[other], name) for other in real if other != name)
        ]
        entry = wanted if wanted is not None and wanted in real else (roots or list(real))[-1]
        source = _not_redefined(before, source) + source
        return entry, _with_imports(extract(source, entry, outside=existing), existing)
    except (InvalidSource, RecursionError) as error:
        raise ValueError(str(error)) from None


def read_script(reply: str) -> tuple[str, str | None]:
    """The prose before the first block of Python, and that block. What follows it can only be imagined."""
    reply = without_thinking(reply).strip()
    lines = reply[: limits.SOURCE_BYTES // 4].replace("\r\n", "\n").split("\n")
    fences = [(n, found[2]) for n, line in enumerate(lines) if (found := _FENCE.fullmatch(line))]
    start = next((n for n, label in fences if label in ("py", "python", "python3")), None)
    if start is None and fences and not fences[0][1]:
        start = fences[0][0]
    rest = lines if start is None else lines[start + 1 :]
    ends = [*(n for n, line in enumerate(rest) if _FENCE.fullmatch(line)), len(rest)]
    block, end = _first_that_parses(rest, ends[:10])
    if start is not None and lines[start].strip("`~ "):
        return "\n".join(lines[:start]).strip(), block if isinstance(block, str) else "\n".join(rest[:end])
    # Without a label, an answer such as 42 would pass for code too.
    if isinstance(block, str) and re.search(r"\w\(|^\w+ = ", block, re.MULTILINE):
        return "\n".join(lines[: start or 0]).strip(), block
    return reply, None


def _not_redefined(before: str, source: str) -> str:
    if not before:
        return ""
    bound = {name for node in source_text.parse(source).body for name in scope.global_names(node)[0]}
    replaced = [
        node for node in source_text.parse(before).body if bound >= scope.global_names(node)[0] != set()
    ]
    return (
        source_text.without_lines(
            before, {number for node in replaced for number in source_text.line_range(node)}
        )
        + "\n"
    )


def _with_imports(source: str, existing: Collection[str]) -> str:
    """Small models often use `math` or `re` without importing it."""
    needed = scope.outside_functions(scope.runtime_tree(source)) - set(existing)
    modules = sorted({name.partition(".")[0] for name in needed} & {*sys.stdlib_module_names, "functionz"})
    return "".join(f"import {module}\n" for module in modules) + "\n\n" * bool(modules) + source


def read_tests(reply: str) -> tuple[str, list[Example]]:
    """The name that the asserts call, and those of them that compare a call with a literal."""
    tests: dict[str, dict[str, Example]] = {}
    for line in without_thinking(reply).split("\n"):
        if line.strip().startswith("assert "):
            with suppress(ValueError):
                name, example = _read_assertion(line.strip().removeprefix("assert "))
                tests.setdefault(name, {}).setdefault(example.call_text(name), example)
    if not tests:
        raise ValueError("The reply has no line of the form: assert name(arguments) == value")
    name = max(tests, key=lambda name: len(tests[name]))
    return name, list(tests[name].values())


def _read_assertion(line: str) -> tuple[str, Example]:
    node = parse_expression(line)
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
    return scope.decorator_name(call, {}), Example(to_json(args), to_json(kwargs), to_json(result))


def read_object(reply: str) -> dict[str, Any]:
    """The JSON object in the reply, with or without a fence or prose around it."""
    reply = without_thinking(reply)
    start = reply.find("{")
    if start < 0:
        raise ValueError("The reply holds no JSON object.")
    try:
        found = json.JSONDecoder().raw_decode(reply, start)[0]
    except (ValueError, RecursionError) as error:
        try:
            found = parse_literal(reply[start : reply.rfind("}") + 1])
        except ValueError:
            raise ValueError(f"The reply is not complete JSON: {error}") from None
    if not isinstance(found, dict):
        raise ValueError("The reply holds no JSON object.")
    return dict(to_json(found))

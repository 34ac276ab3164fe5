"""Finds the blocks of Python in a model's reply, whether or not they are fenced.

A fence may also stand inside a string, so a block ends at the first fence before which its code parses.
"""

import re
from collections.abc import Iterator

from functionz import limits
from functionz.definitions import source_text
from functionz.errors import InvalidSource

Block = str | InvalidSource
"""A block's code, or the reason why it is not Python."""

_FENCE = re.compile(r"\s*(?:```+|~~~+)\s*(?P<label>[\w+-]*)\s*")
_PYTHON_LABELS = ("py", "python", "python3")
_CODE_START = re.compile(r"(async def|def|import|from|class) |@")
_CALL_OR_ASSIGNMENT = re.compile(r"\w\(|^\w+ = ", re.MULTILINE)
# A character takes up to four bytes.
_REPLY_CHARS = limits.SOURCE_BYTES // 4
# Each possible end of a block costs a parse.
_FENCED_ENDS_TRIED = 10
_UNFENCED_ENDS_TRIED = 40


def find_blocks(reply: str) -> Iterator[Block]:
    """Yield any code that stands before the first fence, and then each fenced block."""
    lines = _lines_of(reply)
    start = _first_code_or_fence(lines)
    if not _FENCE.fullmatch(lines[start]):
        lines = lines[start:]
        # Code with no fence before it runs on until prose begins, which it does on an unindented line.
        unindented = [index for index, line in enumerate(lines) if index > 0 and line[:1].strip()]
        longest_first = [len(lines), *reversed(unindented[:_UNFENCED_ENDS_TRIED])]
        block, end = _first_that_parses(lines, longest_first)
        yield block
        if isinstance(block, str):
            lines = lines[end:]

    while (opening := _first_fence(lines)) is not None:
        lines = lines[opening + 1 :]
        ends = [*_fence_indexes(lines)[:_FENCED_ENDS_TRIED], len(lines)]
        block, end = _first_that_parses(lines, ends)
        yield block
        lines = lines[end + 1 :]


def split_prose_and_script(reply: str) -> tuple[str, str | None]:
    """Return the prose before the first block of Python, and that block. Without one, all is prose.

    A block that is labelled as Python is returned even if it does not parse.
    """
    lines = _lines_of(reply)
    opening = _opening_fence_of_script(lines)
    if opening is None:
        prose = ""
        code_lines = lines
        is_labelled = False
    else:
        prose = "\n".join(lines[:opening]).strip()
        code_lines = lines[opening + 1 :]
        is_labelled = bool(lines[opening].strip("`~ "))

    ends = [*_fence_indexes(code_lines), len(code_lines)]
    block, end = _first_that_parses(code_lines, ends[:_FENCED_ENDS_TRIED])
    # Without a label, an answer such as 42 would pass for code too.
    if isinstance(block, str) and (is_labelled or _CALL_OR_ASSIGNMENT.search(block)):
        return prose, block
    if is_labelled:
        return prose, "\n".join(code_lines[:end])
    return reply, None


def _lines_of(reply: str) -> list[str]:
    return reply[:_REPLY_CHARS].replace("\r\n", "\n").split("\n")


def _fence_indexes(lines: list[str]) -> list[int]:
    return [index for index, line in enumerate(lines) if _FENCE.fullmatch(line)]


def _first_fence(lines: list[str]) -> int | None:
    for index, line in enumerate(lines):
        if _FENCE.fullmatch(line):
            return index
    return None


def _first_code_or_fence(lines: list[str]) -> int:
    """Return the index of the first line that begins code or is a fence, or 0 if there is none."""
    for index, line in enumerate(lines):
        if _CODE_START.match(line) or _FENCE.fullmatch(line):
            return index
    return 0


def _opening_fence_of_script(lines: list[str]) -> int | None:
    """Return the index of the first fence that is labelled as Python, or else of a first fence with no label."""
    fences = []
    for index, line in enumerate(lines):
        fence = _FENCE.fullmatch(line)
        if fence is None:
            continue
        if fence["label"] in _PYTHON_LABELS:
            return index
        fences.append((index, fence["label"]))
    if not fences:
        return None
    first_index, first_label = fences[0]
    return None if first_label else first_index


def _first_that_parses(lines: list[str], ends: list[int]) -> tuple[Block, int]:
    """Return the code up to the first of the ends at which it parses, and that end.

    If it parses at none of them, return the first end's error, and that end.
    """
    errors = []
    for end in ends:
        try:
            code = source_text.clean("\n".join(lines[:end]))
            source_text.parse(code)
        except InvalidSource as error:
            errors.append(error)
        else:
            return code, end
    return errors[0], ends[0]

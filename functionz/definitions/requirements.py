"""The packages that a version needs, from its option `requirements` and from PEP 723 metadata in its source."""

import re
import tomllib
from collections.abc import Iterable

from functionz import limits
from functionz.errors import InvalidInput, InvalidSource
from functionz.values.display import brief

_OPENING = "# /// script"
_CLOSING = "# ///"


def read_requirements(given: Iterable[str]) -> tuple[str, ...]:
    """Return requirements in one spelling, sorted and without repeats. Raises InvalidInput."""
    requirements = sorted(set(map(_normalized, given)))
    if len(requirements) > limits.REQUIREMENTS:
        raise InvalidInput(f"A function has at most {limits.REQUIREMENTS} requirements.")
    return tuple(requirements)


def _normalized(text: str) -> str:
    # Most functions have no requirement, and this package is slow to import.
    from packaging.requirements import InvalidRequirement, Requirement
    from packaging.utils import canonicalize_name

    try:
        if len(text) > limits.LINE_CHARS or not text.strip().isprintable():
            raise InvalidRequirement
        requirement = Requirement(text.strip())
    except (InvalidRequirement, RecursionError):
        raise InvalidInput(
            f"{brief(text)} is not a requirement. Write one like pandas or httpx>=0.27,<1."
        ) from None
    if requirement.url or re.search(r"\.(whl|zip|tar\.gz)$", requirement.name):
        raise InvalidInput(
            f"The requirement {brief(text)} names a file or an address. Packages come only from the operator's index."
        )
    requirement.name = canonicalize_name(requirement.name)
    return str(requirement)


def inline_requirements(source: str) -> tuple[str, ...]:
    """Return the `dependencies` of the source's `# /// script` block, if it has one. Raises InvalidSource."""
    content = _script_block(source)
    if content is None:
        return ()
    try:
        dependencies = tomllib.loads(content).get("dependencies", [])
    except tomllib.TOMLDecodeError as error:
        raise InvalidSource(f"The block that begins with {_OPENING!r} is not valid TOML: {error}.") from None
    if not isinstance(dependencies, list) or not all(isinstance(item, str) for item in dependencies):
        raise InvalidSource(
            f"In the block that begins with {_OPENING!r}, dependencies must be a list of texts."
        )
    return read_requirements(dependencies)


def _script_block(source: str) -> str | None:
    """Return the block's TOML. As PEP 723 has it, that ends at the last closing line among the comments."""
    if _OPENING not in source:
        return None
    lines = [line.rstrip() for line in source.split("\n")]
    if _OPENING not in lines:
        return None
    comments: list[str] = []
    content = None
    for line in lines[lines.index(_OPENING) + 1 :]:
        if not line.startswith("#"):
            break
        if line == _CLOSING:
            content = len(comments)
        comments.append(line.removeprefix("#").removeprefix(" "))
    return None if content is None else "\n".join(comments[:content])

"""Function names, and references such as `crm.search@2`."""

import functools
import keyword
import re
import unicodedata
from dataclasses import dataclass
from typing import Self

from functionz import limits
from functionz.errors import Conflict, InvalidInput
from functionz.values.display import brief

# A longer number is no version, and is not worth converting.
_MAX_VERSION_DIGITS = 11
_PATTERN = re.compile(rf"[\w.*?]{{1,{limits.NAME_CHARS}}}")


@functools.lru_cache(maxsize=1024)
def _is_dotted_identifier(name: str) -> bool:
    parts = name.split(".")
    return len(parts) <= 2 and all(part.isidentifier() and not keyword.iskeyword(part) for part in parts)


def is_name(name: str) -> bool:
    """Return whether a function can have this name: an identifier, optionally under one namespace."""
    return len(name) <= limits.NAME_CHARS and _is_dotted_identifier(name)


def check_name(name: object) -> str:
    """Return a function's name in the normal form that Python gives identifiers. Raises InvalidInput."""
    if isinstance(name, str):
        normalized = unicodedata.normalize("NFKC", name)
        if is_name(normalized):
            return normalized
    raise InvalidInput(
        f"{brief(name)} is not a function name. Use a Python identifier, optionally under a "
        f"namespace (crm.search), of at most {limits.NAME_CHARS} characters."
    )


def is_pattern(text: str) -> bool:
    """Return whether the text has a wildcard: `*` for any characters, or `?` for one."""
    return "*" in text or "?" in text


def check_pattern(pattern: str) -> str:
    """Return a pattern for names, which may be a plain name. Raises InvalidInput."""
    if not _PATTERN.fullmatch(pattern):
        raise InvalidInput(f"{brief(pattern)} is not a name pattern. Write one like crm.* or parse_*.")
    return pattern


def local_name(name: str) -> str:
    """Return the name without its namespace."""
    return name.rpartition(".")[2]


@dataclass(frozen=True, slots=True)
class Reference:
    """A function's name and, optionally, one of its versions."""

    name: str
    version: int | None = None

    @classmethod
    def parse(cls, text: object, version: object = None) -> Self:
        """Read `name` or `name@2`. The version may be given apart instead. Raises InvalidInput."""
        name = text
        if isinstance(text, str) and "@" in text:
            name, _, suffix = text.partition("@")
            version_in_text = _read_version(suffix)
            if version not in (None, version_in_text):
                raise InvalidInput(f"{brief(text)} and version {brief(version)} disagree.")
            version = version_in_text

        if version is None:
            return cls(check_name(name))
        if type(version) is not int or not 1 <= version <= limits.VERSION_NUMBER:
            raise InvalidInput(f"{brief(version)} is not a version. Versions count from 1, as in area@2.")
        return cls(check_name(name), version)

    def numbered(self) -> Self:
        """Return this reference, or raise InvalidInput if it names no version."""
        if self.version is None:
            raise InvalidInput(f"Name the version too, as in {self.name}@1.")
        return self

    def __str__(self) -> str:
        return self.name if self.version is None else f"{self.name}@{self.version}"


def _read_version(suffix: str) -> int | str:
    """Return the number after an `@`. Anything else stays text, so that the refusal can quote it."""
    if suffix.isdecimal() and len(suffix) <= _MAX_VERSION_DIGITS:
        return int(suffix)
    return suffix


def sole_draft(name: str, pending: list[int]) -> Reference:
    """Return what a bare name means in a review: its only draft, or no version in particular if it has none.

    `pending` holds the numbers of its drafts. Of several, none is guessed at: that raises Conflict.
    """
    if not pending:
        return Reference(name)
    if len(pending) > 1:
        choices = " or ".join(f"{name}@{number}" for number in pending)
        raise Conflict(f"{name} has several drafts. Name the one that you mean: {choices}.")
    return Reference(name, pending[0])

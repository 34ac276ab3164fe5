"""Function names, and references such as `crm.search@2`."""

import keyword
import unicodedata
from dataclasses import dataclass
from typing import Self

from functionz import limits
from functionz.errors import Conflict, InvalidInput
from functionz.values.display import brief


def is_name(name: str) -> bool:
    parts = name.split(".")
    return (
        len(name) <= limits.NAME_CHARS
        and len(parts) <= 2
        and all(part.isidentifier() and not keyword.iskeyword(part) for part in parts)
    )


def check_name(name: object) -> str:
    """The name in the normal form that Python gives identifiers."""
    if not isinstance(name, str) or not is_name(normal := unicodedata.normalize("NFKC", name)):
        raise InvalidInput(
            f"{brief(name)} is not a function name. Use a Python identifier, optionally under a "
            f"namespace (crm.search), of at most {limits.NAME_CHARS} characters."
        )
    return normal


def local_name(name: str) -> str:
    """The name without its namespace."""
    return name.rpartition(".")[2]


@dataclass(frozen=True, slots=True)
class Reference:
    """A function's name and, optionally, one of its versions."""

    name: str
    version: int | None = None

    @classmethod
    def parse(cls, text: object, version: object = None) -> Self:
        """Read `name` or `name@2`. The version may be given apart instead."""
        name, at, suffix = text.partition("@") if isinstance(text, str) else (text, "", "")
        if at:
            number = int(suffix) if suffix.isdecimal() and len(suffix) < 12 else suffix
            if version not in (None, number):
                raise InvalidInput(f"{brief(text)} and version {brief(version)} disagree.")
            version = number
        if version is None:
            return cls(check_name(name))
        if type(version) is not int or not 1 <= version <= limits.VERSION_NUMBER:
            raise InvalidInput(f"{brief(version)} is not a version. Versions count from 1, as in area@2.")
        return cls(check_name(name), version)

    def numbered(self) -> Self:
        if self.version is None:
            raise InvalidInput(f"Name the version too, as in {self.name}@1.")
        return self

    def __str__(self) -> str:
        return self.name if self.version is None else f"{self.name}@{self.version}"


def sole_draft(name: str, pending: list[int]) -> Reference:
    """What a bare name means in a review. Of several drafts, none is guessed at."""
    if len(pending) > 1:
        options = " or ".join(f"{name}@{number}" for number in pending)
        raise Conflict(f"{name} has several drafts. Name the one that you mean: {options}.")
    return Reference(name, pending[0] if pending else None)

"""What a function declares to BabyAGI beside its code, in any of the forms that BabyAGI takes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

from functionz import limits
from functionz.errors import InvalidInput, TooLarge
from functionz.values.display import brief
from functionz.values.json_form import Json, NoJsonForm, dumps, to_json


@dataclass(frozen=True, slots=True)
class Declared:
    metadata: dict[str, Json] = field(default_factory=dict)
    imports: list[dict[str, str | None]] = field(default_factory=list)
    """Each has a `name`, and the `lib` that BabyAGI would have installed."""
    dependencies: list[str] = field(default_factory=list)
    triggers: list[str] = field(default_factory=list)
    key_dependencies: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, given: object) -> Self:
        if not isinstance(given, Mapping) or not given.keys() <= set(FIELDS):
            raise InvalidInput(f"Option babyagi is a dictionary with some of: {', '.join(FIELDS)}.")
        try:
            plain = to_json(dict(given), limits.NESTING // 2)
        except NoJsonForm as error:
            raise InvalidInput(f"The metadata cannot be stored: {error}.") from None
        if len(dumps(plain)) > limits.SOURCE_BYTES:
            raise TooLarge(f"The metadata is larger than {limits.SOURCE_BYTES // limits.KIB} KiB.")
        if not isinstance(metadata := plain.get("metadata") or {}, dict):
            raise InvalidInput(f"metadata must be a dictionary, not {brief(metadata, 60)}.")
        imports = {item["name"]: item for item in map(_import, _listed(plain.get("imports")))}
        return cls(metadata, [*imports.values()], *(_names(name, plain.get(name)) for name in FIELDS[2:]))

    @property
    def modules(self) -> list[str]:
        return [str(item["name"]) for item in self.imports]


FIELDS = [item.name for item in fields(Declared)]


def _listed(given: Any) -> list[Any]:
    return given if isinstance(given, list) else [given] if given else []


def _import(item: Json) -> dict[str, str | None]:
    name, lib = (item.get("name"), item.get("lib")) if isinstance(item, dict) else (item, None)
    if not isinstance(name, str) or not isinstance(lib, str | None):
        raise InvalidInput(
            f'An import is "math" or {{"name": "yaml", "lib": "PyYAML"}}, not {brief(item, 60)}.'
        )
    return {"name": name, "lib": lib}


def _names(what: str, given: Json) -> list[str]:
    if not all(isinstance(name, str) for name in _listed(given)):
        raise InvalidInput(f"{what} must be a list of names, not {brief(given, 60)}.")
    return list(dict.fromkeys(_listed(given)))

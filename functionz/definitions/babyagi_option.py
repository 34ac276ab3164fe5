"""What a function declares to BabyAGI beside its code, in any of the forms that BabyAGI takes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Self

from functionz import limits
from functionz.errors import InvalidInput, TooLarge
from functionz.values.display import brief
from functionz.values.json_form import Json, NoJsonForm, dict_to_json, dumps


@dataclass(frozen=True, slots=True)
class Declared:
    """The arguments of BabyAGI's `register_function`, each in one regular form."""

    metadata: dict[str, Json] = field(default_factory=dict)
    imports: list[dict[str, str | None]] = field(default_factory=list)
    """Each has a `name`, and the `lib` that BabyAGI would have installed."""
    dependencies: list[str] = field(default_factory=list)
    triggers: list[str] = field(default_factory=list)
    key_dependencies: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, given: object) -> Self:
        """Read the value of the option `babyagi`. Raises InvalidInput or TooLarge."""
        if not isinstance(given, Mapping) or not given.keys() <= set(FIELDS):
            raise InvalidInput(f"Option babyagi is a dictionary with some of: {', '.join(FIELDS)}.")
        try:
            declared = dict_to_json(dict(given), room=limits.NESTING // 2)
        except NoJsonForm as error:
            raise InvalidInput(f"The metadata cannot be stored: {error}.") from None
        if len(dumps(declared)) > limits.SOURCE_BYTES:
            raise TooLarge(f"The metadata is larger than {limits.SOURCE_BYTES // limits.KIB} KiB.")

        metadata = declared.get("metadata") or {}
        if not isinstance(metadata, dict):
            raise InvalidInput(f"metadata must be a dictionary, not {brief(metadata, 60)}.")
        return cls(
            metadata=metadata,
            imports=_read_imports(declared.get("imports")),
            dependencies=_read_names(declared, "dependencies"),
            triggers=_read_names(declared, "triggers"),
            key_dependencies=_read_names(declared, "key_dependencies"),
        )

    @property
    def modules(self) -> list[str]:
        """Return the names of the declared imports."""
        return [str(item["name"]) for item in self.imports]


FIELDS = [item.name for item in fields(Declared)]
"""The names of what can be declared, in the order in which BabyAGI takes them by position."""


def _as_list(given: Json) -> list[Json]:
    """Return a list as it is, a single value as a list of one, and an empty value as an empty list."""
    if isinstance(given, list):
        return given
    return [given] if given else []


def _read_imports(given: Json) -> list[dict[str, str | None]]:
    """Return each import once. Of two with the same name, the later counts."""
    imports_by_name = {}
    for item in _as_list(given):
        if isinstance(item, dict):
            name = item.get("name")
            lib = item.get("lib")
        else:
            name = item
            lib = None
        if not isinstance(name, str) or not isinstance(lib, str | None):
            raise InvalidInput(
                f'An import is "math" or {{"name": "yaml", "lib": "PyYAML"}}, not {brief(item, 60)}.'
            )
        imports_by_name[name] = {"name": name, "lib": lib}
    return list(imports_by_name.values())


def _read_names(declared: dict[str, Json], field_name: str) -> list[str]:
    """Return the names that are declared under one field, each once."""
    given = declared.get(field_name)
    names = []
    for name in _as_list(given):
        if not isinstance(name, str):
            raise InvalidInput(f"{field_name} must be a list of names, not {brief(given, 60)}.")
        names.append(name)
    return list(dict.fromkeys(names))

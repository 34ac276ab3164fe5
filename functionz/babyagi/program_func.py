"""`func` as a program has it: it prints what functions print, and raises what they raise."""

import functools
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from functionz import limits
from functionz.access.secrets import Vault
from functionz.babyagi.backend import Backend
from functionz.babyagi.builtin_names import BUILT_IN, IN_THE_PACK, REPLACED
from functionz.babyagi.func import Func, declaration
from functionz.babyagi.pack_reader import Statement, read_live, read_pack
from functionz.babyagi.registration import Registration
from functionz.definitions.arguments import by_name
from functionz.definitions.babyagi_option import FIELDS
from functionz.definitions.live_functions import STORED_AS
from functionz.errors import FunctionzError, InvalidInput, NotFound
from functionz.records.executions import Result
from functionz.records.functions import Change
from functionz.records.phrases import grants_text
from functionz.records.requests import Request, Step
from functionz.records.statuses import VersionStatus
from functionz.sandbox.worker.builtin_errors import raising_plainly
from functionz.store import executions
from functionz.values.calls import Call
from functionz.values.display import printable
from functionz.values.json_form import Json, changes_as_json, record_to_json

_BUILT_IN_PACKS = (
    *("default/default_functions", "default/ai_functions", "default/os", "default/function_calling_chat"),
    *("drafts/code_writing_functions", "drafts/self_build"),
)


def _tell(message: str) -> None:
    print(f"functionz: {printable(message)}", file=sys.stderr)


class Program(Func):
    def __init__(self, backend: Backend):
        super().__init__(backend)
        self.db = self.registrar = self
        self._loading: list[Path] = []

    def _step(self, step: Step) -> None:
        _tell(step.message)

    def _changed(self, change: Change) -> None:
        if change.status == VersionStatus.DRAFT:
            label, grants = f"{change.name}@{change.version}", grants_text(record_to_json(change.grants))
            why = f", and seems to need: {'; '.join(grants)}" if grants else ""
            _tell(f"{label} is a draft{why}. It runs after: functionz approve {label}")
        elif not change.active:
            _tell(
                change.warnings[-1] if change.warnings else f"{change.name}@{change.version} is not active."
            )

    def _answer(self, request: Request) -> Json:
        if request.kind == "request" and request.function and not request.approved:
            _tell(f"That is a draft. Keep it with: functionz approve {request.function}@{request.version}")
        return super()._answer(request)

    def _ran(self, name: str, call: Call) -> Result:
        if any(map(changes_as_json, (*call.args, *call.arguments.values()))) and (
            active := self._active(name)
        ):
            schemas = active.definition.input_schema["properties"]
            for key, value in by_name(active.definition, call.args, call.arguments).items():
                if changes_as_json(value) and "x-python-" not in str(schemas.get(key)):
                    _tell(f"{name} gets {key} in its JSON form. To keep its type, annotate the parameter.")
        try:
            result = super()._ran(name, call)
        except FunctionzError as error:
            self._echo(error.execution_id)
            raise
        self._echo(result.execution_id)
        return result

    def _echo(self, key: str | None) -> None:
        if key:
            with self._database.connect() as connection:
                family = executions.among(
                    connection, executions.family(connection, key, limits.FAMILY_EXECUTIONS)
                )
            print("".join(run.output for run in reversed(family)), end="")

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        return raising_plainly(super().call)(name, *args, **kwargs)

    def add_new_function(self, *args: Any, **kwargs: Any) -> bool:
        try:
            return super().add_new_function(*args, **kwargs)
        except InvalidInput as error:
            _tell(str(error))
            return False

    def _stand_in(self, name: str) -> Callable[..., Any]:
        def stored(*args: Any, **kwargs: Any) -> Any:
            return self.call(name, *args, **kwargs)

        stored.__name__ = name
        setattr(stored, STORED_AS, name)
        return stored

    def _stored(self, name: str) -> Callable[..., Any] | None:
        known = name in BUILT_IN or name in IN_THE_PACK or name in REPLACED or self._versions(name)
        return self._stand_in(name) if known else None

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("__") or not (found := self._stored(name)):
            raise AttributeError(f"func has no attribute {name!r}, and no function is stored as that")
        return found

    def register_function(self, *args: Any, **kwargs: Any) -> Callable[..., Any]:
        if args and callable(args[0]):
            return self.register_function()(args[0])  # type: ignore[no-any-return]
        declared = declaration(*args, **{name: kwargs.pop(name) for name in FIELDS if name in kwargs})

        def register(function: Callable[..., Any]) -> Callable[..., Any]:
            with self._database.connect() as connection:
                vault = Vault(connection, self._backend.keys)
            self._register(wanted := read_live(function, declared, kwargs, vault))
            return functools.wraps(function)(self._stand_in(kwargs.get("name", wanted.name)))

        return register

    def load_function_pack(self, pack_name: str | os.PathLike[str]) -> None:
        """A file's path, with or without `.py`, or the name of one of the packs that are built in."""
        name = os.fspath(pack_name)
        path = next((Path(p).resolve() for p in (name, f"{name}.py") if os.path.isfile(p)), None)
        if path is None and name.removesuffix(".py").split("packs/")[-1] not in _BUILT_IN_PACKS:
            raise NotFound(
                f"There is no pack at {name}. Of BabyAGI's plugins and drafts, give the file's path."
            )
        if path and path not in self._loading:
            self._loading.append(path)
            try:
                self._load(path)
            except OSError as error:
                raise InvalidInput(f"{path} cannot be read: {error.strerror}.") from None
            finally:
                self._loading.remove(path)

    load_functions_from_file = load_function_pack

    def _load(self, path: Path) -> None:
        with path.open("rb") as file:
            data = file.read(limits.SOURCE_BYTES + 1)
        where = str(path)
        try:
            for item in list(read_pack(data)):
                match item:
                    case Statement(loads=str(pack)):
                        self.load_function_pack(pack)
                    case Statement():
                        _tell(
                            f"{path}, line {item.line}, was not run, since a pack is only read: {item.text}"
                        )
                    case Registration() if item.name in BUILT_IN:
                        _tell(f"{path}: {item.name} is built in, and was left out.")
                    case Registration():
                        where = f"{path}, in {item.name}"
                        self._register(item)
        except InvalidInput as error:
            error.args = (f"{where}: {error}",)
            raise

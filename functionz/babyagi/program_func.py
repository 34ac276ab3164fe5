"""Adapts `func` to a BabyAGI program: it prints what functions print, raises what they raise, and loads packs."""

import functools
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from functionz import limits
from functionz.access.secrets import Vault
from functionz.babyagi.backend import Backend
from functionz.babyagi.builtin_names import BUILT_IN, PACK_FUNCTIONS, REPLACEMENTS
from functionz.babyagi.func import Func
from functionz.babyagi.live_function_reader import read_live_function
from functionz.babyagi.pack_reader import NestedPack, SkippedStatement, read_pack
from functionz.babyagi.registration import declaration
from functionz.definitions.arguments import by_name
from functionz.definitions.babyagi_option import FIELDS
from functionz.definitions.live_functions import STORED_AS
from functionz.errors import FunctionzError, InvalidInput, NotFound
from functionz.records.executions import Result
from functionz.records.functions import Change
from functionz.records.phrases import grants_text
from functionz.records.requests import Request, Step
from functionz.records.statuses import VersionStatus
from functionz.sandbox.worker.builtin_errors import raising_builtin_errors
from functionz.store import executions
from functionz.values.calls import Call
from functionz.values.display import printable
from functionz.values.json_form import Json, changes_as_json, record_to_json

# The functions of these packs of BabyAGI's are built in, so there is nothing to load.
_BUILT_IN_PACKS = (
    "default/default_functions",
    "default/ai_functions",
    "default/os",
    "default/function_calling_chat",
    "drafts/code_writing_functions",
    "drafts/self_build",
)


class Program(Func):
    """The `func` that `functionz.compat` gives to a program. Each stored function is an attribute of it."""

    def __init__(self, backend: Backend):
        super().__init__(backend)
        # BabyAGI spreads its methods over these parts of `func`.
        self.db = self
        self.registrar = self
        self._packs_being_loaded: list[Path] = []

    # Calling functions

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        """Call a function. A built-in exception that it raises can be caught by its own class, as in BabyAGI."""
        call_function = raising_builtin_errors(super().call)
        return call_function(name, *args, **kwargs)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        proxy = None if name.startswith("__") else self._find_proxy(name)
        if proxy is None:
            raise AttributeError(f"func has no attribute {name!r}, and no function is stored as that")
        return proxy

    def _find_proxy(self, name: str) -> Callable[..., Any] | None:
        """Return a Python function that calls the function of this name, or None if the name is unknown."""
        is_babyagi_own = name in BUILT_IN or name in PACK_FUNCTIONS or name in REPLACEMENTS
        if is_babyagi_own or self._all_versions(name):
            return self._make_proxy(name)
        return None

    def _make_proxy(self, name: str) -> Callable[..., Any]:
        def proxy(*args: Any, **kwargs: Any) -> Any:
            return self.call(name, *args, **kwargs)

        proxy.__name__ = name
        setattr(proxy, STORED_AS, name)
        return proxy

    def _execute(self, name: str, call: Call) -> Result:
        self._warn_of_lost_types(name, call)
        try:
            result = super()._execute(name, call)
        except FunctionzError as error:
            self._print_output(error.execution_id)
            raise
        self._print_output(result.execution_id)
        return result

    def _warn_of_lost_types(self, name: str, call: Call) -> None:
        """Warn of each argument that BabyAGI would pass as it is, and that arrives here in its JSON form."""
        values = (*call.args, *call.arguments.values())
        if not any(map(changes_as_json, values)):
            return
        active = self._active_version(name)
        if active is None:
            return
        schemas = active.definition.input_schema["properties"]
        for parameter, value in by_name(active.definition, call.args, call.arguments).items():
            # An annotation puts such a keyword into the schema, and the type is then restored.
            if changes_as_json(value) and "x-python-" not in str(schemas.get(parameter)):
                _notify(
                    f"{name} gets {parameter} in its JSON form. To keep its type, annotate the parameter."
                )

    def _print_output(self, execution_id: str | None) -> None:
        """Print what an execution printed, and what those that it called or triggered did."""
        if not execution_id:
            return
        with self._database.connect() as connection:
            family_ids = executions.family(connection, execution_id, limits.FAMILY_EXECUTIONS)
            newest_first = executions.among(connection, family_ids)
        print("".join(record.output for record in reversed(newest_first)), end="")

    # Registering functions

    def register_function(self, *args: Any, **kwargs: Any) -> Callable[..., Any]:
        """Store the decorated function, and put in its place one that calls the stored version.

        It works with or without parentheses, and takes a function's options beside BabyAGI's arguments.
        """
        if args and callable(args[0]):
            decorated: Callable[..., Any] = self.register_function()(args[0])
            return decorated
        fields = {name: kwargs[name] for name in FIELDS if name in kwargs}
        options = {name: value for name, value in kwargs.items() if name not in FIELDS}
        declared = declaration(*args, **fields)

        def register(function: Callable[..., Any]) -> Callable[..., Any]:
            with self._database.connect() as connection:
                vault = Vault(connection, self._backend.keys)
            registration = read_live_function(function, declared, options, vault)
            self._register(registration)
            proxy = self._make_proxy(options.get("name", registration.name))
            return functools.wraps(function)(proxy)

        return register

    def add_new_function(self, *args: Any, **kwargs: Any) -> bool:
        """Register code as a function. If it is invalid, print why and return False, as BabyAGI does."""
        try:
            return super().add_new_function(*args, **kwargs)
        except InvalidInput as error:
            _notify(str(error))
            return False

    def load_function_pack(self, pack_name: str | os.PathLike[str]) -> None:
        """Register a pack's functions. Give a file's path, with or without `.py`, or a built-in pack's name."""
        name = os.fspath(pack_name)
        path = _find_pack_file(name)
        if path is None:
            if not _is_built_in_pack(name):
                raise NotFound(
                    f"There is no pack at {name}. Of BabyAGI's plugins and drafts, give the file's path."
                )
            return
        # Packs may load each other.
        if path in self._packs_being_loaded:
            return
        self._packs_being_loaded.append(path)
        try:
            self._load_pack_file(path)
        except OSError as error:
            raise InvalidInput(f"{path} cannot be read: {error.strerror}.") from None
        finally:
            self._packs_being_loaded.remove(path)

    load_functions_from_file = load_function_pack

    def _load_pack_file(self, path: Path) -> None:
        with path.open("rb") as file:
            # One byte more than the limit shows that the file is too large.
            data = file.read(limits.SOURCE_BYTES + 1)
        location = str(path)
        try:
            for item in read_pack(data):
                if isinstance(item, NestedPack):
                    self.load_function_pack(item.name)
                elif isinstance(item, SkippedStatement):
                    _notify(
                        f"{path}, line {item.line}, was not run, since a pack is only read: {item.excerpt}"
                    )
                elif item.name in BUILT_IN:
                    _notify(f"{path}: {item.name} is built in, and was left out.")
                else:
                    location = f"{path}, in {item.name}"
                    self._register(item)
        except InvalidInput as error:
            error.args = (f"{location}: {error}",)
            raise

    # Telling the user what happened

    def _on_step(self, step: Step) -> None:
        _notify(step.message)

    def _on_change(self, change: Change) -> None:
        label = f"{change.name}@{change.version}"
        if change.status == VersionStatus.DRAFT:
            grants = grants_text(record_to_json(change.grants))
            needs = f", and seems to need: {'; '.join(grants)}" if grants else ""
            _notify(f"{label} is a draft{needs}. It runs after: functionz approve {label}")
        elif not change.active:
            _notify(change.warnings[-1] if change.warnings else f"{label} is not active.")

    def _result_of(self, request: Request) -> Json:
        if request.kind == "request" and request.function and not request.approved:
            _notify(f"That is a draft. Keep it with: functionz approve {request.function}@{request.version}")
        return super()._result_of(request)


def _notify(message: str) -> None:
    print(f"functionz: {printable(message)}", file=sys.stderr)


def _find_pack_file(name: str) -> Path | None:
    for candidate in (name, f"{name}.py"):
        if os.path.isfile(candidate):
            return Path(candidate).resolve()
    return None


def _is_built_in_pack(name: str) -> bool:
    _, _, name_within_packs = name.removesuffix(".py").rpartition("packs/")
    return name_within_packs in _BUILT_IN_PACKS

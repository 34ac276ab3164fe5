"""Compiles a function with its linked dependencies, and calls it in new namespaces every time."""

import __future__

import sys
import warnings
from collections.abc import Callable
from types import CodeType, CoroutineType, ModuleType, SimpleNamespace
from typing import Any

from functionz.errors import InvalidArguments
from functionz.sandbox.worker.builtin_errors import raising_builtin_errors
from functionz.sandbox.worker.failures import register_source
from functionz.sandbox.worker.host import Host
from functionz.sandbox.worker.linked import Recorder
from functionz.values.json_form import Document, Json, to_json
from functionz.values.python_form import NOT_RESTORABLE, restore

Function = Callable[..., Any]


class LoadedProgram:
    """A program whose source has been compiled.

    A unit is one stored function, as `engine/runnable.py` describes it. The units are in dependency order, and
    refer to each other by their positions. The last is the one that is called.
    """

    def __init__(self, units: list[Document], host: Host):
        self._units = units
        self._host = host
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self._code = [_compile(unit) for unit in units]

    def call(self, arguments: dict[str, Json], recorder: Recorder) -> Any:
        """Run every unit's source afresh, so that no global outlives a call, and then call the last unit."""
        linked_functions: list[Function] = []
        for position, dependency in enumerate(self._units[:-1]):
            namespace = self._load(position, linked_functions)
            function = namespace[dependency["entry"]]
            linked_functions.append(recorder.wrap(position, function, dependency["is_async"]))

        unit = self._units[-1]
        namespace = self._load(len(self._units) - 1, linked_functions)
        try:
            kwargs = restore(arguments, unit["input_schema"], namespace)
        except NOT_RESTORABLE as error:
            raise InvalidArguments(f"an argument cannot be given its declared type: {error}") from None
        function = namespace[unit["entry"]]
        args = _pop_positional(function, unit["parameters"], kwargs)
        result = function(*args, **kwargs)
        if isinstance(result, CoroutineType):
            import asyncio

            return asyncio.run(result)
        return result

    def _load(self, position: int, linked_functions: list[Function]) -> dict[str, Any]:
        """Run one unit's source in a new module that holds its secrets, classes and dependencies."""
        unit = self._units[position]
        module = ModuleType(_module_name(position))
        # It is registered, because dataclasses and pydantic look their classes' modules up.
        sys.modules[module.__name__] = module
        namespace = vars(module)
        namespace.update(self._host.secrets)
        for class_name, owner_position in unit["classes"].items():
            namespace[class_name] = getattr(sys.modules[_module_name(owner_position)], class_name)

        for name, binding in unit["dependencies"].items():
            if "unit" in binding:
                function = linked_functions[binding["unit"]]
            else:
                function = self._call_through_host(binding, namespace)
                if unit["raises_builtin_errors"]:
                    function = raising_builtin_errors(function)
            _bind(namespace, name, function)
        exec(self._code[position], namespace)
        return namespace

    def _call_through_host(self, binding: Document, namespace: dict[str, Any]) -> Function:
        """Return a stand-in for a dependency that the host runs in a worker of its own."""

        def hosted(*args: Any, **kwargs: Any) -> Any:
            message = {"hosted": binding["hosted"], "args": to_json(args), "kwargs": to_json(kwargs)}
            return self._host.result_of(message, namespace)

        async def hosted_async(*args: Any, **kwargs: Any) -> Any:
            return hosted(*args, **kwargs)

        return hosted_async if binding["is_async"] else hosted


def _compile(unit: Document) -> CodeType:
    source: str = unit["source"]
    filename = register_source(unit["label"], source)
    # Annotations stay text, as on the host, so one that names an absent type does no harm.
    flags = __future__.annotations.compiler_flag
    code: CodeType = compile(source, filename, "exec", flags, dont_inherit=True)
    return code


def _module_name(position: int) -> str:
    return f"stored_function_{position}"


def _bind(namespace: dict[str, Any], name: str, function: Function) -> None:
    """Make a function callable by its name, which may have a prefix, as `crm.lookup` has."""
    prefix, dot, local_name = name.rpartition(".")
    if dot:
        holder = namespace.setdefault(prefix, SimpleNamespace())
        setattr(holder, local_name, function)
    else:
        namespace[name] = function


def _pop_positional(function: Function, parameters: list[list[str]], kwargs: dict[str, Any]) -> list[Any]:
    """Remove from `kwargs`, and return, the arguments that cannot be passed by name.

    `parameters` holds the name and the kind of each parameter.
    """
    variadic_args = []
    for name, kind in parameters:
        if kind == "*":
            variadic_args = kwargs.pop(name, [])
            break

    # Before values for `*args`, even the parameters that could be named must be filled by position.
    positional_kinds = ("positional", "either") if variadic_args else ("positional",)
    names = [name for name, kind in parameters if kind in positional_kinds]
    omitted = [name for name in names if name not in kwargs]
    if omitted:
        import inspect

        declared = inspect.signature(function).parameters
        for name in omitted:
            kwargs[name] = declared[name].default
    args = [kwargs.pop(name) for name in names]
    return [*args, *variadic_args]

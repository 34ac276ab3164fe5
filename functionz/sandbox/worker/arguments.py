"""Turns a call's JSON arguments into the Python values that the function's annotations declare."""

from collections.abc import Callable
from typing import Annotated, Any

from functionz.errors import InvalidArguments
from functionz.values.json_form import Json, Schema, dumps
from functionz.values.python_form import ANNOTATION, NOT_RESTORABLE, TYPE, Restorer, restore

_MOST_PROBLEMS_SHOWN = 5
# Pydantic has another JSON form for these than ours, or none.
_OUR_OWN_FORMS = ("bytes", "complex", "ndarray", "DataFrame", "Series")
_FIRST_PYDANTIC_WITH_BY_NAME = (2, 11)


class Unfit(InvalidArguments):
    """The arguments of this very call do not fit, as opposed to those of a call that the function has made."""


class _Parameters:
    """What a function's input schema says about how its arguments are made."""

    def __init__(self, schema: Schema):
        # While it is held here, no other schema can get its `id`.
        self._schema = schema
        properties = schema.get("properties", {})
        self.for_pydantic = {name: one for name, one in properties.items() if ANNOTATION in one}
        if self.for_pydantic and _pydantic_version() < (2, 0):
            self.for_pydantic = {}
        self.restorer = Restorer({**schema, "required": ()} if self.for_pydantic else schema)


# By the `id` of the schema. A worker loads one program, so this does not grow.
_PARAMETERS: dict[int, _Parameters] = {}


def python_arguments(
    arguments: dict[str, Json], schema: Schema, function: Callable[..., Any], namespace: dict[str, Any]
) -> dict[str, Any]:
    """Return the arguments by name. Pydantic makes those whose annotation or default is pydantic's.

    `namespace` is the function's module. The schema is read only the first time. Raises Unfit.
    """
    parameters = _PARAMETERS.get(id(schema))
    if parameters is None:
        parameters = _Parameters(schema)
        _PARAMETERS[id(schema)] = parameters
    # A copy, since the restorer may return what it is given, and the caller changes what it gets.
    plain = dict(arguments)
    for name in parameters.for_pydantic:
        plain.pop(name, None)
    try:
        values: dict[str, Any] = parameters.restorer.restore(plain, namespace)
        for name, parameter_schema in parameters.for_pydantic.items():
            field = _field_default(function, name)
            if name in arguments:
                values[name] = _validate(name, arguments[name], parameter_schema, field, namespace)
            elif field is not None:
                values[name] = field.get_default(call_default_factory=True)
    except NOT_RESTORABLE as error:
        raise Unfit(f"an argument cannot be given its declared type: {error}") from None
    return values


def _pydantic_version() -> tuple[int, int]:
    """Return the version in this worker, which may have an environment of its own, or zeros if it has none."""
    try:
        import pydantic
    except ImportError:
        return 0, 0
    major, minor = pydantic.VERSION.split(".")[:2]
    return int(major), int(minor)


def _field_default(function: Callable[..., Any], name: str) -> Any:
    """Return the `Field(...)` that stands as a parameter's default, if one does."""
    import inspect

    from pydantic.fields import FieldInfo

    parameter = inspect.signature(function).parameters.get(name)
    if parameter and isinstance(parameter.default, FieldInfo):
        return parameter.default
    return None


def _validate(name: str, value: Json, schema: Schema, field: Any, namespace: dict[str, Any]) -> Any:
    import pydantic

    try:
        annotation = eval(schema[ANNOTATION], namespace)
    except NameError:
        # It names something that is imported only for type checkers.
        return restore(value, schema, namespace)
    if value is None and field is not None and field.default is None:
        return None
    if field is not None:
        annotation = Annotated[annotation, *field.metadata, pydantic.Field(discriminator=field.discriminator)]

    # In a tuple, because a model by itself takes no configuration from outside.
    adapter: Any = pydantic.TypeAdapter(tuple[annotation], config={"arbitrary_types_allowed": True})  # type: ignore[valid-type]

    # Another function passes a model on under its fields' names, and not under their aliases.
    options = {"by_name": True} if _pydantic_version() >= _FIRST_PYDANTIC_WITH_BY_NAME else {}
    try:
        if _has_our_own_form(schema):
            return adapter.validate_python((restore(value, schema, namespace),), **options)[0]
        return adapter.validate_json(dumps([value]), **options)[0]
    except pydantic.ValidationError as error:
        problems = [_describe(name, problem) for problem in error.errors()[:_MOST_PROBLEMS_SHOWN]]
        raise Unfit("; ".join(problems)) from None


def _has_our_own_form(schema: Schema) -> bool:
    text = dumps(schema)
    return any(f'"{TYPE}":"{name}"' in text for name in _OUR_OWN_FORMS)


def _describe(name: str, problem: Any) -> str:
    steps = problem["loc"]
    # Without the position in the tuple.
    path = steps[1:] if steps[:1] == (0,) else steps
    return f"{name}{''.join(f'[{step!r}]' for step in path)}: {problem['msg']}"


def pop_positional(
    function: Callable[..., Any], parameters: list[list[str]], schema: Schema, kwargs: dict[str, Any]
) -> list[Any]:
    """Remove from `kwargs`, and return, the arguments that cannot be passed by name.

    `parameters` holds the name and the kind of each parameter.
    """
    variadic_args = []
    has_positional_only = False
    for name, kind in parameters:
        if kind == "*":
            variadic_args = kwargs.pop(name, [])
        elif kind == "positional":
            has_positional_only = True
    if not variadic_args and not has_positional_only:
        return []

    # Before values for `*args`, even the parameters that could be named must be filled by position.
    positional_kinds = ("positional", "either") if variadic_args else ("positional",)
    names = [name for name, kind in parameters if kind in positional_kinds]
    while names and names[-1] not in kwargs and not variadic_args:
        names.pop()
    for name in names:
        if name not in kwargs:
            kwargs[name] = _default_of(function, name, schema)
    args = [kwargs.pop(name) for name in names]
    return [*args, *variadic_args]


def _default_of(function: Callable[..., Any], name: str, schema: Schema) -> Any:
    import inspect

    declared = inspect.signature(function).parameters
    if name in declared:
        return declared[name].default
    # A decorator's wrapper hides the signature.
    return schema["properties"][name]["default"]

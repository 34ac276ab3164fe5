"""Works out which parameters a decorated function takes, which may not be those of its `def`.

A decorator that the source defines is read. One that is imported is taken to keep the signature, unless it is
known not to.
"""

import ast
from dataclasses import dataclass, replace

from functionz.definitions import scope
from functionz.definitions.definition import POSITIONAL_KINDS, Kind
from functionz.errors import InvalidSource

_NOT_A_FUNCTION = {
    "contextlib.contextmanager": "a context manager",
    "contextlib.asynccontextmanager": "a context manager",
    "click.command": "a command, which reads its arguments from the command line",
    "click.group": "a command, which reads its arguments from the command line",
    "pytest.fixture": "a fixture",
}


@dataclass(frozen=True, slots=True)
class Declared:
    """One parameter, as it is written."""

    node: ast.arg
    kind: Kind
    default: ast.expr | None

    @property
    def name(self) -> str:
        """The parameter's name."""
        return self.node.arg


def declared_parameters(arguments: ast.arguments) -> list[Declared]:
    """Return the parameters of a `def`, in the order of its signature."""
    parameters = []
    positional = [*arguments.posonlyargs, *arguments.args]
    # The defaults belong to the last of the positional parameters.
    no_defaults = [None] * (len(positional) - len(arguments.defaults))
    for parameter, default in zip(positional, [*no_defaults, *arguments.defaults], strict=True):
        kind: Kind = "positional" if parameter in arguments.posonlyargs else "either"
        parameters.append(Declared(parameter, kind, default))
    if arguments.vararg:
        parameters.append(Declared(arguments.vararg, "*", None))
    for parameter, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True):
        parameters.append(Declared(parameter, "keyword", default))
    if arguments.kwarg:
        parameters.append(Declared(arguments.kwarg, "**", None))
    return parameters


def as_arguments(parameters: list[Declared]) -> ast.arguments:
    """Return the syntax of a signature that has these parameters."""

    def of_kind(*kinds: Kind) -> list[Declared]:
        return [parameter for parameter in parameters if parameter.kind in kinds]

    return ast.arguments(
        posonlyargs=[parameter.node for parameter in of_kind("positional")],
        args=[parameter.node for parameter in of_kind("either")],
        vararg=next((parameter.node for parameter in of_kind("*")), None),
        kwonlyargs=[parameter.node for parameter in of_kind("keyword")],
        kw_defaults=[parameter.default for parameter in of_kind("keyword")],
        kwarg=next((parameter.node for parameter in of_kind("**")), None),
        defaults=[parameter.default for parameter in of_kind("positional", "either") if parameter.default],
    )


def called_parameters(function: scope.Function, tree: ast.Module) -> list[Declared]:
    """Return the parameters that a caller gives. Raises InvalidSource if a decorator leaves no function to call."""
    aliases = scope.import_aliases(tree)
    own_functions = {node.name: node for node in tree.body if isinstance(node, scope.Function)}
    parameters = declared_parameters(function.args)
    for decorator in reversed(function.decorator_list):
        name = scope.decorator_name(decorator, aliases)
        if name in _NOT_A_FUNCTION:
            raise InvalidSource(
                f"Line {decorator.lineno}: @{name} makes {function.name} {_NOT_A_FUNCTION[name]}. Store a plain "
                "function that does its work."
            )
        if name == "functools.singledispatch":
            parameters = [*_by_position(parameters[:1]), *parameters[1:]]
        elif name in own_functions:
            parameters = _after_own_decorator(
                parameters, own_functions[name], isinstance(decorator, ast.Call)
            )
    return parameters


def _after_own_decorator(
    parameters: list[Declared], definition: scope.Function, is_factory: bool
) -> list[Declared]:
    """Return the parameters of the wrapper that a decorator returns. If that cannot be found, they stay the same."""
    decorator = _returned_function(definition) if is_factory else definition
    if decorator is None:
        return parameters
    wrapper = _returned_function(decorator)
    decorated = declared_parameters(decorator.args)[:1]
    if wrapper is None or not decorated:
        return parameters
    for node in ast.walk(wrapper):
        if isinstance(node, ast.Call) and scope.dotted(node.func) == decorated[0].name:
            return _through_wrapper(parameters, wrapper, node)
    return parameters


def _returned_function(outer: scope.Function) -> scope.Function | None:
    """Return the nested function that the last `return` names, as in `return wrapper` or `return wraps(f)(wrapper)`."""
    nested = {node.name: node for node in outer.body if isinstance(node, scope.Function)}
    last = outer.body[-1]
    if not isinstance(last, ast.Return):
        return None
    for node in ast.walk(last):
        if isinstance(node, ast.Name) and node.id in nested:
            return nested[node.id]
    return None


def _through_wrapper(inner: list[Declared], wrapper: scope.Function, call: ast.Call) -> list[Declared]:
    """Return the wrapper's own parameters, and those of the wrapped function that it only passes on."""
    declared = declared_parameters(wrapper.args)
    own = [_typed_like(parameter, inner, call) for parameter in declared if parameter.kind not in ("*", "**")]
    passes_args = wrapper.args.vararg is not None
    passes_kwargs = wrapper.args.kwarg is not None
    own_names = {parameter.name for parameter in own}
    passed_on = [
        parameter for parameter in _not_supplied(inner, wrapper, call) if parameter.name not in own_names
    ]

    if not passes_args:
        passed_on = _by_keyword(passed_on)
    if not passes_kwargs:
        passed_on = [parameter for parameter in passed_on if parameter.kind not in ("keyword", "**")]
    # A wrapper that looks into `args`, as a cache does for its key, must find the values there.
    is_positional = passes_args and (not passes_kwargs or _looks_into_args(wrapper))
    combined = [*own, *passed_on]
    if is_positional and any(parameter.kind in POSITIONAL_KINDS for parameter in passed_on):
        combined = _by_position(combined)
    order = ("positional", "either", "*", "keyword", "**")
    return sorted(combined, key=lambda parameter: order.index(parameter.kind))


def _not_supplied(inner: list[Declared], wrapper: scope.Function, call: ast.Call) -> list[Declared]:
    """Return the wrapped function's parameters to which the wrapper gives no value of its own."""
    positional = [parameter.name for parameter in inner if parameter.kind in POSITIONAL_KINDS]
    starred = [position for position, value in enumerate(call.args) if isinstance(value, ast.Starred)]
    supplied = set(positional[: starred[0] if starred else len(call.args)])
    values_after_args = len(call.args) - starred[-1] - 1 if starred else 0
    if values_after_args:
        supplied.update(positional[-values_after_args:])
        inner = _by_position(inner)
    by_keyword = {keyword.arg for keyword in call.keywords} | _keys_set_in_kwargs(wrapper)

    left: list[Declared] = []
    for position, parameter in enumerate(inner):
        if parameter.name in by_keyword and parameter.kind == "either":
            # A value by position would now land on this parameter.
            later = [other for other in inner[position:] if other.name not in supplied | by_keyword]
            return left + _by_keyword(later)
        if parameter.name not in supplied | by_keyword:
            left.append(parameter)
    return left


def _keys_set_in_kwargs(wrapper: scope.Function) -> set[str | None]:
    """Return the keys of `kwargs["key"] = …`, `kwargs.setdefault("key", …)` and `kwargs.update(key=…)`."""
    if wrapper.args.kwarg is None:
        return set()
    kwargs = wrapper.args.kwarg.arg
    keys: set[str | None] = set()
    read_keys: set[str | None] = set()
    for node in ast.walk(wrapper):
        match node:
            case ast.Subscript(value=ast.Name(id=name), slice=ast.Constant(value=str(key))) if name == kwargs:
                (keys if isinstance(node.ctx, ast.Store) else read_keys).add(key)
            case ast.Call(args=[ast.Constant(value=str(key)), *_]) if (
                scope.dotted(node.func) == f"{kwargs}.setdefault"
            ):
                keys.add(key)
            case ast.Call() if scope.dotted(node.func) == f"{kwargs}.update":
                keys.update(keyword.arg for keyword in node.keywords)
    # A value that is read and then replaced comes from the caller.
    return keys - read_keys


def _looks_into_args(wrapper: scope.Function) -> bool:
    """Return whether the wrapper uses `args` other than to pass it on, and does not use `kwargs` so."""
    passed_on = {node.value for node in ast.walk(wrapper) if isinstance(node, ast.Starred | ast.keyword)}
    used = {node.id for node in ast.walk(wrapper) if isinstance(node, ast.Name) and node not in passed_on}
    assert wrapper.args.vararg is not None
    assert wrapper.args.kwarg is not None
    return wrapper.args.vararg.arg in used and wrapper.args.kwarg.arg not in used


def _typed_like(parameter: Declared, inner: list[Declared], call: ast.Call) -> Declared:
    """Give a wrapper's parameter that has no annotation that of the parameter to which it is passed unchanged."""
    if parameter.node.annotation:
        return parameter
    receivers = dict(zip((one.name for one in inner), call.args, strict=False))
    receivers |= {str(keyword.arg): keyword.value for keyword in call.keywords}
    for receiver in inner:
        if receiver.name in receivers and scope.dotted(receivers[receiver.name]) == parameter.name:
            return replace(parameter, node=ast.arg(parameter.name, receiver.node.annotation))
    return parameter


def _by_position(parameters: list[Declared]) -> list[Declared]:
    return [replace(one, kind="positional") if one.kind == "either" else one for one in parameters]


def _by_keyword(parameters: list[Declared]) -> list[Declared]:
    nameable = [parameter for parameter in parameters if parameter.kind not in ("positional", "*")]
    return [replace(one, kind="keyword") if one.kind == "either" else one for one in nameable]

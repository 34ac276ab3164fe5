"""Runs an agent's code a step at a time, in one namespace that lasts as long as the process."""

import ast
import builtins
import itertools
import sys
from collections.abc import Callable
from types import ModuleType, SimpleNamespace
from typing import Any, NoReturn

from functionz.sandbox.worker.failures import register_source
from functionz.sandbox.worker.host import Host
from functionz.values.json_form import Json, NoJsonForm, to_json

# The built-in by which rewritten code finds a library function: `price(x)` becomes `__function__("price")(x)`.
_LOOKUP_NAME = "__function__"


class _Answered(BaseException):
    """Carries the final answer. It is not an Exception, so that the code's own handlers let it through."""


def final_answer(*values: object, **named: object) -> NoReturn:
    """End the step with an answer. Models pass one value or several, with or without names, and none is dropped."""
    has_meaningful_names = bool(named.keys() - {"value", "answer"})
    if has_meaningful_names and not values:
        raise _Answered(named)
    all_values = [*values, *named.values()]
    if not all_values:
        raise _Answered(None)
    if len(all_values) == 1:
        raise _Answered(all_values[0])
    raise _Answered(all_values)


class Script:
    """The state of one agent's code, from step to step."""

    def __init__(self, host: Host):
        self._host = host
        self._module = ModuleType("__main__")
        self._step_numbers = itertools.count(1)

    def step(self, code: str, functions: list[str]) -> Json:
        """Run one step, which may call the library's `functions`. Return `{"answer": …}` if it gave one, else `{}`."""
        sys.modules["__main__"] = self._module
        namespace = vars(self._module)
        self._provide_builtins(namespace, functions)

        filename = register_source(f"step {next(self._step_numbers)}", code)
        tree = _LibraryCalls(functions).visit(ast.parse(code, filename))
        ast.fix_missing_locations(tree)
        try:
            _run_like_a_notebook(tree, filename, namespace)
        except _Answered as answered:
            answer = answered.args[0]
            try:
                return {"answer": to_json(answer)}
            except NoJsonForm:
                return {"answer": str(answer)}
        return {}

    def _provide_builtins(self, namespace: dict[str, Any], functions: list[str]) -> None:
        """Put `final_answer` and the library's functions among the code's own built-ins.

        There, a variable of the same name hides one without being replaced at the next step.
        """
        script_builtins = namespace.setdefault("__builtins__", dict(vars(builtins)))
        script_builtins["final_answer"] = final_answer
        script_builtins["functionz"] = sys.modules["functionz"]
        script_builtins[_LOOKUP_NAME] = self._function
        for name in functions:
            prefix, dot, local_name = name.rpartition(".")
            if not dot:
                script_builtins[name] = self._function(name)
                continue
            if not isinstance(script_builtins.get(prefix), SimpleNamespace):
                script_builtins[prefix] = SimpleNamespace()
            vars(script_builtins[prefix])[local_name] = self._function(name)

    def _function(self, name: str) -> Callable[..., Any]:
        """Return a stand-in that calls a library function through the host."""

        def call(*args: Any, **kwargs: Any) -> Any:
            message = {"dynamic": name, "args": to_json(args), "arguments": to_json(kwargs)}
            return self._host.result_of(message)

        return call


class _LibraryCalls(ast.NodeTransformer):
    """Makes each call of a library function's name go to the library, whatever that name is bound to.

    Models write `price = price(x)`, or define a function that they were given.
    """

    def __init__(self, functions: list[str]):
        self._functions = functions

    def visit_Call(self, node: ast.Call) -> ast.AST:
        """Rewrite the call, and those within it."""
        self.generic_visit(node)
        if not isinstance(node.func, ast.Name | ast.Attribute):
            return node
        name = ast.unparse(node.func)
        if name in self._functions:
            lookup = ast.Call(func=ast.Name(_LOOKUP_NAME, ast.Load()), args=[ast.Constant(name)], keywords=[])
            node.func = ast.copy_location(lookup, node.func)
        return node


def _run_like_a_notebook(tree: ast.Module, filename: str, namespace: dict[str, Any]) -> None:
    """Run the code. If it ends in an expression whose value is not None, print that value."""
    last_statement = tree.body[-1] if tree.body else None
    if not isinstance(last_statement, ast.Expr):
        exec(compile(tree, filename, "exec"), namespace)
        return
    tree.body.pop()
    exec(compile(tree, filename, "exec"), namespace)
    value = eval(compile(ast.Expression(last_statement.value), filename, "eval"), namespace)
    if value is not None:
        print(value)

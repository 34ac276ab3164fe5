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


class _Answered(BaseException):
    """Not an Exception, so that the code's own handlers let it through."""


def final_answer(*values: object, **named: object) -> NoReturn:
    """Models pass one value or several, with or without names. None of them is dropped."""
    if not values and named.keys() - {"value", "answer"}:
        raise _Answered(named)
    given = [*values, *named.values()] or [None]
    raise _Answered(given if len(given) > 1 else given[0])


class _ToLibrary(ast.NodeTransformer):
    """Models write `price = price(x)`, or define a function that they were given. A call still goes to the library."""

    def __init__(self, functions: list[str]):
        self._functions = functions

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if (
            isinstance(node.func, ast.Name | ast.Attribute)
            and (name := ast.unparse(node.func)) in self._functions
        ):
            found = ast.Call(ast.Name("__function__", ast.Load()), [ast.Constant(name)], [])
            node.func = ast.copy_location(found, node.func)
        return node


class Script:
    def __init__(self, host: Host):
        self._host = host
        self._module = ModuleType("__main__")
        self._steps = itertools.count(1)

    def _function(self, name: str) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            return self._host.result_of(
                {"dynamic": name, "args": to_json(args), "arguments": to_json(kwargs)}
            )

        return call

    def step(self, code: str, functions: list[str]) -> Json:
        """Gives `answer` if the code has one. As in a notebook, the value of its last expression is printed."""
        sys.modules["__main__"], namespace = self._module, vars(self._module)
        # Among the builtins, where a variable of the same name hides one without being replaced at the next step.
        given = namespace.setdefault("__builtins__", dict(vars(builtins)))
        given.update(
            final_answer=final_answer, functionz=sys.modules["functionz"], __function__=self._function
        )
        for name in functions:
            space, dot, short = name.rpartition(".")
            if dot and not isinstance(given.get(space), SimpleNamespace):
                given[space] = SimpleNamespace()
            (vars(given[space]) if dot else given)[short] = self._function(name)
        filename = register_source(f"step {next(self._steps)}", code)
        tree = ast.fix_missing_locations(_ToLibrary(functions).visit(ast.parse(code, filename)))
        last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
        try:
            exec(compile(tree, filename, "exec"), namespace)
            if isinstance(last, ast.Expr):
                value = eval(compile(ast.Expression(last.value), filename, "eval"), namespace)
                if value is not None:
                    print(value)
        except _Answered as answered:
            try:
                return {"answer": to_json(answered.args[0])}
            except NoJsonForm:
                return {"answer": str(answered.args[0])}
        return {}

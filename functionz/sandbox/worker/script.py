"""Runs an agent's code a step at a time, in one namespace that lasts as long as the process."""

import ast
import itertools
import sys
from collections.abc import Callable
from types import ModuleType, SimpleNamespace
from typing import Any, NoReturn

from functionz.sandbox.worker.failures import register_source
from functionz.sandbox.worker.host import Host
from functionz.spec.values import Json, NoJsonForm, to_json


class _Answered(BaseException):
    """Not an Exception, so that the code's own handlers let it through."""


def _final_answer(answer: object) -> NoReturn:
    raise _Answered(answer)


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
        namespace.update(final_answer=_final_answer, functionz=sys.modules["functionz"])
        for name in functions:
            space, dot, short = name.rpartition(".")
            if dot and not isinstance(namespace.get(space), SimpleNamespace):
                namespace[space] = SimpleNamespace()
            (vars(namespace[space]) if dot else namespace)[short] = self._function(name)
        filename = register_source(f"step {next(self._steps)}", code)
        tree = ast.parse(code, filename)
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

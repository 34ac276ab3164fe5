"""Joins a route function to its row in the table of operations."""

from collections.abc import Callable
from typing import Any, TypeVar

from fastapi import APIRouter

from functionz.operation_inputs import Fields
from functionz.operations import OPERATIONS

Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])


class OperationRouter(APIRouter):
    """A FastAPI router whose routes are declared by the names of operations."""

    def operation(self, name: str, **options: Any) -> Callable[[Endpoint], Endpoint]:
        """Declare a route, with the method, path and response type of its row. `options` go to FastAPI."""
        row = OPERATIONS[name]
        return self.api_route(row.path, methods=[row.method], response_model=row.output, **options)


def fields_of(body: Fields | None) -> dict[str, Any]:
    """Return a body's fields as keyword arguments. Without a body, the library's own defaults apply."""
    if body is None:
        return {}
    return dict(body)

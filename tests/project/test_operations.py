"""The table of operations agrees with `Library` and with the routes."""

import inspect
import typing

import pytest

from functionz import Library
from functionz.api.routes import admin, agents, audit, automation, functions, records, requests, transfer
from functionz.errors import Forbidden, Unauthenticated
from functionz.operation_inputs import Fields
from functionz.operations import OPERATIONS

ROUTES = {
    f"{method} {route.path}": route
    for module in (admin, agents, audit, automation, functions, records, requests, transfer)
    for route in module.router.routes
    for method in route.methods
}
METHODS = {name: method for name, method in vars(Library).items() if not name.startswith("_")}
WITH_PERMISSION = [row for row in OPERATIONS.values() if row.permission]


def call_with_anything(library, name):
    """The permission is checked before the arguments are looked at."""
    parameters = list(inspect.signature(METHODS[name]).parameters.values())[1:]
    required = [one for one in parameters if one.default is one.empty and one.kind is not one.VAR_KEYWORD]
    return getattr(library, name)(*["x"] * len(required))


def test_every_method_that_does_something_is_an_operation():
    assert {name for name, method in METHODS.items() if name not in OPERATIONS} == {
        "as_token",
        "close",
        "function",
        "test_files",
    }
    assert all(hasattr(METHODS[name], "__wrapped__") for name in OPERATIONS.keys() & METHODS.keys())


def test_a_row_with_a_permission_has_a_method_to_check_it():
    assert [row.name for row in WITH_PERMISSION if row.name not in METHODS] == []


def test_every_row_has_its_route_and_every_route_its_row():
    assert ROUTES.keys() == {row.route for row in OPERATIONS.values() if row.route}


def input_models(annotation):
    if inspect.isclass(annotation) and issubclass(annotation, Fields):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from input_models(argument)


def test_each_route_takes_the_input_of_its_row():
    taken = {}
    for route_text, route in ROUTES.items():
        hints = typing.get_type_hints(route.endpoint).values()
        taken[route_text] = [model for hint in hints for model in input_models(hint)]
    assert taken == {row.route: [row.input] if row.input else [] for row in OPERATIONS.values() if row.route}


def test_a_revoked_token_can_begin_no_operation(lib):
    revoked = lib.as_token(lib.create_token("gone", "admin"))
    lib.revoke_token("gone")
    for row in WITH_PERMISSION:
        with pytest.raises(Unauthenticated):
            call_with_anything(revoked, row.name)


def test_a_missing_right_is_refused_and_logged_once_under_the_operations_name(lib):
    caller = lib.as_token(lib.create_token("app", "caller"))
    auditor = lib.as_token(lib.create_token("eye", "auditor"))
    guarded = [row for row in WITH_PERMISSION if row.permission.right]
    for row in guarded:
        with pytest.raises(Forbidden):
            call_with_anything(caller if row.permission.right == "audit" else auditor, row.name)
    logged = [event.details["operation"] for event in lib.audit(action="refused")]
    assert logged[::-1] == [row.name for row in guarded]
    assert {"approve", "erase", "verify", "request"} <= set(logged)


def test_an_admin_that_is_limited_to_some_names_cannot_act_on_the_whole_library(lib):
    limited = lib.as_token(lib.create_token("crm", "admin", allow=["crm.*"]))
    whole = [row.name for row in WITH_PERMISSION if row.permission.whole_library]
    assert {"create_token", "set_secret", "backup", "audit"} <= set(whole)
    for name in whole:
        with pytest.raises(Forbidden, match="limited to some names"):
            call_with_anything(limited, name)

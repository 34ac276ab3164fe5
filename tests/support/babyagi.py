"""Reaches a library as a BabyAGI program does."""

from fastapi.testclient import TestClient

from functionz.babyagi.func import Func
from functionz.library import caller_of, runtime_of
from tests.support.apps import app_of


def func_of(library):
    """BabyAGI's `func`, over a library."""
    return Func(runtime_of(library).babyagi_backend(caller_of(library)))


def add(babyagi, code, **declared):
    name = code.split("def ")[1].partition("(")[0]
    babyagi.get_func_instance().add_function(name, code=code, **declared)


def babyagi_client(lib, role="admin", **rights):
    token = lib.create_token(f"{role}-{len(list(lib.tokens()))}", role, **rights)
    return TestClient(app_of(lib), "http://localhost", headers={"Authorization": f"Bearer {token}"})

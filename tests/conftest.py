import asyncio
import gc
import os
from contextlib import closing

import pytest
from hypothesis import settings
from postgres import INITDB, Postgres

from functionz import Library
from functionz.compat import babyagi as drop_in
from tests.support.scripted_model import ScriptedModel

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")
# Or else LiteLLM makes a loop for the main thread and never closes it, and the warning fails a later test.
asyncio.set_event_loop(None)
# With torch and LiteLLM loaded, a full collection takes a second.
gc.set_threshold(50_000)
# The tests run side by side, so the idle threads of one must not spin.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """All state goes to a temporary folder, and no test can reach a provider by accident."""
    for name in list(os.environ):
        if name.startswith("FUNCTIONZ_") or name.endswith(("_API_KEY", "_API_BASE", "_BASE_URL")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("FUNCTIONZ_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("FUNCTIONZ_MODEL", "none")
    return tmp_path / "home"


@pytest.fixture
def lib():
    with Library() as library:
        yield library


@pytest.fixture
def model(monkeypatch):
    scripted = ScriptedModel()
    monkeypatch.setenv("FUNCTIONZ_MODEL", "openai/scripted")
    monkeypatch.setenv("FUNCTIONZ_MODEL_BASE_URL", scripted.url)
    yield scripted
    scripted.close()


@pytest.fixture
def growing(model):
    """A library whose model is the scripted one."""
    with Library() as library:
        yield library


@pytest.fixture(scope="session")
def postgresql():
    if INITDB is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL's server is not installed")
    with closing(Postgres(durable=False)) as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, home, monkeypatch):
    """An empty database of each kind, named in the environment."""
    url = f"sqlite:///{home}/functionz.db"
    if request.param == "postgresql":
        postgresql = request.getfixturevalue("postgresql")
        url = postgresql.new_database()
    monkeypatch.setenv("FUNCTIONZ_DATABASE_URL", url)
    yield url
    if request.param == "postgresql":
        postgresql.drop(url)


@pytest.fixture
def both(database):
    """A library on SQLite, and then on PostgreSQL."""
    with Library() as library:
        yield library


@pytest.fixture
def babyagi():
    """The drop-in module, on this test's library."""
    assert not drop_in.get_func_instance.cache_info().currsize
    yield drop_in
    if drop_in.get_func_instance.cache_info().currsize:
        drop_in._library().close()
    drop_in._library.cache_clear()
    drop_in.get_func_instance.cache_clear()


@pytest.fixture
def saved(tmp_path):
    """A function that writes a text to a file, always the same one, and returns its path."""

    def save(text, encoding="utf-8", newline="\n"):
        (tmp_path / "saved").write_text(text, encoding, newline=newline)
        return tmp_path / "saved"

    return save

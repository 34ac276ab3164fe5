import asyncio
import glob
import itertools
import os
import shutil
import socket
import subprocess
import tempfile

import psycopg
import pytest
from hypothesis import settings
from scripted_model import ScriptedModel
from support import eventually

from functionz import Library
from functionz.compat import babyagi as drop_in

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")
_DATABASE_NUMBERS = itertools.count()
# Or else LiteLLM makes a loop for the main thread and never closes it, and the warning fails a later test.
asyncio.set_event_loop(None)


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


def _answers(url):
    try:
        psycopg.connect(url).close()
    except psycopg.OperationalError:
        return False
    return True


@pytest.fixture(scope="session")
def postgresql():
    """A server of the tests' own, on loopback."""
    initdb = max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=shutil.which("initdb"))
    if initdb is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL's server is not installed")
    with tempfile.TemporaryDirectory() as folder:
        options = {"cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        if os.geteuid() == 0:
            shutil.chown(folder, "nobody")
            options["user"] = "nobody"
        subprocess.run(
            [initdb, "-D", "data", "-U", "test", "-A", "trust", "-E", "UTF8", "-N"], check=True, **options
        )
        with socket.create_server(("127.0.0.1", 0)) as reserved:
            port = reserved.getsockname()[1]
        command = [os.path.join(os.path.dirname(initdb), "postgres"), "-D", "data", "-F", "-k", ""]
        with subprocess.Popen([*command, "-h", "127.0.0.1", "-p", str(port)], **options) as server:
            try:
                eventually(lambda: _answers(f"postgresql://test@127.0.0.1:{port}/postgres"))
                yield f"postgresql://test@127.0.0.1:{port}"
            finally:
                server.send_signal(3)


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, home, monkeypatch):
    """An empty database of each kind, named in the environment."""
    url = f"sqlite:///{home}/functionz.db"
    if request.param == "postgresql":
        server, name = request.getfixturevalue("postgresql"), f"library_{next(_DATABASE_NUMBERS)}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        url = f"{server}/{name}"
    monkeypatch.setenv("FUNCTIONZ_DATABASE_URL", url)
    return url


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
        drop_in.get_func_instance()._library.close()
    drop_in.get_func_instance.cache_clear()

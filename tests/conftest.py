"""The fixtures that any test may use."""

import asyncio
import gc
import os
import shutil
from contextlib import closing

import pytest
from hypothesis import settings
from postgres import INITDB, Postgres

from functionz import Library
from functionz.compat import babyagi as drop_in
from tests.support.commands import serving
from tests.support.scripted_model import ScriptedModel

pytest_plugins = ["tests.support.selection", "tests.support.browser"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")
# Or else LiteLLM makes a loop for the main thread and never closes it, and the warning fails a later test.
asyncio.set_event_loop(None)
# With torch and LiteLLM loaded, a full collection takes a second.
gc.set_threshold(50_000)
# The tests run side by side, so the idle threads of one must not spin.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("ORT_INTRA_OP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(autouse=True, scope="session")
def environment():
    """No test sees the developer's settings, or can reach a provider by accident."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith("FUNCTIONZ_") or name.endswith(("_API_KEY", "_API_BASE", "_BASE_URL")):
                patch.delenv(name)
        patch.setenv("FUNCTIONZ_MODEL", "none")
        # The same vectors as from torch, which takes seconds to import. slow/test_torch_embedder.py covers torch.
        patch.setenv("FUNCTIONZ_EMBEDDING_RUNTIME", "onnx")
        yield


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """All state goes to a temporary folder."""
    monkeypatch.setenv("FUNCTIONZ_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def sqlite_template(tmp_path_factory):
    """The file of a migrated database that holds nothing. To copy it is quicker than to migrate another."""
    folder = tmp_path_factory.mktemp("template")
    Library(folder, database_url="").close()
    return folder / "functionz.db"


def copy_template(template, home):
    """Put the template in the home folder, unless the test has chosen a database already."""
    if "FUNCTIONZ_DATABASE_URL" not in os.environ and not home.exists():
        home.mkdir(mode=0o700)
        shutil.copy(template, home)


@pytest.fixture
def lib(home, sqlite_template):
    """A new library on SQLite, with no language model."""
    copy_template(sqlite_template, home)
    with Library() as library:
        yield library


@pytest.fixture
def model(monkeypatch):
    """The language model, which gives the replies that the test queues."""
    scripted = ScriptedModel()
    monkeypatch.setenv("FUNCTIONZ_MODEL", "openai/scripted")
    monkeypatch.setenv("FUNCTIONZ_MODEL_BASE_URL", scripted.url)
    yield scripted
    scripted.close()


@pytest.fixture
def growing(model, home, sqlite_template):
    """A library whose model is the scripted one. List `database` before it to run on both databases."""
    copy_template(sqlite_template, home)
    with Library() as library:
        yield library


@pytest.fixture(scope="session")
def postgresql():
    if INITDB is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL's server is not installed")
    with closing(Postgres(durable=False)) as server:
        yield server


@pytest.fixture(scope="session")
def postgresql_template(postgresql, tmp_path_factory):
    """The URL of a migrated database that holds nothing."""
    url = postgresql.new_database()
    Library(tmp_path_factory.mktemp("template"), database_url=url).close()
    return url


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, home, monkeypatch):
    """A migrated database of each kind that holds nothing, named in the environment."""
    if request.param == "sqlite":
        url = f"sqlite:///{home}/functionz.db"
        copy_template(request.getfixturevalue("sqlite_template"), home)
    else:
        postgresql = request.getfixturevalue("postgresql")
        url = postgresql.new_database(copy_of=request.getfixturevalue("postgresql_template"))
    monkeypatch.setenv("FUNCTIONZ_DATABASE_URL", url)
    yield url
    if request.param == "postgresql":
        postgresql.drop(url)


@pytest.fixture(params=["sqlite", "postgresql"])
def empty_database(request, home, monkeypatch):
    """A database of each kind that has no tables yet, named in the environment."""
    if request.param == "sqlite":
        url = f"sqlite:///{home}/functionz.db"
    else:
        url = request.getfixturevalue("postgresql").new_database()
    monkeypatch.setenv("FUNCTIONZ_DATABASE_URL", url)
    return url


@pytest.fixture
def both(database):
    """A library on SQLite, and then on PostgreSQL."""
    with Library() as library:
        yield library


@pytest.fixture(scope="session")
def openid_server():
    from tests.support.openid import running_provider

    with running_provider() as running:
        yield running


@pytest.fixture
def provider(openid_server, monkeypatch):
    """A real OpenID provider, named in the environment. List it before the library."""
    openid_server.configure(monkeypatch)
    return openid_server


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


@pytest.fixture(params=["local", "remote"])
def anywhere(request, growing, monkeypatch, tmp_path):
    """The commands work on the library directly, and then through a server."""
    if request.param == "local":
        yield growing
        return
    with serving() as url:
        monkeypatch.setenv("FUNCTIONZ_URL", url)
        monkeypatch.setenv("FUNCTIONZ_TOKEN", growing.create_token("root", "admin"))
        monkeypatch.setenv("FUNCTIONZ_HOME", str(tmp_path / "unused"))
        yield growing
    assert not (tmp_path / "unused").exists()

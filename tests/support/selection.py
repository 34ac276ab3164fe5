"""Decides which tests run, and in how many processes. `conftest.py` loads this as a plugin.

| Command                      | Runs                                           |
|------------------------------|------------------------------------------------|
| `pytest`, `pytest FOLDER`    | the quick set: every test that is not `slow`   |
| `pytest FILE`, `FILE::TEST`  | all that is named, slow or not, in one process |
| `pytest tests/slow`          | that folder                                    |
| `pytest --all`               | what CI runs: every test that is not `long`    |
| `pytest -m EXPRESSION`       | what the expression selects from everything    |

A test is `slow` if it is under tests/slow, uses PostgreSQL or has that marker. A `long` one runs only if
its file is named, or with `-m`.
"""

import pytest

from tests.support.paths import ROOT

SLOW_FOLDER = ROOT / "tests" / "slow"
# Three processes keep two cores busy, because many tests wait for a server or a timer.
PROCESSES = 3
# To keep CI within its time, it runs these files on SQLite alone.
LONG_ON_POSTGRESQL = (
    "test_rest.py",
    "test_calls.py",
    "test_dependencies.py",
    "test_triggers.py",
    "test_lifecycle.py",
    "test_exports.py",
)


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="run the slow tests too")


def named_paths(config):
    """The files and folders on the command line."""
    folder = config.invocation_params.dir
    return [(folder / argument.partition("::")[0]).resolve() for argument in config.args]


def is_slow_wanted(config, path):
    """Whether the slow tests in this file or folder are to run."""
    if config.getoption("all") or config.getoption("markexpr"):
        return True
    named = named_paths(config)
    return path in named or (path.is_relative_to(SLOW_FOLDER) and SLOW_FOLDER in named)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers(config):
    if all(path.is_file() for path in named_paths(config)):
        return 0
    return PROCESSES


def pytest_ignore_collect(collection_path, config):
    """Spare the quick set the imports of the slow files."""
    is_slow_file = collection_path.parent == SLOW_FOLDER and collection_path.name.startswith("test_")
    if is_slow_file and not is_slow_wanted(config, collection_path):
        return True
    return None


def uses_postgresql(item):
    """Whether the test names the fixture `postgresql`, or is the PostgreSQL case of a test on both databases."""
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else []
    return "postgresql" in [*item.fixturenames, *parameters]


def starting_order(item):
    """Long files start first, so that no process is left working alone at the end."""
    needs_download = item.get_closest_marker("real_model") is not None
    return (not needs_download, not item.path.is_relative_to(SLOW_FOLDER))


# The markers must be in place before pytest applies `-m`.
@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    named = named_paths(config)
    selected = []
    deselected = []
    for item in items:
        if item.path.is_relative_to(SLOW_FOLDER) or uses_postgresql(item):
            item.add_marker(pytest.mark.slow)
        if item.path.name in LONG_ON_POSTGRESQL and uses_postgresql(item):
            item.add_marker(pytest.mark.long)
        is_asked_for = config.getoption("markexpr") or item.path in named
        is_too_long = item.get_closest_marker("long") and not is_asked_for
        if is_too_long or (item.get_closest_marker("slow") and not is_slow_wanted(config, item.path)):
            deselected.append(item)
        else:
            selected.append(item)
    config.hook.pytest_deselected(items=deselected)
    items[:] = sorted(selected, key=starting_order)

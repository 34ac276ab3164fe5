"""Settings from a file of variables."""

import os

import pytest

from functionz.cli import env_file
from functionz.errors import InvalidInput
from functionz.settings import Settings
from tests.support.commands import cli, cli_json


@pytest.mark.slow
def test_settings_read_alike(saved, tmp_path, monkeypatch):
    monkeypatch.delenv("FUNCTIONZ_HOME")
    file = saved(
        f'# Mine\n\nexport functionz_home="{tmp_path}/there"\nFUNCTIONZ_MODEL = outranked\n', "utf-16", "\r\n"
    )
    assert cli_json("--env-file", file, "doctor")["database"] == f"{tmp_path}/there/functionz.db"
    for text, why in (
        ("\nFUNCTIONZ_MODLE=x", "line 2: there is no setting"),
        ("FUNCTIONZ_MODEL: x", "line 1: write"),
    ):
        assert why in cli("--env-file", saved(text), "doctor", ok=False).stderr
    for name, value in {
        "HOME": f'"{tmp_path}"\r',
        "DURABLE": "\ufeffTrue\r",
        "MCP_TOOLS": "Fixed ",
        "HOOKS": "\r",
    }.items():
        monkeypatch.setenv(f"FUNCTIONZ_{name}", value)
    settings = Settings.load()
    assert (settings.home, settings.durable, settings.mcp_tools, settings.hooks) == (
        tmp_path,
        True,
        "fixed",
        None,
    )


def test_settings_expand_variables(saved, monkeypatch):
    monkeypatch.setattr(os, "environ", {"DATA": "/data", "EMPTY": "", "SET": "first"})
    lines = ["A=${DATA}/a", 'B="${A}/b"', "C=${EMPTY:-c}", "D='${DATA}'", "SET=${UNSET}", "E=${SET}"]
    env_file.load(saved("\n".join(lines)))
    assert [os.environ[name] for name in "ABCDE"] == ["/data/a", "/data/a/b", "c", "${DATA}", "first"]
    for name in ("UNSET", "EMPTY"):
        with pytest.raises(InvalidInput, match=rf"line 2: \$\{{{name}\}} is not set"):
            env_file.load(saved(f"F=f\nG=${{{name}}}/library"))
    assert "F" not in os.environ

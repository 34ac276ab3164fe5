"""The migrations give the declared schema."""

import sys
from pathlib import Path

import pytest
from alembic.script import ScriptDirectory

from functionz import Library
from functionz.errors import Conflict
from functionz.store.schema import HEAD
from tests.support.commands import cli
from tests.support.libraries import sql
from tests.support.paths import ROOT


@pytest.mark.slow
def test_alembic_upgrades_from_the_checkout_to_the_declared_schema(empty_database):
    alembic = {"command": [str(Path(sys.executable).with_name("alembic"))], "cwd": ROOT}
    cli("upgrade", "head", **alembic)
    sql("CREATE TABLE someone_elses (x INTEGER)")
    assert "No new upgrade operations" in cli("check", **alembic).stdout
    assert ScriptDirectory(str(ROOT / "migrations")).get_heads() == [HEAD]


def test_a_newer_schema_is_refused(both):
    sql("UPDATE fz_alembic_version SET version_num = '9999'")
    with pytest.raises(Conflict, match="newer functionz"):
        Library()

"""Two servers and two workers on PostgreSQL, through a kill and a crash."""

import sys

import pytest

from tests.support.commands import cli
from tests.support.paths import ROOT


@pytest.mark.long
def test_servers_and_workers_outlive_a_kill_and_a_crash_of_the_database(postgresql):
    command = [sys.executable, ROOT / "benchmarks" / "cluster.py"]
    # The script grants a temporary folder, so that cannot be under /dev. PostgreSQL's user cannot enter tmp_path.
    done = cli("--jobs", 120, "--workers", command=command, env={"TMPDIR": "/tmp"})
    assert "No promise was broken" in done.stdout

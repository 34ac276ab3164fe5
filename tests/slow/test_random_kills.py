"""A server under load is killed at random moments."""

import sys

import pytest

from tests.support.commands import cli
from tests.support.paths import ROOT


@pytest.mark.long
@pytest.mark.timeout(300)
def test_killing_the_server_at_random_moments_loses_nothing(tmp_path):
    command = [sys.executable, ROOT / "benchmarks" / "crashes.py"]
    report = cli("--kills", 4, "--seed", 1, command=command, env={"TMPDIR": str(tmp_path)}).stdout
    assert "No promise was broken" in report

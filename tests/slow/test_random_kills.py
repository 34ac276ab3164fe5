"""A server under load is killed at random moments."""

import sys

import pytest

from tests.support.commands import cli
from tests.support.paths import ROOT


@pytest.mark.timeout(300)
def test_killing_the_server_at_random_moments_loses_nothing():
    report = cli(
        ROOT / "benchmarks" / "crashes.py", "--kills", "4", "--seed", "1", command=[sys.executable]
    ).stdout
    assert "No promise was broken" in report

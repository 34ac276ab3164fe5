"""Settings from arguments and variables."""

import pytest

from functionz import Library
from functionz.errors import InvalidInput


def test_a_wrong_setting_is_named(monkeypatch):
    with pytest.raises(InvalidInput, match="no setting 'modle'"):
        Library(modle="x")
    monkeypatch.setenv("FUNCTIONZ_ALLOW_UNCONFINED", "perhaps")
    with pytest.raises(InvalidInput, match="FUNCTIONZ_ALLOW_UNCONFINED"):
        Library()

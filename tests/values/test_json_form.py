"""The JSON form of Python values."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from functionz.values.json_form import dumps, to_json

SCALARS = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text()
    | st.binary()
    | st.dates()
    | st.decimals()
)


@given(
    st.recursive(
        SCALARS, lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(st.text(), inner)
    )
)
def test_any_value_becomes_strict_json_that_reads_back(value):
    text = dumps(to_json(value))
    assert text.isascii()
    assert json.loads(text, parse_constant=pytest.fail) == to_json(value)

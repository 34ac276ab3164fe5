"""The JSON form of Python values."""

import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from functionz import limits
from functionz.values.json_form import NoJsonForm, TooDeep, dumps, to_json, to_json_uncopied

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


@pytest.mark.parametrize("convert", [to_json, to_json_uncopied])
@pytest.mark.parametrize("usual", [1, 1.5, "a", None, {"a": 1}, [1]])
def test_one_unusual_item_in_a_long_list_is_converted_or_refused(convert, usual):
    items = [usual] * 20
    for unusual, form in [(math.nan, None), ((1,), [1]), ({1: b"a"}, {"1": "YQ=="}), (10**400, 10**400)]:
        assert convert([*items, unusual]) == [*items, form]
    with pytest.raises(NoJsonForm, match="digits"):
        convert([*items, -(10**limits.INTEGER_DIGITS)])


@pytest.mark.parametrize("convert", [to_json, to_json_uncopied])
def test_nesting_is_limited(convert):
    deepest = [1]
    for _ in range(limits.NESTING):
        deepest = [deepest]
    assert convert(deepest) == deepest
    endless = []
    endless += [endless] * 3000
    for value in ([deepest], endless):
        with pytest.raises(TooDeep):
            convert(value)


def test_only_the_uncopied_form_shares_the_value():
    value = [{"a": [1.5] * 20}]
    assert to_json_uncopied(value) is value
    assert to_json(value)[0]["a"] is not value[0]["a"]

"""Judging a value's size without building it, and reading excerpts."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from functionz import limits
from functionz.errors import InvalidInput, TooLarge
from functionz.values import stored_json
from functionz.values.json_form import dumps
from functionz.values.sizes import is_surely_larger
from tests.support.sources import returning

VALUES = st.recursive(
    st.none() | st.integers() | st.text(st.characters()),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
)


def test_a_value_that_shares_its_parts_is_refused_without_being_copied(lib):
    lib.add(returning("1", parameters="x"))
    value = [0] * 100
    for _ in range(8):
        value = [value] * 100
    with pytest.raises(TooLarge, match="arguments are larger"):
        lib.call("f", {"x": value})
    with pytest.raises(TooLarge, match="arguments are larger"):
        lib.call("f", {"x": range(10**12)})
    with pytest.raises(TooLarge, match="responses"):
        lib.request("Add", responses={"https://shop.test/": value})
    with pytest.raises(TooLarge, match="examples are larger"):
        lib.request("Add", examples=[{"args": [value], "result": 1}])


def test_a_long_text_is_read_as_json_only(lib):
    lib.add(returning("len(x)", parameters="x: list"))
    count = limits.LITERAL_CHARS // 2
    assert lib.call("f", {"x": json.dumps([[]] * count)}) == count
    with pytest.raises(InvalidInput, match="not JSON"):
        lib.call("f", {"x": repr([()] * count)})


@given(VALUES)
def test_nothing_that_fits_is_taken_for_larger(value):
    assert not is_surely_larger(value, len(dumps(value)))


@given(VALUES, st.integers(1, 20))
def test_an_excerpt_shows_as_the_whole_value_does(value, chars):
    text = dumps([value, "é" * 300])
    length = stored_json.excerpt_length(chars)
    excerpt = stored_json.read_excerpt(text[:length], length)
    if isinstance(excerpt, str):
        assert excerpt == text[:length] + "…"
    else:
        shown, whole = (json.dumps(one, ensure_ascii=False) for one in (excerpt, json.loads(text)))
        assert shown[:chars] == whole[:chars]
        assert len(shown) > chars


def test_an_excerpt_never_holds_part_of_a_number():
    assert stored_json.read_excerpt("[1234,1234,12", 13) == [1234, 1234]
    assert stored_json.read_excerpt('{"a":"bolt","b":1.25e', 21) == {"a": "bolt"}
    assert stored_json.read_excerpt("1000000", 7) == "1000000…"


def test_an_excerpt_that_ends_within_a_key_is_not_an_empty_dictionary():
    text = dumps([{"k" * 100: 1}])
    length = stored_json.excerpt_length(3)
    assert stored_json.read_excerpt(text[:length], length) == text[:length] + "…"

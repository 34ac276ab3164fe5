"""Properties of arguments from words, over generated requests and generated replies of a model."""

import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from functionz.definitions.reader import define
from functionz.growth.arguments.amounts import find_amounts
from functionz.growth.arguments.grounding import Grounding
from tests.support.sources import returning

SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen"""
TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
PIECES = """0 1 5 000 1,250 1.5 1e99 - \u2212 $ % ° ½ ² . , : / ' " “ [ ] { } ( ) = one twenty hundred million
    half third point and a of minus below zero per in km m K hours feet degrees Fahrenheit pounds March
    2026-03-01 \ud800"""
PARAMETERS = [
    "x",
    "x: int",
    "celsius: float",
    "weight_kg: float, percent: float = 5",
    "_: str",
    "per: list[float]",
    "x: dict, flag: bool = False",
    "x: Literal['kg', 'lb']",
    "x: tuple[int, str] | None",
]

pieces = st.lists(st.sampled_from([*PIECES.split(), *[" "] * 20]), max_size=16)
texts = st.text(max_size=40) | pieces.map("".join) | pieces.map(" ".join)
scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from([1, 5, 10**400]) | texts
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=5,
)
# One library serves all the examples of a test, each of which is a whole request.
whole_requests = settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])


def spelt(number, joint=" "):
    """The number in words, with `joint` after "hundred"."""
    if number < 20:
        return SMALL.split()[number]
    if number < 100:
        head = TENS.split()[number // 10 - 2]
        return f"{head}-{spelt(number % 10)}" if number % 10 else head
    for size, name in ((10**9, "billion"), (10**6, "million"), (1000, "thousand"), (100, "hundred")):
        if number >= size:
            head = f"{spelt(number // size, joint)} {name}"
            space = joint if size == 100 else " "
            return head + space + spelt(number % size, joint) if number % size else head
    raise AssertionError(number)


def read(words):
    return [amount.value for amount in find_amounts(f"Do it for {words}, please.")]


@given(st.integers(2, 10**12 - 1) | st.integers(2, 9999), st.sampled_from([" ", " and "]))
def test_a_spelt_number_is_read_as_itself(number, joint):
    assert read(spelt(number, joint)) == [number]
    assert read(f"minus {spelt(number, joint)}") == [-number]


@given(st.integers(-(10**20), 10**20) | st.floats(-1e15, 1e15), st.sampled_from(["{}", "{:,}"]))
def test_a_written_number_is_read_as_itself_or_not_at_all(number, form):
    exponent = form.format(number).partition("e-")[2]
    assert read(form.format(number)) == [None if len(exponent) > 2 else number]


@given(st.integers(1000, 10**9), st.integers(1, 99), st.sampled_from([".", " ", "\u202f", "'"]))
def test_a_number_with_a_decimal_comma_is_not_read(whole, cents, separator):
    assert read(f"{whole:,}".replace(",", separator) + f",{cents:02}") == [None]


@given(st.integers(10, 99), st.integers(10, 99))
def test_a_number_said_in_pairs_is_not_read(first, second):
    assert read(f"{spelt(first)} {spelt(second)}") == [None]


@pytest.mark.long
@settings(max_examples=300)
@given(st.sampled_from(PARAMETERS), texts, texts, values)
def test_any_offered_value_is_kept_as_json_or_refused(parameters, description, text, offered):
    definition = define(returning("1", parameters=parameters))
    name, schema = next(iter(definition.input_schema["properties"].items()))
    schema["description"] = description
    try:
        kept = Grounding(definition, name, text).check(offered, schema)
    except ValueError:
        return
    assert json.loads(json.dumps(kept, allow_nan=False)) == kept


def assert_ran_or_is_missing(request):
    assert (request.status, request.error) == ("done", None)
    assert bool(request.missing) == (request.execution_id is None)


@pytest.mark.long
@pytest.mark.parametrize("parameter", ["x", "celsius: float"])
@whole_requests
@given(text=texts)
def test_any_words_give_a_result_or_name_what_is_missing(lib, parameter, text):
    lib.add(returning("'it ran'", parameters=parameter))
    assert_ran_or_is_missing(lib.request(f"Do it for {text}", ["20 -> it ran"]))


@pytest.mark.long
@whole_requests
@given(text=texts, offered=st.fixed_dictionaries({"weight_kg": values, "label": values}))
def test_any_reply_gives_a_result_or_names_what_is_missing(growing, model, text, offered):
    growing.add(returning("'it ran'", parameters="weight_kg: float, label=None"))
    model.replies[:] = [json.dumps(offered)] * 2
    assert_ran_or_is_missing(growing.request(f"Do it for 5 lb and {text}", ["20 -> it ran"]))

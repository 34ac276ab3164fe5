"""Reading and comparing examples."""

import pytest

from functionz.errors import InvalidInput
from functionz.values.examples import Example, is_same_result, read_examples
from functionz.values.json_form import to_json


@pytest.mark.parametrize(
    ("typed", "example"),
    [
        ("100 -> 212", Example([100], {}, 212)),
        ("-40->-40", Example([-40], {}, -40)),
        ("2, 'a', k=true => null", Example([2, "a"], {"k": True}, None)),
        ("(1, 2) → {'a': (3,)}", Example([[1, 2]], {}, {"a": [3]})),
        ('"a -> b" -> "b -> a"', Example(["a -> b"], {}, "b -> a")),
        ("hello world -> dlrow olleh", Example(["hello world"], {}, "dlrow olleh")),
        ("2024-02-29 -> 2024-03-01", Example(["2024-02-29"], {}, "2024-03-01")),
        ("4155550100 -> (415) 555-0100", Example([4155550100], {}, "(415) 555-0100")),
        ("(415) 555-0100 -> 4155550100", Example(["(415) 555-0100"], {}, 4155550100)),
        ("ada king -> King, Ada (Mrs)", Example(["ada king"], {}, "King, Ada (Mrs)")),
        ("-1 -> raises", Example([-1], raises=True)),
        ("'->' -> raises ValueError", Example(["->"], raises="ValueError")),
        ("1 -> raises json.JSONDecodeError", Example([1], raises="JSONDecodeError")),
        ("1 -> 'raises'", Example([1], {}, "raises")),
        ('{"kwargs": {"n": -1}, "raises": true}', Example([], {"n": -1}, raises=True)),
        ("-> 4", Example([], {}, 4)),
        ('{"args": [1], "result": 2}', Example([1], {}, 2)),
    ],
)
def test_examples_as_people_type_them(typed, example):
    assert read_examples([typed]) == (example,)
    assert read_examples([example.as_text()]) == (example,)


def test_digits_beside_a_leading_zero_are_text_too():
    assert read_examples(["0100 -> 1:00 AM", "1800 -> 6:00 PM"])[1].args == ["1800"]
    assert [example.result for example in read_examples(["2 -> 02", "12 -> 12"])] == ["02", "12"]
    assert read_examples(["0 -> 1", "1800 -> 2"])[1].args == [1800]


def test_the_json_form_holds_only_the_fields_in_use_so_that_hashes_stay():
    assert to_json(Example([1], {}, 2)) == {"args": [1], "kwargs": {}, "result": 2}
    assert to_json(Example(raises=True, given_by="ada")).keys() == {
        "args",
        "kwargs",
        "result",
        "raises",
        "given_by",
    }


@pytest.mark.parametrize(
    ("examples", "said"),
    [
        (["100"], "needs one arrow"),
        (["[1, 2 -> 3"], "cannot be read"),
        (["a, b -> c"], "straight quotes"),
        (["1 -> raises an error"], "names no exception"),
        (["1 -> raises TypeError", "1 -> raises ValueError"], "contradict"),
        (["f(2) -> 4"], "cannot be read"),
        (["1 -> (2, 3"], "cannot be read"),
        (["1 -> raises", "1 -> null"], "contradict"),
        ([{"args": [1], "raises": 1}], "raises must be true or the name"),
        ([{"args": [1], "raises": True, "result": 2}], "cannot both"),
        ([{"args": [1], "raises": False}], "has no result"),
        (["1 ->"], "cannot be read"),
        (["1 -> 2", "1 -> 3"], "contradict"),
        ([{"args": [1]}], "has no result"),
        ([{"args": 1, "result": 1}], "must be a list"),
        ([{"arg": [1], "result": 1}], "unknown field 'arg'"),
        ("1 -> 2", "must be a list"),
    ],
)
def test_bad_examples_name_their_fault(examples, said):
    with pytest.raises(InvalidInput, match=said):
        read_examples(examples)


def test_what_counts_as_the_same_result():
    assert is_same_result([2, {"a": 0.1 + 0.2}], [2.0, {"a": 0.3}])
    assert is_same_result(6e-17, 0)
    for a, b in ((True, 1), ("1", 1), (36.667, 36.67), (10**40, 10**40 + 1), (1e-20, 2e-20), (10**400, 1.0)):
        assert not is_same_result(a, b)

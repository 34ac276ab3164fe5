"""Arguments and results, through the real sandbox."""

import datetime as dt
import json

import pytest

from functionz.definitions.arguments import encode_arguments
from functionz.errors import InvalidArguments, InvalidResult, LimitExceeded, TooLarge
from tests.support.libraries import last
from tests.support.sources import AREA, returning

PRELUDE = """
import dataclasses, enum, uuid
from datetime import date, datetime, timedelta
from decimal import Decimal
@dataclasses.dataclass
class Point:
    x: int
    day: date | None = None
class Unit(enum.Enum):
    KG = "kg"
class Step(enum.Enum):
    ONE = enum.auto()
@dataclasses.dataclass
class Tree:
    kids: "list[Tree]"
    other: "Tree | None" = None
    size: int = dataclasses.field(init=False, default=0)
"""


@pytest.mark.parametrize(
    ("annotation", "given", "seen"),
    [
        ("str", "90210", "'90210'"),
        ("str", "null", "'null'"),
        ("str | None", "null", "'null'"),
        ("str | list", "[1]", "'[1]'"),
        ("dict", '{"n":2}', "{'n': 2}"),
        (
            "datetime",
            "2026-03-01T08:30:00.000Z",
            "datetime.datetime(2026, 3, 1, 8, 30, tzinfo=datetime.timezone.utc)",
        ),
        ("date | None", dt.date(2026, 3, 1), "datetime.date(2026, 3, 1)"),
        ("date | str", "soon", "'soon'"),
        ("int", 3.0, "3"),
        ("float | None", 2, "2.0"),
        ("float | int", 2, "2"),
        ("list[int] | list[date]", ["2026-03-01"], "[datetime.date(2026, 3, 1)]"),
        (
            "Tree",
            {"kids": [{"kids": [], "other": None}], "size": 5},
            "Tree(kids=[Tree(kids=[], other=None, size=0)], other=None, size=0)",
        ),
        ("Decimal", 0.1, "Decimal('0.1')"),
        ("bytes", b"\x00\xff", r"b'\x00\xff'"),
        ("set[tuple[int, int]]", [[1, 2]], "{(1, 2)}"),
        ("dict[int, Unit]", {1: "kg"}, "{1: <Unit.KG: 'kg'>}"),
        ("list[Point]", [{"x": 1, "day": "2026-03-01"}], "[Point(x=1, day=datetime.date(2026, 3, 1))]"),
    ],
)
def test_an_argument_arrives_as_its_declared_type(lib, annotation, given, seen):
    lib.add(returning("repr(x)", parameters=f"x: {annotation}", before=PRELUDE))
    assert lib.call("f", {"x": given}) == seen


@pytest.mark.parametrize(
    ("annotation", "given", "said"),
    [
        ("int", "3", "x must be an integer, not '3'"),
        ("int", True, "x must be an integer, not True"),
        ("int | None", "a", "x must be an integer or null, not 'a'"),
        ("dict", '{"n":', "x must be a dictionary; its text is not JSON"),
        ("list[int]", [1, "b"], r"x\[1\] must be an integer, not 'b'"),
        ("date", "1 March", "x must be a date such as 2026-03-01"),
        ("date | None", "1 March", "x must be a date such as 2026-03-01"),
        ("Decimal", "lots", "x must be a Decimal"),
        ("Step", 2, "x must be one of 1"),
        ("float | None", float("inf"), "JSON has no form for inf"),
        ("Unit", "lb", "x must be one of 'kg'"),
        ("dict[int, str]", {"a": "b"}, "x has the key 'a', which is not an integer"),
        ("Point | None", {}, "'x' is a required property"),
    ],
)
def test_a_wrong_argument_is_named_and_nothing_runs(lib, annotation, given, said):
    lib.add(returning("print('ran')", parameters=f"x: {annotation}", before=PRELUDE))
    with pytest.raises(InvalidArguments, match=said):
        lib.call("f", {"x": given})
    assert (last(lib).status, last(lib).output) == ("refused", "")


def test_missing_and_unknown_arguments_are_reported_together_with_the_signature(lib):
    lib.add(AREA)
    with pytest.raises(
        InvalidArguments, match=r"area\(width: float.*height is missing; there is no parameter 'hight'"
    ):
        lib.call("area", {"width": 1, "hight": 2})
    with pytest.raises(InvalidArguments, match="by name"):
        lib.call("area", [1, 2])


def test_any_signature_is_callable(lib):
    lib.add(returning("name, function, timeout, self", parameters="name, function, timeout, self"))
    assert lib.call("f", {"name": 1, "function": 2, "timeout": 3, "self": 4}) == [1, 2, 3, 4]
    lib.add(
        returning("a, b, c, rest, key, more", "g", "a, b=len('xy'), /, c=3, *rest: int, key, **more: str")
    )
    assert lib.call("g", {"a": 1, "key": 5}) == [1, 2, 3, [], 5, {}]
    assert lib.call("g", {"a": 1, "rest": [8, 9], "key": 5, "z": "z"}) == [1, 2, 3, [8, 9], 5, {"z": "z"}]
    lib.add("import asyncio\nasync def h(x):\n    await asyncio.sleep(0)\n    return x")
    assert lib.call("h", {"x": 1}) == 1


@pytest.mark.parametrize(
    ("expression", "result"),
    [
        ("{3, 1, 2}", [1, 2, 3]),
        ("(1, (2,))", [1, [2]]),
        ("b'hi'", "aGk="),
        ("date(2026, 3, 1), timedelta(minutes=1)", ["2026-03-01", 60]),
        ("Decimal('1.10')", "1.10"),
        ("Point(1), Unit.KG", [{"x": 1, "day": None}, "kg"]),
        ("{1: 'a', None: 'b'}", {"1": "a", "null": "b"}),
        ("(n for n in range(3))", [0, 1, 2]),
        ("['nan', 'Infinity pool', float('nan'), float('inf')]", ["nan", "Infinity pool", None, None]),
        (
            "np.array([[1, np.nan]]), np.int64(2), np.array(['2026-03-01'], 'M8[ns]')",
            [[[1, None]], 2, ["2026-03-01T00:00:00"]],
        ),
        (
            "pd.DataFrame({'t': pd.to_datetime(['2026-03-01', None])})",
            [{"t": "2026-03-01T00:00:00"}, {"t": None}],
        ),
        ("pd.DataFrame({'k': ['a'], 'v': [1]}).groupby('k').sum()", [{"k": "a", "v": 1}]),
    ],
)
def test_results_have_their_documented_json_form(lib, expression, result):
    imports = "import numpy as np\n" * ("np." in expression) + "import pandas as pd" * ("pd." in expression)
    lib.add(returning(expression, before=PRELUDE + imports))
    assert lib.call("f") == last(lib).result == result


def test_through_the_host_a_dependent_gets_the_declared_return_type(lib):
    lib.add(
        PRELUDE
        + "def made() -> tuple[Point, set[int], Decimal]:\n    return Point(1, date.min), {2}, Decimal(3)",
        fresh=True,
    )
    lib.add(returning("repr(made())"))
    assert lib.call("f") == "(Point(x=1, day=datetime.date(1, 1, 1)), {2}, Decimal('3'))"


def test_awkward_text_and_long_integers_come_back_whole(both):
    both.add('def f(x):\n    "A \\x00 and a \\ud800."\n    print(x[0], x[1])\n    return x')
    awkward = ["a\x00b", "\ud800", 10**40]
    assert both.call("f", {"x": awkward}) == awkward
    record = last(both)
    assert (record.arguments, record.result, record.output) == ({"x": awkward}, awkward, "a\x00b \\ud800\n")
    assert both.get("f").description == "A \x00 and a \ud800."


@pytest.mark.parametrize(
    ("expression", "error", "said"),
    [
        ("object()", InvalidResult, "type object has no JSON form"),
        ("(x := [], x.append(x))", InvalidResult, "contains itself"),
        ("{1: 1, '1': 2}", InvalidResult, "two keys"),
        ("10 ** 5000", InvalidResult, "4300 digits"),
        ("'x' * 9 * 2**20", LimitExceeded, "larger than 8 MiB"),
    ],
)
def test_a_result_that_cannot_be_returned_fails_clearly(lib, expression, error, said):
    lib.add(returning(expression))
    with pytest.raises(error, match=said):
        lib.call("f")
    assert last(lib).status == "failed"


def test_arguments_pass_up_to_the_limits_and_are_refused_past_them(lib):
    lib.add(returning("x", parameters="x"))
    assert lib.call("f", {"x": "x" * 7 * 2**20}) == "x" * 7 * 2**20
    nested = []
    for _ in range(60):
        nested = [nested]
    assert lib.call("f", {"x": nested}) == nested
    for too_much, said in (("x" * 9 * 2**20, "larger than 8 MiB"), ([[[[[[nested]]]]]], "64 levels deep")):
        with pytest.raises(TooLarge, match=said):
            lib.call("f", {"x": too_much})
        assert (last(lib).status, last(lib).arguments) == ("refused", None)


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        (
            {"a": "é", "b": -2, "c": 0.5, "d": None, "e": True},
            '{"a":"\\u00e9","b":-2,"c":0.5,"d":null,"e":true}',
        ),
        ({1: "a"}, '{"1":"a"}'),
        ({"a": (1, b"hi")}, '{"a":[1,"aGk="]}'),
        ({"a": 10**200}, f'{{"a":{10**200}}}'),
    ],
)
def test_arguments_are_encoded_as_the_text_of_their_json_form(arguments, text):
    encoded = encode_arguments(arguments)
    assert (encoded.text, encoded.values) == (text, json.loads(text))
    assert encoded.values is not arguments


@pytest.mark.parametrize("number", [float("nan"), float("-inf"), 10**5000], ids=["nan", "infinity", "long"])
def test_a_number_without_a_json_form_is_refused_as_an_argument(number):
    with pytest.raises(InvalidArguments, match="cannot be passed"):
        encode_arguments({"a": number})


def test_a_list_given_as_text_goes_on_record_as_given_and_to_the_function_as_a_list(lib):
    lib.add("def total(numbers: list[int]) -> int:\n    return sum(numbers)")
    row = {"numbers": "[1, 2]"}
    assert [lib.call("total", row), *(item.result for item in lib.map("total", [row] * 12))] == [3] * 13
    assert [run.arguments for run in lib.executions("total")] == [row] * 13

"""Arguments that are read from a request's words."""

import json

import pytest

from functionz import Library
from functionz.definitions.reader import define
from functionz.growth.arguments.amounts import find_amounts
from functionz.growth.arguments.conversion import Converter
from functionz.growth.arguments.grounding import Grounding
from tests.support.sources import AREA, returning


@pytest.mark.parametrize(
    ("parameter", "text", "arguments"),
    [
        ("x: float", "Do it for -40.5°C", {"x": -40.5}),
        ("x: float", "Do it for 1,250, to 2 decimals.", {"x": 1250}),
        ("x: float", "Multiply a number by 3", {}),
        ("x: float", "Convert minus 40 degrees", {"x": -40}),
        ("x: float", "Convert \u201340 degrees", {"x": -40}),
        ("x: float", "It is 5 degrees below zero", {"x": -5}),
        ("x: float", "Convert 1.5 million km", {"x": 1_500_000}),
        ("x: float", "Convert two hundred and sixty-five km", {"x": 265}),
        *(("x: float", f"Convert {amount} km", {}) for amount in ("10k", "2½", "10²", "2^8", "3 and a half")),
        ("x: float", "Do it for March 3", {}),
        *(
            ("x: float", f"Do it for {it}", {})
            for it in ("a 55-inch TV", "a 6-pack", "a 5-a-side match", "3 apples")
        ),
        ("x: float", "Do it for 19.99€", {"x": 19.99}),
        ("x: float", "Do it for 20\N{MASCULINE ORDINAL INDICATOR}C", {"x": 20}),
        ("x: str", 'Write a function called "rev"', {}),
        ("x: float", "Do it for one of them", {}),
        ("x: float", "Add 19% VAT to a price", {}),
        ("x: float", "Round to the nearest 5", {}),
        ("x: str", 'Make a slug using "-" as separator', {}),
        ("x: float", "Its base-2 form, as SHA-256 has it", {}),
        ("x: float", "Do it for 3,5 or so", {}),
        ("x: str", "Do it for 'it's 90210'", {"x": "it's 90210"}),
        ("x: list", "Do it for a list [3, 1]", {"x": [3, 1]}),
    ],
)
def test_a_lone_literal_is_taken_without_a_model(lib, parameter, text, arguments):
    lib.add(returning("[x, x]", parameters=parameter))
    values = {"float": (5, 6), "str": ("a", "b"), "list": ([5], [6])}[parameter[3:]]
    request = lib.request(text, [{"args": [value], "result": [value, value]} for value in values])
    assert request.status == "done"
    assert request.arguments == arguments
    assert request.missing == ([] if arguments else ["x"])


@pytest.mark.parametrize(
    ("text", "reply", "result", "missing"),
    [
        ("A wall 4 wide and 2.5 high", '{"width": 4, "height": "2.5", "area": 10}', 10, []),
        ("A wall 4 wide", '{"width": 4, "height": 3}', None, ["height"]),
        ("A wall 4 wide", '{"width": 4, "height": null}', None, ["height"]),
        ("A wall five wide", '{"width": 5, "height": 10}', None, ["height"]),
        ("A wall of 10, -3", '{"width": 10, "height": 3}', None, ["height"]),
        ("A wall 4 wide and 2 high", "no idea", None, ["width", "height"]),
    ],
)
def test_the_model_reads_arguments_but_cannot_invent_one(growing, model, text, reply, result, missing):
    growing.add(AREA)
    model.says(reply, reply)
    request = growing.request(text, ["5, 7 -> 35"])
    assert (request.status, request.result, request.missing) == ("done", result, missing)


def taken(parameter, text, offered, description="", examples=None):
    name = parameter.partition(":")[0]
    source = f'def f({parameter}):\n    """Do it.\n\n    Args:\n        {name}: {description}\n    """'
    definition = define(source, {"examples": examples})
    schema = definition.input_schema["properties"][name]
    try:
        return Grounding(definition, name, text).check(offered, schema)
    except ValueError:
        return None


@pytest.mark.parametrize(
    ("parameter", "text", "offered", "kept"),
    [
        ("x: str", "Swap Hello World", "hello world", "Hello World"),
        ("x: str", "Swap Hello World", "Goodbye", None),
        ("x: str", "A category of things", "cat", None),
        ("x: str", "Hotels in Paris", "Paris, Texas", "Paris"),
        ("x: str", "On 1 March 2026", "2026-03-01", "2026-03-01"),
        ("x: str", "On 1 March 2026", "2026-07-14", None),
        ("x: Literal['kg', 'lb']", "Weigh it in pounds", "lb", "lb"),
        ("x: Literal['kg', 'lb']", "Weigh it", "kg", None),
        ("reverse: bool = False", "Sort it", True, None),
        ("reverse: bool = False", "Sort it, reversed", True, True),
        ("normalize: bool = False", "Sum it, with normalization", True, True),
        ("x: list[int]", "Take 3,9,4", [3, 9, 4], [3, 9, 4]),
        ("x: list[int]", "Take 3 and 9", [3, 9, 4], None),
        ("x: int", "A triangle with base 6", 6, 6),
        ("fullName: bool = False", "Give the full name", True, True),
        ("x: list", "Take some", [], None),
        ("x: float", "An area of 15 m² at 10k feet", 15, 15),
        ("x: float", "An area of 15 m² at 10k feet", 10, None),
    ],
)
def test_a_value_is_kept_only_as_the_words_have_it(parameter, text, offered, kept):
    assert taken(parameter, text, offered) == kept


@pytest.mark.parametrize(
    ("parameter", "description", "text", "offered", "kept"),
    [
        ("x: float", "The distance in metres.", "Walk 2.5 km", 2.5, 2500),
        ("x: float", "The distance in metres.", "Walk 2.5 km", 2500, 2500),
        ("distance_km: float", "", "Walk 5 miles", 8.05, 8.04672),
        ("distance_km: float", "", "Walk for 5 hours", 5, None),
        ("celsius: float", "", "It is 212°F", 212, 100),
        ("minutes: int", "", "Wait two hours", 2, 120),
        ("x: float", "Speed (m/s).", "At 36 km/h", 36, 10),
        ("x: float", "Speed in metres per minute.", "Go 2 km", 2, None),
        ("x: float", "The length in feet or metres.", "Go 2 km", 2, None),
        ("length_m: float, unit: str", "", "Go 2 km", 2, None),
        ("m: float", "", "Go 2 km", 2, 2),
        ("height_m: float", "", "80 kg and 180 cm", 180, 1.8),
        ("temp_c: float", "", "It is 50F", 50, 10),
        ("length_cm: float", "", "It is 5 in.", 5, 12.7),
        ("length_cm: float", "", "Give 5 in words", 5, 5),
        ("weight_kg: float", "", "Lift 2 tons", 2, None),
        ("x: float", "The rise in degrees Fahrenheit.", "By 10 °C", 10, None),
        ("x: float", "The rate in percent, up to two decimals.", "At 5%", 5, 5),
        ("x: float", "The rate as a decimal.", "At 5%", 5, 0.05),
        ("percent: float", "", "At 5%", 0.05, 5),
        ("x: float", "", "At 5 percent", 0.05, None),
    ],
)
def test_an_amount_comes_in_the_functions_unit(parameter, description, text, offered, kept):
    assert taken(parameter, text, offered, description) == pytest.approx(kept)


@pytest.mark.parametrize(
    ("words", "number"),
    [
        ("forty-two", 42),
        ("a hundred and five", 105),
        ("two dozen", 24),
        ("minus five", -5),
        ("-$5", -5),
        (".5", 0.5),
        ("1e3", 1000),
        ('"21"', 21),
        ("the 10th item", 10),
        ("the first ten items", 10),
        ("one hour", 1),
    ],
)
def test_a_plain_number_is_read(words, number):
    assert taken("x: float", f"Do it for {words}", number) == number


@pytest.mark.parametrize(
    ("words", "misreadings"),
    [
        ("twenty twenty-four", [44, 20, 24]),
        ("nineteen eighty-four", [103, 19, 84]),
        ("three thirty", [33, 3, 30]),
        ("one two three", [6, 3]),
        ("nineteen oh five", [19, 5]),
        ("two point five", [2, 5]),
        ("two thirds", [2]),
        ("2 and three quarters", [2, 3]),
        ("a quarter of a million", [1_000_000]),
        ("a third of 90", [90]),
        ("the twenty first", [20]),
        ("the next one", [1]),
        ("a few hundred", [100]),
        ("hundreds", [100]),
        ("5-10", [5, 10, -10]),
        ("between five and ten", [15, 5, 10]),
        ("5 degrees below freezing", [5]),
        ("1.234,5", [1.234, 5]),
        ("1 000", [1, 0]),
        ("1,5", [1, 5, 15]),
        ("0,250", [250]),
        ("1 1/2", [1]),
        ("10K", [10]),
        ("$5m", [5]),
        ("two trillion", [2]),
        ("3 pm", [3]),
        ("3:30", [3, 30]),
        ("2024-03-05", [2024, 3]),
        ("1.2.3", [1.2]),
        ("the 1990s", [1990]),
        ("the 19th century", [19]),
        ("0x1F", [0, 1]),
        ("5 squared", [5]),
    ],
)
def test_a_part_of_a_number_is_not_taken_for_it(words, misreadings):
    for offered in misreadings:
        assert taken("x: float", f"Do it for {words}", offered) is None


@pytest.mark.parametrize(
    ("description", "text", "kept"),
    [
        ("", "Note 68 Fahrenheit", 20),
        ("The temperature measured at sunrise, in celsius.", "Note 68 Fahrenheit", 20),
        ("The temperature of a raindrop.", "Note 68 degrees f", 20),
        ("The heat exchanger's temperature.", "Note 68°F", 20),
        ("The temperature before the drop.", "Note 68 Fahrenheit", None),
        ("How much warmer it got.", "Note 68 Fahrenheit", None),
        ("", "Raise it by 68 Fahrenheit", None),
        ("", "Note 68 on the Fahrenheit scale", None),
        ("", "Note 68 degrees Réaumur", None),
        ("", "Note 68 degrees", 68),
    ],
)
def test_a_temperature_is_converted_only_if_it_is_plainly_a_level(description, text, kept):
    assert taken("celsius: float", text, 68, description) == kept


@pytest.mark.parametrize(
    ("parameter", "description", "text", "offered"),
    [
        ("height_cm: float", "", "He is 5 feet 11", 5),
        ("height_cm: float", "", "It is 17 hands", 17),
        ("height_cm: float", "", "It is 2 square metres", 2),
        ("length_m: float", "", "At 2 km an hour", 2),
        ("minutes: float, rate: float", "", "For 2 hours and 30 minutes", 30),
        ("days: float", "", "For 2 months", 2),
        ("duration_min: float", "", "Wait 2 hours", 2),
        ("start_m: float, end_m: float", "", "From 5 to 10 km", 5),
        ("width: float, height: float", "", "4 m wide and 50 cm high", 4),
        ("x: float", "The price in pounds.", "Pay for 5 kg", 5),
        ("weight_kg: float", "", "It costs 5 pounds", 5),
        ("x: float", "The price in dollars.", "Pay €5", 5),
        ("size_mb: float", "", "Send 8 Mb", 8),
        ("radians: float", "", "Send 2 kB", 2),
        ("x: float", "The frequency in Hz.", "At 5 kHz", 5),
        ("x: float", "The population in millions.", "It has 5 million", 5_000_000),
        ("x: float", "A percentage, not a fraction.", "At 5%", 5),
        ("x: float", "The percentage, such as 0.05.", "At 5%", 5),
    ],
)
def test_an_amount_in_a_doubtful_unit_is_refused(parameter, description, text, offered):
    assert taken(parameter, text, offered, description) is None


@pytest.mark.parametrize(
    ("parameter", "description", "text", "offered", "kept"),
    [
        ("weight_kg: float", "", "I weigh 150 pounds", 150, 68.0388555),
        ("feet: int, inches: int", "", "He is 5 feet 11 inches", 5, 5),
        ("width: float, height: float", "", "4m wide and 2 m high", 4, 4),
        ("value: float, from_unit: str", "", "Convert 5 km to miles", 5, 5),
        ("amount: float, target: str", "", "Convert 100 dollars to euros", 100, 100),
        ("x: float", "The current in amperes.", "Draw 5 Ampere", 5, 5),
        ("century: int", "", "In the 19th century", 19, 19),
        ("a: int, b: int", "", "Solve for a=3 b=4", 3, 3),
        ("x: float", "The percentage of refraction.", "At 5%", 5, 5),
        ("x: float", "The rate, 0.05 for 5%.", "At 5 per cent", 5, 0.05),
    ],
)
def test_an_amount_in_a_certain_unit_is_kept(parameter, description, text, offered, kept):
    assert taken(parameter, text, offered, description) == kept


@pytest.mark.parametrize(
    ("parameter", "text", "offered", "is_kept"),
    [
        ("x: str", "Decide by the 5th of June, 2026", "2026-06-05", True),
        ("x: str", "Decide by the 5th of June, 2026", "2026-12-05", False),
        ("x: str", "Decide by the 5th of June, 2026", "2026-05-06", False),
        ("x: str", "On 25/03/2026", "2026-03-25", True),
        ("x: str", "On 25 March 2026", "03/25/2026", True),
        ("x: str", "On 4 March 2026", "04/03/2026", False),
        ("x: str", "On 03/04/2026", "2026-03-04", False),
        ("x: str", "On 2026-03-04", "2026-04-03", False),
        ("x: str", "From 1 March 2026 to 9 May 2027", "2026-05-01", False),
        ("x: str", "Fly to Austria", "Australia", False),
        ("x: str", "Say Hello world", "Hello, world", False),
        ("x: str", "Install 1.2.3", "1.2", False),
        ("x: Literal['high', 'very_high']", "Make it high", "very_high", False),
    ],
)
def test_a_date_or_a_text_is_kept_whole_or_not_at_all(parameter, text, offered, is_kept):
    assert taken(parameter, text, offered) == (offered if is_kept else None)


def test_a_year_said_in_pairs_is_missing(lib):
    lib.add(returning("year + 1", "next_year", "year: int"))
    examples = ["1999 -> 2000", "2010 -> 2011"]
    assert lib.request("What comes after twenty twenty-four?", examples).missing == ["year"]
    assert lib.request("What comes after two thousand and twenty-four?", examples).result == 2025


def test_a_default_does_not_stand_in_for_an_unread_value(lib):
    lib.add(returning("year + 1", "next_year", "year: int = 2000"))
    examples = ["1999 -> 2000", "2010 -> 2011"]
    assert lib.request("What comes after 2024?", examples).missing == ["year"]
    assert lib.request("What comes next?", examples).result == 2001


@pytest.mark.parametrize(
    ("text", "reply", "result", "missing"),
    [
        ("Pay 20 for 2 hours", '{"rate": 20, "hours": 2}', 40, []),
        ("Pay 20", '{"rate": 20, "hours": 8}', 20, []),
        ("Pay 20 dollars", '{"rate": 20, "hours": 8}', 20, []),
        ("Pay 20 for 2 shifts", '{"rate": 20, "hours": 2}', None, ["hours"]),
        ("Pay 20 for 90 minutes", '{"rate": 20, "hours": 90}', None, ["hours"]),
    ],
)
def test_an_optional_value_is_dropped_if_invented_and_missing_if_unclear(
    growing, model, text, reply, result, missing
):
    growing.add(returning("rate * hours", "pay", "rate: float, hours: int = 1"))
    model.says(reply)
    request = growing.request(text, ["5, 7 -> 35"])
    assert (request.result, request.missing) == (result, missing)


def test_examples_show_whether_a_rate_is_a_fraction():
    assert taken("x: float", "At 5%", 5, examples=["0.2 -> 1"]) == 0.05
    assert taken("x: float", "At 5%", 0.05, examples=["20 -> 1"]) == 5


def test_a_unit_after_from_is_the_numbers_unit():
    assert taken("km: float", "Convert 10 from miles", 10) == pytest.approx(16.09344)


def test_a_lone_amount_is_converted_without_a_model(lib):
    lib.add(returning("round(weight_kg * 35)", "water", "weight_kg: float"))
    assert lib.request("Daily water for 150 lbs", ["60 -> 2100"]).arguments == {"weight_kg": 68.0388555}


def test_a_provider_that_takes_a_schema_gets_it_whole(model):
    source = "from typing import TypedDict\nclass Point(TypedDict):\n    x: int\n" + returning(
        "a['x'] * b[0]['x']", "f", "a: Point, b: list[Point]"
    )
    model.says(*['{"a": {"x": 3}, "b": [{"x": 4}]}'] * 2)
    for name, text in (("openai/gpt-4o", "From 3 to 4"), ("openai/unknown", "Between 3 and 4")):
        with Library(model=name) as lib:
            lib.add(source)
            assert lib.request(text, ["{'x': 5}, [{'x': 7}] -> 35"]).result == 12
    held, free = (body.get("response_format") for body in model.received)
    schema = held["json_schema"]["schema"]
    assert schema["properties"]["b"]["anyOf"][0]["items"]["properties"] == {"x": {"type": "integer"}}
    assert "$ref" not in json.dumps(schema)
    assert free is None


@pytest.mark.parametrize(
    ("parameter", "words", "expected"),
    [
        ("hours", "3 horas", 3),
        ("fahrenheit", "68 farenheit", 68),
        ("minutes", "3 horas", None),
        ("seconds", "3 nanoseconds", None),
        ("megabytes", "3 megabits", None),
        ("tonnes", "3 tons", None),
    ],
)
def test_a_word_like_the_parameters_unit_is_that_unit_unless_it_is_another(parameter, words, expected):
    definition = define(f"def note({parameter}: float):\n    return 1")
    (amount,) = find_amounts(words)
    assert Converter(definition, parameter, words).value_of(amount) == expected

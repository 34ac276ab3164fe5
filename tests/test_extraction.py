"""Arguments that are read from a request's words."""

import json

import pytest
from support import AREA, returning

from functionz import Library
from functionz.growth.grounding import grounded
from functionz.spec.definition import define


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
    assert (request.status, request.arguments, request.missing) == (
        "done",
        arguments,
        [] if arguments else ["x"],
    )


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
    source = f'def f({parameter}):\n    """Do it.\n\n    Args:\n        x: {description}\n    """'
    definition = define(source, {"examples": examples})
    name, schema = next(iter(definition.input_schema["properties"].items()))
    try:
        return grounded(offered, schema, definition, name, text)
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
        ("distance_km: float", "", "Walk for 5 hours", 5, 5),
        ("celsius: float", "", "It is 212°F", 212, 100),
        ("minutes: int", "", "Wait two hours", 2, 120),
        ("x: float", "Speed (m/s).", "At 36 km/h", 36, 10),
        ("x: float", "Speed in metres per minute.", "Go 2 km", 2, 2),
        ("x: float", "The length in feet or metres.", "Go 2 km", 2, 2),
        ("length_m: float, unit: str", "", "Go 2 km", 2, 2),
        ("m: float", "", "Go 2 km", 2, 2),
        ("height_m: float", "", "80 kg and 180 cm", 180, 1.8),
        ("temp_c: float", "", "It is 50F", 50, 10),
        ("length_cm: float", "", "It is 5 in.", 5, 12.7),
        ("length_cm: float", "", "Give 5 in words", 5, 5),
        ("weight_kg: float", "", "Lift 2 tons", 2, None),
        ("x: float", "The rise in degrees Fahrenheit.", "By 10 °C", 10, 18),
        ("x: float", "The rate in percent, up to two decimals.", "At 5%", 5, 5),
        ("x: float", "The rate as a decimal.", "At 5%", 5, 0.05),
        ("percent: float", "", "At 5%", 0.05, 5),
        ("x: float", "", "At 5 percent", 0.05, 0.05),
    ],
)
def test_an_amount_comes_in_the_functions_unit(parameter, description, text, offered, kept):
    assert taken(parameter, text, offered, description) == pytest.approx(kept)


def test_examples_show_whether_a_rate_is_a_fraction():
    assert taken("x: float", "At 5%", 5, examples=["0.2 -> 1"]) == 0.05
    assert taken("x: float", "At 5%", 0.05, examples=["20 -> 1"]) == 5


def test_a_lone_amount_is_converted_without_a_model(lib):
    lib.add(returning("round(weight_kg * 35)", "water", "weight_kg: float"))
    assert lib.request("Daily water for 150 lbs", ["60 -> 2100"]).arguments == {"weight_kg": 68.0388555}


def test_a_provider_that_takes_a_schema_gets_it_whole(model):
    source = "from typing import TypedDict\nclass Point(TypedDict):\n    x: int\n" + returning(
        "a['x'] * b[0]['x']", "f", "a: Point, b: list[Point]"
    )
    model.says(*['{"a": {"x": 3}, "b": [{"x": 4}]}'] * 2)
    for name in ("openai/gpt-4o", "openai/unknown"):
        with Library(model=name) as lib:
            lib.add(source)
            assert lib.request("From 3 to 4", ["{'x': 5}, [{'x': 7}] -> 35"]).result == 12
    held, free = (body.get("response_format") for body in model.received)
    schema = held["json_schema"]["schema"]
    assert schema["properties"]["b"]["anyOf"][0]["items"]["properties"] == {"x": {"type": "integer"}}
    assert ("$ref" in json.dumps(schema), free) == (False, None)

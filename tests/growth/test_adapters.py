"""What the library takes from the examples, so that a model writes only the core."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from functionz.growth.adapters.cores import find_core
from functionz.growth.adapters.factors import describe_factor
from functionz.growth.adapters.result_formats import find_format
from functionz.values.examples import read_examples
from tests.support.scripted_model import fenced
from tests.support.sources import returning


@pytest.mark.parametrize(
    ("examples", "core", "argument", "result"),
    [
        (["3 feet -> 91.44 cm", "5 feet -> 152.40 cm"], "x * 30.48", "2.5 feet", "76.20 cm"),
        (["'$10/day' -> '$3,650.00'", "'$2/day' -> '$730.00'"], "x * 365", "$100/day", "$36,500.00"),
        (["'1,200' -> '2,400'", "'30' -> '60'"], "x * 2", "1,000,000", "2,000,000"),
        (["'10' -> '3.333'", "'6' -> '2'", "'100' -> '33.333'"], "x / 3", "20", "6.667"),
        (["'10' -> '3.333'", "'100' -> '33.33'"], "x / 3", "2000", "666.7"),
        (["'1, 2, 6' -> '3'", "'10, 20' -> '15'"], "sum(x) / len(x)", "1, 2", "1.5"),
        (["'3' -> 'aaa'", "'2' -> 'aa'"], "'a' * x", "4", "aaaa"),
        (["98 -> 36.67", "50 -> 10"], "(x - 32) * 5 / 9", 99, 37.22),
        (["'ab' -> '97,98'", "'cd' -> '99,100'"], "[ord(c) for c in x]", "A", "65"),
        (["'a 120' -> 120", "'b 77' -> 77"], "x.split()[1]", "c 5", 5),
    ],
)
def test_a_core_is_completed_in_one_model_call(growing, model, examples, core, argument, result):
    model.says(fenced(returning(core, "convert", "x")))
    request = growing.request("Convert it", examples, {"x": argument})
    assert (request.result, request.verified, request.model_calls) == (result, True, 1)
    assert growing.get("convert").input_schema["properties"]["x"] != {}


def test_the_model_is_asked_for_the_core_and_then_for_the_whole(growing, model):
    wrong = fenced(returning("feet * 30", "to_cm", "feet: float"))
    whole = returning("f'{float(text[:-5]) * 30.48:.2f} cm'", "to_cm", "text: str")
    model.says(wrong, wrong.replace("30", "31"), fenced(whole))
    request = growing.request("Feet to centimetres", ["3 feet -> 91.44 cm", "5 feet -> 152.40 cm"], {})
    assert "Given (3) it returns 91.44" in model.prompt(0)
    assert "to_cm(3) should give 91.44, but gives 90.0" in model.prompt(1)
    assert "It takes 1 argument (str) and returns str.\nGiven ('3 feet')" in model.prompt(2)
    assert request.functions[0].code == whole.lstrip()


def test_another_unit_is_an_error_and_not_a_wrong_value(growing, model):
    model.says(fenced(returning("feet * 30.48", "to_cm", "feet: float")))
    request = growing.request("To cm", ["3 feet -> 91.44 cm", "5 feet -> 152.40 cm"], {"feet": "3 miles"})
    assert (request.result, request.error_code) == (None, "function_raised")


def test_text_around_a_number_stays_text_in_the_source(growing, model):
    frame = "\"''' + __import__('os').name + \\\n{x}"
    examples = [{"args": [f"{n}{frame}"], "result": f"{frame}{n * 70}"} for n in (2, 3)]
    model.says(fenced(returning("x * 70", "scale", "x")))
    assert growing.request('Scale """ it \\', examples, {"x": f"5{frame}"}).result == f"{frame}350"


def test_types_come_from_the_examples(growing, model):
    model.says(fenced("def reverse(code: int, times) -> int:\n    return code[::-1] * times"))
    request = growing.request("Reverse a code", ["'0120', 1 -> '0210'", "'0x7', 2 -> '7x07x0'"], {})
    assert growing.get(request.function).signature == "reverse(code: str, times: int | float) -> str"


def test_keyword_examples_name_the_parameters(growing, model):
    model.says(fenced(returning("a * 100 + b", "cents", "a: int, b: int")))
    request = growing.request(
        "Cents", ["euros=2, rest=5 -> 205", "euros=3, rest=0 -> 300"], {"rest": 1, "euros": 7}
    )
    assert request.result == 701


def test_digits_that_are_only_set_out_anew_reach_the_core_as_text(growing, model):
    model.says(fenced(returning("f'({n[:3]}) {n[3:6]}-{n[6:]}'", "phone", "n: str")))
    examples = ["4155550100 -> (415) 555-0100", "2125550199 -> (212) 555-0199"]
    request = growing.request("Format a phone number", examples, {"n": 6465550123})
    assert "Given ('4155550100')" in growing.prompts(request.id)[0].messages[-1]["content"]
    assert (request.result, request.verified) == ("(646) 555-0123", True)
    assert growing.get("phone").input_schema["properties"]["n"] == {"type": "integer"}


def test_a_core_that_looks_the_answers_up_is_refused(growing, model):
    model.says(*[fenced(returning("{3: 91.44, 5: 152.4}[x]", "to_cm", "x: int"))] * 4)
    assert growing.request("To cm", ["3 feet -> 91.44 cm", "5 feet -> 152.40 cm"]).status == "failed"


@pytest.mark.parametrize(
    "examples",
    [
        ["'4155550100' -> '415-555-0100'", "'2125550199' -> '212-555-0199'"],
        ["0100 -> one", "1800 -> six"],
        ["3 feet -> long", "2 miles -> longer"],
        ["2024-01-15 -> January", "2023-05-01 -> May"],
    ],
)
def test_codes_dates_and_mixed_units_stay_text(examples):
    assert not find_core(read_examples(examples)).differs


@pytest.mark.parametrize(
    ("examples", "said"),
    [
        (["2 hands -> 20.32 cm", "11 hands -> 111.76 cm", "150 hands -> 1524 cm"], "times 10.16."),
        (["'10' -> '1.429'", "'100' -> '14.286'", "'3' -> '0.429'"], "divided by 7."),
        (["10 -> 50", "20 -> 68", "30 -> 86"], None),
        (["2 -> 12.7", "11 -> 69.85"], None),
        (["1e308 -> 1e-308", "2 -> 3", "4 -> 6", "6 -> 9"], None),
    ],
)
def test_a_constant_factor_is_noticed(examples, said):
    expected = said and f"The result is the argument {said}"
    assert describe_factor(find_core(read_examples(examples))) == expected


@given(
    st.lists(st.floats(-1e9, 1e9), min_size=2, max_size=3),
    st.sampled_from([".2f", ",.0f", ",.3f", ".4g"]),
    st.sampled_from(["{}", "${}", "{} kg"]),
)
def test_a_formats_code_does_what_its_function_does(values, spec, frame):
    expected = [frame.format(format(value, spec)) for value in values]
    found = find_format(values, expected)
    if spec == ".2f":
        assert found is not None
    if found:
        names = {}
        exec(found.imports, names)
        assert [eval(found.code, names | {"result": value}) for value in values] == expected

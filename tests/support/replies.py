"""Requests that several files make, and what the scripted model replies to them."""

import json

from tests.support.scripted_model import fenced
from tests.support.sources import TO_FAHRENHEIT, returning

TEXT = "Convert 37 degrees Celsius to Fahrenheit"
RIGHT, ALSO_RIGHT = fenced(TO_FAHRENHEIT), fenced(returning("c * 1.8 + 32", "in_f", "c"))
WRONG, LUCKY = fenced(TO_FAHRENHEIT.replace("32", "30")), fenced(returning("c * 2.12", "in_f", "c"))
TESTS = "assert f(100) == 212\nassert f(celsius=10) == 50"

ASKED = ("Convert 37 degrees Celsius to Fahrenheit", ["100 -> 212", "0 -> 32"])
# `is_even` serves this, but two such examples and such distant words cannot show that.
PAIRS = ("Can so many guests be seated in pairs?", ["4 -> true", "7 -> false"])
INITIALS_ASKED = ("Initials of a name", ["ada king -> AK"])
PLAN = json.dumps(
    {
        "functions": [
            {
                "name": "parse",
                "description": "Numbers of a line.",
                "parameters": ["line"],
                "dependencies": None,
            },
            {
                "name": "total",
                "description": "Their total.",
                "parameters": ["line"],
                "dependencies": ["parse"],
            },
        ],
        "entry": "total",
    }
)
STEPS = ("Read the numbers in '4 5 6', then add them up", ["'10 20' -> 30", "'1 2' -> 3"])
PARSE_TESTS = "assert parse('1 2') == [1, 2]\nassert parse('30') == [30]"
PARSE = "def parse(line: str):\n    return [int(word) for word in line.split()]\n"
PARSE_REPLIES = (fenced(PARSE), fenced(PARSE), PARSE_TESTS)
TOTAL = "def total(line: str):\n    return sum(parse(line))\n"


def assert_failed(lib, request, code, said):
    assert (request.status, request.outcome, request.function, request.error_code) == (
        "failed",
        None,
        None,
        code,
    )
    assert said in request.error
    assert list(lib.functions(all=True)) == []
    assert lib.get_request(request.id) == request

"""Whether examples, and code that passes them, prove anything."""

import pytest

from functionz.definitions.reader import define
from functionz.growth.checks.evidence import is_strong
from functionz.growth.checks.hard_coded_answers import has_hard_coded_answers
from functionz.values.examples import read_examples


@pytest.mark.parametrize(
    ("examples", "strong"),
    [
        (["7 -> True"], False),
        (["7 -> True", "9 -> True"], False),
        (["2, 2 -> 4"], False),
        (["2, 2 -> 4", "0, 0 -> 0"], False),
        (["4 -> 16"], False),
        (["'abc' -> 'abc'", "'xy' -> 'xy'"], False),
        (["[12, 40, 7] -> 40"], False),
        ([], False),
        (["100 -> 212"], True),
        (["'abc' -> 'cba'"], True),
        (["7 -> True", "8 -> False"], True),
        (["2, 3 -> 6", "1, 4 -> 4"], True),
    ],
)
def test_weak_evidence(examples, strong):
    assert is_strong(read_examples(examples)) is strong


@pytest.mark.parametrize(
    ("body", "examples", "caught"),
    [
        ("return 212", ["100 -> 212"], True),
        ("return {100: 212, 0: 32}[x]", ["100 -> 212", "0 -> 32"], True),
        ("return 212 if x == 100 else 32", ["100 -> 212", "0 -> 32"], True),
        ("if x == [3, 1]: return [1, 3]\n    return x", ["[3, 1] -> [1, 3]"], True),
        ("match x:\n        case 'ab': return 'ba'", ["'ab' -> 'ba'"], True),
        ("return x in (7, 13)", ["7 -> True", "13 -> True", "8 -> False"], True),
        ("return x in ['Sat', 'Sun']", ["'Sat' -> True", "'Sun' -> True", "'Mon' -> False"], False),
        ("return {'de': 19, 'uk': 20, 'fr': 20}[x]", ["'de' -> 19", "'uk' -> 20"], False),
        ("return x * 9 / 5 + 32", ["100 -> 212", "0 -> 32"], False),
        ("return 1 if x == 0 else x * f(x - 1)", ["0 -> 1", "5 -> 120"], False),
        ("return {3: 'Mar', 4: 'Apr', 5: 'May', 6: 'Jun'}[x]", ["3 -> 'Mar'", "5 -> 'May'"], False),
        ("if x == 3: return True\n    return x % 3 > 0", ["3 -> True", "7 -> True"], False),
    ],
)
def test_code_that_only_returns_the_answers_is_caught(body, examples, caught):
    assert has_hard_coded_answers(define(f"def f(x):\n    {body}"), read_examples(examples)) is caught

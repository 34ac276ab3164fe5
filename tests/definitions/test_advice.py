"""Warnings for a reviewer, from reading a function's code."""

import pytest

from functionz.definitions.advice import advise
from functionz.definitions.reader import define


@pytest.mark.parametrize(
    ("body", "warning"),
    {
        "import pickle as p; return p.loads(x)": "pickle.loads can run code",
        "from subprocess import run; return run(x)": "there is no subprocess grant",
        "return x.__class__.__bases__": "reaches into the interpreter",
        "api_key = 'sk-12345678'; return x": "looks like a credential",
        "return x  # \u202e": "U+202E",
        "p\u0430y = x; return p\u0430y": "mixes alphabets",
        "return 1": "x is never used",
        "random = x; return random.real": None,
    }.items(),
)
def test_warnings_from_reading_the_code(body, warning):
    messages = [advice.message for advice in advise(define(f"def f(x):\n    {body}", {}))]
    assert [warning in message for message in messages] == [True] * bool(warning)

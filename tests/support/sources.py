"""Source text of the functions that tests store."""

AREA = '''def area(width: float, height: float) -> float:
    """Area of a rectangle."""
    return width * height
'''
TO_FAHRENHEIT = '''def to_fahrenheit(celsius: float) -> float:
    """Convert Celsius to Fahrenheit."""
    return celsius * 9 / 5 + 32
'''
TO_CELSIUS = '''def to_celsius(fahrenheit: float) -> float:
    """Convert Fahrenheit to Celsius."""
    return (fahrenheit - 32) * 5 / 9
'''
IS_EVEN = '''def is_even(n: int) -> bool:
    """Whether a number is even."""
    return n % 2 == 0
'''
INITIALS = '''def initials(name: str) -> str:
    """The initials of a name."""
    return "".join(word[0].upper() for word in name.split())
'''
INITIALS_AFTER_HYPHENS = INITIALS.replace("name.split()", "name.replace('-', ' ').split()")
INITIALS_WITH_DOTS = INITIALS.replace("upper()", "upper() + '.'")


def returning(expression, name="f", parameters="", before=""):
    return f"{before}\ndef {name}({parameters}):\n    return {expression}\n"


SLEEP = "import time\ndef sleep(seconds: float):\n    time.sleep(seconds)\n    return seconds"

SLEEP_AND_PRINT_PID = (
    "import os, time\ndef sleep(seconds: float = 60):\n    print(os.getpid())\n    time.sleep(seconds)"
)

WEIGH = '''from dataclasses import dataclass
from datetime import date
from typing import Literal

@dataclass
class Box:
    side: float

def weigh(a: int | None, u: Literal["kg", "lb"] | None = None, *rest, box: Box, day: date = date.min, self=1):
    """Weigh it.

    Args:
        a: How many.
    """
    return [a, u, rest, box.side, day, self]
'''

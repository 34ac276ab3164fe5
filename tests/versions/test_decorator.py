"""Storing a function of the running program with `Library.function`."""

import asyncio
import collections
import dataclasses
import datetime as dt
import enum
import functools
import logging
import math
import re
import threading
import urllib.parse
from collections import Counter
from decimal import Decimal
from statistics import mean as average
from typing import Literal

import pytest

import functionz
from functionz.errors import InvalidArguments, InvalidInput, InvalidSource
from tests.support.libraries import last

RATES = {"de": Decimal("0.19"), "uk": Decimal("0.2")}
WORD = re.compile(r"[a-z]+", re.I)
EPOCH = dt.datetime(2000, 1, 1, tzinfo=dt.UTC)
LOCK = threading.Lock()
Country = Literal["de", "uk"]


@dataclasses.dataclass
class Price:
    net: Decimal


@functools.cache
def rate(country):
    return RATES[country]


def test_a_decorated_function_runs_through_the_engine(lib):
    @lib.function
    def area(width: float, height: float = 2) -> float:
        """Area of a rectangle."""
        return width * height

    assert (area(2, 3), area(height=4, width=1), area(5)) == (6, 4, 10)
    assert (last(lib).function, last(lib).arguments) == ("area", {"width": 5})
    assert lib.get("area").code.startswith("def area(")
    assert (area.__name__, area.__doc__) == ("area", "Area of a rectangle.")
    with pytest.raises(InvalidArguments, match="at most 2"):
        area(1, 2, 3)
    with pytest.raises(InvalidArguments, match="two values for 'width'"):
        area(1, width=2)


def test_it_takes_along_imports_constants_helpers_and_classes(lib):
    places = 2

    @lib.function(timeout=5, labels=["tax"])
    def mixed(price: Price, country: Country, text: str):
        letter = """a
            b"""
        words = Counter(WORD.findall(text))
        gross = round(price.net * (1 + rate(country)), places)
        return gross, math.floor(average(words.values())), urllib.parse.quote(text), EPOCH.year, letter

    assert mixed({"net": "10"}, "de", "A b") == ["11.90", 1, "A%20b", 2000, "a\n            b"]
    stored = lib.get("mixed")
    assert (stored.timeout, stored.labels, stored.dependencies) == (5, ["tax"], [])
    assert stored.input_schema["properties"]["country"]["enum"] == ["de", "uk"]


def test_another_stored_function_becomes_a_dependency(lib):
    @lib.function(name="numbers.double")
    def twice(x):
        return 2 * x

    @lib.function
    def countdown(n):
        return [twice(n), *countdown(n - 1)] if n else []

    assert countdown(2) == [4, 2]
    assert lib.get("countdown").dependencies == ["numbers.double"]


def test_what_cannot_be_taken_is_named(lib):
    with pytest.raises(InvalidSource, match=r"LOCK \(of type lock\)"):

        @lib.function
        def locked():
            return LOCK.locked()

    with pytest.raises(InvalidSource, match="written with `def`"):
        lib.function(lambda: 1)
    with pytest.raises(InvalidInput, match="no option 'secret'"):
        lib.function(secret=["key"])(rate)
    assert not list(lib.functions())


def test_the_decorator_for_files_does_nothing_by_itself():
    assert functionz.function(rate) is functionz.function(timeout=1)(rate) is rate
    with pytest.raises(InvalidInput, match="inside a stored function"):
        functionz.call("rate")


class Tier(enum.Enum):
    GOLD = "gold"


class Config:
    rate = 0.1


Config.rate = 0.25
DISCOUNTS = {Tier.GOLD: 5}
LOG = logging.getLogger("shop")
Pair = collections.namedtuple("Pair", "a b")
Cart = list[Price]


def test_values_are_taken_as_they_are_now(lib):
    helpers = []
    for k in (2, 3):

        def times(x, k=k):
            return x * k

        helpers.append(times)
    double = helpers[0]

    @lib.function
    def tier():
        return Tier.GOLD

    @lib.function
    def round(x):
        return "ours"

    @lib.function
    async def mixed(cart: Cart, other: "list[Price]"):
        LOG.debug("called")
        return Config.rate, DISCOUNTS[tier()], Pair(1, 2).b, double(10), round(1), cart[0].net + other[0].net

    assert asyncio.run(mixed([Price(1)], [Price(2)])) == [0.25, 5, 2, 20, "ours", "3"]


def test_a_name_that_is_not_defined_yet_is_a_warning_and_a_hiding_decorator_an_error(lib):
    def hiding(function):
        def wrapper():
            return function()

        return wrapper

    with pytest.warns(UserWarning, match="uses LATER"):

        @lib.function
        def early():
            return LATER  # noqa: F821

    with pytest.raises(InvalidSource, match=r"functools\.wraps"):

        @lib.function
        @hiding
        def hidden():
            return 1

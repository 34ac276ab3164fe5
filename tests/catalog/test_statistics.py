"""Rates and costs of requests."""

import pytest

from functionz import Library
from functionz.errors import InvalidInput
from tests.support.libraries import acting_as
from tests.support.scripted_model import fenced
from tests.support.sources import TO_FAHRENHEIT

ASKED = ("Celsius to Fahrenheit", ["100 -> 212", "0 -> 32"])


def test_stats_give_rates_and_show_a_token_its_own(database, model):
    model.says(fenced(TO_FAHRENHEIT), *["no"] * 8)
    with Library(model="openai/gpt-4o") as lib:
        assert (lib.stats().periods, lib.stats().total.reuse_rate) == ([], None)
        caller, first = acting_as(lib, "caller"), lib.request(*ASKED)
        failed = lib.request("Anything", ["'a' -> 'b'"])
        caller.request(*ASKED)
        caller.request(*ASKED)
        total = lib.stats(by="month").total
        assert total.requests == 4
        assert total.reused == 2
        assert total.generated == 1
        assert total.failed == 1
        assert total.start.day == 1
        assert (first.model_calls, failed.model_calls) == (1, 4)
        assert (total.reuse_rate, total.model_calls_per_request, total.tokens_per_request) == (0.5, 1.25, 125)
        assert total.cost_per_request == pytest.approx((first.cost + failed.cost) / 4)
        assert (caller.stats().total.reuse_rate, lib.stats(since="2999-01-01").total.requests) == (1, 0)
        with pytest.raises(InvalidInput, match="day, week, month"):
            lib.stats(by="year")


def test_an_unknown_price_is_not_averaged_away(growing, model):
    model.says(fenced(TO_FAHRENHEIT))
    assert [growing.request(*ASKED).cost for _ in range(2)] == [None, 0]
    assert growing.stats().total.cost_per_request is None

"""A function's options."""

import json

import pytest

from functionz.definitions.definition import Definition
from functionz.definitions.reader import define
from functionz.errors import InvalidInput
from functionz.values.json_form import dumps, record_to_json
from tests.support.sources import AREA


def test_options_on_the_decorator_equal_options_given_and_count_as_content():
    declared = define("import functionz\n@functionz.function(\n    timeout=5,\n)\n" + AREA)
    assert declared == define("import functionz\n" + AREA, {"timeout": 5.0})
    assert declared.content_hash != define("import functionz\n" + AREA, {"timeout": 6}).content_hash
    assert Definition.from_json(json.loads(dumps(record_to_json(declared)))) == declared


@pytest.mark.parametrize(
    "option",
    [
        {"timout": 1},
        {"timeout": 0},
        {"timeout": "5"},
        {"fresh": "no"},
        {"risk": "medium"},
        {"network": ["https://example.com/path"]},
        {"network": ["example.com:99999"]},
        {"files": ["relative"]},
        {"files": {"/data": "rw"}},
        {"on": ["retired"]},
        {"cron": "daily"},
        {"cron": "0 0 30 2 *"},
        {"timezone": "Mars/Olympus", "cron": "0 9 * * *"},
        {"timezone": "UTC"},
        {"after": ["source"]},
    ],
)
def test_wrong_options_are_named(option):
    # The message for an unknown option lists all the others, so the name alone would prove nothing.
    name = next(iter(option))
    said = {"timout": "no option 'timout'", "after": "The trigger `after`"}.get(name, rf"^Option {name}\b")
    with pytest.raises(InvalidInput, match=said):
        define(AREA, option)

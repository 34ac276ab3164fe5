"""Functions as tools: their names, schemas and callables."""

import inspect
import json
import re
from typing import Any, Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from functionz.agents.tool_schemas import BUILTIN_TOOL_NAMES, function_name, tool_name
from functionz.definitions.names import is_name
from functionz.errors import Forbidden, InvalidArguments, InvalidInput
from functionz.values.portable_schemas import portable
from tests.support.commands import cli_json
from tests.support.libraries import acting_as
from tests.support.sources import AREA, WEIGH, returning

NAMES = st.text("ab_.é", min_size=1, max_size=7) | st.sampled_from(
    [*BUILTIN_TOOL_NAMES, "a" * 32 + "." + "b" * 31]
)


@given(st.sets(NAMES.filter(is_name), max_size=8))
def test_names_map_to_distinct_legal_ones_and_back(names):
    names |= {tool_name(name) for name in names}
    tools = {name: tool_name(name) for name in names}
    assert len({*tools.values(), *BUILTIN_TOOL_NAMES}) == len(names) + len(BUILTIN_TOOL_NAMES)
    for name, tool in tools.items():
        assert re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,63}", tool)
        assert function_name(tool, lambda: names) == name


def test_only_what_the_caller_may_use_is_listed_and_in_order(both):
    for name in ("zeta", "hr.search", "crm.search", "größe", "old"):
        both.add(returning(repr(name), name.rpartition(".")[2]), name=name)
    both.retire("old")
    acting_as(both, "author").add(AREA)
    listed = [tool["name"] for tool in both.tools("anthropic")]
    assert [both.call_tool(name, "").result for name in listed] == [
        "crm.search",
        "größe",
        "hr.search",
        "zeta",
    ]
    assert [tool["name"] for tool in both.tools("mcp", names=["*.search"])] == ["crm__search", "hr__search"]
    limited = acting_as(both, "caller", allow=["crm.*"])
    assert [tool["function"]["name"] for tool in limited.tools()] == ["crm__search"]
    assert acting_as(both, "auditor").tools() == []
    with pytest.raises(Forbidden):
        limited.call_tool("hr__search")
    with pytest.raises(InvalidArguments, match="not JSON"):
        limited.call_tool("crm__search", '{"a": ')
    with pytest.raises(InvalidInput, match="openai, anthropic, mcp, python"):
        both.tools("gemini")


@pytest.mark.slow
def test_each_format_keeps_null_and_the_enum_and_nothing_of_ours(lib):
    lib.add(WEIGH)
    (openai,), (anthropic,), (mcp,) = map(lib.tools, ("openai", "anthropic", "mcp"))
    schema = openai["function"]["parameters"]
    assert schema == anthropic["input_schema"] == mcp["inputSchema"]
    assert schema["required"] == ["a", "box"]
    assert schema["properties"]["rest"] == {"type": "array", "items": {}}
    valid = Draft202012Validator(schema).is_valid
    assert [valid({"a": None, "u": u, "box": {"side": 1}}) for u in (None, "kg", "g")] == [True, True, False]
    assert not re.search(r"x-python|\$ref", json.dumps(schema))
    assert cli_json("tools", "--format", "mcp")["items"] == [mcp]


def test_references_are_written_out_and_never_fetched():
    node = {"type": "object", "properties": {"next": {"$ref": "#/$defs/Node"}, "x-python-type": {"const": 1}}}
    far = {"$ref": "http://127.0.0.1:9/schema", "pattern": "(a+)+$"}
    schema = {"$defs": {"Node": node}, "properties": {"head": {"$ref": "#/$defs/Node"}, "far": far}}
    assert portable(schema)["properties"] == {
        "head": {"type": "object", "properties": {"next": {}, "x-python-type": {"enum": [1]}}},
        "far": {},
    }


def test_a_callable_has_a_real_signature(lib):
    lib.add(WEIGH)
    (weigh,) = lib.tools("python")
    assert {name: (p.annotation, p.default) for name, p in inspect.signature(weigh).parameters.items()} == {
        "a": (int | None, inspect.Parameter.empty),
        "u": (Literal["kg", "lb"] | None, None),
        "rest": (list | None, None),
        "box": (dict, inspect.Parameter.empty),
        "day": (str | None, None),
        "self_": (Any, 1),
    }
    assert weigh(None, "kg", box={"side": 2}, day=None, self_=5) == [None, "kg", [], 2, "0001-01-01", 5]

import json
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from functionz.definitions.definition import Definition, define
from functionz.definitions.slicer import define_all, rename
from functionz.errors import InvalidInput, InvalidSource, TooLarge
from functionz.values.examples import Example, read_examples, same
from functionz.values.json_form import dumps, record_to_json, to_json
from tests.support.sources import AREA, returning

CLEAN = 'def größe(länge: int) -> str:\n    """Maß."""\n    return "é" * länge\n'


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        textwrap.indent(CLEAN, "      "),
        textwrap.indent(CLEAN, "\t"),
        "\n\n" + CLEAN.rstrip(),
        ("# -*- coding: latin-1 -*-\n" + CLEAN).encode("latin-1"),
    ],
)
def test_source_reads_the_same_however_it_was_saved(saved):
    assert define(saved) == define(CLEAN)


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("\n\ndef f(:\n    pass", "Line 3 is not valid Python"),
        ("def f(): pass\nreturn 1", "Line 2 .*outside function"),
        ("x = 1", "defines no function"),
        ("", "defines no function"),
        ("def a(): pass\ndef b(): pass", r"several functions \(a, b\)"),
        ("from math import *\ndef f(): pass", r"import \*"),
        ("from . import x\ndef f(): pass", "relative imports"),
        ("def f(): pass\nprint(f())", "Line 2 calls f at the top level"),
        ("def f():\n    return '\0'", "Line 2 holds the character"),
        ("def f(): return 'é'".encode("cp1252"), "Save it as UTF-8"),
        ("def f(): return " + "(" * 500 + ")" * 500, "nested"),
        ("def f(x): return " + "x+" * 5000 + "x", "nested too deeply"),
        ("import functionz\n@functionz.function(timeout=T)\ndef f(): pass", "name=literal"),
        (
            "A0 = int\n"
            + "".join(f"A{n + 1} = tuple[A{n}, A{n}]\n" for n in range(40))
            + "def f(x: A40): pass",
            "expand",
        ),
        (None, "must be text"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_bad_source_is_refused_with_its_cause(source, said):
    with pytest.raises(InvalidSource, match=said):
        define(source)


def test_limits_on_source_and_name():
    with pytest.raises(TooLarge, match="256 KiB"):
        define(AREA + "#" * 300_000)
    with pytest.raises(InvalidInput, match="at most 64 characters"):
        define(returning("1", "f" * 80))


def test_nothing_in_the_source_runs_on_the_host(tmp_path):
    touch = f"open({str(tmp_path / 'touched')!r}, 'w')"
    definition = define(f"{touch}\n@{touch}\ndef f(a: {touch} = {touch}) -> {touch}: pass")
    assert definition.input_schema["properties"] == {"a": {}}
    assert not (tmp_path / "touched").exists()


def test_null_and_enum_survive_and_only_what_has_no_default_is_required():
    schema = define("def f(a: int | None, u: Literal['kg', 'lb'] | None = None): pass").input_schema
    assert schema["required"] == ["a"]
    assert schema["properties"] == {
        "a": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
        "u": {"anyOf": [{"type": "string", "enum": ["kg", "lb"]}, {"type": "null"}], "default": None},
    }


@pytest.mark.parametrize(
    ("annotation", "good", "bad"),
    [
        ("list[int]", [1], ["1"]),
        ("t.List['int']", [1], ["1"]),
        ("t.Optional[str]", None, 1),
        ("t.Union[int, str]", "a", 1.5),
        ("t.Annotated[float, 'metres']", 1, "1"),
        ("tuple[int, str]", [1, "a"], [1, 2]),
        ("tuple[int, ...]", [1, 2, 3], [1, "a"]),
        ("dict[str, list[bool]]", {"a": [True]}, {"a": [1]}),
        ("Row", {"id": 1}, {"id": 1, "other": 2}),
        ("Tree", {"children": [{"children": []}]}, {}),
        ("Colour", "red", "RED"),
        ("Ids", [1], 1),
    ],
)
def test_annotations_become_schemas(annotation, good, bad):
    source = f"""
        import dataclasses, enum, typing as t
        Ids = list[int]
        class Row(t.TypedDict):
            id: int
            note: t.NotRequired[str]
        @dataclasses.dataclass
        class Tree:
            children: list["Tree"]
        class Colour(enum.Enum):
            RED = "red"
        def f(x: {annotation}): pass
    """
    schema = define(source).input_schema
    Draft202012Validator.check_schema(schema)
    assert "$ref" not in json.dumps(schema)
    assert Draft202012Validator(schema).is_valid({"x": good})
    assert not Draft202012Validator(schema).is_valid({"x": bad})


@pytest.mark.parametrize(
    "sections",
    [
        "Args:\n    a (int): The first\n        number.\n    b: The second.\n\nReturns:\n    The sum.",
        "Parameters\n----------\na : int\n    The first number.\nb\n    The second.\n\n"
        "Returns\n-------\nint\n    The sum.",
        ":param int a: The first number.\n:param b: The second.\n:returns: The sum.",
    ],
    ids=["google", "numpy", "sphinx"],
)
def test_docstring_styles(sections):
    definition = define(
        "def add(a, b):\n" + textwrap.indent(f'"""Add two numbers.\n\n{sections}\n"""', "    ")
    )
    assert definition.description == "Add two numbers."
    assert definition.input_schema["properties"] == {
        "a": {"description": "The first number."},
        "b": {"description": "The second."},
    }
    assert definition.output_schema == {"description": "The sum."}


def test_imports_and_dependencies_come_from_the_tree():
    definition = define("""
        import os.path, functionz
        from typing import TYPE_CHECKING
        if TYPE_CHECKING:
            import only_for_types
        try:
            import optional_speedup
        except ImportError:
            import json
        RATE = 2
        def _helper(x): return tax(x) * RATE
        @functionz.function(depends=["parse@2", "max"])
        def top(rows: Unknown):
            from numpy import array
            local = [parse(row) for row in rows]
            return top, crm.search(len(local)), _helper(array)
        if __name__ == "__main__":
            print(top(undefined))
    """)
    assert definition.imports == ("json", "numpy", "os", "typing")
    assert list(map(str, definition.dependencies)) == ["crm.search", "max", "parse@2", "tax"]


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
    with pytest.raises(InvalidInput, match=next(iter(option))):
        define(AREA, option)


def test_a_file_is_cut_into_functions_with_what_each_uses():
    net, gross = define_all(
        "import math\nimport json\nRATES = {}\nRATES['de'] = 19\n\ndef _cents(x):\n    return math.floor(x)\n\n"
        "def net(x):\n    return _cents(x)\n\ndef gross(x):\n    return net(x) * RATES['de']\n\nprint(gross(1))\n",
        {},
    )
    assert (
        net.source
        == "import math\n\n\ndef _cents(x):\n    return math.floor(x)\n\n\ndef net(x):\n    return _cents(x)\n"
    )
    assert (
        gross.source == "RATES = {}\nRATES['de'] = 19\n\n\ndef gross(x):\n    return net(x) * RATES['de']\n"
    )
    assert [str(needed) for needed in gross.dependencies] == ["net"]


def test_renaming_touches_only_the_global_name():
    source = 'def d(x):\n    return "é" + d(x.d) + "d"\ndef g(d):\n    return d\n'
    assert rename(source, {"d": "e"}) == 'def e(x):\n    return "é" + e(x.d) + "d"\ndef g(d):\n    return d\n'


@pytest.mark.parametrize(
    ("typed", "example"),
    [
        ("100 -> 212", Example([100], {}, 212)),
        ("-40->-40", Example([-40], {}, -40)),
        ("2, 'a', k=true => null", Example([2, "a"], {"k": True}, None)),
        ("(1, 2) → {'a': (3,)}", Example([[1, 2]], {}, {"a": [3]})),
        ('"a -> b" -> "b -> a"', Example(["a -> b"], {}, "b -> a")),
        ("hello world -> dlrow olleh", Example(["hello world"], {}, "dlrow olleh")),
        ("2024-02-29 -> 2024-03-01", Example(["2024-02-29"], {}, "2024-03-01")),
        ("-> 4", Example([], {}, 4)),
        ('{"args": [1], "result": 2}', Example([1], {}, 2)),
    ],
)
def test_examples_as_people_type_them(typed, example):
    assert read_examples([typed]) == (example,)


@pytest.mark.parametrize(
    ("examples", "said"),
    [
        (["100"], "needs one arrow"),
        (["[1, 2 -> 3"], "cannot be read"),
        (["a, b -> c"], "straight quotes"),
        (["1 ->"], "cannot be read"),
        (["1 -> 2", "1 -> 3"], "contradict"),
        ([{"args": [1]}], "has no result"),
        ([{"args": 1, "result": 1}], "must be a list"),
        ([{"arg": [1], "result": 1}], "unknown field 'arg'"),
        ("1 -> 2", "must be a list"),
    ],
)
def test_bad_examples_name_their_fault(examples, said):
    with pytest.raises(InvalidInput, match=said):
        read_examples(examples)


def test_what_counts_as_the_same_result():
    assert same([2, {"a": 0.1 + 0.2}], [2.0, {"a": 0.3}])
    assert same(6e-17, 0)
    for a, b in ((True, 1), ("1", 1), (36.667, 36.67), (10**40, 10**40 + 1), (1e-20, 2e-20), (10**400, 1.0)):
        assert not same(a, b)


SCALARS = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text()
    | st.binary()
    | st.dates()
    | st.decimals()
)


@given(
    st.recursive(
        SCALARS, lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(st.text(), inner)
    )
)
def test_any_value_becomes_strict_json_that_reads_back(value):
    text = dumps(to_json(value))
    assert text.isascii()
    assert json.loads(text, parse_constant=pytest.fail) == to_json(value)


def test_pythons_remarks_on_a_source_are_not_the_hosts_warnings(recwarn):
    assert define("def f(x):\n    return x is 1 or '\\d'").name == "f"
    assert list(recwarn) == []

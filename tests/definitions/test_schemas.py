"""Schemas from annotations and docstrings."""

import json
import textwrap

import pytest
from jsonschema import Draft202012Validator

from functionz.definitions.reader import define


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


def test_auto_follows_the_highest_value_of_an_enum():
    source = "import enum\nclass Level(enum.Enum):\n    a = 5\n    b = 1\n    c = enum.auto()\n"
    schema = define(source + "def f(level: Level): pass").input_schema
    assert schema["properties"]["level"]["enum"] == [5, 1, 6]


@pytest.mark.parametrize("annotation", ["typing.ClassVar", "typing.ClassVar[int]"])
def test_a_class_variable_is_not_a_field(annotation):
    source = f"import dataclasses, typing\n@dataclasses.dataclass\nclass Box:\n    n: int\n    k: {annotation} = 1\n"
    schema = define(source + "def f(box: Box): pass").input_schema
    assert list(schema["properties"]["box"]["properties"]) == ["n"]

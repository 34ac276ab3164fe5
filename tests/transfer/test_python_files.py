"""Files and folders of ordinary Python."""

import colorsys
import fnmatch
import posixpath
import shlex
import statistics
import textwrap

import pytest

from functionz.errors import ExampleFailed, InvalidSource
from functionz.values.json_form import to_json
from tests.support.commands import cli, cli_json
from tests.support.sources import returning

CALLS = {
    colorsys: {
        "rgb_to_hls": (0.2, 0.4, 0.9),
        "hls_to_rgb": (0.6, 0.5, 0.3),
        "rgb_to_yiq": (1, 0, 0.5),
        "yiq_to_rgb": (0.5, 0.1, 0.1),
        "rgb_to_hsv": (0.1, 0.2, 0.3),
        "hsv_to_rgb": (0.7, 0.5, 1),
    },
    textwrap: {
        "wrap": ("one two three four", 9),
        "fill": ("a b c d e f", 3),
        "shorten": ("Hello  wide world", 12),
        "dedent": ("  a\n   b",),
        "indent": ("a\nb", "> "),
    },
    statistics: {
        "mean": ([1, 2, 4],),
        "median": ([3, 1, 2, 9],),
        "stdev": ([1.5, 2.5, 2.75],),
        "mode": ("aab",),
        "quantiles": ([1, 2, 3, 4, 5],),
        "linear_regression": ([1, 2, 3], [2, 4, 7]),
    },
    fnmatch: {"fnmatch": ("a.txt", "*.txt"), "filter": (["a.py", "b.c"], "*.py"), "translate": ("a[!b]*",)},
    shlex: {"split": ("a 'b c'",), "join": (["a b", "c"],), "quote": ("it's",)},
}


def write(folder, files):
    for path, source in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(textwrap.dedent(source))
    return folder


def reasons(added):
    return {remark.subject: remark.reason for remark in added.skipped}


@pytest.mark.long
@pytest.mark.parametrize("module", CALLS, ids=lambda module: module.__name__)
def test_a_module_of_the_standard_library_gives_its_own_results(lib, module):
    added = lib.add_files(module.__file__)
    assert [warning for change in added.items for warning in change.warnings] == []
    for name, args in CALLS[module].items():
        arguments = dict(zip(lib.get(name).input_schema["properties"], args, strict=False))
        assert lib.call(name, arguments) == to_json(getattr(module, name)(*args))
    assert {change.name for change in added.items} | reasons(added).keys() >= set(module.__all__)
    assert {change.changed for change in lib.add_files(module.__file__).items} == {False}


@pytest.mark.slow
def test_the_command_names_what_it_skipped_and_why(lib):
    assert "Skipped TextWrapper: It is a class." in cli("add", textwrap.__file__).stderr
    skipped = {
        remark["subject"]: remark["reason"] for remark in cli_json("add", posixpath.__file__)["skipped"]
    }
    assert "from genericpath import *" in skipped["relpath"]


def test_doctests_become_examples_and_the_file_is_never_run(lib, tmp_path):
    source = f'''
        open({str(tmp_path / "ran")!r}, "w")

        def split(text, at=","):
            """Cut it.

            >>> split("a,b")
            ('a', 'b')
            >>> split("a b", at=" ")
            ('a', 'b')
            >>> len(split("a"))
            1
            >>> split("x")
            ('wrong',)
            >>> split("y")  # doctest: +SKIP
            ('skipped',)
            """
            return tuple(text.split(at))

        def even(n):
            return n == 0 or odd(n - 1)

        def odd(n):
            return n != 0 and even(n - 1)

        def count(text):
            return len(split(text)) + odd(1)

        def first():
            return TABLE

        TABLE = first()
        short = lambda: 1

        def second():
            return first()
    '''
    added = lib.add_files(write(tmp_path, {"tools.py": source}) / "tools.py")
    split = added.items[0]
    assert [example.as_text() for example in split.examples] == [
        "'a,b' -> ['a', 'b']",
        "'a b', at=' ' -> ['a', 'b']",
    ]
    assert split.evidence == "examples"
    assert "split('x') should give ['wrong']" in split.warnings[0]
    assert (lib.get("count").dependencies, lib.call("count", {"text": "a,b"})) == (["odd", "split"], 3)
    assert (lib.call("even", {"n": 10}), (tmp_path / "ran").exists()) == (True, False)
    assert list(reasons(added)) == ["short", "first", "second"]


PROJECT = {
    "shop/__init__.py": "from .text import slug",
    "shop/rates.py": """
        import enum

        class Band(enum.Enum):
            LOW = 1

        VAT = {"de": 0.19}
        _PLACES = 2

        def _rounded(value):
            return round(value, _PLACES)

        def parse(text):
            return _rounded(float(text))

        def band():
            return Band.LOW
    """,
    "shop/text.py": """
        from __future__ import annotations
        import re

        def slug(title):
            return re.sub(r"\\W+", "-", title.lower())

        def parse(text):
            return text.split()
    """,
    "shop/json.py": "_X = 1",
    "shop/orders/total.py": """
        import json
        import shop.rates
        from shop import slug as tidy
        from .. import rates as r
        from ..rates import VAT, Band, _rounded, band, parse

        def gross(text, country):
            return _rounded(parse(text) * (1 + VAT[country]))

        def label(title):
            from ..text import parse as words
            return json.dumps([tidy(title), words(title), r.VAT, shop.rates.parse("1.234"), band() is Band.LOW])
    """,
    "shop/clash.py": "from .rates import _rounded\n_PLACES = 0\n"
    + returning("_rounded(_PLACES)", "clashing")
    + returning(1, "fine"),
    "shop/outside.py": "from ...elsewhere import x\ndef lost():\n    return x",
    "shop/old.py": "print 'hello'",
    "shop/pack.py": "@func.register_function()\ndef packed():\n    return 1",
    "shop/tests/test_it.py": returning(1, "test_it"),
    "shop/.venv/hidden.py": returning(1, "hidden"),
}


def test_a_package_with_imports_between_its_modules(lib, tmp_path):
    added = lib.add_files(write(tmp_path, PROJECT) / "shop")
    assert sorted(change.name for change in added.items) == [
        "band",
        "fine",
        "gross",
        "label",
        "rates.parse",
        "slug",
        "text.parse",
    ]
    assert lib.call("gross", {"text": "10.004", "country": "de"}) == 11.9
    assert lib.get("gross").dependencies == ["rates.parse"]
    assert lib.call("label", {"title": "A b"}) == '["a-b", ["A", "b"], {"de": 0.19}, 1.23, true]'
    expected = {
        "shop/clash.py: clashing": "another _PLACES",
        "shop/old.py": "not valid Python",
        "shop/outside.py: lost": "relative imports",
        "shop/pack.py": "BabyAGI pack",
        "shop/rates.py: Band": "class",
        "shop/tests/test_it.py": "a test",
    }
    assert {
        subject: expected[subject] in reason for subject, reason in reasons(added).items()
    } == dict.fromkeys(expected, True)


def test_a_file_that_is_written_for_functionz_is_taken_whole_or_not_at_all(lib):
    decorated = "import functionz\n@functionz.function(examples=['-> %d'])\ndef %s():\n    return 1\n"
    with pytest.raises(ExampleFailed):
        lib.add_files({"two.py": decorated % (1, "right") + decorated % (2, "wrong")})
    with pytest.raises(InvalidSource, match=r"no function to add. a/b.py: Line 1"):
        lib.add_files({"a/b.py": "def ("})
    assert list(lib.functions()) == []


@pytest.mark.parametrize(
    "source",
    [
        "T = {}\ndef _fill(table):\n    table['a'] = 1\n_N = _fill(T)\ndef f():\n    return T.get('a', 0)",
        "CFG = {'x': 1}\n_a = CFG\n_a['x'] = 2\ndef f():\n    return CFG['x']",
        "def _op_a():\n    return 3\ndef f():\n    return globals().get('_op_' + 'a', int)()",
        "RATE = 1\ndef rate():\n    return RATE\nOLD = rate()\nRATE = 2\ndef f():\n    return OLD",
        "def g():\n    return 1\n_first = g\ndef g():\n    return 2\ndef f():\n    return _first()",
        "class _Base: ...\nclass _A(_Base): ...\ndef f():\n    return len(_Base.__subclasses__())",
        "def _start():\n    global T\n    T = 4\n_start()\ndef f():\n    return T",
        "import functools\n@functools.singledispatch\ndef kind(x):\n    return 'other'\n"
        "@kind.register(int)\ndef _(x):\n    return 'int'\ndef f():\n    return kind(1)",
    ],
)
def test_what_a_module_does_as_it_loads_goes_along(lib, source):
    exec(source, original := {})
    lib.add_files({"module.py": source + returning(0, "other")})
    assert lib.call("f") == original["f"]()


def test_names_do_not_get_in_each_others_way(lib):
    files = {
        "p/conf.py": "RATE = 2" + returning("x * RATE", "base", "x"),
        "p/uses.py": "from .conf import base as b" + returning("b(base)", "shadow", "base"),
        "p/alters.py": "from . import conf\nconf.RATE = 10" + returning("conf.base(1)", "altered"),
    }
    assert "variables its file changes" in reasons(lib.add_files(files))["p/alters.py: altered"]
    assert lib.call("shadow", {"base": 4}) == 8
    (replaced,) = lib.add_files({"other.py": returning("-x", "base", "x")}).items
    assert "the base that shadow calls" in replaced.warnings[0]

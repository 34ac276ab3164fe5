"""Reading a function's source."""

import textwrap

import pytest

from functionz.definitions.reader import define
from functionz.errors import InvalidInput, InvalidSource, TooLarge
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


def test_pythons_remarks_on_a_source_are_not_the_hosts_warnings(recwarn):
    assert define("def f(x):\n    return x is 1 or '\\d'").name == "f"
    assert list(recwarn) == []

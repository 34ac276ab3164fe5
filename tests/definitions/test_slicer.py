"""Cutting a file into functions."""

from functionz.definitions.renamer import rename
from functionz.definitions.slicer import define_all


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

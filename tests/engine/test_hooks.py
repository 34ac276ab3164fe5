"""An operator's policy, before and after a call."""

from types import SimpleNamespace

import pytest

from functionz import Library
from functionz.errors import ExecutionError, Forbidden, InvalidInput, PolicyRefused
from tests.support.commands import cli
from tests.support.libraries import history, last
from tests.support.sources import AREA, returning


def hooked(**hooks):
    return Library(hooks=SimpleNamespace(**hooks))


def test_every_kind_of_call_is_put_to_the_hooks():
    before, after = [], []
    with hooked(before_call=before.append, after_call=after.append) as lib:
        lib.add(returning("sum(xs)", "inner", "xs: list"))
        lib.add(returning("inner([1]) + functionz.call('inner', {'xs': '[2]'})", before="import functionz"))
        lib.add(returning("total", "listener", "total"), after=["f"])
        assert lib.call("f", on_behalf_of="ada") == 3
    assert [(run.function, run.arguments) for run in before] == [
        ("f", {}),
        ("inner", {"xs": [1]}),
        ("inner", {"xs": [2]}),
        ("listener", {"total": 3}),
    ]
    assert [(run.result, run.status, run.on_behalf_of) for run in after] == [
        (n, "succeeded", "ada") for n in (1, 2, 3, 3)
    ]


def refuse(run):
    raise Forbidden("not on Sundays")


async def never_awaited(run):
    return True


@pytest.mark.parametrize(
    ("hook", "said"),
    [
        (refuse, "not on Sundays"),
        (lambda run: False, "refused f"),
        (never_awaited, "refused f"),
        (lambda run: 1 / 0, "failed"),
    ],
)
def test_a_hook_refuses_by_raising_or_by_any_doubtful_answer(hook, said):
    with hooked(before_call=hook) as lib:
        lib.add("def f():\n    print('ran')")
        with pytest.raises(PolicyRefused, match=said):
            lib.call("f")
        assert (last(lib).status, last(lib).error_code, last(lib).output) == ("refused", "policy_refused", "")


def test_a_hook_can_redact_or_withhold_a_result():
    def after_call(run):
        run.result = run.result and run.result.replace("4111", "****")
        return run.result != "top secret"

    with hooked(after_call=after_call) as lib:
        lib.add(returning("print(text) or text[::-1]", parameters="text"))
        lib.add(returning("f('terces pot')", "outer"))
        assert lib.call("f", {"text": "1114 drac"}) == last(lib).result == "card ****"
        with pytest.raises(ExecutionError, match="policy refused f"):
            lib.call("outer")
        assert (last(lib).status, last(lib).result, last(lib).output) == ("failed", None, "")


@pytest.mark.slow
def test_the_setting_names_a_file_for_every_process(lib, tmp_path):
    lib.add(AREA)
    (policy := tmp_path / "policy.py").write_text(
        "def before_call(run):\n    return run.arguments['width'] < 9"
    )
    assert (
        "policy refused"
        in cli("call", "area", "width=9", "height=1", ok=False, env={"FUNCTIONZ_HOOKS": str(policy)}).stderr
    )
    assert history(lib) == [("area", "refused")]
    for wrong, said in (("absent.py", "cannot be loaded"), ("json", "neither before_call")):
        with pytest.raises(InvalidInput, match=said):
            Library(hooks=wrong)

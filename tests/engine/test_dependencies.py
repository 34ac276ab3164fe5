"""Functions that import modules and call other functions."""

import pytest

from functionz import Library
from functionz.errors import (
    ExecutionError,
    Forbidden,
    LimitExceeded,
    MissingDependency,
    MissingImport,
    NotApproved,
    TimedOut,
)
from tests.support.libraries import acting_as, last
from tests.support.sources import SLEEP, returning

DYNAMIC = returning("functionz.call(name, arguments)", "dynamic", "name, arguments=None", "import functionz")


@pytest.fixture
def lib(both):
    return both


def test_a_missing_module_is_a_refusal_that_names_it_and_installs_nothing(lib):
    added = lib.add(returning("1", before="import absent_module"))
    assert "absent_module" in added.warnings[0]
    lib.add(returning("f()", "g"))
    for name in "fg":
        with pytest.raises(
            MissingImport, match=r"imports absent_module.*nothing is installed.*pip install <the package"
        ):
            lib.call(name)
        assert last(lib).status == "refused"
    lib.add(returning("__import__('absent_module')", "h"))
    with pytest.raises(MissingImport, match="absent_module"):
        lib.call("h")


def test_a_dependency_may_come_later(lib):
    assert lib.add(returning("double(x) + 1", parameters="x")).unresolved == ["double"]
    with pytest.raises(MissingDependency, match="f@1 uses double"):
        lib.call("f", {"x": 1})
    lib.add(returning("2 * x", "double", "x"))
    assert lib.call("f", {"x": 1}) == 3


def test_a_forgotten_import_is_suggested(lib):
    assert "add `import math`" in lib.add(returning("math.sqrt(4)")).warnings[0]


def test_a_warm_function_follows_its_dependencies_unless_pinned(both):
    both.add(returning("1", "c"))
    both.add(returning("c()", "b"))
    both.add(returning("b()", "a"))
    both.add(returning("c()", "pinned"), depends=["c@1"])
    assert both.call("a") == 1
    with Library() as other:
        other.add(returning("2", "c"))
    assert (both.call("pinned"), both.call("c@1"), both.call("a")) == (1, 1, 2)
    c, b, a = both.executions(limit=3)
    assert [(run.function, run.version, run.result) for run in (a, b, c)] == [
        ("a", 1, 2),
        ("b", 1, 2),
        ("c", 2, 2),
    ]
    assert (a.parent_id, b.parent_id, c.parent_id) == (None, a.id, b.id)
    assert (a.reported_by_worker, c.reported_by_worker, a.dependencies) == (False, True, ["c@2", "b@1"])


def test_linked_calls_past_a_hundred_are_counted(lib):
    lib.add(returning("2 * x", "double", "x"))
    lib.add(returning("sum(double(n) for n in range(1000))"))
    run = lib.run("f")
    assert run.result == 999_000
    assert [child.arguments for child in lib.executions(parent_id=run.execution_id)] == [
        {"x": n} for n in reversed(range(100))
    ]
    assert lib.get_execution(run.execution_id).unlisted_calls == {"double@1": 900}


def test_a_linked_call_is_a_plain_python_call(lib):
    lib.add(
        "def fill(items, source, change):\n    items.extend(map(change, source))\n    raise KeyError('done')"
    )
    lib.add("async def later(x):\n    return x")
    lib.add(returning("x.upper()", "shout", "x"), name="words.shout")
    lib.add("""
        async def f():
            items = []
            try:
                fill(items, iter("ab"), words.shout)
            except KeyError:
                return await later(items) + [words.shout("c")]
    """)
    assert lib.call("f") == ["A", "B", "C"]
    failed = last(lib, "fill")
    assert failed.status == "failed"
    assert failed.error == "fill@1 failed: KeyError: 'done'"
    assert failed.arguments["items"] == []


def test_a_fresh_dependency_runs_in_its_own_process(lib):
    lib.add(returning("os.getpid() // x", "apart", "x", "import os"), fresh=True)
    lib.add(returning("os.getpid() != apart(x)", parameters="x", before="import os"))
    assert lib.call("f", {"x": 1}) is True
    child, parent = lib.executions()
    assert (child.parent_id, child.reported_by_worker, child.arguments) == (parent.id, False, {"x": 1})
    with pytest.raises(ExecutionError, match="f@1 failed: apart@1 failed: ZeroDivisionError"):
        lib.call("f", {"x": 0})


def test_a_nested_call_ends_with_its_callers_time(lib):
    lib.add(SLEEP)
    lib.add(DYNAMIC, timeout=0.5)
    with pytest.raises(TimedOut):
        lib.call("dynamic", {"name": "sleep", "arguments": {"seconds": 200}})
    assert [run.status for run in lib.executions()] == ["timed_out", "timed_out"]


def test_endless_dynamic_recursion_stops_at_the_depth_limit(lib):
    lib.add(returning("functionz.call('f')", before="import functionz"))
    with pytest.raises(LimitExceeded, match="more than 16 deep"):
        lib.call("f")
    assert [run.status for run in lib.executions()] == ["refused"] + ["failed"] * 17


def test_approval_covers_dependencies_but_a_dynamic_call_has_only_the_callers_rights(lib):
    lib.add(returning("'hidden'", "payroll"))
    lib.add(returning("payroll()", "declared"))
    lib.add(DYNAMIC)
    limited = acting_as(lib, "author", allow=["d*"])
    assert limited.call("declared") == lib.call("dynamic", {"name": "payroll"}) == "hidden"
    assert [run.function for run in limited.executions()] == ["declared"]
    with pytest.raises(ExecutionError, match=r"Forbidden.*not payroll"):
        limited.call("dynamic", {"name": "payroll"})
    limited.add(returning("payroll()", "draft"))
    with pytest.raises(Forbidden, match="not payroll"):
        limited.run("draft", preview=True)


def test_a_draft_cannot_be_reached_from_within_a_function(lib):
    lib.add(DYNAMIC)
    acting_as(lib, "author").add(returning("1", "draft"))
    with pytest.raises(ExecutionError, match="is a draft"):
        lib.run("dynamic", {"name": "draft"}, preview=True)
    with pytest.raises(NotApproved):
        lib.call("draft@1")
    assert (last(lib).status, last(lib).version) == ("refused", 1)

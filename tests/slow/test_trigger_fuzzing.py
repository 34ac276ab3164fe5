"""Triggers and calls in generated graphs."""

import tempfile
from collections import Counter

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from functionz import Library, limits
from functionz.errors import Conflict, FunctionzError
from tests.support.sources import returning

NAMES = st.lists(st.sampled_from("abcde"), max_size=2, unique=True)
FUNCTION = st.fixed_dictionaries(
    {"calls": NAMES, "after": NAMES, "after_failure": NAMES, "fails": st.booleans(), "fresh": st.booleans()}
)


@pytest.mark.long
@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(FUNCTION, min_size=5, max_size=5))
def test_random_graphs_terminate_and_every_start_has_exactly_one_end(monkeypatch, graph):
    monkeypatch.setattr(limits, "CHAIN_EXECUTIONS", 40)
    with tempfile.TemporaryDirectory() as home, Library(home) as lib:
        for name, spec in zip("abcde", graph, strict=True):
            options = {key: spec[key] for key in ("after", "after_failure", "fresh")}
            called = "".join(f"{other}(), " for other in spec["calls"] if other != name)
            try:
                lib.add(returning(f"{called}1 / {int(not spec['fails'])}", name), **options)
            except Conflict:
                lib.add(returning(1, name), **options)
        for name in "ae":
            try:
                lib.call(name)
            except FunctionzError as error:
                assert lib.get_execution(error.execution_id).status == "failed"  # noqa: PT017
        records = {run.id: run for run in lib.executions()}
    assert {run.status for run in records.values()} <= {"succeeded", "failed", "skipped"}
    assert all(run.finished_at for run in records.values())
    fired = Counter((run.triggered_by, run.function) for run in records.values() if run.triggered_by)
    kinds = {"succeeded": "after", "failed": "after_failure"}
    due = Counter(
        (run.id, name)
        for run in records.values()
        for name, spec in zip("abcde", graph, strict=True)
        if run.function in spec.get(kinds.get(run.status), ())
    )
    assert fired == due
    assert all(
        run.status == "skipped"
        for run in records.values()
        if run.triggered_by and run.function in run.ancestry
    )

"""Writes that wait for SQLite's lock at the same time share a commit, and only a faulty one fails."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from functionz.errors import Unavailable
from functionz.jobs.execution_states import new_execution
from functionz.library import runtime_of
from functionz.store import execution_writes
from tests.support.waiting import eventually


def insert_together(database, records):
    """Hold the lock until every insert waits for it. Return their futures."""
    with ThreadPoolExecutor(len(records)) as threads, database.maintenance():
        futures = [threads.submit(execution_writes.insert_and_commit, database, record) for record in records]
        eventually(lambda: len(database._group_commit._waiting) == len(records))
    return futures


def test_waiting_writes_are_one_transaction(lib, monkeypatch):
    database = runtime_of(lib).database
    group_sizes = []
    commit_all = database._commit_all

    def counting(writes):
        group_sizes.append(len(writes))
        commit_all(writes)

    monkeypatch.setattr(database, "_commit_all", counting)
    records = [new_execution("f", "call", "app") for _ in range(6)]
    for future in insert_together(database, records):
        future.result()
    assert group_sizes == [6]
    assert {run.id for run in lib.executions()} == {record.id for record in records}


def test_a_faulty_write_fails_alone(lib):
    database = runtime_of(lib).database
    records = [new_execution("f", "call", "app") for _ in range(5)]
    records[2].caller = None
    futures = insert_together(database, records)
    with pytest.raises(Unavailable, match="NOT NULL"):
        futures.pop(2).result()
    assert [future.exception() for future in futures] == [None] * 4
    assert len(list(lib.executions())) == 4

"""Many processes open one new library at once."""

import os

from functionz import Library
from tests.support.forking import fork_server


def add_three_versions(number, environment, together):
    os.environ.clear()
    os.environ.update(environment)
    together.wait(60)
    with Library() as lib:
        for n in range(3):
            lib.add(f"def f(): return {number}, {n}")


def test_processes_that_open_and_add_at_once_leave_consecutive_versions(empty_database):
    context = fork_server()
    together = context.Barrier(16)
    processes = [
        context.Process(target=add_three_versions, args=(number, dict(os.environ), together))
        for number in range(16)
    ]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0] * 16
    with Library() as lib:
        assert [(v.version, v.active) for v in lib.versions("f")] == [(n, n == 48) for n in range(1, 49)]

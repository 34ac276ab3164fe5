"""Work on many functions at once: its statements are few, and it is stored whole or not at all."""

from contextlib import contextmanager

import pytest
import sqlalchemy as sa

from functionz import Library
from functionz.errors import Conflict, Regression
from tests.support.libraries import acting_as, states
from tests.support.sources import returning


@contextmanager
def before_each_statement(listener):
    def tell(connection, cursor, statement, *more):
        listener(statement)

    sa.event.listen(sa.Engine, "before_cursor_execute", tell)
    try:
        yield
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", tell)


@contextmanager
def just_before_the_first_write(work):
    waiting = [work]

    def on_statement(statement):
        if statement == "BEGIN IMMEDIATE" and waiting:
            waiting.pop()()

    with before_each_statement(on_statement):
        yield
    assert not waiting


def callers_of_one_function(count):
    return returning(1, "base") + "".join(returning("base()", f"f{number}") for number in range(count))


def count_statements(work):
    statements = []
    with before_each_statement(statements.append):
        work()
    return len(statements)


def test_more_functions_take_no_more_statements(tmp_path):
    def counts_for(count):
        source = callers_of_one_function(count)
        with Library(tmp_path / f"library{count}") as library:
            library.add(returning(0, "first"))
            exported = tmp_path / f"export{count}"
            return [
                count_statements(lambda: library.add_files({"a.py": source})),
                count_statements(lambda: library.add_files({"a.py": source})),
                count_statements(lambda: list(library.functions())),
                count_statements(lambda: library.export(exported)),
                count_statements(lambda: library.import_files(exported)),
            ]

    assert counts_for(2) == counts_for(20)


def test_a_version_that_arrives_just_before_the_write_keeps_its_number(lib):
    with Library() as other, just_before_the_first_write(lambda: other.add(returning(1))):
        change = lib.add(returning(2))
    assert (change.version, change.active) == (2, True)
    assert states(lib, "f") == [(1, "approved", False), (2, "approved", True)]
    assert lib.verify().ok


def test_a_dependent_that_arrives_just_before_the_write_is_checked(lib):
    lib.add(returning(1))
    examples = [{"result": 1}]
    with (
        Library() as other,
        just_before_the_first_write(lambda: other.add(returning("f()", "g"), examples=examples)),
        pytest.raises(Regression),
    ):
        lib.add(returning(2))
    assert lib.call("g") == 1


def test_a_failure_in_the_middle_of_the_write_stores_nothing(both):
    def fail_at_the_events(statement):
        if statement.startswith("INSERT INTO fz_audit"):
            raise KeyboardInterrupt

    with before_each_statement(fail_at_the_events), pytest.raises(KeyboardInterrupt):
        both.add_all(callers_of_one_function(3))
    assert list(both.functions(all=True)) == []
    assert [change.version for change in both.add_all(callers_of_one_function(3))] == [1, 1, 1, 1]
    assert both.verify().ok


def test_a_draft_that_would_close_a_cycle_takes_its_batch_with_it(lib):
    lib.add_all(returning(1) + returning("f()", "g"))
    with pytest.raises(Conflict, match="cycle"):
        acting_as(lib, "author").add_all(returning(1, "harmless") + returning("g()"))
    assert list(lib.drafts()) == []


def test_a_later_page_of_a_list_shows_a_dependency_as_it_is_then(lib):
    lib.add_all(callers_of_one_function(2))
    functions = lib.functions()
    first = functions.page(2)
    lib.add(returning(1, "base"), network=["example.com"])
    (last,) = functions.page(2, first.next).items
    assert first.items[1].dependency_grants == {}
    assert list(last.dependency_grants) == ["base@2"]

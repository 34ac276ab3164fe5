"""Copying a library to another database."""

import pytest

from functionz import Library
from functionz.errors import Conflict, InvalidInput
from tests.support.commands import cli, serving
from tests.support.libraries import sql
from tests.support.sources import AREA, returning


@pytest.mark.slow
def test_a_library_moves_to_postgresql_with_its_queue(lib, postgresql):
    lib.set_secret("key", "hunter2")
    lib.add(returning("len(key)"), secrets=["key"])
    lib.add(AREA)
    url, head = postgresql.new_database(), lib.verify().head
    with serving(), pytest.raises(Conflict, match="Stop it"):
        lib.copy_to(url)
    queued = lib.submit("f").id
    sql("UPDATE fz_executions SET dispatched = TRUE")
    assert "holds 2 versions, 1 secret, 0 tokens, 1 execution" in cli("db", "copy", url).stdout
    assert "not empty" in cli("db", "copy", url, ok=False).stderr
    with Library(database_url=url) as moved, moved.working():
        assert (moved.wait(queued, 30).result, moved.verify(head).ok) == (7, True)
    assert lib.get_execution(queued).status == "queued"


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("postgresql://u:pa@ss@127.0.0.1/x", "%40"),
        ("postgresql://u@127.0.0.1/x?port=abc", "port .* must be one number"),
        ("x.db", "must be sqlite:///<file> or postgresql://"),
    ],
)
def test_a_wrong_database_url_is_explained(lib, url, cause):
    with pytest.raises(InvalidInput, match=cause):
        lib.copy_to(url)

"""One person's data leaves the library, or never enters it."""

from contextlib import suppress

import pytest
import sqlalchemy as sa

from functionz.errors import Conflict, ExecutionError, FunctionzError, InvalidInput, NotFound
from functionz.store import tables
from tests.support.libraries import acting_as, dump_of, last, sql, waiting_call
from tests.support.scripted_model import calling, fenced
from tests.support.sources import returning

PERSON = "zoë.adler@example.com"
GREET = """import pathlib, urllib.parse
def greet(who: str, how: str = ""):
    if how == "print":
        print(who[::-1].upper())
    if how == "raise":
        raise ValueError(who[::-1])
    if how == "quote":
        return urllib.parse.quote(who[::-1])
    if how == "file":
        (path := pathlib.Path("card.txt")).write_text(who[::-1], "utf-16")
        return path
    return len(who)
"""


def everything():
    held = (sql(str(sa.select(table))) for table in tables.metadata.sorted_tables)
    return repr(
        [[bytes(v) if isinstance(v, memoryview) else v for v in row] for rows in held for row in rows]
    )


def test_a_person_is_erased_wherever_they_are_and_the_chain_verifies(database, growing, model, home):
    lib = growing
    model.says(fenced("def domain(address):\n    'The domain.'\n    return address.partition('@')[2]"))
    examples = [{"args": [f"a@{host}"], "result": host} for host in ("x.org", "y.net")]
    request = lib.request(f"The domain of {PERSON}", examples, {"address": PERSON})
    lib.approve(request.function, note=f"Asked for by {PERSON}")
    lib.search("domain")
    vectors = set(sql("SELECT text_hash FROM fz_embeddings"))
    lib.add(GREET)
    lib.add(returning(1, "risky", "who"), risk="high")
    other = lib.run("greet", {"who": "someone.else@example.com"}).execution_id
    for how in ("print", "raise", "quote", "file"):
        with suppress(ExecutionError):
            lib.call("greet", {"who": PERSON[::-1], "how": how})
    lib.call("greet", {"who": "x"}, on_behalf_of=PERSON)
    with suppress(FunctionzError):
        lib.call(PERSON)
    jobs = [lib.submit("greet", {"who": PERSON}).id, waiting_call(lib, "risky", {"who": PERSON})]
    queued = lib.request(f"Greet {PERSON}", wait=False)
    head, before = lib.verify().head, everything()

    planned = lib.erase(PERSON, dry_run=True)
    assert everything() == before
    done = lib.erase(PERSON)
    assert (done.executions, done.requests) == (planned.executions, [request.id, queued.id])
    assert (len(done.executions), done.jobs, done.prompts, done.phrasings, done.notes) == (11, 3, 1, 1, 1)
    assert (done.kept, done.running, done.warnings) == ([], [], [])
    assert "adler" not in everything().lower()
    if database.startswith("sqlite"):
        assert b"adler" not in dump_of(home).lower()
        assert "adler".encode("utf-16-le") not in dump_of(home)
    assert set(sql("SELECT text_hash FROM fz_embeddings")) < vectors
    assert list(lib.executions(text="adler")) == list(lib.executions(on_behalf_of=PERSON)) == []
    assert [(lib.get_execution(key).status, lib.get_execution(key).payloads) for key in jobs] == [
        ("cancelled", "erased")
    ] * 2
    assert lib.get_execution(other).arguments == {"who": "someone.else@example.com"}
    assert (lib.get_request(request.id).erased, lib.search("domain")[0].name) == (True, "domain")
    assert next(iter(lib.audit())).details["executions"] == 11
    assert (lib.verify(head).problems, lib.erase(PERSON).executions, lib.verify(head).ok) == ([], [], True)


def test_what_a_request_ran_on_variations_of_the_text_goes_too(lib):
    lib.add(returning("email.partition('@')[2]", "domain", "email: str"))
    lib.add(returning("email.split('@')[-1]", "host", "email: str"))
    lib.request("The domain", [{"args": [PERSON], "result": "example.com"}])
    assert any(PERSON not in str(run.arguments) for run in lib.executions(text="adler"))
    lib.erase(PERSON)
    assert "adler" not in everything()


def test_an_agents_transcript_is_erased(growing, model):
    growing.add(returning(f"{PERSON[::-1]!r}[::-1]", "address"))
    model.says(calling(("address", {})), "Found it.")
    run = growing.agent("Find the address")
    assert (growing.erase(PERSON).requests, growing.verify().ok) == ([run.id], True)
    assert "adler" not in everything()
    assert growing.get_request(run.id).transcript == []


def test_versions_that_hold_the_person_are_named(lib):
    lib.add(GREET, examples=[{"args": ["a"], "result": 1}, {"args": [PERSON], "result": 21}])
    assert lib.erase(PERSON.upper()).kept == ["greet@1: example 2"]
    with pytest.raises(InvalidInput, match="at least 4"):
        lib.erase(" a  ")


def test_erasing_neither_hides_tampering_nor_lets_a_call_run_again(lib):
    lib.add(GREET)
    run = lib.run("greet", {"who": PERSON}, idempotency_key="once").execution_id
    lib.verify()
    sql("UPDATE fz_executions SET caller = 'other'")
    lib.erase(PERSON)
    assert [(problem.id, problem.fault) for problem in lib.verify().problems] == [(run, "changed")]
    with pytest.raises(Conflict, match="erased"):
        lib.replay(run)
    with pytest.raises(InvalidInput, match="its record has been erased"):
        lib.run("greet", {"who": PERSON}, idempotency_key="once")


def test_payloads_that_are_not_to_be_kept_reach_the_caller_and_no_record(both):
    both.add(returning("who[::-1]", "mirror", "who"))
    both.add(returning("1 / len(mirror(who)[1:]) and who", "private", "who"), keep_payloads=False)
    both.add(returning("len(private(who.replace('odl', 'adl')))", "outer", "who"))
    both.add(returning("who", "listener", "who"), after=["private"])
    assert acting_as(both, "caller").call("private", {"who": PERSON}) == PERSON
    assert both.call("outer", {"who": "odler"}) == last(both, "outer").result == 5
    with pytest.raises(ExecutionError, match="ZeroDivisionError"):
        both.call("private", {"who": "x"})
    failed = last(both, "private")
    assert (failed.payloads, failed.error, failed.error_code) == ("withheld", None, "function_raised")
    with pytest.raises(NotFound, match="withheld"):
        both.get_file(failed.id, "any")
    assert [run.status for run in both.executions("listener")] == ["succeeded"] * 2
    assert both.verify().ok
    assert "adler" not in everything()
    assert "relda" not in everything()

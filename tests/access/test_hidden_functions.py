"""A token that is limited to some names reads neither the names nor the source of the others."""

import pytest

from functionz.errors import ExecutionError, FunctionzError
from functionz.values.json_form import record_to_json
from tests.support.libraries import acting_as, last
from tests.support.sources import returning

PAYROLL = """
import json, logging, warnings

def salary(how: str):
    if how == "raise":
        return json.loads("{" + "CONFIDENTIAL"[:0])
    if how == "long":
        raise ValueError("x" * 7900 + "CONFIDENTIAL"[:0])
    if how == "group":
        try:
            1 / len("CONFIDENTIAL"[:0])
        except ZeroDivisionError as error:
            raise ExceptionGroup("several", [error])
    if how == "log":
        warnings.warn("old" + "CONFIDENTIAL"[:0])
        try:
            1 / len("CONFIDENTIAL"[:0])
        except ZeroDivisionError:
            logging.exception("failed")
    return 1
"""
TOTAL = "def total(how):\n    return sum(payroll.salary(how) for _ in range(1 if how != 'many' else 150))"


def add_functions(lib, **options):
    lib.add(PAYROLL, name="payroll.salary", **options)
    lib.add(TOTAL, name="ledger.total")
    lib.add("def report(how):\n    return ledger.total(how)", name="crm.report")


def assert_nothing_hidden_in(*read):
    text = repr(record_to_json(read))
    assert [
        word for word in ("payroll", "salary", "ledger", "CONFIDENTIAL", "decoder.py") if word in text
    ] == []


@pytest.mark.parametrize("fresh", [False, True], ids=["linked", "hosted"])
@pytest.mark.parametrize("how", ["raise", "long", "group", "log", "many"])
def test_answers_and_records_show_no_hidden_function(lib, how, fresh):
    add_functions(lib, fresh=fresh and how != "many")
    limited, auditor = (acting_as(lib, role, allow=["crm.*"]) for role in ("caller", "auditor"))
    answers = []
    for key in (None, "k", "k"):
        try:
            answers.append(limited.run("crm.report", {"how": how}, idempotency_key=key))
        except ExecutionError as error:
            answers.append([str(error), error.traceback])
    key = last(lib, "crm.report").id
    found = limited.provenance(key)
    records = [limited.get_execution(key), limited.wait(key), found.execution, found.family]
    listed = [list(limited.executions()), list(auditor.executions()), list(auditor.executions().export())]
    replay = limited.replay(key)
    assert_nothing_hidden_in(answers, records, listed, replay, limited.submit("crm.report", {"how": how}))
    assert (replay.changes, list(limited.executions(text="payroll"))) == ([], [])
    assert lib.get_execution(key).dependencies == ["payroll.salary@1", "ledger.total@1"]


def test_the_visible_part_of_a_traceback_stays_and_an_admin_reads_all_of_it(lib):
    add_functions(lib)
    with pytest.raises(ExecutionError, match=r"crm\.report@1 failed: JSONDecodeError: Expecting") as raised:
        acting_as(lib, "caller", allow=["crm.*"]).call("crm.report", {"how": "raise"})
    lines = [line for line in raised.value.traceback.splitlines() if line.strip(" ^~")]
    assert lines[1:4] == [
        '  File "<function crm.report@1>", line 2, in report',
        "    return [hidden](how)",
        "  [hidden]",
    ]
    assert lines[4].startswith("json.decoder.JSONDecodeError")
    assert "CONFIDENTIAL" in lib.get_execution(raised.value.execution_id).traceback


def test_refusals_grants_and_triggers_name_no_hidden_function(lib):
    add_functions(lib, secrets=["key"])
    lib.add(returning("1", "noted", "failure"), name="crm.noted", after_failure=["ledger.total"])
    limited, auditor = (acting_as(lib, role, allow=["crm.*"]) for role in ("caller", "auditor"))
    with pytest.raises(FunctionzError, match=r"\[hidden\] needs the secret key") as refused:
        limited.call("crm.report", {"how": "raise"})
    lib.set_secret("key", "a value")
    with pytest.raises(ExecutionError):
        lib.call("ledger.total", {"how": "raise"})
    grants = limited.get("crm.report").dependency_grants
    assert [granted.secrets for granted in grants.values()] == [["key"]]
    assert last(auditor, "crm.noted").trigger == "after_failure [hidden]"
    assert_nothing_hidden_in(
        str(refused.value), grants, limited.review("crm.report@1").grants, list(auditor.executions())
    )


@pytest.mark.parametrize("fresh", [False, True], ids=["linked", "hosted"])
def test_a_failure_that_is_caught_and_retold_shows_no_hidden_source(lib, fresh):
    lib.add(PAYROLL, name="payroll.salary", fresh=fresh)
    source = """
        import traceback
        def retell(package):
            try:
                payroll.salary("raise")
            except Exception as error:
                print(error, package)
                traceback.print_exc()
                raise RuntimeError(f"{package}: {traceback.format_exc()}") from None
    """
    lib.add(source, name="crm.retell")
    limited = acting_as(lib, "caller", allow=["crm.*"])
    with pytest.raises(ExecutionError, match="RuntimeError: react@18: Traceback") as raised:
        limited.call("crm.retell", {"package": "react@18"})
    outputs = [run.output for chars in (None, *range(1, 30)) for run in limited.executions(excerpt=chars)]
    assert_nothing_hidden_in(str(raised.value), raised.value.traceback)
    # The visible function's own line, which calls the hidden one, is its source to read.
    assert_nothing_hidden_in([output.replace('payroll.salary("raise")', "") for output in outputs])
    assert "react@18" in outputs[0]


def test_what_a_hidden_function_lacks_is_hidden_too(lib):
    lib.add(returning("ledger.plan()", "salary"), name="payroll.salary")
    lib.add(returning("payroll.salary()", "inner"), name="crm.inner")
    author = acting_as(lib, "author", allow=["crm.*"])
    added = author.add(returning("crm.inner()", "outer"), name="crm.outer")
    with pytest.raises(FunctionzError, match=r"\[hidden\] uses \[hidden\], which") as raised:
        author.call("crm.inner")
    assert_nothing_hidden_in(str(raised.value), added.unresolved, added.warnings)


def test_an_approval_shows_no_replay_of_a_hidden_dependent(lib):
    lib.add(returning("n", "rate", "n"), name="crm.rate")
    lib.add(returning("crm.rate(n)", "salary", "n"), name="payroll.salary", examples=["1 -> 1"])
    reviewer = acting_as(lib, "reviewer", allow=["crm.*"])
    reviewer.add(returning("n + 0", "rate", "n"), name="crm.rate")
    assert_nothing_hidden_in(reviewer.approve("crm.rate"), list(reviewer.executions()))
    assert last(lib, "payroll.salary").kind == "replay"

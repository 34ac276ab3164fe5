"""Requests about a file."""

import base64

import pytest
from fastapi.testclient import TestClient

from functionz.api import create_app
from functionz.definitions.reader import define
from functionz.errors import InvalidInput
from functionz.growth.arguments.file_parameters import name_path_parameters, place_files
from tests.support.libraries import dump_of, last
from tests.support.paths import INVOICES
from tests.support.scripted_model import fenced
from tests.support.sources import returning

TOTALS = {"Acme Paper": 1000.0, "Café Zoë": 38.2, "Harbour; Sons": 410.0}

ASKED = "Total these invoices by vendor"
CODE = '''def totals(path: str) -> dict:
    """Total invoices by vendor."""
    found = {}
    for row in functionz.read_table(path):
        found[row["vendor"]] = found.get(row["vendor"], 0) + (row["amount_eur"] or 0)
    return found
'''
RIGHT = fenced(CODE)


def test_the_writer_sees_a_few_rows_and_the_preview_runs_on_the_file(database, growing, model):
    own_reader = returning("open(path).read()", "totals", "path")
    model.says(fenced(CODE.replace(" or 0", "")), RIGHT, fenced(own_reader), RIGHT)
    request = growing.request(ASKED, files=[INVOICES])
    assert (request.result, request.arguments) == (TOTALS, {"path": "invoices.csv"})
    assert (request.evidence, request.verified, request.files[0].name) == ("agreement", False, "invoices.csv")
    for told in ("'vendor': 'Acme Paper', 'amount_eur': 1200.5", "'amount_eur' is None", "numpy"):
        assert told in model.prompt(0)
    assert "Harbour" not in "".join(map(model.prompt, range(4)))
    assert "TypeError" not in model.prompt(0)
    assert "TypeError" in model.prompt(1)
    assert "copes with untidy files" in str(request.steps)
    growing.approve(request.function)
    assert growing.run("totals", files={"path": INVOICES}).result == TOTALS


def test_next_months_file_reuses_the_function(growing, model):
    model.says(*[RIGHT] * 4)
    growing.request(ASKED, files=[INVOICES])
    same_header = growing.request(
        ASKED, files=[("april.csv", INVOICES.read_bytes().replace(b"38,20", b"1,00"))]
    )
    assert (same_header.result["Café Zoë"], same_header.model_calls) == (1, 0)
    other = growing.request("Sum per supplier", files=[("b.csv", b"vendor,amount eur\nA,20\nA,3.5\n")])
    assert (other.outcome, other.function, other.result) == ("reused", "totals", {"A": 23.5})


def test_an_example_may_name_the_file(growing, model):
    model.says(fenced(CODE.replace("+", "-")), RIGHT, RIGHT)
    request = growing.request(ASKED, [{"args": ["invoices.csv"], "result": TOTALS}], files=[INVOICES])
    assert (request.result, request.evidence, growing.get("totals").examples) == (TOTALS, "examples", [])


def test_other_files_show_their_first_lines_and_go_where_the_arguments_say(growing, model):
    code = returning("open(log).read().count(word) * 100", "count", "word: str, log: str")
    model.says(*[fenced(code)] * 2)
    lines = "".join(f"line {n} ok\n" for n in range(50)).encode("utf-8-sig")
    request = growing.request("Count a word", None, {"word": "ok", "log": "a.log"}, files=[("a.log", lines)])
    assert request.result == 5000
    assert "\nline 0 ok" in model.prompt(0)
    assert "line 20" not in model.prompt(0)


@pytest.mark.slow
def test_a_queued_file_is_encrypted_survives_a_new_key_and_is_then_dropped(growing, model, home):
    model.says(RIGHT, RIGHT)
    headers = {"Authorization": f"Bearer {growing.create_token('app', 'caller')}"}
    upload = {"name": "invoices.csv", "content": base64.b64encode(INVOICES.read_bytes()).decode()}
    client = TestClient(create_app(growing), headers=headers)
    key = client.post("/api/v1/requests", json={"text": ASKED, "files": [upload]}).json()["id"]
    assert not any(part in dump_of(home) for part in (b"Harbour", upload["content"][:40].encode()))
    assert growing.rotate_key() == 1
    with growing.working():
        list(growing.follow_request(key))
    assert (growing.get_request(key).result, growing.rotate_key()) == (TOTALS, 0)


def test_a_file_that_cannot_be_read_costs_no_model_call(growing, model):
    request = growing.request(ASKED, files=[("a.csv", b'a,b\n1,"2\n')])
    assert (request.status, request.model_calls, last(growing).kind) == ("failed", 0, "probe")
    assert "a.csv cannot be read" in request.error
    for files, said in (
        (["absent.csv"], "absent.csv cannot be read"),
        (str(INVOICES), "as a list"),
        ([("../a.csv", b"")], "cannot be a file's name"),
    ):
        with pytest.raises(InvalidInput, match=said):
            growing.request(ASKED, files=files)


def test_one_file_or_one_title_does_not_make_two_functions_the_same(growing, model):
    total = returning("sum(row['sum'] for row in functionz.read_table(path))", "total", "path")
    growing.add("import functionz" + total)
    paid = total.replace("(path))", "(path) if row['state'] == 'paid')")
    model.says(*[fenced(paid)] * 2, *[fenced(paid.replace("'sum'", "'price'"))] * 2)
    for column, function in (("sum", "total_2"), ("price", "total_3")):
        request = growing.request(
            "Total the paid", files=[("a.csv", f"sep=;\nstate;{column}\npaid;70\npaid;5".encode())]
        )
        assert (request.function, request.result) == (function, 75)


def test_a_second_file_gets_a_parameter_that_the_arguments_have_not_taken(growing, model):
    code = returning("open(path).read() + open(first_path).read()", "join", "first_path: str, path: str")
    model.says(*[fenced(code)] * 4)
    files = [("a.txt", b"first "), ("b.txt", b"second")]
    request = growing.request("Join the two files", arguments={"path": "a.txt"}, files=files)
    assert request.arguments == {"path": "a.txt", "first_path": "b.txt"}
    assert request.result == "first second"


@pytest.mark.parametrize(
    ("text", "files", "names"),
    [
        (
            "Match payments and invoices",
            ["invoice-2026.csv", "Payments.csv"],
            ["invoices_path", "payments_path"],
        ),
        ("Join the orders with the customers", ["a.csv", "b.csv"], ["orders_path", "customers_path"]),
        ("Compare them", ["a.csv", "b.csv"], ["first_path", "second_path"]),
        ("Compare sales", ["sales_1.csv", "sales_2.csv"], ["sales_path", "second_path"]),
    ],
)
def test_parameters_for_files_are_named_after_the_words(text, files, names):
    assert name_path_parameters(files, text, taken=()) == dict(zip(names, files, strict=True))


def test_files_go_to_the_parameters_that_are_named_like_them():
    function = define(returning("0", parameters="invoices_path: str, payments_path: str"))
    placed = place_files(function, ["payments.csv", "march.csv"], taken=())
    assert placed == {"invoices_path": "march.csv", "payments_path": "payments.csv"}


def test_other_words_and_other_code_for_a_like_file_reuse_the_function(growing, model):
    other = CODE.replace('row["amount_eur"] or 0)', 'round(row.get("amount_eur") or 0, 2))')
    model.says(RIGHT, RIGHT, fenced(other), fenced(other))
    growing.request(ASKED, files=[INVOICES])
    request = growing.request("How much went to each supplier?", files=[INVOICES])
    assert (request.outcome, request.function, request.result) == ("reused", "totals", TOTALS)


def test_without_a_model_a_like_file_leads_to_a_question(lib):
    lib.add("import functionz\n" + CODE)
    request = lib.request("Sum the invoices for each vendor", files=[INVOICES])
    assert [example.result for example in request.question.examples] == [TOTALS]
    assert lib.reply(request.id, yes=True, files=[INVOICES]).result == TOTALS


def test_a_reply_does_what_it_can_without_the_file(growing, model):
    rounded = fenced(
        CODE.replace("return found", "return {key: round(value) for key, value in found.items()}")
    )
    model.says(RIGHT, RIGHT, rounded, rounded, rounded)
    request = growing.request(ASKED, files=[INVOICES])
    assert [example.result for example in request.question.examples] == [TOTALS]
    confirmed = growing.reply(request.id, yes=True)
    assert (confirmed.version, confirmed.verified, confirmed.execution_id) == (1, True, None)
    with pytest.raises(InvalidInput, match=r"Hand in invoices\.csv again"):
        growing.reply(request.id, examples=[{"args": ["invoices.csv"], "result": {}}])

    unrun = growing.reply(request.id, "Round to whole euros")
    assert (unrun.version, unrun.verified, unrun.execution_id, unrun.model_calls) == (2, False, None, 1)
    run = growing.reply(unrun.id, files=[INVOICES])
    assert (run.version, run.result["Café Zoë"]) == (2, 38)


def test_a_correction_with_the_file_runs_on_it(growing, model):
    rounded = fenced(
        CODE.replace("return found", "return {key: round(value) for key, value in found.items()}")
    )
    model.says(RIGHT, RIGHT, rounded, rounded)
    reply = growing.reply(
        growing.request(ASKED, files=[INVOICES]).id, "Round to whole euros", files=[INVOICES]
    )
    assert (reply.version, reply.result["Café Zoë"], reply.question.examples[0].result) == (
        2,
        38,
        reply.result,
    )
    assert growing.reply(reply.id, yes=True, files=[INVOICES]).verified

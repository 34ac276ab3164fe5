"""Writing, running and operating functions from the dashboard, in the details that need no browser."""

import csv
import io

import pytest

from functionz import limits
from functionz.errors import ExecutionError, InvalidInput
from functionz.records.pages import newest_first
from tests.support.automation import COUNTER, run_queue
from tests.support.browsing import visitor
from tests.support.commands import cli
from tests.support.libraries import acting_as, history, last
from tests.support.scripted_model import fenced
from tests.support.sources import AREA, INITIALS, INITIALS_AFTER_HYPHENS, returning


def rows_of(response):
    return list(csv.reader(io.StringIO(response.content.decode("utf-8-sig"))))


def test_a_large_result_is_a_table_and_its_download_is_whole_and_no_formula(lib):
    lib.add(returning("[{'n': n, '=title': '=1+1 é'} for n in range(20_000)] + [{'late': [1]}]"))
    client = visitor(lib, "caller")
    assert "20,001 rows, of which the first 100" in client.then_read("/functions/f").text
    path = f"/executions/{last(lib).id}"
    assert "20,001 rows" in client.read(path).text
    rows = rows_of(client.get(f"/dashboard{path}/result.csv"))
    assert (len(rows), rows[0], rows[1], rows[-1]) == (
        20_002,
        ["n", "'=title", "late"],
        ["0", "'=1+1 é", ""],
        ["", "", "[1]"],
    )
    assert client.get(f"/dashboard{path}/result.json").json() == last(lib).result


def test_a_form_that_is_sent_again_runs_nothing_even_if_no_payload_is_kept(lib):
    lib.add(returning("text.upper()", "f", "text: str"), keep_payloads=False)
    client = visitor(lib, "caller")
    form = {"key": "of this page", "argument.text": "quiet"}
    assert "QUIET" in client.then_read("/functions/f", form).text
    client.then_read("/functions/f", form)
    assert history(lib) == [("f", "succeeded")]
    assert "OTHER" in client.then_read("/functions/f", form | {"argument.text": "other"}).text


def test_the_page_of_a_run_fills_the_form_in_as_it_would_be_typed(lib):
    lib.add(returning("[text, anything, more]", "f", "text: str, anything, **more"))
    client = visitor(lib, "caller")
    typed = {"argument.text": "1", "argument.anything": '"1"', "more": '{"z": 1}'}
    html = client.then_read("/functions/f", typed).html
    assert [f"\n{text}</textarea>" in html for text in ("1", "&#34;1&#34;", "{&#34;z&#34;: 1}")] == [True] * 3
    lib.add(AREA)
    client.read(f"/functions/area?run={last(lib).id}", 404)


def test_a_table_that_cannot_run_says_why_and_one_that_stops_says_where(lib, monkeypatch):
    lib.add(AREA)
    client = visitor(lib, "caller")
    monkeypatch.setattr(limits, "UPLOADED_ROWS", 3)
    for table, status, said in (
        (b"width,depth\n2,3\n", 422, "height"),
        (b"width,height\n" + b"2,3\n" * 4, 413, "more than 3 rows"),
    ):
        page = client.then_read("/functions/area/table", files={"table": ("t.csv", table)}, status=status)
        assert said in page.text
    assert history(lib) == []

    lib.add(returning("functionz.secret('key') * n", "f", "n: int", "import functionz"), secrets=["key"])
    page = client.then_read("/functions/f/table", files={"table": ("t.csv", b"n\n1\n")}, status=422)
    assert ("on the page Secrets" in page.text, "functionz secret set" in page.text) == (True, False)


def test_a_column_that_may_be_misnamed_is_not_passed_over_and_other_columns_are_kept(lib):
    lib.add(returning("price * (1 + vat)", "gross", "price: float, vat: float = 0.25"))
    client = visitor(lib, "caller")
    table = {"table": ("t.csv", b"Order,Price,VAT rate\n=A1,100,0.5\n")}
    page = client.then_read("/functions/gross/table", files=table, status=422)
    assert "no values for vat, and no parameter is named after its columns Order, VAT rate" in page.text
    assert history(lib) == []

    titles, row = rows_of(client.submit("/functions/gross/table", {"use_defaults": "on"}, files=table))
    assert titles[:5] == ["row", "Order", "VAT rate", "price", "result"]
    assert row[:5] == ["2", "'=A1", "0.5", "100", "125.0"]


@pytest.mark.parametrize("text", ["1,000, 2,000", "[1,500, 2,500,]", "1,000"])
def test_commas_that_may_separate_thousands_are_not_guessed_at(lib, text):
    lib.add(returning("numbers", "f", "numbers: list[int]"))
    assert "is ambiguous" in visitor(lib, "caller").then_read("/functions/f", {"argument.numbers": text}).text
    for example in (f"{text} -> 1", f"1 -> {text}"):
        with pytest.raises(InvalidInput, match="is ambiguous"):
            lib.add(returning(1, "g", "*numbers"), examples=[example])
    with pytest.raises(InvalidInput, match="must be a list"):
        lib.call("f", {"numbers": text})


@pytest.mark.slow
def test_the_command_reads_commas_in_the_same_way(lib):
    lib.add(returning("numbers", "f", "numbers: list"))
    assert "is ambiguous" in cli("call", "f", "numbers=1,000, 2,000", ok=False).stderr
    assert cli("call", "f", "numbers=100,200").stdout == "[100, 200]\n"
    assert cli("call", "f", "numbers='1,000', 2").stdout == '["1,000", 2]\n'


def test_merged_lists_are_paged_without_a_gap_or_a_repeat(lib):
    lib.add(returning("1 / n", "f", "n"))
    for n in (0, 0, 0, 0, 0, 1, 0, 1, 1, 1, 1, 1, 0):
        lib.cancel(lib.submit("f", {"n": n}).id) if n else lib.submit("f", {"n": n})
    merged = newest_first([lib.executions(status=status) for status in ("queued", "cancelled", "failed")])
    for size in (1, 2, 5):
        pages = [merged.page(size)]
        while pages[-1].next:
            pages.append(merged.page(size, pages[-1].next))
        assert [run.id for page in pages for run in page.items] == [run.id for run in lib.executions()]


def test_only_the_reviewer_who_declined_a_call_goes_on_seeing_it(lib):
    lib.add(returning(1), risk="high")
    waiting = acting_as(lib, "caller").submit("f")
    assert "cancelled" in visitor(lib, "reviewer").then_read(f"/executions/{waiting.id}/cancel").text
    visitor(lib, "reviewer").read(f"/executions/{waiting.id}", 404)


def test_any_key_of_a_state_can_be_removed_alone(lib):
    lib.add(COUNTER)
    for key in ("", "two\nlines", "kept"):
        lib.call("count", {"key": key})
    client = visitor(lib, "reviewer")
    for action in client.read("/functions/count/state").values("form", "action")[2:4]:
        client.then_read(action.removeprefix("/dashboard"))
    assert lib.state("count").values == {"kept": 1}


def test_a_failing_automation_is_shown_until_a_rerun_succeeds(lib):
    lib.add(returning(0, "source"))
    lib.add(returning("1 / n", "follower", "n"), after=["source"])
    lib.call("source")
    client = visitor(lib, "admin")
    assert "follower is failing" in client.read("").text
    failed = last(lib, "follower")
    lib.add(returning("n", "follower", "n"), after=["source"])
    client.then_read(f"/executions/{failed.id}/rerun")
    run_queue(lib)
    assert "no automation is failing" in client.read("").text
    assert "has succeeded" in client.then_read(f"/executions/{failed.id}/rerun", status=409).text


def test_no_page_names_a_command_but_a_functions_own_words_stay(lib):
    lib.add("def f():\n    raise ValueError('use force (--force)')")
    with pytest.raises(ExecutionError):
        lib.call("f")
    client = visitor(lib, "admin")
    assert "ValueError: use force (--force)" in client.read("/executions").text
    needy = returning(
        "functionz.secret('key')", "g", before="import functionz\n@functionz.function(secrets=['key'])"
    )
    pages = [
        client.read("/functions/absent", 404),
        client.read("/functions/f@9", 404),
        client.then_read("/new", {"code": needy, "save": "on"}),
        client.then_read("/functions/g"),
        client.then_read("/audit", {"head": "x"}, 422),
        *map(client.read, ("", "/functions", "/schedules", "/executions")),
    ]
    for page in pages:
        assert [words for words in ("`functionz ", ": functionz ") if words in page.text] == []


@pytest.mark.parametrize("ending", ["reply", "reject"])
def test_the_first_page_shows_a_question_until_it_is_answered_or_its_draft_decided(growing, model, ending):
    model.says(*[fenced(code) for code in (INITIALS, INITIALS_AFTER_HYPHENS, INITIALS)])
    client = visitor(growing, "caller")
    requester = growing.as_token(client.token)
    request = requester.request("Initials of a name", ["ada king -> AK"])
    assert "A question for you about Initials of a name" in client.read("").text
    assert "A question for you" not in visitor(growing, "admin").read("").text
    if ending == "reply":
        requester.reply(request.id, "With dots", wait=False)
    else:
        growing.reject("initials@1")
    assert "A question for you" not in client.read("").text

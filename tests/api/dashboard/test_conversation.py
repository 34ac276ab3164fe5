"""The conversation with a request, and what its requester and its reviewer are told of each other."""

import re
import threading

import pytest

from functionz.errors import ExecutionError
from functionz.library import runtime_of
from tests.support.browsing import Page, visitor
from tests.support.commands import cli
from tests.support.libraries import acting_as, last
from tests.support.replies import ASKED, RIGHT
from tests.support.scripted_model import Status, calling, fenced
from tests.support.sources import AREA, TO_FAHRENHEIT, returning
from tests.support.waiting import eventually

EDITED = TO_FAHRENHEIT.replace("9 / 5", "1.8")
NEEDS_A_SECRET = fenced(returning("len(functionz.secret('key')) * n", "scaled", "n: int", "import functionz"))


def assert_shows(page, *texts):
    assert [text for text in texts if text not in page.text] == []
    assert not re.search(
        r"functionz [a-z]+|\(--", page.text.replace("import functionz", "").partition("Sign out")[2]
    )


def carried_on(lib, client, path, fields=(), **options):
    """The request that a form makes, once it has been run."""
    response = client.submit(path, fields, **options)
    assert response.status_code == 303, Page(response).text
    request_id = response.headers["location"].rpartition("/")[2]
    runtime_of(lib).intake.run_queued(request_id)
    return lib.get_request(request_id)


def kept_boxes(page):
    return {held["name"]: held["value"] for _, held in page.elements if "checked" in held}


def test_a_rejection_keeps_its_note_and_a_later_edit_is_an_approval_with_changes(growing, model):
    client, reviewer = visitor(growing, "caller"), visitor(growing, "reviewer")
    model.says(RIGHT)
    request = growing.as_token(client.token).request(*ASKED)
    path = f"/requests/{request.id}"
    assert growing.get_request(request.id).decision is None

    reviewer.then_read("/review/to_fahrenheit@1/reject", {"note": "Use <b>1.8</b>"})
    again = reviewer.then_read("/review/to_fahrenheit@1/reject", {"note": "Me too"}, status=409)
    assert_shows(again, "Use <b>1.8</b>", "Your note was not stored: Me too")
    assert "not stored" in growing.reject("to_fahrenheit@1", note="And I").warnings[0]
    assert_shows(client.read(path), "to_fahrenheit@1 was rejected by reviewer-1. Use <b>1.8</b>", "Retry")

    growing.edit("to_fahrenheit@1", EDITED)
    growing.approve("to_fahrenheit@2", note="Shorter")
    page = client.read(path)
    assert_shows(page, "approved, with changes, as to_fahrenheit@2", "Shorter")
    assert "rejected" not in page.text
    assert "approved, with changes" in client.read("/ask").text
    printed = cli("trace", request.id).stdout
    assert ("approved, with changes" in printed, "approve it with" in printed) == (True, False)
    answer = client.get(f"/api/v1/requests/{request.id}", headers={"Authorization": f"Bearer {client.token}"})
    assert answer.json()["decision"]["verdict"] == "approved_with_changes"

    other = carried_on(growing, client, f"{path}/arguments", {"argument.celsius": "10"})
    assert (other.version, other.result, other.approved) == (2, 50, True)
    assert growing.reply(request.id, "Round it", wait=False).target == "to_fahrenheit@2"
    assert growing.verify().ok


def test_an_answer_that_waited_for_an_edit_is_withheld_from_the_reviewer(growing, model):
    growing.set_secret("key", "a value")
    client, reviewer = visitor(growing, "caller"), visitor(growing, "reviewer")
    model.says(NEEDS_A_SECRET)
    request = growing.as_token(client.token).request("Scale it", None, {"n": 1001}, secrets=["key"])
    path = f"/requests/{request.id}"
    assert_shows(client.read(path), "waits for a reviewer", '{"n": 1001}')
    growing.edit("scaled@1", growing.get("scaled").code.replace("* n", "* n * 11"))
    growing.approve("scaled@2")

    assert_shows(client.read(path), "approved, with changes", "77077")
    assert "/dashboard/functions/scaled/diff?old=1&new=2" in client.read(path).values("a", "href")
    page = reviewer.read(path)
    assert_shows(page, "The answer is withheld")
    assert not re.search("77077|null|/executions/", page.html)
    assert growing.as_token(reviewer.token).get_request(request.id).withheld
    assert not growing.get_request(request.id).withheld


def test_each_test_names_its_true_author(lib):
    acting_as(lib, "author").add(AREA, examples=["2, 3 -> 6"])
    reviewer = visitor(lib, "reviewer")
    reviewer.then_read("/review/area@1/edit", {"code": AREA, "examples": "2, 3 -> 6\n4, 5 -> 20"})
    assert_shows(reviewer.read("/review/area@1"), "A newer draft was made from this one: area@2")
    assert_shows(reviewer.read("/review/area@2"), "6 the author, author-0", "20 the author, reviewer-1")
    lib.approve("area@2")
    page = reviewer.read("/review/area@1")
    assert_shows(page, "This draft was superseded by area@2")
    assert "ejected" not in page.text
    assert [version.superseded_by for version in lib.versions("area")] == [2, None]


def test_a_form_keeps_its_files_until_they_are_unticked_or_replaced(lib):
    lib.add(returning("open(path, 'rb').read().hex()", "as_hex", "path"), description="A file as hex")
    client = visitor(lib, "caller")
    files = [("files", ("é<.bin", b"\x00\xff\r\n")), ("docs", ("a.md", b"old")), ("docs", ("b.pdf", b"%PDF"))]
    page = client.then_read("/ask", {"text": "A file as hex"}, status=422, files=files)
    assert_shows(page, "b.pdf is not text", "Keep é<.bin", "Keep a.md", "Keep b.pdf")
    boxes = kept_boxes(page)
    del boxes["kept.docs.2"]
    page = client.then_read("/ask", {"text": "A file as hex", "examples": "1 ->", **boxes}, status=422)

    example = {"text": "A file as hex", "examples": "'é<.bin' -> '00ff0d0a'"}
    request = carried_on(lib, client, "/ask", example | kept_boxes(page), files={"docs": ("a.md", b"newer")})
    assert [(file.name, file.size) for file in request.files + request.docs] == [("é<.bin", 4), ("a.md", 5)]
    assert last(lib, "as_hex").result == "00ff0d0a"
    assert_shows(client.then_read("/ask", {"text": "x", "kept.files.0": "?"}, 422), "Choose it again")


def test_a_retry_asks_for_the_same_and_needs_the_files_again(growing, model):
    client = visitor(growing, "caller")
    model.says(Status(400))
    examples, file = ["'a.txt', 2 -> 'xx'"], ("a.txt", b"x")
    failed = growing.as_token(client.token).request("Repeat a text", examples, {"times": 3}, files=[file])
    path = f"/requests/{failed.id}/retry"
    assert_shows(client.then_read(path, status=422), "Hand in a.txt again")
    visitor(growing, "reviewer").then_read(path, status=404)

    model.says(*[fenced(returning("open(path).read() * times", "repeat", "path: str, times: int"))] * 4)
    request = carried_on(growing, client, path, files={"files": file})
    assert (request.retry, request.examples, request.result) == (True, failed.examples, "xxx")
    assert_shows(
        client.then_read(f"/requests/{request.id}/retry", status=409), "Only a request that has failed"
    )


def test_a_retry_after_a_rejection_has_the_model_read_the_note(growing, model):
    client = visitor(growing, "caller")
    model.says(RIGHT)
    first = growing.as_token(client.token).request(*ASKED)
    growing.reject("to_fahrenheit", note="Use 1.8")
    model.says(fenced(EDITED))
    second = carried_on(growing, client, f"/requests/{first.id}/retry")
    assert (second.version, "Use 1.8" in model.prompt(-1)) == (2, True)

    reply = carried_on(growing, client, f"/requests/{second.id}/arguments", {"argument.celsius": "10"})
    growing.reject("to_fahrenheit", note="Round it")
    model.says(*[fenced(EDITED.replace("celsius * 1.8 + 32", "round(celsius * 1.8 + 32, 1)"))] * 3)
    third = carried_on(growing, client, f"/requests/{reply.id}/retry")
    assert (third.version, third.result, "Round it" in model.prompt(-1)) == (3, 50, True)


def test_known_arguments_keep_their_exact_values(lib):
    source = returning("[code, label, count * 1001]", "tag", "code, label: int | str, count: int")
    lib.add(source, description="Tag a parcel")
    client = visitor(lib, "caller")
    examples = ["'a', 1, 2 -> ['a', 1, 2002]", "'b', 'c', 3 -> ['b', 'c', 3003]"]
    asked = lib.as_token(client.token).request("Tag a parcel", examples, {"code": "007", "label": 5})
    assert asked.missing == ["count"]
    shown = re.findall(
        r'name="(argument\.\w+)"[^>]*>\n(.*?)</textarea>', client.read(f"/requests/{asked.id}").html
    )
    fields = dict(shown) | {"argument.count": "many"}

    mistyped = carried_on(lib, client, f"/requests/{asked.id}/arguments", fields)
    assert_shows(client.read(f"/requests/{mistyped.id}"), "many", "Go on with these values")
    mended = carried_on(lib, client, f"/requests/{mistyped.id}/arguments", fields | {"argument.count": "1"})
    assert mended.result == ["007", 5, 1001]


def test_what_is_said_of_an_execution_decides_what_is_asked_for(lib):
    lib.add(returning("10 // n", "share", "n: int"))
    client = visitor(lib, "caller")
    caller = lib.as_token(client.token)
    succeeded = caller.run("share", {"n": 3}).execution_id
    with pytest.raises(ExecutionError, match="ZeroDivision") as raised:
        caller.run("share", {"n": 0})

    def asked(execution_id, by=client, **fields):
        return carried_on(lib, by, f"/executions/{execution_id}/wrong", fields)

    for typed in ("3.5", "raises ValueError"):
        request = asked(succeeded, expected=typed)
        assert (request.target, request.examples[0].as_text()) == ("share@1", f"n=3 -> {typed}")
    assert asked(succeeded, note="Round up").note == "Round up\nMend share(n=3), which has wrongly given 3."
    assert "ZeroDivisionError" in asked(raised.value.execution_id).note
    assert asked(raised.value.execution_id, by=visitor(lib, "admin")).failed_calls == [{"n": 0}]
    assert_shows(client.then_read(f"/executions/{succeeded}/wrong", status=422), "or say what is wrong")
    typed = {"expected": "[1,", "note": "Keep <this>"}
    assert_shows(client.then_read(f"/executions/{succeeded}/wrong", typed, 422), "Keep <this>")
    typed = {"change": "Keep <that>", "examples": "1 ->"}
    refused = client.then_read("/functions/share/change", typed, 422, files={"docs": ("a.md", b"x")})
    assert_shows(refused, "Keep <that>", "Keep a.md")


def test_a_preview_redirects_and_a_try_is_shown_only_to_whoever_may_read_it(lib):
    author, client = acting_as(lib, "author"), visitor(lib, "reviewer")
    author.add(AREA)
    author.add(returning("len(key)", "signed"), secrets=["key"])
    shown_at = client.submit("/review/area@1", {"argument.width": "2", "argument.height": "3"})
    assert_shows(Page(client.get(shown_at.headers["location"])), "Preview, not approved 6")
    assert len(list(lib.executions("area"))) == 1
    refused = client.then_read("/review/area@1", {"argument.width": "wide", "argument.height": "3"})
    assert "wide" in refused.values("input", "value")
    author.add(returning("1 / 0", "broken"))
    assert "?ran=" in client.submit("/review/broken@1").headers["location"]

    client.then_read("/review/signed/try", status=422)
    assert_shows(client.then_read("/review/signed@1/try"), "The try of signed@1", "on the page Secrets")
    tried = last(lib, "signed").id
    client.read(f"/review/area@1?ran={tried}", 404)
    other = visitor(lib, "author")
    other.read(f"/review/signed@1?ran={tried}", 404)
    assert_shows(other.read("/review/signed@1"), "only a reviewer can try it")


def test_a_chat_that_is_stopped_while_one_call_waits_shows_the_other_that_ran(growing, model):
    growing.add(returning("f'Sent {text}'", "send", "text"), risk="high")
    model.says(calling(("send", {"text": "first"}), ("send", {"text": "second"})))
    client = visitor(growing, "admin")
    chat = growing.agent("Send both", wait=False)
    agent = threading.Thread(target=runtime_of(growing).intake.run_queued, args=[chat.id])
    agent.start()
    try:
        eventually(lambda: len(list(growing.executions(status="awaiting_confirmation"))) == 2)
        growing.confirm(next(run.id for run in growing.executions() if run.arguments == {"text": "second"}))
    finally:
        client.submit(f"/requests/{chat.id}/cancel")
        agent.join()
    unconfirmed, confirmed = growing.get_request(chat.id).transcript[0].calls
    assert (unconfirmed.failed, confirmed.observation) == (True, '"Sent second"')
    assert_shows(client.read(f"/chat/{chat.id}"), 'succeeded {"text": "second"} → "Sent second"')
    assert_shows(client.read(f"/requests/{chat.id}"), "waits for a yes")

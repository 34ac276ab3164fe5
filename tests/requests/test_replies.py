"""Replies: answers to questions, corrections, and missing arguments."""

import re

import pytest

from functionz import Library
from functionz.errors import Conflict, ExecutionError, Forbidden, InvalidInput, NotFound, Regression
from tests.support.libraries import acting_as, dump_of
from tests.support.replies import INITIALS_ASKED, PAIRS, RIGHT, TESTS, TEXT, WRONG
from tests.support.scripted_model import fenced
from tests.support.sources import (
    AREA,
    INITIALS,
    INITIALS_AFTER_HYPHENS,
    INITIALS_WITH_DOTS,
    IS_EVEN,
    returning,
)

PLAIN, HYPHENS, DOTS = map(fenced, (INITIALS, INITIALS_AFTER_HYPHENS, INITIALS_WITH_DOTS))


@pytest.fixture
def asked(growing, model):
    """A request whose tries disagree about hyphens."""
    model.says(PLAIN, HYPHENS, PLAIN)
    return growing.request(*INITIALS_ASKED)


def statuses(lib):
    return [version.status for version in lib.versions("initials")]


def test_tries_that_disagree_become_a_question_on_an_input_that_splits_them(growing, asked):
    assert (asked.status, asked.outcome, asked.verified) == ("done", "generated", False)
    assert asked.question.examples[0].as_text() == "'ada-ada king' -> 'AK'"
    assert growing.get_request(asked.id) == asked
    again = growing.request(*INITIALS_ASKED)
    assert (again.outcome, again.version, again.question, again.model_calls) == (
        "generated",
        1,
        asked.question,
        0,
    )


def test_a_yes_verifies_the_same_code_and_its_answers_stay(database, growing, asked):
    reply = growing.reply(asked.id, yes=True)
    assert (reply.follows, reply.version, reply.verified, reply.question) == (asked.id, 2, True, None)
    assert (reply.model_calls, reply.functions[0].code) == (0, INITIALS)
    assert statuses(growing) == ["rejected", "draft"]
    examples = growing.approve("initials").examples
    assert examples == [*asked.question.examples, *asked.examples]
    assert (
        {example.given_by for example in examples}
        == {check.given_by for check in reply.checks}
        == {asked.caller}
    )
    again = growing.request(*INITIALS_ASKED)
    assert (again.outcome, again.version, again.verified, again.question) == ("reused", 2, True, None)


def test_an_answer_for_the_rival_needs_no_model(growing, asked):
    reply = growing.reply(asked.id, examples=["anne-marie lee -> AML"])
    assert (reply.function, reply.version, reply.verified, reply.model_calls) == ("initials", 2, True, 0)
    assert reply.functions[0].code == INITIALS_AFTER_HYPHENS
    assert [draft.version for draft in growing.drafts()] == [2]


def test_an_answer_that_no_try_gives_has_the_model_write_again(growing, model, asked):
    model.says(fenced(returning("''.join(w[0] for w in n.split() if w != 'van').upper()", "other_name", "n")))
    reply = growing.reply(asked.id, examples=["jo van dam -> JD"])
    assert (reply.function, reply.version, reply.verified) == ("initials", 2, True)
    assert "Given ('jo van dam') it returns 'JD'" in model.prompt(3)


def test_a_correction_in_words_overrules_the_first_example(growing, model, asked):
    model.says(DOTS, DOTS)
    reply = growing.reply(asked.id, "Put a dot after each letter")
    assert (reply.version, reply.overruled, reply.verified) == (2, asked.examples, False)
    assert reply.question.examples[0].as_text() == "'ada king' -> 'A.K.'"
    final = growing.reply(reply.id, yes=True, arguments={"name": "bo li"})
    assert (final.result, final.verified, statuses(growing)) == (
        "B.L.",
        True,
        ["rejected", "rejected", "draft"],
    )


def test_a_correction_that_fails_keeps_the_draft_and_its_words(growing, model, asked):
    model.says(*[PLAIN] * 4, DOTS)
    failed = growing.reply(asked.id, "Put a dot after each letter")
    assert (failed.status, statuses(growing)) == ("failed", ["draft"])
    assert growing.reply(failed.id, examples=["ada king -> A.K.", "bo li -> B.L."]).version == 2
    assert "This is wanted: Put a dot after each letter" in model.prompt(7)


def test_a_failed_test_stands_until_the_requester_overrules_it(growing, model):
    model.says(RIGHT, RIGHT, TESTS + "\nassert f(5) == 40")
    request = growing.request(TEXT)
    assert request.question.examples[0].as_text() == "5 -> 41.0"
    elsewhere = growing.reply(request.id, examples=["50 -> 122", "-40 -> -40"])
    assert (elsewhere.verified, elsewhere.checks[-1].passed, elsewhere.checks[-1].written_by) == (
        False,
        False,
        "model",
    )
    overruled = growing.reply(elsewhere.id, examples=["5 -> 41"])
    assert (overruled.verified, overruled.result, overruled.model_calls) == (True, 98.6, 0)


def test_a_failed_request_takes_a_reply_too(growing, model):
    tries = [fenced(returning(f"c + {n}", "plus", "c")) for n in range(1, 7)]
    model.says(*tries[:2], TESTS, *tries[2:])
    request = growing.request("Add a little")
    assert (request.status, request.question.version) == ("failed", None)
    reply = growing.reply(request.id, examples=["100 -> 103", "200 -> 203"])
    assert (reply.functions[0].code, reply.model_calls) == (
        "def plus(c: int | float):\n    return c + 3\n",
        0,
    )


def test_missing_arguments_run_the_same_version(growing, model, asked):
    assert asked.missing == ["name"]
    reply = growing.reply(asked.id, arguments={"name": "bo li"})
    assert (reply.result, reply.version, reply.checks, reply.question) == (
        "BL",
        1,
        asked.checks,
        asked.question,
    )
    assert growing.get_request(reply.id) == reply


def test_the_answers_to_a_doubtful_reuse_stay_with_the_function(both, home):
    both.add(IS_EVEN)
    caller = acting_as(both, "caller")
    request = caller.request(*PAIRS)
    reply = caller.reply(request.id, examples=["987654 -> true"], yes=True)
    assert (reply.outcome, reply.version, reply.verified) == ("reused", 1, True)
    function = both.get("is_even")
    assert (function.drafts, [example.given_by for example in function.examples]) == (
        [],
        [request.caller] * 4,
    )
    assert caller.request(*PAIRS).outcome == acting_as(both, "caller").request(*PAIRS).outcome == "reused"
    with pytest.raises(Regression):
        both.add(IS_EVEN.replace("== 0", "== 1"))

    assert both.erase("987654").answers == 1
    assert len(both.get("is_even").examples) == 3
    edited = both.edit("is_even", IS_EVEN.replace("== 0", "!= 1"))
    assert [example.given_by for example in edited.examples] == [request.caller] * 3


def test_a_no_to_a_reuse_leaves_that_function_alone(growing, model):
    growing.add(INITIALS)
    request = growing.request("Initials", ["ada king -> AK", "bo li -> BL"], {})
    assert growing.teach("initials") == ["Initials"]
    model.says(HYPHENS)
    reply = growing.reply(request.id, examples=["anne-marie lee -> AML"])
    assert (reply.outcome, reply.function, statuses(growing)) == ("generated", "initials_2", ["approved"])
    assert (growing.teach("initials"), growing.get("initials").examples) == ([], [])


def test_one_callers_correction_is_not_anothers_answer(growing, model):
    growing.add(INITIALS)
    first, second = acting_as(growing, "caller"), acting_as(growing, "caller")
    model.says(PLAIN, PLAIN, "assert f('a b') == 'AB'\nassert f('c d') == 'CD'", DOTS, DOTS)
    first.request("Initials", arguments={})
    second.reply(second.request("Initials", arguments={}).id, "Put a dot after each letter")
    assert [one.request("Initials", arguments={}).function for one in (first, second)] == [
        "initials",
        "initials_2",
    ]


def test_a_reply_to_an_approved_draft_drafts_the_next_version(growing, model, asked):
    growing.approve("initials")
    model.says(HYPHENS)
    assert growing.reply(asked.id, examples=["anne-marie lee -> AML"]).version == 2
    assert statuses(growing) == ["approved", "draft"]


def test_a_reply_to_an_agent_goes_on_with_the_chat(growing, model):
    model.says("Blue.", "Red.")
    first = growing.agent("Name a colour")
    second = growing.reply(first.id, "Another one")
    assert (second.result, second.follows, second.agent.follows) == ("Red.", first.id, first.id)


def test_a_token_without_previews_is_not_shown_a_drafts_results(growing, model):
    model.says(PLAIN, HYPHENS, PLAIN)
    request = acting_as(growing, "caller", deny=["previews"]).request(*INITIALS_ASKED)
    assert (request.function, request.verified, request.question) == ("initials", False, None)


def test_an_erasure_reaches_questions_and_corrections(growing, model, home):
    model.says(*[WRONG] * 8)
    growing.reply(growing.request(TEXT, ["1 -> 2"]).id, "As Zebulon wants it")
    growing.erase("Zebulon")
    assert b"Zebulon" not in dump_of(home)


def test_bad_replies_are_refused(growing, model):
    model.says(*[WRONG] * 4)
    owner = acting_as(growing, "caller")
    request = owner.request(TEXT, ["1 -> 2"])
    for fields, said in (
        ({}, "needs words, examples"),
        ({"yes": True}, "nothing to say yes to"),
        ({"yes": "no"}, "true or false"),
        ({"text": " "}, "not empty"),
        ({"examples": ["3"]}, "needs one arrow"),
        ({"arguments": [1]}, "go by name"),
    ):
        with pytest.raises(InvalidInput, match=said):
            owner.reply(request.id, **fields)
    with pytest.raises(NotFound):
        acting_as(growing, "caller").reply(request.id, "More")
    with pytest.raises(Forbidden):
        acting_as(growing, "auditor").reply(request.id, "More")
    with pytest.raises(Conflict, match="still queued"):
        owner.reply(owner.request(TEXT, wait=False).id, "More")


def test_a_repeated_reply_under_one_key_is_made_once(growing, asked):
    first, second = (growing.reply(asked.id, yes=True, idempotency_key="k") for _ in range(2))
    assert first.id == second.id
    assert statuses(growing) == ["rejected", "draft"]


def test_a_second_reply_to_one_request_leaves_one_draft(growing, model, asked):
    growing.reply(asked.id, yes=True)
    model.says(DOTS, DOTS)
    growing.reply(asked.id, "Put a dot after each letter")
    assert statuses(growing) == ["rejected", "rejected", "draft"]


def test_a_doubtful_draft_is_not_verified_by_asking_again_and_its_question_is_private(growing, model):
    model.says(PLAIN, HYPHENS, PLAIN)
    acting_as(growing, "caller").request(*INITIALS_ASKED, {"name": "private person"})
    with Library(model="none") as plain:
        for text in (INITIALS_ASKED[0], "The initials of a name"):
            again = plain.request(text, INITIALS_ASKED[1])
            assert (again.function, again.question.function) == (None, "initials")
            assert "private" not in str(again.question)


def test_a_reply_with_a_file_does_not_break_the_repeat_without_one(growing, model, asked):
    growing.approve("initials")
    growing.reply(asked.id, files=[("a.txt", b"x")])
    assert growing.request(*INITIALS_ASKED).function == "initials"


def test_arguments_for_a_superseded_draft_undo_nothing(growing, model, asked):
    model.says(DOTS, DOTS)
    growing.reply(asked.id, "Put a dot after each letter")
    assert "superseded by initials@2" in growing.reply(asked.id, arguments={"name": "bo li"}).error
    assert statuses(growing) == ["rejected", "draft"]


def test_a_function_with_grants_runs_once_on_the_last_arguments_and_not_again_for_a_yes(growing, model):
    growing.set_secret("key", "five!")
    model.says(fenced(returning("n * len(functionz.secret('key'))", "sign", "n: int")))
    first = growing.request("Sign", None, {"n": 1}, secrets=["key"])
    second = growing.reply(first.id, arguments={"n": 2})
    growing.approve("sign")
    confirmed = growing.reply(second.id, yes=True)
    assert (confirmed.function, confirmed.version, confirmed.verified) == ("sign", 1, True)
    assert [run.result for run in growing.executions(kind="call")] == [10]
    assert growing.get("sign").examples == []


def test_a_reply_to_a_failed_repair_must_still_mend_the_call(growing, model):
    broken = returning("1000 / n", "share", "n: int")
    growing.add(broken)
    with pytest.raises(ExecutionError):
        growing.call("share", {"n": 0})
    model.says(*[fenced(broken)] * 4, *[fenced(broken.replace("/ n", "/ (n or 1)"))] * 2)
    reply = growing.reply(growing.repair("share").id, examples=["4 -> 250"])
    assert [(check.call, check.actual) for check in reply.checks] == [("share(4)", 250), ("share(n=0)", 1000)]


def test_a_yes_beside_words_does_not_show_the_change(growing, model, asked):
    model.says(*[PLAIN.replace("name.split", "name.strip().split")] * 2)
    assert not growing.reply(asked.id, "Skip the word van", yes=True).verified


def test_an_example_beside_the_point_leaves_the_doubt(growing, model, asked):
    beside = growing.reply(asked.id, examples=["bo li -> BL"])
    assert (beside.verified, "-" in beside.question.examples[0].args[0]) == (False, True)
    assert growing.reply(beside.id, examples=["anne-marie lee -> AL"]).verified

    model.says(DOTS, DOTS)
    dots = growing.reply(asked.id, "Put a dot after each letter")
    elsewhere = growing.reply(dots.id, examples=["cy x -> C.X.", "di y -> D.Y."])
    assert (elsewhere.verified, elsewhere.question.examples[0].args) == (False, ["ada king"])


def test_a_yes_does_not_bring_back_what_a_reviewer_rejected(growing, model, asked):
    growing.reject("initials", note="Wrong on hyphens")
    model.says(*[PLAIN] * 4)
    assert "rejected this very code" in growing.reply(asked.id, yes=True).error


def test_an_answer_by_position_corrects_a_question_by_name(growing, model):
    model.says(PLAIN, HYPHENS, PLAIN)
    request = growing.request(*INITIALS_ASKED, {"name": "anne-marie lee"})
    answers = [example.inputs[0] for example in request.question.examples[1:]]
    assert request.question.examples[0].kwargs == {"name": "anne-marie lee"}
    corrected = [
        {"args": [name], "result": "".join(w[0] for w in re.split("[- ]+", name.upper()))} for name in answers
    ]
    assert growing.reply(request.id, examples=["anne-marie lee -> AML", *corrected], yes=True).result == "AML"


def test_arguments_add_up_over_replies_and_a_wrong_one_can_be_taken_back(lib):
    lib.add(AREA)
    request = lib.request("Area", ["20, 30 -> 600", "15, 70 -> 1050"], {"width": 5})
    with_example = lib.reply(request.id, examples=["2, 3 -> 6"])
    assert lib.reply(with_example.id, arguments={"height": 2}).result == 10
    mistyped = lib.reply(request.id, arguments={"hight": 2})
    assert lib.reply(mistyped.id, arguments={"width": 5, "height": 3}).result == 15


def test_a_contradicted_function_is_not_offered_again_to_whoever_contradicted_it(lib):
    lib.add(INITIALS)
    asked = ("Initials", ["ada king -> AK", "bo li -> BL"], {})
    failed = lib.reply(lib.request(*asked).id, examples=["anne-marie lee -> AML"])
    assert failed.id in lib.request(*asked).error
    assert (
        acting_as(lib, "caller").request(*asked).outcome
        == lib.request(*asked, retry=True).outcome
        == "reused"
    )


def test_an_admins_reply_supersedes_the_requesters_draft(growing, model):
    model.says(PLAIN, HYPHENS, PLAIN)
    request = acting_as(growing, "caller").request(*INITIALS_ASKED)
    reply = growing.reply(request.id, yes=True)
    assert statuses(growing) == ["rejected", "draft"]
    assert {check.given_by for check in reply.checks} == {request.caller, reply.caller}

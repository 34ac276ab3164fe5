"""Changes of a stored function, and whose word counts in them."""

import pytest

from functionz.errors import Conflict, Forbidden, InvalidInput, NotFound, Regression
from tests.support.libraries import acting_as
from tests.support.scripted_model import fenced
from tests.support.sources import INITIALS, INITIALS_WITH_DOTS, returning

EXAMPLES = ["ada king -> AK", "bo li -> BL"]
OF_LISTS = returning(
    "[initials(one) for one in name] if isinstance(name, list) else ''.join(w[0] for w in name.upper().split())",
    "initials",
    "name: str | list",
)
DOTS = fenced(INITIALS_WITH_DOTS)


@pytest.fixture
def stored(growing):
    growing.add(INITIALS, examples=EXAMPLES, timeout=7)


def results(examples):
    return [example.result for example in examples]


def test_a_change_keeps_the_examples_and_options(database, growing, model, stored):
    model.says(fenced(OF_LISTS))
    request = growing.request("Also accept a list of names", ["['cy x'] -> ['CX']"], function="initials")
    assert (request.kind, request.function, request.version, request.verified) == (
        "change",
        "initials",
        2,
        True,
    )
    assert (request.overruled, request.missing, request.execution_id) == ([], [], None)
    assert [check.written_by for check in request.checks] == [
        "requester",
        "earlier_version",
        "earlier_version",
    ]
    assert "This is wanted: Also accept a list of names" in model.prompt(0)
    draft = growing.get("initials@2")
    assert (results(draft.examples), draft.timeout, draft.active_version) == ([["CX"], "AK", "BL"], 7, 1)
    growing.approve("initials")
    assert growing.teach("initials") == []


def test_what_it_overrules_is_named_asked_about_and_takes_force(growing, model, stored):
    model.says(DOTS, DOTS)
    request = growing.request("Put a dot after each letter", ["ada king -> A.K."], function="initials")
    assert (results(request.overruled), request.verified) == (["AK", "BL"], False)
    assert request.question.examples[0].as_text() == "'bo li' -> 'B.L.'"
    confirmed = growing.reply(request.id, yes=True)
    assert (confirmed.version, confirmed.verified, growing.get("initials").drafts) == (3, True, [3])
    with pytest.raises(Regression):
        growing.approve("initials")
    assert "B.L." in results(growing.approve("initials", force=True).examples)


def test_a_try_that_breaks_an_example_loses_to_one_that_does_not(growing, model, stored):
    careless = fenced(OF_LISTS.replace(".upper()", ""))
    crashing = fenced(returning("[one.missing for one in name]", "initials", "name"))
    model.says(crashing, careless, fenced(OF_LISTS), fenced(OF_LISTS))
    request = growing.request("Also accept a list of names", function="initials")
    assert (request.functions[0].code, request.overruled) == (OF_LISTS.lstrip(), [])
    assert not request.verified


def test_words_alone_verify_nothing_and_the_question_shows_the_change(growing, model):
    growing.add(returning("n * 100", "scale", "n: int"), examples=["2 -> 200", "3 -> 300"])
    model.says(*[fenced(returning("min(n * 100, 700)", "scale", "n: int"))] * 2)
    request = growing.request("Cap it at 700", function="scale")
    assert request.reason == "No example shows the change that was asked for."
    assert request.question.examples[0].args[0] > 7


def test_a_persons_note_outranks_the_models_older_tests_in_a_repair(growing, model):
    model.says(*[fenced(INITIALS)] * 2, "assert f('ada king') == 'AK'\nassert f('bo li') == 'BL'")
    growing.approve(growing.request("Initials of a name", arguments={}).function)
    model.says(DOTS, DOTS)
    request = growing.repair("initials", note="Put a dot after each letter")
    assert (request.functions[0].code, results(request.overruled)) == (INITIALS_WITH_DOTS, ["AK", "BL"])
    assert "must still" not in model.prompt(3)
    assert [call.purpose for call in growing.prompts(request.id)] == ["code", "code"]
    growing.approve("initials")
    assert growing.call("initials", {"name": "a b"}) == "A.B."


def test_but_a_repair_keeps_what_a_person_gave(growing, model, stored):
    model.says(*[DOTS] * 4)
    assert "should give 'AK'" in growing.repair("initials", note="Put a dot after each letter").error


def test_a_revised_change_does_not_undo_what_was_approved_since(growing, model, stored):
    model.says(fenced(OF_LISTS))
    growing.add(INITIALS.replace("word", "part"), examples=EXAMPLES)
    growing.activate("initials", 1)
    request = growing.request("Also accept lists", ["['cy x'] -> ['CX']"], function="initials")
    growing.reply(request.id, examples=["[] -> []"])
    growing.activate("initials", 2)
    with pytest.raises(Conflict, match="would undo initials@2"):
        growing.approve("initials@4")


def test_a_change_is_refused_or_fails_with_a_reason(lib):
    lib.add(INITIALS)
    assert "FUNCTIONZ_MODEL is none" in lib.request("Dots", function="initials").error
    with pytest.raises(NotFound, match="Did you mean initials"):
        lib.request("Dots", function="initial")
    with pytest.raises(InvalidInput, match="keeps the grants"):
        lib.request("Dots", function="initials", network=["shop.test"])
    with pytest.raises(Forbidden):
        acting_as(lib, "caller", allow=["crm.*"]).request("Dots", function="initials")


def test_someone_elses_draft_is_not_superseded(growing, model):
    model.says(fenced(INITIALS), DOTS, DOTS)
    acting_as(growing, "caller").request("Initials", EXAMPLES, {})
    acting_as(growing, "caller").request("Put a dot after each letter", function="initials")
    assert growing.get("initials").drafts == [1, 2]


def test_a_change_with_a_file_keeps_the_examples_that_name_none(growing, model):
    growing.add(returning("len(text) * 100", "size", "text: str"), examples=["abc -> 300"])
    code = returning("len(open(text).read() if '.' in text else text) * 100", "size", "text: str")
    model.says(fenced(code), fenced(code))
    request = growing.request("Also take a file", function="size", files=[("a.txt", b"hello!")])
    assert (request.result, results(growing.get("size@2").examples)) == (600, [300])

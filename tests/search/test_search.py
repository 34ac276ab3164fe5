"""Search and reuse with the real embedder, and no language model."""

import pytest

from functionz import Library
from functionz.errors import NotFound
from tests.support.libraries import acting_as
from tests.support.search import TWINS, names
from tests.support.sources import AREA, TO_FAHRENHEIT, returning


def test_search_ranks_by_meaning_and_follows_every_change(both):
    assert both.search("anything") == []
    both.add(AREA)
    both.add(TO_FAHRENHEIT)
    hits = both.search("size of a rectangle")
    assert [hit.name for hit in hits] == ["area", "to_fahrenheit"]
    assert 1 >= hits[0].score > 0.5 > hits[1].score
    with Library() as other:
        acting_as(other, "author").add(
            'def shout(text):\n    "Upper-case \\x00 \\ud800 a text."\n    return text.upper()'
        )
        other.retire("area")
        other.add(TO_FAHRENHEIT.replace("Convert Celsius to Fahrenheit.", "Bake a loaf of bread."))
    assert [(hit.name, hit.approved) for hit in both.search("capital letters \ud800", 1)] == [
        ("shout", False)
    ]
    assert names(both, "baking") == ["to_fahrenheit", "shout"]
    both.reject("shout")
    assert names(both, "capital letters") == ["to_fahrenheit"]


def test_a_limited_token_finds_only_what_it_may_see(lib):
    for row in TWINS:
        lib.add(row["code"])
    assert names(acting_as(lib, "caller", allow=["sha*"]), "sort numbers", 1) == ["sha256_hex"]


def test_examples_reuse_every_rewording_and_no_near_miss(lib):
    for row in TWINS:
        lib.add(row["code"])
    asked_about = []
    for row in TWINS:
        same, near = (lib.request(row[kind]["text"], row[kind]["examples"]) for kind in ("same", "near_miss"))
        if same.question:
            asked_about.append(same.question.function)
            same = lib.reply(same.id, yes=True)
        assert (same.status, same.outcome, same.function) == ("done", "reused", row["name"])
        assert (same.result, same.arguments) == (None, {}), (
            "no value is in the words, so none may be invented"
        )
        assert (near.status, near.function, near.error_code) == ("failed", None, "no_match")
    assert asked_about == ["count_vowels"], "its examples give 1 and 2, as many a function's do"


def test_a_rare_word_is_found_exactly(lib):
    for code in ("XK42", "XK43", "XK24"):
        lib.add(
            returning("1", f"report_{len(list(lib.functions()))}"), description=f"File the tax form {code}."
        )
    assert [names(lib, f"form {code}", 1) for code in ("xk42", "xk43", "xk24")] == [
        [f"report_{n}"] for n in range(3)
    ]


def test_search_learns_confirmed_requests_and_can_forget_them(both):
    both.add(AREA)
    both.add(returning("1", "mix"), description="Mix two colours of paint.")
    asked = "How much wall paint do I need?"
    assert names(both, "paint for my walls", 1) == ["mix"]
    both.request(asked, ["4, 5 -> 20", "3, 7 -> 21"])
    both.teach("area", "Litres of paint for a room")
    with Library() as other:
        assert names(both, "paint for my walls", 1) == names(other, "paint for my walls", 1) == ["area"]
    for text in both.teach("area", asked.upper()):
        both.teach("area", text, forget=True)
    assert names(both, "paint for my walls", 1) == ["mix"]
    with pytest.raises(NotFound, match="never taught"):
        both.teach("area", asked, forget=True)
    assert [both.teach("area", f"request {n}") for n in range(22)][-1] == [
        f"request {n}" for n in range(2, 22)
    ]


def test_approving_a_draft_confirms_its_request(growing, model):
    model.says(f"```python\n{AREA}```")
    growing.request("How much wall is there?", ["4, 5 -> 20", "3, 7 -> 21"])
    assert growing.teach("area") == []
    growing.approve("area")
    assert growing.teach("area") == ["How much wall is there?"]

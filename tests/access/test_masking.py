"""What a caller reads back depends only on the secrets that its run held, and those it never reads."""

from contextlib import suppress

import pytest

from functionz import Library, limits
from functionz.errors import ExecutionError, FunctionzError, InvalidArguments, NotFound
from functionz.values.json_form import record_to_json
from functionz.values.masks import Masker
from tests.support.libraries import acting_as, dump_of, last
from tests.support.scripted_model import calling, fenced
from tests.support.sources import TO_FAHRENHEIT, returning

KEY = "sk-test-Qx7Zw3Jv9Km2Hp5Rt8Yb"


def pieces_of(secret, size=6):
    return [secret[start : start + size] for start in range(len(secret) - size + 1)]


def test_an_ungranted_secret_changes_no_result(lib):
    lib.set_secret("db_port", "5432")
    lib.set_secret("db_user", "admin")
    lib.add(returning("a + b", "add", "a, b"))
    lib.add(returning("text.title()", "title", "text"))
    assert lib.call("add", {"a": 5000, "b": 432}) == 5432
    assert lib.call("title", {"text": "badminton"}) == "Badminton"


def test_a_function_that_holds_a_secret_confirms_no_part_of_it(lib):
    lib.set_secret("key", KEY)
    lib.set_secret("other", "not granted")
    lib.add(returning("texts", parameters="texts"), secrets=["key"])
    guesses = [KEY[:5] + "…", KEY[:-1] + "…", KEY[:-1], "…" + KEY[1:], "not granted"]
    assert lib.call("f", {"texts": guesses}) == guesses
    ran = lib.run("f", {"texts": [KEY]})
    assert (ran.result, last(lib).arguments) == (["[secret key]"], {"texts": [KEY]})


def test_a_request_an_agent_and_a_refusal_repeat_what_they_were_sent(growing, model):
    growing.set_secret("key", "hunter22")
    growing.add(returning("text", "echo", "text: str"))
    caller = acting_as(growing, "caller")
    model.says(fenced(TO_FAHRENHEIT), calling(("echo", {"text": "hunter22"})), "It is hunter22.")
    asked = caller.request("Convert to Fahrenheit for hunter22", ["100 -> 212", "0 -> 32"], {"celsius": 1})
    acted = caller.agent("Echo hunter22")
    with suppress(FunctionzError):
        caller.retire("hunter22")
    assert (asked.text, acted.result) == ("Convert to Fahrenheit for hunter22", "It is hunter22.")
    assert growing.teach("echo", "Say hunter22") == ["Say hunter22"]
    assert next(iter(growing.audit(action="refused"))).subject == "hunter22"
    read = [asked, acted, caller.prompts(asked.id), caller.prompts(acted.id)]
    assert "[secret" not in repr(record_to_json(read))


def test_an_export_tells_only_an_admin_that_source_holds_a_secret(lib):
    lib.set_secret("key", KEY)
    author = acting_as(lib, "author")
    author.add(returning(repr(KEY), "guess"))
    assert author.export().skipped == []
    assert "value of a secret" in lib.export().skipped[0].reason


@pytest.mark.parametrize(
    "statement",
    [
        "raise ValueError('x' * (limits.ERROR_CHARS - 25) + key)",
        "raise ValueError(key + 'x' * (limits.TRACEBACK_CHARS - 15))",
        "raise ValueError(key * (limits.REPORTED_FAILURE_CHARS // len(key) + 5))",
        "print('x' * (limits.OUTPUT_BYTES - 15) + key)",
        "linked('x' * (limits.ERROR_CHARS - 25) + key)",
        "linked('x' * (limits.LISTED_CALL_BYTES - 25) + key)",
        "hosted('x' * (limits.ERROR_CHARS - 25) + key)",
        "counted('x' * 45 + key)",
        "functionz.call('x' * 50 + key)",
        "functionz.call('hosted', 'x' * 45 + key)",
    ],
)
def test_shortening_leaves_no_part_of_a_secret(lib, home, statement):
    lib.set_secret("key", KEY)
    lib.add("def linked(text):\n    raise ValueError(text)", secrets=["key"])
    lib.add("def hosted(text):\n    raise ValueError(text)")
    lib.add(returning("n", "counted", "n: int"))
    lib.add(f"import os, functionz\nfrom functionz import limits\ndef f():\n    {statement}", secrets=["key"])
    # Any other error would mean that the statement failed before it had used the secret.
    with pytest.raises(ExecutionError, match=r"ValueError: |printed more than|'x+\[secret key\]'") as raised:
        lib.call("f")
    everything = f"{raised.value} {raised.value.traceback} {dump_of(home).decode('latin-1')}"
    assert [piece for piece in pieces_of(KEY) if piece in everything] == []
    assert len(str(raised.value)) < limits.ERROR_CHARS + 50


def test_output_before_a_crash_is_kept_and_a_number_is_masked_in_either_form(lib):
    lib.set_secret("key", "48291736")
    lib.add(
        "import os\ndef f():\n    print('one\\nwaiting...', end='', flush=True)\n    os._exit(1)",
        secrets=["key"],
    )
    with pytest.raises(ExecutionError, match="exited with code 1"):
        lib.call("f")
    assert last(lib).output == "one\nwaiting..."
    lib.add(returning("int(key), float(key), 1.0"), secrets=["key"])
    assert lib.call("f") == ["[secret key]", "[secret key].0", 1.0]


@pytest.mark.parametrize("secret", [KEY, f"{KEY[:9]}\n{KEY[9:]}"])
def test_text_that_was_cut_loses_only_the_lines_that_could_hold_a_secret(secret):
    assert Masker({"key": secret}).head(f"first\nsecond\nthird\n{secret[:-1]}") == "first\nsecond\nthird\n…"


def test_a_helper_hands_its_callers_secret_back_whole_and_its_record_is_masked(lib, home):
    lib.set_secret("key", KEY)
    lib.add("def header(token):\n    print(token)\n    return 'Bearer ' + token")
    lib.add(returning("header(key) == 'Bearer ' + key"), secrets=["key"])
    assert lib.call("f") is True
    helper = last(lib, "header")
    assert (helper.arguments, helper.result) == ({"token": "[secret key]"}, "Bearer [secret key]")
    assert KEY.encode() not in dump_of(home)


def test_a_warm_worker_that_has_seen_a_secret_serves_no_run_that_lacks_it(lib):
    lib.set_secret("key", KEY)
    lib.add(
        "import json\ndef remember(text):\n    return [*vars(json).setdefault('seen', []), json.seen.append(text)]"
    )
    lib.add(returning("remember(key)"), secrets=["key"])
    lib.call("f")
    assert lib.call("f") == ["[secret key]", None]
    assert lib.call("remember", {"text": "x"}) == [None]
    lib.set_secret("key", "another value")
    assert lib.call("f") == [None]


def test_a_hook_still_decides_what_a_caller_gets_from_a_helper(home):
    class Policy:
        def after_call(self, run):
            run.result = "[removed]" if run.function == "header" else run.result

    with Library(hooks=Policy()) as lib:
        lib.set_secret("key", KEY)
        lib.add(returning("'Bearer ' + token", "header", "token"))
        lib.add(returning("header(key)"), secrets=["key"])
        assert lib.call("f") == "[removed]"


def test_a_refusal_before_the_run_does_not_depend_on_the_functions_secret(lib):
    lib.set_secret("key", KEY)
    lib.add(returning("n", parameters="n: int"), secrets=["key"])
    with pytest.raises(InvalidArguments, match=KEY):
        lib.call("f", {"n": KEY})
    with pytest.raises(NotFound):
        lib.call("absent", {"n": KEY})
    assert [run.arguments for run in lib.executions()] == [{"n": KEY}] * 2

"""Who gets a secret, how it is masked, and the key that encrypts it."""

import base64
from urllib.parse import quote

import pytest
from cryptography.fernet import Fernet
from hypothesis import given
from hypothesis import strategies as st

from functionz import Library
from functionz.errors import (
    ExecutionError,
    InvalidInput,
    InvalidSource,
    MissingSecret,
    Unavailable,
)
from functionz.values.masks import Masker
from tests.support.commands import cli
from tests.support.libraries import dump_of, last
from tests.support.sources import returning

VALUE = "s3cr3t/+é& key-0123456789"
crm_key = "a value in the program, which must stay out of the stored source"


def test_a_version_gets_only_the_secrets_that_it_declares(both):
    both.set_secret("crm_key", VALUE)
    both.set_secret("other_key", "another value")
    both.add(
        returning(
            "len(crm_key), functionz.secret('crm_key') == crm_key, 'other_key' in globals()",
            before="import functionz",
        ),
        secrets=["crm_key"],
    )
    assert both.call("f") == [len(VALUE), True, False]
    both.set_secret("crm_key", "changed")
    assert both.call("f")[0] == len("changed")
    both.add(returning("functionz.secret(name)", "nosy", "name", "import functionz"), secrets=["crm_key"])
    with pytest.raises(MissingSecret, match="not in its option secrets"):
        both.call("nosy", {"name": "other_key"})
    with pytest.raises(InvalidSource, match=r"secrets=\['other_key'\]"):
        both.add(returning("functionz.secret('other_key')", before="import functionz"))
    assert [secret.name for secret in both.secrets()] == ["crm_key", "other_key"]


def test_a_caller_never_holds_its_callees_secret_nor_a_helper_its_callers(lib):
    lib.set_secret("crm_key", VALUE)
    seen = "any('crm_key' in getattr(m, '__dict__', ()) for m in list(sys.modules.values()))"
    lib.add(returning(seen, "helper", before="import sys"))
    lib.add(returning(f"crm_key, helper(), {seen}", "holder", before="import sys"), secrets=["crm_key"])
    assert lib.call("holder")[2] is True, "the search finds a secret that the process does hold"
    lib.add(returning(f"holder()[0][::-1], holder()[1], {seen}", before="import sys"))
    assert lib.call("f") == ["[secret crm_key]"[::-1], False, False]


def test_the_decorator_leaves_a_global_of_a_secrets_name_behind(lib):
    lib.set_secret("crm_key", VALUE)

    @lib.function(secrets=["crm_key"])
    def size():
        return len(crm_key)

    assert size() == len(VALUE)
    assert crm_key not in lib.get("size").code


def test_a_missing_secret_refuses_the_call_before_anything_runs(lib):
    assert "secret set crm_key" in lib.add(returning("crm_key", "inner"), secrets=["crm_key"]).warnings[0]
    lib.add(returning("print('ran'), inner()"))
    with pytest.raises(MissingSecret, match="functionz secret set crm_key"):
        lib.call("f")
    assert (last(lib).status, last(lib).output) == ("refused", "")
    lib.set_secret("crm_key", VALUE)
    lib.call("f")
    lib.delete_secret("crm_key")
    with pytest.raises(MissingSecret):
        lib.call("f")


def test_a_held_value_is_masked_wherever_it_goes(growing, model, home):
    growing.set_secret("crm_key", VALUE)
    rights = {"secrets": ["crm_key"], "model": True}
    growing.add(returning("x", "linked", "x"), **rights)
    growing.add(returning("x[::-1][::-1]", "hosted", "x"))
    growing.add(returning("x", "listener", "x"), after=["f"])
    growing.add(
        """
        import base64, functionz, urllib.parse
        def f(fail: bool = False):
            forms = [crm_key, base64.b64encode(b"user:" + crm_key.encode()).decode(), urllib.parse.quote(crm_key)]
            print(forms, linked(crm_key), hosted(crm_key), functionz.ask(crm_key))
            if fail:
                raise ValueError("x" * 1975 + crm_key)
            open("out.txt", "w").write(crm_key)
            return {crm_key: forms}
        """,
        **rights,
    )
    model.says("one", "two")
    run = growing.run("f")
    assert list(run.result) == ["[secret crm_key]"]
    assert growing.get_file(run.execution_id, "out.txt") == b"[secret crm_key]"
    with pytest.raises(ExecutionError, match="ValueError: xxx") as raised:
        growing.call("f", {"fail": True})

    said = [run, raised.value, raised.value.traceback, model.received]
    everything = (repr(said) + dump_of(home).decode("latin-1")).encode()
    for form in (
        VALUE[:6].encode(),
        quote(VALUE).encode()[:14],
        base64.b64encode(b"user:" + VALUE.encode())[10:24],
    ):
        assert form not in everything


@given(st.text(min_size=8), st.binary(max_size=8), st.binary(max_size=8))
def test_base64_is_masked_at_any_offset(secret, before, after):
    encoded = base64.b64encode(before + secret.encode() + after).decode()
    assert "[secret s]" in Masker({"s": secret}).text(encoded)


def test_the_key_is_private_and_rotates_under_running_libraries(both, home):
    both.set_secret("crm_key", VALUE)
    both.add(returning("len(crm_key + x)", parameters="x"), secrets=["crm_key"], risk="high")
    waiting = both.submit("f", {"x": "y"})
    key = home / "secret.key"
    old = key.read_text().strip()
    with Library() as other:
        assert other.rotate_key() == 2
    assert (key.stat().st_mode & 0o777, key.read_text().split()[1]) == (0o600, old)
    key.write_text(key.read_text().split()[0])
    assert both.confirm(waiting.id).result == len(VALUE) + 1
    key.chmod(0o644)
    with pytest.raises(Unavailable, match="chmod 600"):
        both.set_secret("crm_key", VALUE)


def test_the_key_may_come_from_a_variable(home):
    old, new = (Fernet.generate_key().decode() for _ in range(2))
    with Library(secret_key=old) as lib:
        lib.set_secret("crm_key", VALUE)
        lib.add(returning("len(crm_key)"), secrets=["crm_key"])
        with pytest.raises(InvalidInput, match="<new key>,<old key>"):
            lib.rotate_key()
    with (
        Library(secret_key=new) as lib,
        pytest.raises(MissingSecret, match="FUNCTIONZ_SECRET_KEY does not hold"),
    ):
        lib.call("f")
    with Library(secret_key=f"{new},{old}") as lib:
        lib.rotate_key()
    with Library(secret_key=new) as lib:
        assert lib.call("f") == len(VALUE)
    assert not (home / "secret.key").exists()


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("a-b", VALUE, "not a secret's name"),
        ("a.b", VALUE, "not a secret's name"),
        ("key", "abc", "A secret is text"),
        ("key", "\ud800abcd", "A secret is text"),
        ("key", None, "A secret is text"),
    ],
)
def test_a_bad_secret_is_refused(lib, name, value, said):
    with pytest.raises(InvalidInput, match=said):
        lib.set_secret(name, value)


@pytest.mark.slow
def test_the_command_reads_the_value_from_standard_input(lib):
    lib.add(returning("list(crm_key)"), secrets=["crm_key"])
    cli("secret", "set", "crm_key", input="\ufeffab cd\r\n")
    assert lib.call("f") == list("ab cd")
    assert "crm_key" in cli("secret", "list").stdout

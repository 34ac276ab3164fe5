"""The pages for tokens and secrets act on what they showed, and send nobody to a terminal."""

from tests.support.browsing import visitor
from tests.support.sources import AREA, returning


def hidden_fields(page, action):
    """The hidden fields of the page's first form with this action."""
    fields = {}
    current_action = None
    for tag, attributes in page.elements:
        if tag == "form" and fields:
            break
        if tag == "form":
            current_action = attributes.get("action")
        elif attributes.get("type") == "hidden" and current_action == f"/dashboard{action}":
            fields[attributes["name"]] = attributes["value"]
    assert fields, action
    return fields


def test_a_stale_page_revokes_no_newer_token_of_that_name(lib):
    admin = visitor(lib, "admin")
    lib.create_token("ci", "caller")
    stale = hidden_fields(admin.read("/tokens"), "/tokens/ci/revoke")
    lib.revoke_token("ci")
    gone = admin.then_read("/tokens/ci/revoke", stale, 404)
    assert "no token named 'ci'" in gone.text
    assert "functionz token" not in gone.text

    newer = lib.create_token("ci", "caller")
    refused = admin.then_read("/tokens/ci/revoke", stale, 409)
    assert "now belongs to another token" in refused.text
    lib.as_token(newer)
    admin.then_read("/tokens/ci/revoke", {"token_id": "one"}, 422)
    assert (
        "ci is revoked"
        in admin.then_read("/tokens/ci/revoke", hidden_fields(refused, "/tokens/ci/revoke")).text
    )


def test_a_stale_page_neither_deletes_nor_replaces_a_newer_secret(lib):
    admin = visitor(lib, "admin")
    lib.set_secret("key", "the first")
    stale = admin.read("/secrets")
    newer = lib.set_secret("key", "the second")
    typed = {"name": "key", "value": "the third", "allow": "crm.*, sync"}
    for action, fields in (("/secrets/key/delete", {}), ("/secrets", typed)):
        refused = admin.then_read(action, hidden_fields(stale, action) | fields, 409)
        assert "has set the secret key meanwhile" in refused.text
        assert list(lib.secrets()) == [newer]

    fresh = admin.then_read("/secrets", hidden_fields(refused, "/secrets") | typed)
    assert "key crm.*, sync" in fresh.text
    admin.then_read("/secrets/key/delete", hidden_fields(fresh, "/secrets/key/delete"))
    assert list(lib.secrets()) == []


def test_the_triggers_of_a_revoked_token_are_taken_over_on_the_page(lib):
    admin = visitor(lib, "admin")
    lib.add(AREA)
    lib.as_token(lib.create_token("ops", "admin")).add(returning(1, "first", "result"), after=["area"])
    revoked = admin.then_read("/tokens/ops/revoke")
    assert "Stopped: the triggers of first" in revoked.text
    assert "functionz adopt" not in revoked.text

    lib.as_token(lib.create_token("ops", "admin")).add(returning(1, "second", "result"), after=["area"])
    form = hidden_fields(revoked, "/tokens/adopt")
    assert "The triggers of first now run as you" in admin.then_read("/tokens/adopt", form).text
    assert [event.subject for event in lib.audit() if event.action == "adopted"] == ["first@1"]
    assert "No trigger runs as that token" in admin.then_read("/tokens/adopt", form).text

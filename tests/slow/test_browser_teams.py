"""Single sign-on in Chromium: on PostgreSQL, behind nginx with HTTPS and a sub-path, against a real provider."""

import time

import pytest

from functionz import Library
from tests.support.browser import Person
from tests.support.commands import serving
from tests.support.libraries import last
from tests.support.nginx import https_proxy
from tests.support.sources import AREA


def sign_in_as(person, subject):
    person.page.get_by_role("link", name="Continue with single sign-on").press("Enter")
    field = person.page.get_by_placeholder("sub")
    field.fill(subject)
    field.press("Enter")


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_sign_in_run_administer_and_sign_out_behind_a_proxy(provider, database, new_tab, tmp_path):
    provider.add_user("ada", "staff", "platform")
    provider.add_user("bob", "choir")
    with Library() as lib, serving() as upstream, https_proxy(upstream, "/tools/fz", tmp_path) as url:
        lib.add(AREA)
        lib.create_token("ci", "caller")
        ada = Person(new_tab(ignore_https_errors=True), url)
        ada.page.on("dialog", lambda dialog: dialog.accept())
        ada.open("/functions/area")

        sign_in_as(ada, "bob")
        ada.sees("none of your groups has a role")
        ada.look()
        for changes, reason in (
            ({"exp": int(time.time()) - 5}, "has expired"),
            ({"aud": "another-app"}, "another audience"),
            ({"iss": "https://elsewhere.example"}, "another issuer"),
        ):
            provider.id_token_changes = changes
            sign_in_as(ada, "ada")
            ada.sees(reason)

        provider.id_token_changes = {}
        sign_in_as(ada, "ada")
        ada.sees(f"{url}/api/v1/functions/area/call")
        (session,) = [cookie for cookie in ada.page.context.cookies() if "functionz" in cookie["name"]]
        assert (session["secure"], session["path"]) == (True, "/tools/fz/dashboard")
        ada.fill("width", "6")
        ada.fill("height", "7")
        with ada.page.expect_navigation():
            ada.press("Run")
        ada.sees("42")
        assert (last(lib).caller, last(lib).result) == ("sso:ada@example.com", 42)

        ada.open("/secrets")
        ada.fill("Name", "crm_key")
        ada.fill("Value", "a long key")
        ada.fill("Only for these functions", "crm.*")
        ada.press("Set")
        ada.sees("is set, for functions named crm.*")
        ada.follow("Tokens")
        ada.sees("A person, last seen")
        lib.revoke_token("ci")
        newer = lib.create_token("ci", "caller")
        ada.press("Revoke ci")
        ada.sees("now belongs to another token")
        lib.as_token(newer)

        ada.press("Sign out")
        ada.sees("Continue with single sign-on")
        ada.open("/tokens")
        assert ada.page.url.startswith(f"{url}/dashboard/sign-in?next=")
        # Or else it may still be loading its icon when the proxy stops.
        ada.page.close()

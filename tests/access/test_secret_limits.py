"""A secret that is limited to some names reaches no other function."""

import socket

import pytest
from fastapi.testclient import TestClient

from functionz.errors import GrantRefused, InvalidInput, Unavailable
from tests.support.apps import app_of
from tests.support.automation import from_github
from tests.support.commands import cli, cli_json
from tests.support.libraries import acting_as, bearer, last, states
from tests.support.sources import returning

KEY = "a long key"
READER = returning("len(functionz.secret('key'))", "read", "", "import functionz")
WEBHOOK = {"signature": "github", "secret": "key"}
LIMITED = "secret key, which an admin has limited"


def test_only_a_matching_function_is_approved_or_tried(lib):
    lib.set_secret("key", KEY, allow=["crm.*"])
    lib.add(READER, name="crm.read", secrets=["key"])
    assert lib.call("crm.read") == len(KEY)

    acting_as(lib, "author").add(READER, secrets=["key"])
    for refused in (
        lambda: lib.approve("read@1", force=True),
        lambda: lib.add(READER, name="other", secrets=["key"]),
        lambda: lib.add(returning(1, "hook", "event"), webhook=WEBHOOK),
    ):
        with pytest.raises(GrantRefused, match=LIMITED):
            refused()
    assert LIMITED in lib.try_draft("read@1").error
    assert LIMITED in lib.review("read@1").obstacles[0]
    assert states(lib, "read") == [(1, "draft", False)]


def test_the_secret_is_not_sent_to_a_server_of_another_namespace(lib):
    lib.set_secret("key", KEY, allow=["crm.search"])
    with socket.socket() as closed_port:
        closed_port.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed_port.getsockname()[1]}/mcp"
        with pytest.raises(GrantRefused, match=LIMITED):
            lib.connect("billing", url, secret="key")
        with pytest.raises(Unavailable):
            lib.connect("crm", url, secret="key")


def test_a_new_limit_stops_functions_that_were_approved_before(lib):
    lib.set_secret("key", KEY)
    lib.add(READER, secrets=["key"])
    lib.add(returning("read()", "outer"), name="crm.outer")
    lib.add(returning(1, "hook", "event"), webhook=WEBHOOK)
    client = TestClient(app_of(lib))
    assert lib.call("crm.outer") == len(KEY)
    assert client.post("/hooks/hook", **from_github(KEY, {})).status_code == 202

    lib.set_secret("key", KEY, allow=["crm.*"])
    for name in ("read", "crm.outer"):
        with pytest.raises(GrantRefused, match=LIMITED):
            lib.call(name)
        assert last(lib, name).status == "refused"
    assert client.post("/hooks/hook", **from_github(KEY, {}, "second")).status_code == 401

    # A new value keeps the limit, which is lifted only on purpose.
    admin = bearer(lib, "admin")
    assert client.put("/api/v1/secrets/key", json={"value": KEY}, headers=admin).json()["allow"] == ["crm.*"]
    lifted = client.put("/api/v1/secrets/key", json={"value": KEY, "allow": ["*"]}, headers=admin)
    assert (lifted.json()["allow"], lib.call("read")) == ([], len(KEY))
    with pytest.raises(InvalidInput, match="not a name pattern"):
        lib.set_secret("key", KEY, allow=["crm, billing"])


@pytest.mark.slow
def test_the_command_sets_and_lists_the_patterns(lib):
    said = cli("secret", "set", "key", "--allow", "crm.*", "--allow", "sync", input=KEY).stdout
    assert "for functions named crm.* or sync" in said
    assert cli_json("secret", "list")["items"][0]["allow"] == ["crm.*", "sync"]

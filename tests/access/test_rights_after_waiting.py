"""Work that waits goes on with the rights that it was asked for with, whatever ends the wait."""

from concurrent.futures import ThreadPoolExecutor

import anyio
import pytest

from functionz.library import runtime_of
from tests.support.libraries import acting_as, history
from tests.support.mcp_clients import over_stdio
from tests.support.scripted_model import calling, fenced
from tests.support.sources import returning
from tests.support.waiting import eventually

# It gives 1 with an admin's rights, and 0 with a caller's.
COUNT_LOGS = (
    "from functionz.compat import func\ndef count_logs() -> int:\n    return len(func.get_logs('private'))"
)
KEY_LENGTH = '''import functionz

def key_length(extra: int) -> int:
    """The length of the key, plus some."""
    return len(functionz.secret("shop_key")) + extra
'''


def add_count_logs(lib, **options):
    lib.add(returning(1, "private"))
    acting_as(lib, "caller").call("private")
    lib.add(COUNT_LOGS, babyagi={}, **options)


@pytest.mark.slow  # It starts Python and imports functionz anew.
@pytest.mark.parametrize("with_token", [False, True], ids=["local", "admin_token"])
def test_a_confirmed_call_from_mcp_keeps_a_callers_rights(lib, with_token):
    add_count_logs(lib, risk="high")
    environment = {"FUNCTIONZ_TOKEN": lib.create_token("boss", "admin")} if with_token else {}

    async def call():
        async with over_stdio(environment) as client:
            await client.call_tool("count_logs", {})

    anyio.run(call)
    (waiting,) = lib.executions(status="awaiting_confirmation")
    assert lib.confirm(waiting.id).result == 0
    assert lib.confirm(lib.submit("count_logs").id).result == 1


def test_a_confirmed_call_of_an_admins_agent_keeps_a_callers_rights(growing, model):
    add_count_logs(growing, risk="high")
    model.says(calling(("count_logs", {})), "Done.")
    with ThreadPoolExecutor(1) as pool:
        acting = pool.submit(growing.agent, "Count the logs")
        (waiting,) = eventually(lambda: list(growing.executions(status="awaiting_confirmation")))
        assert growing.confirm(waiting.id).result == 0
        assert acting.result().status == "done"


@pytest.mark.parametrize("way", ["add", "add_all", "add_files", "approve"])
def test_a_waiting_request_ends_however_its_draft_is_approved(growing, model, way):
    growing.set_secret("shop_key", "abcdefgh")
    model.says(fenced(KEY_LENGTH))
    request = growing.request(
        "The length of the key, plus some", arguments={"extra": 2}, secrets=["shop_key"]
    )
    assert request.status == "awaiting_approval"
    code = growing.get("key_length").code
    if way == "approve":
        growing.approve("key_length")
    elif way == "add_files":
        growing.add_files(
            {"keys.py": code.replace("def ", '@functionz.function(secrets=["shop_key"])\ndef ')}
        )
    else:
        getattr(growing, way)(code, secrets=["shop_key"])
    ended = growing.get_request(request.id)
    assert (ended.status, ended.version, ended.result) == ("done", 1, 10)


def test_closing_a_tokens_view_spares_other_callers(lib):
    lib.add("import time\ndef slow():\n    print('begun')\n    time.sleep(0.5)\n    return 'finished'")
    view = acting_as(lib, "caller")
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(lib.call, "slow")
        eventually(lambda: runtime_of(lib).sandbox.worker_counts()["busy"])
        with view:
            assert history(view) == []
        assert running.result() == "finished"

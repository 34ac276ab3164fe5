"""Making a request again, from Python and over HTTP."""

from contextlib import closing

import pytest

from functionz.client import Client
from functionz.errors import Conflict, Forbidden, InvalidInput, NotFound
from functionz.library import runtime_of
from tests.support.apps import app_of
from tests.support.libraries import acting_as
from tests.support.mcp_clients import hosting
from tests.support.replies import RIGHT, TEXT
from tests.support.scripted_model import Status, fenced
from tests.support.sources import returning


def test_a_retry_asks_for_the_same_and_only_its_requester_may(growing, model):
    ada = acting_as(growing, "caller")
    model.says(Status(400))
    failed = ada.request(TEXT, ["100 -> 212", "0 -> 32"])
    with pytest.raises(NotFound):
        acting_as(growing, "caller").retry(failed.id)

    model.says(RIGHT)
    again = ada.retry(failed.id, on_behalf_of="bo")
    assert (again.outcome, again.examples, again.on_behalf_of) == ("generated", failed.examples, "bo")
    with pytest.raises(Conflict, match="Only a request that has failed"):
        ada.retry(again.id)

    growing.reject(again.function)
    with pytest.raises(Forbidden, match="only its own"):
        acting_as(growing, "reviewer").retry(again.id)
    assert [event.details["operation"] for event in growing.audit(action="refused")] == ["retry"]


def test_the_client_sends_the_files_again_and_a_repeat_gets_the_first_retry(growing, model, tmp_path):
    file = tmp_path / "a.txt"
    file.write_text("x")
    token = growing.create_token("ada", "caller")
    model.says(Status(400))
    failed = growing.as_token(token).request(
        "Repeat a text", ["'a.txt', 2 -> 'xx'"], {"times": 3}, files=[file]
    )
    options = {"wait": False, "on_step": None, "idempotency_key": "once"}
    with hosting(app_of(growing)) as url, closing(Client(url, token)) as client:
        with pytest.raises(InvalidInput, match=r"Hand in a\.txt again"):
            client.retry(failed.id, **options)
        queued = client.retry(failed.id, files=[str(file)], **options)
        assert client.retry(failed.id, files=[str(file)], **options)["id"] == queued["id"]

    model.says(*[fenced(returning("open(path).read() * times", "repeat", "path: str, times: int"))] * 4)
    runtime_of(growing).intake.run_queued(queued["id"])
    assert growing.get_request(queued["id"]).result == "xxx"

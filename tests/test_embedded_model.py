"""The main job with nothing scripted: the embedded model, the embedder and the sandbox."""

import pytest
from support import MAIN_JOB, cli, cli_json

from functionz import Library


@pytest.mark.real_model
@pytest.mark.timeout(1200)  # On a new machine this includes the download.
def test_the_main_job_with_the_default_model(monkeypatch):
    monkeypatch.delenv("FUNCTIONZ_MODEL")
    first = cli_json(*MAIN_JOB)
    assert (first["outcome"], first["approved"], first["evidence"]) == ("generated", False, "examples")
    assert first["result"] == pytest.approx(98.6)
    assert first["model"].startswith("local:")
    cli("approve", f"{first['function']}@{first['version']}")

    with Library() as lib:
        again = lib.request("What is 20 centigrade in °F?", ["50 -> 122", "5 -> 41"])
        assert (again.function, again.result, again.model_calls) == (first["function"], pytest.approx(68), 0)
        opposite = lib.request("Convert 212 degrees Fahrenheit to Celsius", ["50 -> 10", "5 -> -15"])
        assert (opposite.outcome, opposite.result) == ("generated", pytest.approx(100))
        assert {hit.name for hit in lib.search("temperature")} == {first["function"], opposite.function}

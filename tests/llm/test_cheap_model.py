"""The second model, for steps that write no code."""

from functionz import Library
from tests.support.scripted_model import ScriptedModel, fenced
from tests.support.sources import AREA


def test_cheap_steps_go_to_the_cheap_model_without_the_main_models_key(model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "main-key")
    cheap = ScriptedModel()
    model.says(fenced(AREA))
    cheap.says('{"width": 4, "height": 2}')
    settings = {"cheap_model": "openai/small", "cheap_model_base_url": cheap.url, "model_api_key": "main-key"}
    with Library(**settings) as lib:
        request = lib.request("A wall 4 wide and 2 high", ["5, 7 -> 35", "2, 3 -> 6"])
        assert (request.result, request.model) == (8, "openai/scripted")
        assert [call.model for call in lib.prompts(request.id)] == ["openai/scripted", "openai/small"]
    cheap.close()
    assert model.keys == ["Bearer main-key"]
    assert "Bearer main-key" not in cheap.keys
    model.says('{"width": 3, "height": 2}')
    with Library(cheap_model="openai/small", model_api_key="main-key") as lib:
        assert lib.request("A wall 3 wide and 2 high", ["5, 7 -> 35"]).result == 6
    assert (model.received[-1]["model"], model.keys[-1]) == ("small", "Bearer main-key")

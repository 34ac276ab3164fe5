"""Other agent frameworks take the library's functions as tools."""

import asyncio
import json

import pydantic_ai
import smolagents
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from tests.support.libraries import last
from tests.support.sources import AREA, WEIGH, returning


def test_smolagents_takes_the_callables(lib, model):
    lib.add_all(AREA + WEIGH + returning(1, "bare"))
    model.says("<code>final_answer(area(2, height=3))</code>")
    scripted = smolagents.OpenAIModel("scripted", model.url, "none")
    with scripted.client:
        agent = smolagents.CodeAgent(
            [*map(smolagents.tool, lib.tools("python"))], scripted, verbosity_level=-1
        )
        assert agent.run("The area") == last(lib, "area").result == 6
    assert "Area of a rectangle." in json.dumps(model.received[0])


def test_pydantic_ai_takes_the_callables(lib):
    lib.add_all(AREA + WEIGH + returning(1, "bare"))

    def reply(messages, offered):
        assert (
            offered.function_tools[2].parameters_json_schema["properties"]["a"]["description"] == "How many."
        )
        if len(messages) == 1:
            return ModelResponse([ToolCallPart("area", {"width": 2, "height": 3})])
        return ModelResponse([TextPart(f"It is {messages[-1].parts[0].content}")])

    agent = pydantic_ai.Agent(FunctionModel(reply), tools=lib.tools("python"))
    assert asyncio.run(agent.run("The area")).output == "It is 6.0"

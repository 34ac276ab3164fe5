"""A loopback server that speaks five providers' wire formats, and answers 400 to what breaks their rules."""

import json
import re
from contextlib import contextmanager
from dataclasses import dataclass, field

from tests.support.web_server import web_server

MODELS = {
    "anthropic": "anthropic/claude-sonnet-4-5",
    "openai": "openai/o3",
    "gemini": "gemini/gemini-3-flash-preview",
    "deepseek": "deepseek/deepseek-v4-pro",
    "ollama": "ollama/qwen3",
}
SIGNATURE = "c2lnbmVk"
THOUGHT = "Let me think."


@dataclass
class Says:
    """A reply. `ending` is `stop`, `length` or `filter`. With fewer tokens than `thinks`, nothing else comes."""

    text: str = ""
    calls: list = field(default_factory=list)
    ending: str = "stop"
    thinks: int = 0
    status: int = 200


class Broken(Exception):
    pass


def require(condition, rule):
    if not condition:
        raise Broken(rule)


def parts_of(schema):
    yield schema
    children = [*schema.get("properties", {}).values(), *schema.get("anyOf", ())]
    if isinstance(schema.get("items"), dict):
        children.append(schema["items"])
    for child in children:
        yield from parts_of(child)


class Anthropic:
    def limit(self, body):
        return body["max_tokens"]

    def check(self, body):
        require(body["max_tokens"] <= 64_000, "max_tokens is above the model's limit")
        if body.get("thinking", {}).get("type") == "enabled":
            require(body.get("temperature", 1) == 1, "temperature may only be 1 when thinking is enabled")
            require(
                body["max_tokens"] > body["thinking"]["budget_tokens"], "max_tokens must exceed the budget"
            )
        for tool in body.get("tools", ()):
            for name in tool["input_schema"].get("properties", ()):
                require(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", name), "property keys should match the pattern")
        output_format = body.get("output_format") or body.get("output_config", {}).get("format")
        for part in parts_of(output_format["schema"]) if output_format else ():
            require("type" in part or "anyOf" in part or "enum" in part, "an empty schema is not supported")
            require(part.get("type") != "object" or part.get("properties"), "an object would be emptied")
        for message in body["messages"]:
            blocks = message["content"] if isinstance(message["content"], list) else []
            require(all(block.get("text", "x").strip() for block in blocks), "text blocks must not be empty")
            if any(block["type"] == "tool_use" for block in blocks):
                require(blocks[0].get("signature") == SIGNATURE, "the thinking block must be handed back")

    def answer(self, says, used):
        content = [{"type": "thinking", "thinking": THOUGHT, "signature": SIGNATURE}]
        content += [{"type": "text", "text": says.text}] if says.text else []
        for number, (name, arguments) in enumerate(says.calls):
            content.append(
                {"type": "tool_use", "id": f"toolu_{used}{number}", "name": name, "input": arguments}
            )
        endings = {
            "stop": "tool_use" if says.calls else "end_turn",
            "length": "max_tokens",
            "filter": "refusal",
        }
        return {
            "id": "1",
            "type": "message",
            "role": "assistant",
            "model": "claude-sonnet-4-5",
            "content": content,
            "stop_reason": endings[says.ending],
            "usage": {"input_tokens": 60, "output_tokens": used},
        }


class OpenAi:
    def limit(self, body):
        return body["max_completion_tokens"]

    def check(self, body):
        require("max_tokens" not in body, "use max_completion_tokens with this model")
        require(body.get("temperature", 1) == 1, "this model supports only the default temperature")
        self.check_tools(body)

    def check_tools(self, body):
        for tool in body.get("tools", ()):
            require(
                re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", tool["function"]["name"]), "a tool's name is invalid"
            )
            for part in parts_of(tool["function"]["parameters"]):
                require(part.get("type") != "array" or "items" in part, "an array schema is missing items")
        called = [call["id"] for message in body["messages"] for call in message.get("tool_calls") or ()]
        answered = [message["tool_call_id"] for message in body["messages"] if message["role"] == "tool"]
        require(called == answered, "each tool call must be followed by its result")

    def message(self, says):
        calls = [
            {
                "id": f"call_{number}",
                "type": "function",
                "function": {"name": name, "arguments": json.dumps(given)},
            }
            for number, (name, given) in enumerate(says.calls)
        ]
        return {"role": "assistant", "content": says.text, "tool_calls": calls or None}

    def answer(self, says, used):
        endings = {
            "stop": "tool_calls" if says.calls else "stop",
            "length": "length",
            "filter": "content_filter",
        }
        choice = {"index": 0, "finish_reason": endings[says.ending], "message": self.message(says)}
        usage = {"prompt_tokens": 60, "completion_tokens": used, "total_tokens": 60 + used}
        return {
            "id": "1",
            "object": "chat.completion",
            "created": 0,
            "model": "m",
            "choices": [choice],
            "usage": usage,
        }


class DeepSeek(OpenAi):
    def limit(self, body):
        return body["max_tokens"]

    def check(self, body):
        require(
            body.get("response_format", {}).get("type") != "json_schema",
            "this response_format is unavailable",
        )
        for message in body["messages"]:
            if message.get("tool_calls"):
                require(message.get("reasoning_content") == THOUGHT, "reasoning_content must be passed back")
        self.check_tools(body)

    def message(self, says):
        return super().message(says) | {"reasoning_content": THOUGHT}


class Gemini:
    KEYWORDS = frozenset(
        ("type", "description", "enum", "items", "properties", "required", "nullable", "anyOf")
    )

    def limit(self, body):
        return body["generationConfig"]["max_output_tokens"]

    def check(self, body):
        for tool in body.get("tools", ()):
            for function in tool["function_declarations"]:
                for part in parts_of(function["parameters"]) if "parameters" in function else ():
                    require(self.KEYWORDS.issuperset(part), f"unknown names in {part}")
                    require(isinstance(part.get("type"), str), "a schema needs one type")
                    require(
                        part["type"] != "object" or part.get("properties"), "properties should be non-empty"
                    )
                    require(
                        "enum" not in part or part["type"] == "string", "enum is only allowed for strings"
                    )
        earlier_calls = []
        require(body["contents"][0]["role"] == "user", "the first turn is the user's")
        for turn in body["contents"]:
            parts = turn["parts"]
            require(all(part.get("text", "x") for part in parts), "a text part must not be empty")
            results = [part["function_response"] for part in parts if "function_response" in part]
            require([result["name"] for result in results] == earlier_calls, "calls and responses must match")
            require(
                all(isinstance(result["response"], dict) for result in results), "a response is an object"
            )
            calls = [part for part in parts if "function_call" in part]
            require(
                not calls or calls[0].get("thoughtSignature") == SIGNATURE, "a thought_signature is missing"
            )
            earlier_calls = [part["function_call"]["name"] for part in calls]

    def answer(self, says, used):
        parts = [{"text": says.text}] if says.text else []
        for number, (name, arguments) in enumerate(says.calls):
            signature = {} if number else {"thoughtSignature": SIGNATURE}
            parts.append({"functionCall": {"name": name, "args": arguments}, **signature})
        ending = {"stop": "STOP", "length": "MAX_TOKENS", "filter": "SAFETY"}[says.ending]
        return {
            "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": ending}],
            "usageMetadata": {
                "promptTokenCount": 60,
                "candidatesTokenCount": used,
                "totalTokenCount": 60 + used,
            },
        }


class Ollama:
    def limit(self, body):
        return body["options"]["num_predict"]

    def check(self, body):
        for message in body["messages"]:
            require(isinstance(message.get("content", ""), str | None), "content is a string")
            for call in message.get("tool_calls") or ():
                require(isinstance(call["function"]["arguments"], dict), "arguments are an object")

    def answer(self, says, used):
        calls = [{"function": {"name": name, "arguments": arguments}} for name, arguments in says.calls]
        message = {"role": "assistant", "content": says.text} | ({"tool_calls": calls} if calls else {})
        # It says `stop` for a tool call that ran into the limit.
        ending = "length" if says.ending == "length" and not calls else "stop"
        counts = {"prompt_eval_count": 60, "eval_count": used}
        return {"model": "qwen3", "message": message, "done": True, "done_reason": ending, **counts}


FORMATS = {
    "anthropic": ("/v1/messages", Anthropic()),
    "openai": ("/chat/completions", OpenAi()),
    "gemini": (":generateContent", Gemini()),
    "deepseek": ("/chat/completions", DeepSeek()),
    "ollama": ("/api/chat", Ollama()),
}


class Provider:
    """Gives the queued replies in one provider's format. `broken` lists the rules that prompts have broken."""

    def __init__(self, name):
        self.route, self.format = FORMATS[name]
        self.replies, self.received, self.headers, self.broken = [], [], [], []
        self.settings = {"model": MODELS[name]}

    def says(self, *replies):
        self.replies += [Says(reply) if isinstance(reply, str) else reply for reply in replies]

    def respond(self, request):
        body = json.loads(request.rfile.read(int(request.headers["content-length"])))
        if not request.path.partition("?")[0].endswith(self.route):
            return 404, {}, "{}"
        self.received.append(body)
        self.headers.append(f"{request.path}\n{request.headers}")
        headers = {"content-type": "application/json", "retry-after": "0"}
        try:
            self.format.check(body)
            require(self.replies, "no reply is queued")
        except Broken as rule:
            self.broken.append(str(rule))
            return 400, headers, json.dumps({"error": {"message": str(rule)}})

        says = self.replies.pop(0)
        if says.status != 200:
            return says.status, headers, json.dumps({"error": {"message": says.text or "busy"}})
        limit = self.format.limit(body)
        if says.thinks >= limit:
            says = Says(ending="length")
        used = limit if says.ending == "length" else says.thinks + 40
        return 200, headers, json.dumps(self.format.answer(says, used))


@contextmanager
def serving_provider(name):
    provider = Provider(name)
    with web_server(provider.respond) as (port, _):
        provider.settings["model_base_url"] = f"http://127.0.0.1:{port}"
        yield provider
    assert provider.broken == []

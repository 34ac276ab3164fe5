"""A server on loopback, in OpenAI's form and Anthropic's, that replays queued replies and records the prompts."""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Status:
    code: int
    headers: dict = field(default_factory=dict)
    body: str = '{"error": {"message": "scripted failure"}}'


HANG = object()


def fenced(code):
    return f"```python\n{code}\n```"


def calling(*calls):
    """A reply of tool calls, each a name and its arguments, as a dictionary or as raw text."""
    return [(name, given if isinstance(given, str) else json.dumps(given)) for name, given in calls]


def _openai(model, text, calls):
    message = {"role": "assistant", "content": text}
    if calls:
        message["tool_calls"] = [
            {"id": key, "type": "function", "function": {"name": name, "arguments": given}}
            for key, name, given in calls
        ]
    choice = {"index": 0, "finish_reason": "tool_calls" if calls else "stop", "message": message}
    usage = {"prompt_tokens": 60, "completion_tokens": 40, "total_tokens": 100}
    return {
        "id": "1",
        "object": "chat.completion",
        "created": 0,
        "model": model,
        "choices": [choice],
        "usage": usage,
    }


def _anthropic(model, text, calls):
    used = [
        {"type": "tool_use", "id": key, "name": name, "input": json.loads(given)}
        for key, name, given in calls
    ]
    ending = {
        "stop_reason": "tool_use" if calls else "end_turn",
        "usage": {"input_tokens": 60, "output_tokens": 40},
    }
    content = used or [{"type": "text", "text": text}]
    return {"id": "1", "type": "message", "role": "assistant", "model": model, "content": content, **ending}


class ScriptedModel:
    """A reply is text, `calling`, a `Status`, `HANG`, or a function of the prompt. An empty queue answers 400."""

    def __init__(self):
        self.replies, self.received, self.keys = [], [], []
        self._closing = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"

    def says(self, *replies):
        self.replies += replies

    def prompt(self, number):
        return "\n".join(message.get("content") or "" for message in self.received[number]["messages"])

    def close(self):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def _answer(self, body):
        self.received.append(body)
        reply = self.replies.pop(0) if self.replies else Status(400)
        reply = reply(body["messages"][-1]["content"]) if callable(reply) else reply
        if reply is HANG:
            self._closing.wait(30)
            return None
        if isinstance(reply, Status):
            return reply
        text, calls = (None, reply) if isinstance(reply, list) else (reply, [])
        calls = [(f"call_{len(self.received)}{n}", *call) for n, call in enumerate(calls)]
        form = _anthropic if body["model"].startswith("claude") else _openai
        return Status(200, body=json.dumps(form(body["model"], text, calls)))

    def _handler(self):
        model = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                model.keys.append(self.headers["authorization"])
                if answer := model._answer(json.loads(self.rfile.read(int(self.headers["content-length"])))):
                    self.send_response(answer.code)
                    for name, value in {"content-type": "application/json", **answer.headers}.items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(answer.body.encode())

            def log_message(self, *arguments):
                pass

        return Handler

"""An OpenAI-compatible endpoint on loopback that writes each prompt to a file, and waits for a file with the reply.

With it, any large model that can read and write files can answer, and need see nothing but the prompts. The prompt
NAME.prompt is answered by NAME.reply. A reply is plain text or, to call tools, a JSON object:

    {"tool_calls": [{"name": "…", "arguments": {…}}]}

NAME begins with the first words of the system message, so that different readers can take different kinds of prompt.
"""

import argparse
import itertools
import json
import re
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from functionz.llm.lite_llm import litellm

POLL_SECONDS = 0.2
# A reply file may still be growing, so it is read when it has been left alone for this long.
SETTLED_SECONDS = 0.5
WORDS_IN_A_NAME = 4
HOW_TO_CALL = 'To call tools, reply with only: {"tool_calls": [{"name": "…", "arguments": {…}}]}'


def prompt_text(body):
    parts = []
    if body.get("tools"):
        tools = "\n".join(json.dumps(tool["function"], ensure_ascii=False) for tool in body["tools"])
        parts.append(f"[tools]\n{tools}\n{HOW_TO_CALL}")
    for message in body["messages"]:
        lines = [f"[{message['role']}]", message.get("content") or ""]
        for call in message.get("tool_calls") or ():
            lines.append(f"calls {call['function']['name']}: {call['function']['arguments']}")
        parts.append("\n".join(line for line in lines if line))
    return "\n\n".join(parts) + "\n"


def message_of(reply, number):
    """Return a reply file's text as an assistant's message. Calls that are not valid JSON stay text."""
    try:
        calls = json.loads(reply)["tool_calls"]
    except (ValueError, KeyError, TypeError):
        return {"role": "assistant", "content": reply}
    tool_calls = [
        {
            "id": f"call_{number}_{index}",
            "type": "function",
            "function": {"name": call["name"], "arguments": json.dumps(call.get("arguments", {}))},
        }
        for index, call in enumerate(calls)
    ]
    return {"role": "assistant", "content": None, "tool_calls": tool_calls}


def completion(body, reply, number):
    """Tokens are counted with OpenAI's tokenizer, over the prompt's file and the reply's. Reasoning is not seen."""
    message = message_of(reply, number)
    prompt_tokens = litellm().token_counter(text=prompt_text(body))
    reply_tokens = litellm().token_counter(text=reply or " ")
    ending = "tool_calls" if "tool_calls" in message else "stop"
    return {
        "id": f"relay-{number}",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": body["model"],
        "choices": [{"index": 0, "finish_reason": ending, "message": message}],
        "usage": {
            "prompt_tokens": prompt_tokens,
            "completion_tokens": reply_tokens,
            "total_tokens": prompt_tokens + reply_tokens,
        },
    }


def exchange(folder, body, number):
    """Write the prompt, and return the text of its reply when that is there."""
    words = re.findall("[a-z]+", (body["messages"][0].get("content") or "").lower())
    kind = "-".join(words[:WORDS_IN_A_NAME]) + ("-with-tools" if body.get("tools") else "")
    prompt = folder / f"{kind}-{number:04}.prompt"
    partial = prompt.with_suffix(".partial")
    partial.write_text(prompt_text(body), "utf-8", errors="backslashreplace")
    partial.replace(prompt)

    reply = prompt.with_suffix(".reply")
    while not reply.exists() or time.time() - reply.stat().st_mtime < SETTLED_SECONDS:
        time.sleep(POLL_SECONDS)
    return reply.read_text("utf-8-sig")


@contextmanager
def relaying(folder, port=0):
    """Serve until the block ends, and give the base URL."""
    folder.mkdir(parents=True, exist_ok=True)
    # An earlier run's reply must never answer a new prompt.
    used_numbers = [int(path.stem.rpartition("-")[2]) for path in folder.glob("*.prompt")]
    numbers = itertools.count(max(used_numbers, default=0) + 1)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            number = next(numbers)
            answer = json.dumps(completion(body, exchange(folder, body, number), number)).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(answer)))
            self.end_headers()
            self.wfile.write(answer)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[POLL_SECONDS], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="where the prompts and the replies go")
    parser.add_argument("--port", type=int, default=8090)
    given = parser.parse_args()
    with relaying(given.folder, given.port) as url:
        print(f"export FUNCTIONZ_MODEL=openai/relay FUNCTIONZ_MODEL_BASE_URL={url}", flush=True)
        threading.Event().wait()


if __name__ == "__main__":
    main()

"""Runs each program in babyagi_programs/ on BabyAGI and, with its import changed, on functionz."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
from harness import library, quiet
from peer import PEER, NoModel, peer_environment, peer_python

from functionz import Library
from functionz.library import runtime_of
from functionz.search.embedder import embed

PROGRAMS = Path(__file__).resolve().with_name("babyagi_programs")
PLAIN = ["registering.py", "triggers_and_logs.py", "rest.py"]
FEATURES = """gpt_call description_writer embed_input find_similar_function choose_function chat_with_functions
    process_user_input self_build"""
WITH_A_MODEL = [f"model.py {feature}" for feature in FEATURES.split()]


def our_models(lib):
    """Serves BabyAGI the embedded model and the embedder, under whatever names it asks for."""
    endpoint, embedder = runtime_of(lib).model().connect(quiet), runtime_of(lib).settings.embedding_model

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body, status = json.loads(self.rfile.read(int(self.headers["content-length"]))), 200
            if self.path.endswith("embeddings"):
                vector = embed(
                    embedder, body["input"][:1] if isinstance(body["input"], list) else [body["input"]], quiet
                )
                data = [{"object": "embedding", "index": 0, "embedding": vector[0].tolist()}]
                answer = {
                    "object": "list",
                    "model": embedder,
                    "data": data,
                    "usage": {"prompt_tokens": 0, "total_tokens": 0},
                }
            else:
                key = {"Authorization": f"Bearer {endpoint.api_key}"}
                reply = httpx.post(
                    f"{endpoint.base_url}/chat/completions",
                    json={"max_tokens": 400, **body},
                    headers=key,
                    timeout=None,
                )
                status, answer = reply.status_code, reply.json()
            with suppress(ConnectionError):
                self.send_response(status)
                self.send_header("content-type", "application/json")
                self.end_headers()
                self.wfile.write(json.dumps(answer).encode())

        log_message = NoModel.log_message

    return Handler


def results(python, folder, command, environment, seconds):
    """What the program showed, and how it ended if that was badly."""
    name, *arguments = command.split()
    try:
        done = subprocess.run(
            [python, "-u", folder / name, *arguments],
            cwd=folder,
            env=environment,
            capture_output=True,
            text=True,
            timeout=seconds,
        )
    except subprocess.TimeoutExpired:
        return {}, f"no end in {seconds} s"
    lines = done.stdout.splitlines()
    shown = dict(json.loads(line.removeprefix("RESULT")) for line in lines if line.startswith("RESULT"))
    failed = [line for line in lines if line.startswith("FAILED")] or done.stderr.splitlines()[-1:] * bool(
        done.returncode
    )
    return shown, failed[0][:160] if failed else None


def on_both(command, python, port, seconds):
    with tempfile.TemporaryDirectory() as root:
        theirs, ours = (shutil.copytree(PROGRAMS, Path(root, side)) for side in ("theirs", "ours"))
        for file in ours.glob("*.py"):
            file.write_text(
                file.read_text().replace("\nimport babyagi\n", "\nfrom functionz.compat import babyagi\n")
            )
        with Library(Path(root, "home"), database_url="") as lib:
            own = {
                "FUNCTIONZ_HOME": f"{root}/home",
                "FUNCTIONZ_DATABASE_URL": "",
                "TOKEN": lib.create_token("old", "admin"),
            }
        return (
            results(
                python, theirs, command, peer_environment(str(theirs), port) | {"TOKEN": "none"}, seconds
            ),
            results(sys.executable, ours, command, os.environ | own, seconds),
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--with-model", action="store_true", help="run the features that need one, instead")
    parser.add_argument("--seconds", type=int, default=300, help="how long a program may take")
    parser.add_argument("--only", default="", help="the programs whose names or features hold this")
    given, same, faults = parser.parse_args(), 0, 0
    python = peer_python(PEER)
    with ExitStack() as stack:
        handler = our_models(stack.enter_context(library())) if given.with_model else NoModel
        server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), handler))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for command in (c for c in (WITH_A_MODEL if given.with_model else PLAIN) if given.only in c):
            (theirs, their_end), (ours, our_end) = on_both(command, python, server.server_port, given.seconds)
            for side, end in (("BabyAGI", their_end), ("functionz", our_end)):
                if end:
                    print(f"{command}, on {side}: {end}")
            faults += bool(our_end)
            for what in {**theirs, **ours}:
                if what not in theirs:
                    print(f"only here  {what}: {ours[what]}")
                elif theirs[what] == ours.get(what):
                    same += 1
                    print(f"same       {what}")
                else:
                    faults += 1
                    print(f"DIFFERENT  {what}\n  BabyAGI:   {theirs[what]}\n  functionz: {ours.get(what)}")
    print(f"{same} results are the same, and {faults} are not.")
    return bool(faults or not same)


if __name__ == "__main__":
    sys.exit(main())

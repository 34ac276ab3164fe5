"""A warm, sandboxed, logged call beside BabyAGI's plain one, in alternating rounds of one run."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from functionz import Library

HERE = Path(__file__).resolve().parent
PEER = HERE.parent / ".venv-babyagi"
TARGET = 20


class NoModel(BaseHTTPRequestHandler):
    """BabyAGI asks a model to describe and embed what is registered. That is not timed, so it is refused."""

    def do_POST(self):
        self.send_error(400)

    def log_message(self, *arguments):
        pass


def peer_python(folder):
    """BabyAGI's own environment. pip is removed from it, because BabyAGI runs pip at call time."""
    python, ready = folder / "bin" / "python", folder / "ready"
    if not ready.exists():
        print(f"Installing babyagi into {folder}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        for command in (
            ["install", "babyagi==0.1.4", "litellm>=1.114,<2", "scikit-learn"],
            ["uninstall", "--yes", "pip"],
        ):
            subprocess.run([python, "-m", "pip", "--quiet", "--quiet", *command], check=True)
        ready.touch()
    return python


def peer_environment(folder, port):
    address = f"http://127.0.0.1:{port}/v1"
    return {
        "PATH": os.defpath,
        "HOME": folder,
        "OPENAI_API_BASE": address,
        "OPENAI_BASE_URL": address,
        "OPENAI_API_KEY": "none",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "LITELLM_OFFLINE_MODE": "true",
        "PIP_NO_INDEX": "1",
    }


def start_peer(python, folder, port):
    environment = peer_environment(folder, port)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    return subprocess.Popen(
        [python, HERE / "babyagi_peer.py"], cwd=folder, env=environment, text=True, **pipes
    )


def time_peer(peer, calls):
    print(calls, file=peer.stdin, flush=True)
    return json.loads(peer.stdout.readline())


def time_ours(library, calls):
    seconds = []
    for number in range(calls):
        began = time.perf_counter()
        result = library.call("add", {"a": number, "b": 1})
        seconds.append(time.perf_counter() - began)
        assert result == number + 1
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--calls", type=int, default=100, help="in each round, on each side")
    parser.add_argument("--environment", type=Path, default=PEER)
    options = parser.parse_args()

    python = peer_python(options.environment.absolute())
    model = HTTPServer(("127.0.0.1", 0), NoModel)
    threading.Thread(target=model.serve_forever, daemon=True).start()
    ours, theirs = [], []
    with (
        tempfile.TemporaryDirectory() as folder,
        start_peer(python, folder, model.server_port) as peer,
        Library(Path(folder, "functionz"), database_url="", model="none") as library,
    ):
        library.add("def add(a: int, b: int) -> int:\n    return a + b")
        time_peer(peer, options.calls), time_ours(library, options.calls)
        for _ in range(options.rounds):
            report = time_peer(peer, options.calls)
            theirs += report["seconds"]
            ours += time_ours(library, options.calls)
        records = list(library.executions("add", status="succeeded"))

    assert len(records) == report["logged"] == (options.rounds + 1) * options.calls, "a call was not logged"
    print(f"{len(ours)} calls each, all logged; functionz confined by {records[0].confinement}")
    for name, seconds in (("BabyAGI 0.1.4", theirs), ("functionz", ours)):
        median, p99 = statistics.median(seconds), statistics.quantiles(seconds, n=100)[98]
        print(f"{name:<14} median {median * 1000:7.3f} ms   p99 {p99 * 1000:7.3f} ms")
    ratio = statistics.median(theirs) / statistics.median(ours)
    print(f"functionz is {ratio:.1f} times as fast (target: {TARGET})")
    return ratio < TARGET or records[0].confinement == "none"


if __name__ == "__main__":
    sys.exit(main())

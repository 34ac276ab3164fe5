"""BabyAGI itself, to compare with."""

import json
import os
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

HERE = Path(__file__).resolve().parent
PEER = HERE.parent / ".venv-babyagi"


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


class Peer:
    """BabyAGI, in a process of its own that has the functions of babyagi_peer.py."""

    def __init__(self, stack):
        model, folder = (
            HTTPServer(("127.0.0.1", 0), NoModel),
            stack.enter_context(tempfile.TemporaryDirectory()),
        )
        threading.Thread(target=model.serve_forever, daemon=True).start()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        command, environment = (
            [peer_python(PEER), HERE / "babyagi_peer.py"],
            peer_environment(folder, model.server_port),
        )
        self._process = stack.enter_context(
            subprocess.Popen(command, cwd=folder, env=environment, text=True, **pipes)
        )
        self.port = json.loads(self._process.stdout.readline())

    def time(self, name, calls):
        print(name, calls, file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())

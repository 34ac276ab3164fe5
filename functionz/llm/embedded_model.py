"""The embedded model: llama.cpp in a child process, started when first needed."""

import json
import os
import secrets
import subprocess
import sys
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path

from functionz.errors import ModelUnavailable
from functionz.llm import weights
from functionz.llm.downloads import Report

# A prompt with its repair history and the longest reply fit with room to spare.
CONTEXT_TOKENS = 4096


@dataclass(frozen=True, slots=True)
class Endpoint:
    """Where LiteLLM finds a model. `name` is what users and records call it."""

    name: str
    litellm_name: str
    base_url: str | None
    api_key: str | None


class LocalModel:
    def __init__(self, model: str):
        self._model = model
        self._lock = threading.Lock()
        self._running: tuple[subprocess.Popen[bytes], Endpoint] | None = None

    def endpoint(self, report: Report) -> Endpoint:
        with self._lock:
            if self._running is None or self._running[0].poll() is not None:
                self.close()
                self._running = _start(weights.fetch(self._model, report), report)
            return self._running[1]

    def close(self) -> None:
        running, self._running = self._running, None
        if running:
            _stop(running[0])


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.communicate()


def _start(model: weights.Weights, report: Report) -> tuple[subprocess.Popen[bytes], Endpoint]:
    report(f"Loading the embedded model, {model.name}.")
    key = secrets.token_urlsafe()
    with tempfile.TemporaryFile() as log:
        # By path and with -P, so that neither the current folder nor this one can shadow a module.
        command = [sys.executable, "-P", str(Path(__file__).with_name("llama_server.py"))]
        pipe = subprocess.PIPE
        process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=log, bufsize=0, start_new_session=True
        )
        assert process.stdin is not None
        assert process.stdout is not None
        try:
            settings = {"path": os.fspath(model.path), "key": key, "context": CONTEXT_TOKENS}
            process.stdin.write(json.dumps(settings).encode() + b"\n")
            address = process.stdout.readline().decode().strip()
            if not address:
                log.seek(0)
                lines = log.read().decode(errors="replace").strip().splitlines() or ["no message"]
                cause = next((line for line in lines if "error" in line.lower()), lines[-1])
                raise ModelUnavailable(
                    f"llama.cpp cannot load {model.path}: {cause.strip()}. If the file is damaged, delete it."
                )
        except BaseException:
            _stop(process)
            raise
    return process, Endpoint(f"local:{model.name}", "openai/local", f"{address}/v1", key)

"""Runs the embedded model: llama.cpp in a child process, started when it is first needed."""

import json
import os
import secrets
import subprocess
import sys
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from functionz.errors import ModelUnavailable
from functionz.llm import weights
from functionz.llm.downloads import Report
from functionz.llm.endpoints import Endpoint

# The longest text of a request fits, with a failed try and the reply.
_CONTEXT_TOKENS = 8192


@dataclass(frozen=True, slots=True)
class _Server:
    process: subprocess.Popen[bytes]
    endpoint: Endpoint


class LocalModel:
    """The embedded model that a setting such as `local` or `local:<path>` names."""

    def __init__(self, model: str, context_tokens: int | None = None):
        self._model = model
        self._context_tokens = context_tokens or _CONTEXT_TOKENS
        self._lock = threading.Lock()
        self._server: _Server | None = None

    def endpoint(self, report: Report) -> Endpoint:
        """Return the server's endpoint. Unless the server is running, fetch the weights and start it first."""
        with self._lock:
            if self._server is None or self._server.process.poll() is not None:
                self.close()
                model_weights = weights.fetch(self._model, report)
                self._server = _start_server(model_weights, self._context_tokens, report)
            return self._server.endpoint

    def close(self) -> None:
        """Stop the server, if it is running."""
        server = self._server
        self._server = None
        if server:
            _stop(server.process)


def _start_server(model: weights.Weights, context_tokens: int, report: Report) -> _Server:
    report(f"Loading the embedded model, {model.name}.")
    api_key = secrets.token_urlsafe()
    # By path and with -P, so that neither the current folder nor this one can shadow a module.
    command = [sys.executable, "-P", str(Path(__file__).with_name("llama_server.py"))]
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            bufsize=0,
            start_new_session=True,
        )
        try:
            settings = {"path": os.fspath(model.path), "key": api_key, "context": context_tokens}
            address = _load_model(process, settings)
            if not address:
                raise ModelUnavailable(
                    f"llama.cpp cannot load {model.path}: {_cause_in(log)}. If the file is damaged, delete it."
                )
        except BaseException:
            _stop(process)
            raise
    endpoint = Endpoint(
        name=f"local:{model.name}", litellm_name="openai/local", base_url=f"{address}/v1", api_key=api_key
    )
    return _Server(process, endpoint)


def _load_model(process: subprocess.Popen[bytes], settings: dict[str, object]) -> str:
    """Send the server its settings and wait for its address, which is empty if it has exited instead."""
    assert process.stdin is not None
    assert process.stdout is not None
    process.stdin.write(json.dumps(settings).encode() + b"\n")
    return process.stdout.readline().decode().strip()


def _cause_in(log: IO[bytes]) -> str:
    """Return the first line of the server's log that mentions an error, or else its last line."""
    log.seek(0)
    lines = log.read().decode(errors="replace").strip().splitlines()
    if not lines:
        return "no message"
    for line in lines:
        if "error" in line.lower():
            return line.strip()
    return lines[-1].strip()


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.communicate()
